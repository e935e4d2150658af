"""The items of an RO-Crate by id, however they are nested, repeated or referenced."""

import posixpath
import re
import unicodedata
from typing import Any
from urllib.parse import unquote

from prov_belief.formats.identifiers import has_scheme, make_valid_iri
from prov_belief.formats.mapping import format_scalar, get_object, list_values
from prov_belief.formats.packages import CRATE_DESCRIPTORS
from prov_belief.formats.source import Source
from prov_belief.terms import Term, make_iri
from prov_belief.vocabulary import PREFIXES

ROOT_ID = "."
NON_EVIDENCE_TYPES = frozenset(
    {
        "PropertyValue",
        "FormalParameter",
        "SoftwareApplication",
        "SoftwareSourceCode",
        "ComputationalWorkflow",
    }
)

_ESCAPED_DELIMITER = re.compile(r"%(2[3F]|3[AF])", re.IGNORECASE)
_PLAIN_ID = re.compile(r"#?\w[\w.-]*", re.ASCII)
_SCHEMA_PREFIX = re.compile(r"schema:|https?://schema\.org/")


class CrateIndex:
    """A flattened crate.

    Attributes:
        items: The values of each key, by item id. A reference is ``{"@id": item_id}``.
    """

    def __init__(self, document: dict[str, Any], source: Source) -> None:
        self._source = source
        self._context = dict(PREFIXES)
        for context in list_values(document.get("@context")):
            for term, definition in get_object(context).items():
                self._context[term] = format_scalar(get_object(definition).get("@id", definition))
        self.items: dict[str, dict[str, list[Any]]] = {}
        self._lexical_ids: dict[str, str] = {}
        self._expanded_terms: dict[str, Term] = {}
        self._nodes: dict[str, Term] = {}
        graph = _list_members(document.get("@graph", document))
        self._root_id = _normalize_id(_find_root_id(graph))
        self._root_prefix = f"{self._root_id}/" if has_scheme(self._root_id) else None
        self._flatten_items(graph)

    def normalize_id(self, reference: str) -> str:
        """Return the id of the item that ``reference`` denotes. The root is ``ROOT_ID``."""
        item_id = _normalize_id(reference)
        if item_id == self._root_id:
            item_id = ROOT_ID
        elif self._root_prefix and item_id.startswith(self._root_prefix):
            path = item_id.removeprefix(self._root_prefix)
            item_id = item_id if has_scheme(path) else path
        # The IRI keeps a form that the crate uses, so that other files can refer to it.
        lexical_id = self._lexical_ids.setdefault(item_id, reference)
        if lexical_id != reference:
            self._lexical_ids[item_id] = min(lexical_id, reference, key=_rank_lexical_id)
        return item_id

    def get_values(self, item_id: str, key: str) -> list[Any]:
        return self.items.get(item_id, {}).get(key, [])

    def get_text(self, item_id: str, key: str) -> str:
        """Return the first non-empty scalar under ``key``, or the empty string."""
        return next(filter(None, map(format_scalar, self.get_values(item_id, key))), "")

    def get_links(self, item_id: str, *keys: str) -> list[str]:
        """Return the item ids under ``keys``. Producers also write an id as a plain string."""
        return [
            value["@id"] if isinstance(value, dict) else self.normalize_id(format_scalar(value))
            for key in keys
            for value in self.get_values(item_id, key)
            if isinstance(value, dict) or format_scalar(value)
        ]

    def get_value_links(self, item_id: str) -> list[str]:
        """Return the item ids under ``value``, where a plain string is a literal."""
        return [item["@id"] for item in self.get_values(item_id, "value") if isinstance(item, dict)]

    def get_types(self, item_id: str) -> set[str]:
        return {strip_namespace(format_scalar(name)) for name in self.get_values(item_id, "@type")}

    def get_label(self, item_id: str) -> str:
        path = unquote(item_id) if _is_path(item_id) else ""
        return self.get_text(item_id, "name") or self.get_text(item_id, "alternateName") or path

    def expand_term(self, term: str) -> Term:
        """Return the IRI of a key or type, as far as the crate's inline context defines it."""
        if term not in self._expanded_terms:
            prefix, colon, local_name = self._context.get(term, term).partition(":")
            iri = self._context.get(prefix, prefix + colon) + local_name
            self._expanded_terms[term] = make_iri(make_valid_iri(iri))
        return self._expanded_terms[term]

    def resolve_id(self, item_id: str) -> Term:
        """Return the node of ``item_id``, which is the same on every call."""
        if item_id not in self._nodes:
            self._nodes[item_id] = self._make_node(self._lexical_ids.get(item_id, item_id))
        return self._nodes[item_id]

    def _make_node(self, reference: str) -> Term:
        if reference.startswith("_:"):
            return self._source.make_blank_node(reference[2:])
        if has_scheme(reference):
            return self.expand_term(reference)
        if reference.startswith("#"):
            return self._source.make_local_iri(reference[1:])
        path = posixpath.normpath(reference).replace(" ", "%20")
        return self._source.resolve(f"./{'' if path == ROOT_ID else path}")

    def _flatten_items(self, items: list[Any]) -> None:
        """Index each item, and replace each nested item with a reference."""
        queue: list[tuple[str, dict[str, Any]]] = []

        def enqueue_item(item: dict[str, Any]) -> str:
            reference = format_scalar(item.get("@id")) or f"_:unnamed {len(self.items)}"
            item_id = self.normalize_id(reference)
            self.items.setdefault(item_id, {})
            queue.append((item_id, item))
            return item_id

        for item in items:
            if isinstance(item, dict):
                enqueue_item(item)
            else:
                self._source.record_repair(
                    "invalid-value", "left out of @graph the non-object", str(item)
                )
        for item_id, item in queue:
            for key, values in item.items():
                if key == "@reverse":
                    for reverse_key, subjects in get_object(values).items():
                        for subject in filter(None, map(get_object, _list_members(subjects))):
                            self._add_value(enqueue_item(subject), reverse_key, {"@id": item_id})
                    continue
                for member in _list_members(values):
                    if isinstance(member, dict) and "@value" not in member:
                        self._add_value(item_id, key, {"@id": enqueue_item(member)})
                    else:
                        self._add_value(item_id, key, get_object(member).get("@value", member))

    def _add_value(self, item_id: str, key: str, value: Any) -> None:
        """Store ``value`` under the schema.org term or the keyword that ``key`` expands to."""
        expanded_key = self._context.get(key, key)
        if prefix := _SCHEMA_PREFIX.match(expanded_key):
            key = expanded_key[prefix.end() :]
        elif expanded_key.startswith("@"):
            key = expanded_key
        self.items[item_id].setdefault(key, []).append(value)


def _find_root_id(graph: list[Any]) -> str:
    """Return the id of what the metadata descriptor in ``graph`` is ``about``."""
    candidates = [
        (descriptor_id not in CRATE_DESCRIPTORS, len(descriptor_id), root_id)
        for item in map(get_object, graph)
        if (descriptor_id := format_scalar(item.get("@id"))).endswith(CRATE_DESCRIPTORS)
        for about in _list_members(item.get("about"))
        if (root_id := format_scalar(get_object(about).get("@id", about)))
    ]
    # A longer id is the descriptor of a nested crate.
    return min(candidates)[2] if candidates else ROOT_ID


def _normalize_id(reference: str) -> str:
    """Normalize ``reference``, so that "./a b/" and "a%20b" are the same item."""
    if reference.startswith("_:") or _PLAIN_ID.fullmatch(reference):
        return reference
    if "%" in reference or not reference.isascii():
        # Decoding a delimiter would change the structure of the reference.
        decoded = unquote(
            _ESCAPED_DELIMITER.sub(lambda m: f"%25{m[1].upper()}", reference),
            errors="backslashreplace",
        )
        reference = unicodedata.normalize("NFC", decoded)
    if _is_path(reference):
        return posixpath.normpath(reference)
    return reference.removesuffix("/") if has_scheme(reference) else reference


def _rank_lexical_id(reference: str) -> tuple[bool, str]:
    """Prefer an absolute id, which joins crates."""
    return not has_scheme(reference), reference


def strip_namespace(name: str) -> str:
    return name.rpartition("/")[2].rpartition("#")[2].rpartition(":")[2]


def _is_path(item_id: str) -> bool:
    return bool(item_id) and not (item_id.startswith(("#", "_:")) or has_scheme(item_id))


def _list_members(values: Any) -> list[Any]:
    """Flatten arrays, ``@list`` and ``@set``, and drop nulls."""
    if isinstance(values, list):
        return [member for value in values for member in _list_members(value)]
    for keyword in ("@list", "@set"):
        if keyword in get_object(values):
            return _list_members(values[keyword])
    return list_values(values)
