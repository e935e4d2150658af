"""Repair of the structure of a PROV-JSON document: its bundles and its sections."""

from collections.abc import Iterator, Mapping
from itertools import batched
from typing import Any

from prov_belief.formats.content import as_list
from prov_belief.formats.documents.repair.bare_records import BareRecords, split_bare_records
from prov_belief.formats.documents.repair.conformance import is_conforming
from prov_belief.formats.documents.repair.keywords import (
    STANDARD_PREFIXES,
    SYNTAXES,
    JsonObject,
    RecordSyntax,
    find_syntax,
)
from prov_belief.formats.documents.repair.records import NODE_KEYS, RecordRepairer, get_lexical_form
from prov_belief.formats.documents.repair.scope import NamespaceScope
from prov_belief.formats.source import Source, quote_excerpt
from prov_belief.names import suggest_names

# Records are checked in batches, so one flawed record sends only its batch through the repair.
_BATCH_SIZE = 1000
_MIN_TYPO_SIMILARITY = 0.8
_IDENTIFIER_KEYS = ("@id", "prov:id", "voprov:id", "id")

type Fragment = JsonObject | BareRecords


def repair_document(content: JsonObject, source: Source) -> Iterator[tuple[str, list[Fragment]]]:
    """Repair the PROV-JSON document ``content``.

    Yields:
        For the document and then each bundle: its IRI (``""`` for the document), and its
        fragments. ``prov`` reads those in PROV-JSON without loss when it decodes them in order.

    Raises:
        ReadError: The input is ambiguous, or a part that affects results cannot be interpreted.
    """
    scope = NamespaceScope(content.get("prefix"), {}, source)
    yield "", list(_repair_sections(content, scope))
    bundle_iris: set[str] = set()
    for iri, fragments in _repair_bundles(content, scope.namespaces, source):
        if iri in bundle_iris:
            source.record_repair("repeated-key", "joined the parts of the bundle", iri)
        bundle_iris.add(iri)
        yield iri, fragments


def _repair_bundles(
    parent: JsonObject, namespaces: Mapping[str, str], source: Source
) -> Iterator[tuple[str, list[Fragment]]]:
    for name, content in _iter_records(parent.get("bundle") or {}, "bundle", source):
        scope = NamespaceScope(content.get("prefix"), namespaces, source)
        if not name:
            source.record_repair(
                "no-identifier", "read as a blank node an unnamed record of", "bundle"
            )
        yield (
            scope.expand_name(name or source.make_fresh_node()),
            list(_repair_sections(content, scope)),
        )
        if content.get("bundle"):
            source.record_repair("nested-bundle", "read as separate bundles those nested in", name)
            yield from _repair_bundles(content, scope.namespaces, source)


def _repair_sections(container: JsonObject, scope: NamespaceScope) -> Iterator[Fragment]:
    yield {"prefix": scope.build_prefix_section()}
    repairer = RecordRepairer(scope)
    for key, section in container.items():
        if key in ("prefix", "bundle") or section is None:
            continue
        syntax = find_syntax(key)
        if syntax is None or _is_settings_section(syntax, section):
            _skip_section(key, section, scope)
            continue
        batches = [section]
        if isinstance(section, dict):
            batches = list(map(dict, batched(section.items(), _BATCH_SIZE, strict=False)))
        for batch in batches:
            if is_conforming(syntax, batch, scope):
                bare_records, others = split_bare_records(syntax, batch, scope.namespaces)
                if len(others) < len(batch):
                    yield bare_records
                if others:
                    yield {syntax.keyword: others}
            else:
                yield repairer.repair_records(syntax, _iter_records(batch, key, scope.source))


def _is_settings_section(syntax: RecordSyntax, section: Any) -> bool:
    """Return whether an IVOA keyword, such as "parameter", holds plain values and no records."""
    values = section.values() if isinstance(section, dict) else as_list(section)
    return syntax.is_ivoa and not any(isinstance(value, dict | list) for value in values)


def _iter_records(section: Any, key: str, source: Source) -> Iterator[tuple[str, JsonObject]]:
    """Yield each identifier and record of ``section``. A repeated key makes a list of either."""
    for item in as_list(section):
        if not isinstance(item, dict):
            raise source.error(
                f"{quote_excerpt(key)} must hold records by identifier, "
                f"got {quote_excerpt(str(item))}"
            )
        if isinstance(section, list) and any(isinstance(value, str) for value in item.values()):
            source.record_repair("listed-records", "read as a list of records the section", key)
            id_key = next((name for name in _IDENTIFIER_KEYS if name in item), None)
            identifier = get_lexical_form(item[id_key]) if id_key else ""
            yield identifier, {name: value for name, value in item.items() if name != id_key}
            continue
        for identifier, records in item.items():
            for record in as_list(records) or [{}]:
                if not isinstance(record, dict | None):
                    raise source.error(
                        f"the record {quote_excerpt(identifier)} must be a JSON object, "
                        f"got {quote_excerpt(str(record))}"
                    )
                yield identifier, record or {}


def _skip_section(key: str, section: Any, scope: NamespaceScope) -> None:
    """Add a note for the unknown section ``key``, or raise if skipping it could change results."""
    prefix, colon, local = key.partition(":")
    is_extension = bool(colon) and prefix not in STANDARD_PREFIXES
    keywords = [name for name, syntax in SYNTAXES.items() if not syntax.is_ivoa]
    candidates = [*keywords, "prefix", "bundle"]
    match = suggest_names(local or key, candidates, limit=1, min_similarity=_MIN_TYPO_SIMILARITY)
    message = f"{quote_excerpt(key)} is not a PROV record type"
    if match and not is_extension and isinstance(section, dict | list):
        raise scope.source.error(f"{message}; did you mean {match[0]!r}?")
    for record in _iter_objects({key: section}):
        arguments = [name for name in record if name in NODE_KEYS]
        names = arguments if len(arguments) > 1 else list(filter(scope.is_belief_term, record))
        if names:
            raise scope.source.error(f"{message}, so {quote_excerpt(names[0])} would be lost")
    action = "left out the extension" if is_extension else "left out what is no part of PROV-JSON:"
    scope.source.record_repair("left-out", action, key)


def _iter_objects(value: Any) -> Iterator[JsonObject]:
    """Yield every JSON object in ``value``, at any depth."""
    pending = [value]
    for item in pending:
        if isinstance(item, dict):
            yield item
            pending += item.values()
        elif isinstance(item, list):
            pending += item
