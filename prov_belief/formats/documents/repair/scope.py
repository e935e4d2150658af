"""The namespaces of a document or bundle, and the repair of names against them."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from prov.constants import PROV, XSD
from prov.model import ProvException

from prov_belief.formats.content import as_list
from prov_belief.formats.documents.placeholders import PLACEHOLDER_NAMESPACES, encode_placeholder
from prov_belief.formats.documents.references import resolve_name
from prov_belief.formats.prefixes import is_valid_prefix
from prov_belief.formats.source import Source, quote_excerpt
from prov_belief.terms import Term, get_text, is_blank
from prov_belief.vocabulary import PREFIXES

_BUILT_IN_NAMESPACES = {"prov": PROV.uri, "xsd": XSD.uri}
_NAMESPACE_VARIANTS = {
    PROV.uri: re.compile(r"https?://(www\.)?w3\.org/ns/prov[#/]?"),
    XSD.uri: re.compile(r"https?://(www\.)?w3\.org/(2001|2000/10|1999)/XMLSchema[#/]?"),
}
# The document may bind the usual placeholder prefixes, so repaired names use others.
_PLACEHOLDER_SUFFIX = "-repair"
_PLAIN_LOCAL_PART = r"\w[\w./#-]*+"


class NamespaceScope:
    """The namespaces in effect in a document or bundle.

    Args:
        declarations: The container's ``"prefix"`` section.
        inherited: The namespaces of the enclosing container by prefix, ``""`` for the default.
        source: The file, which receives the notes.
    """

    def __init__(self, declarations: Any, inherited: Mapping[str, str], source: Source) -> None:
        self.source = source
        self.namespaces = {**inherited, **self._parse_prefixes(declarations)} | _BUILT_IN_NAMESPACES
        self.repair_name = cache(self._repair_name)
        self.repair_key = cache(self._repair_key)
        prefixes = "|".join(
            re.escape(f"{prefix}:") if prefix else ""
            for prefix in sorted(filter(is_valid_prefix, self.namespaces), reverse=True)
        )
        self._plain_names = re.compile(rf"(?:(?:{prefixes}){_PLAIN_LOCAL_PART}\n)*+", re.ASCII)

    def build_prefix_section(self) -> dict[str, str]:
        """Return a PROV-JSON ``"prefix"`` section under which ``prov`` reads repaired names."""
        return {
            prefix or "default": iri
            for prefix, iri in self.namespaces.items()
            if is_valid_prefix(prefix) and prefix not in _BUILT_IN_NAMESPACES
        } | {prefix + _PLACEHOLDER_SUFFIX: iri for prefix, iri in PLACEHOLDER_NAMESPACES.items()}

    def resolve_name(self, name: str) -> Term:
        return resolve_name(name, self.namespaces, self.source)

    def expand_name(self, name: str) -> str:
        """Return the IRI of ``name``, which is a placeholder for a blank node."""
        node = self.resolve_name(name)
        if not is_blank(node):
            return get_text(node)
        prefix, local = encode_placeholder(name)
        return PLACEHOLDER_NAMESPACES[prefix] + local

    def are_plain_names(self, names: Sequence[str]) -> bool:
        """Return whether all ``names`` are ASCII names in declared namespaces, in one match."""
        text = "\n".join((*names, ""))
        return text.count("\n") == len(names) and self._plain_names.fullmatch(text) is not None

    def is_belief_term(self, name: str) -> bool:
        """Return whether ``name`` is in the ``pb:`` namespace, without adding a note."""
        prefix, colon, _ = name.partition(":")
        namespace = self.namespaces.get(prefix if colon else "") or PREFIXES.get(prefix)
        return namespace == PREFIXES["pb"] or name.lstrip("<").startswith(PREFIXES["pb"])

    def _parse_prefixes(self, section: Any) -> dict[str, str]:
        declared: dict[str, str] = {}
        for bindings in as_list(section or {}):
            if not isinstance(bindings, dict):
                raise self.source.error(
                    f'"prefix" must map prefixes to namespaces, got {quote_excerpt(str(bindings))}'
                )
            for key, iris in bindings.items():
                prefix = "" if key == "default" else key
                for iri in filter(None, as_list(iris)):
                    namespace = self._repair_namespace(prefix, iri)
                    if declared.setdefault(prefix, namespace) != namespace:
                        raise self.source.error(
                            f"the prefix {quote_excerpt(key)} has two namespaces, "
                            f"{quote_excerpt(declared[prefix])} and {quote_excerpt(namespace)}"
                        )
        return declared

    def _repair_namespace(self, prefix: str, iri: Any) -> str:
        if not isinstance(iri, str):
            raise self.source.error(
                f"the namespace of the prefix {quote_excerpt(prefix)} must be a string, "
                f"got {quote_excerpt(str(iri))}"
            )
        matches = (name for name, pattern in _NAMESPACE_VARIANTS.items() if pattern.fullmatch(iri))
        standard = _BUILT_IN_NAMESPACES.get(prefix) or next(matches, None)
        if standard and standard != iri:
            self.source.record_repair(
                "wrong-namespace", f"put <{standard}> in place of the namespace", iri
            )
        return standard or get_text(
            self.source.resolve(iri.strip().removeprefix("<").removesuffix(">"))
        )

    def _repair_key(self, name: str) -> str:
        """Repair an attribute or datatype ``name``, using ``prov:`` or ``xsd:`` if it is theirs."""
        iri = get_text(self.resolve_name(name))
        for prefix, namespace in _BUILT_IN_NAMESPACES.items():
            local = iri.removeprefix(namespace)
            if local != iri and local.isidentifier() and local.isascii():
                return f"{prefix}:{local}"
        return self.repair_name(name)

    def _repair_name(self, name: str) -> str:
        """Return ``name`` if ``prov`` resolves it correctly, and else a placeholder name."""
        prefix, local = name.split(":", 1) if ":" in name else ("", name)
        if (
            name
            and prefix in self.namespaces
            and not name.startswith(("<", ":", "http://", "https://"))
            and is_valid_prefix(prefix)
            and _is_valid_local_part(local)
        ):
            return name
        node = self.resolve_name(name)
        # A blank node label is scoped to the file when its placeholder is decoded.
        prefix, local = encode_placeholder(name if is_blank(node) else node)
        return f"{prefix}{_PLACEHOLDER_SUFFIX}:{local}"


def _is_valid_local_part(local: str) -> bool:
    if local.isascii() and local.isidentifier():
        return True
    try:
        PROV.qname(PROV.uri + local)
    except ProvException:
        return False
    return True
