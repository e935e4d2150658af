"""Expansion of PROV-Dictionary, which ``prov`` lacks, into records that give its PROV-O form."""

from collections.abc import Iterator
from typing import Any

from prov_belief.formats.content import as_list
from prov_belief.formats.documents.placeholders import PLACEHOLDER
from prov_belief.formats.documents.repair.keywords import JsonObject, make_reference
from prov_belief.formats.source import Source, quote_excerpt

PLACEHOLDER_MARKER = {PLACEHOLDER: True}


def expand_dictionary(
    keyword: str, identifier: str, record: JsonObject, source: Source
) -> Iterator[tuple[str, str, JsonObject]]:
    """Yield the keyword, identifier and content of the PROV-DM records equivalent to ``record``."""
    remaining = dict(record)
    datatype = remaining.pop("prov:key-datatype", None)
    pairs = list(_iter_pairs(remaining.pop("prov:key-entity-set", []), datatype, source))
    if keyword == "hadDictionaryMember" and "prov:entity" in remaining:
        pairs.append((remaining.pop("prov:key", None), remaining.pop("prov:entity")))
    pair_nodes = [source.make_fresh_node() for _ in pairs]
    references = list(map(make_reference, pair_nodes))
    if keyword == "hadDictionaryMember":
        dictionaries = as_list(remaining.pop("prov:dictionary", None) or [])
        if not (dictionaries and pairs):
            action = f"found no edge, which needs prov:dictionary and a member, in the {keyword}"
            source.record_repair("missing-end", action, identifier)
        for name in remaining:
            source.record_repair("left-out", f"left out of a {keyword} the attribute", name)
        for dictionary in dictionaries:
            node = str(dictionary.get("$") if isinstance(dictionary, dict) else dictionary)
            yield "entity", node, {"prov:hadDictionaryMember": references} | PLACEHOLDER_MARKER
    else:
        subtype = "prov:Insertion" if keyword == "derivedByInsertionFrom" else "prov:Removal"
        derivation = {
            "prov:generatedEntity": remaining.pop("prov:after", []),
            "prov:usedEntity": remaining.pop("prov:before", []),
            "prov:type": [make_reference(subtype), *as_list(remaining.pop("prov:type", []))],
            "prov:insertedKeyEntityPair": references,
            "prov:removedKey": _apply_datatype(remaining.pop("prov:key-set", []), datatype),
        }
        for key, values in derivation.items():
            remaining[key] = as_list(remaining.get(key, [])) + as_list(values)
        yield "wasDerivedFrom", identifier, remaining
    for node, (key, entity) in zip(pair_nodes, pairs, strict=True):
        content = {
            "prov:pairKey": key,
            "prov:pairEntity": list(map(make_reference, as_list(entity))),
        }
        yield "entity", node, content | PLACEHOLDER_MARKER


def _iter_pairs(members: Any, datatype: Any, source: Source) -> Iterator[tuple[Any, Any]]:
    """Yield each key and entity of ``members``: a list of objects, or one object keyed by key."""
    if isinstance(members, dict) and members.keys() != {"key", "$"}:
        yield from zip(_apply_datatype(list(members), datatype), members.values(), strict=True)
        return
    for member in as_list(members):
        if not (isinstance(member, dict) and "$" in member):
            raise source.error(
                'a pair in a key-entity-set must have "key" and "$", '
                f"got {quote_excerpt(str(member))}"
            )
        yield member.get("key"), member["$"]


def _apply_datatype(keys: Any, datatype: Any) -> list[Any]:
    return [{"$": key, "type": datatype} if datatype else key for key in as_list(keys)]
