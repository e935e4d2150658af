"""The large benchmark job: many claims, each with 24 entities that relay and fuse 4 sources.

8,600 claims make about a million triples. Claim ``i`` is ``ex:c{i}``, its entities are
``ex:e{i}_{0..23}``, and the sources are ``ex:source{0..499}``.
"""

import json
import random
from collections.abc import Iterator
from pathlib import Path

FULL_SIZE = 8_600
SOURCE_COUNT = 500
PROCESSOR_COUNT = 50
PREFIXES = {
    "ex": "http://example.org/",
    "pb": "https://w3id.org/prov-belief#",
    "prov": "http://www.w3.org/ns/prov#",
}

_FIRST_HAND, _ENTITIES = 4, 24


def generate_triples(
    claims: int = FULL_SIZE, seed: int = 0
) -> Iterator[tuple[str, str, str | float]]:
    """The job as prefixed names and numbers; ``a`` is ``rdf:type``."""
    rng = random.Random(seed)
    for source in range(SOURCE_COUNT):
        yield f"ex:source{source}", "a", "prov:Agent"
        yield f"ex:source{source}", "pb:sensitivity", round(rng.uniform(0.6, 0.98), 3)
        yield f"ex:source{source}", "pb:specificity", round(rng.uniform(0.6, 0.98), 3)
        yield f"ex:source{source}", "pb:trust", round(rng.uniform(0.7, 1), 2)
    for processor in range(PROCESSOR_COUNT):
        yield f"ex:processor{processor}", "a", "prov:Agent"
        yield f"ex:processor{processor}", "pb:accuracy", round(rng.uniform(0.85, 0.995), 3)
    for claim in range(claims):
        yield from _generate_claim(claim, rng)


def _generate_claim(claim: int, rng: random.Random) -> Iterator[tuple[str, str, str | float]]:
    yield f"ex:c{claim}", "pb:prior", round(rng.uniform(0.02, 0.6), 2)
    entities = [f"ex:e{claim}_{index}" for index in range(_ENTITIES)]
    for entity, source in zip(entities, rng.sample(range(SOURCE_COUNT), _FIRST_HAND), strict=False):
        yield entity, "a", "prov:Entity"
        yield entity, "prov:wasAttributedTo", f"ex:source{source}"
    unread = dict.fromkeys(entities)
    for position in range(_FIRST_HAND, _ENTITIES):
        activity = f"ex:a{claim}_{position}"
        yield activity, "a", "prov:Activity"
        if rng.random() < 0.5:
            yield (
                activity,
                "prov:wasAssociatedWith",
                f"ex:processor{rng.randrange(PROCESSOR_COUNT)}",
            )
        for used in rng.sample(entities[:position], rng.choice((1, 1, 1, 1, 2, 3))):
            unread.pop(used, None)
            yield activity, "prov:used", used
        yield entities[position], "a", "prov:Entity"
        yield entities[position], "prov:wasGeneratedBy", activity
    for report in unread:
        yield report, "pb:asserts" if rng.random() < 0.7 else "pb:denies", f"ex:c{claim}"


def write_turtle(path: Path, claims: int = FULL_SIZE, seed: int = 0) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"@prefix {prefix}: <{iri}> .\n" for prefix, iri in PREFIXES.items())
        file.writelines(f"{s} {p} {o} .\n" for s, p, o in generate_triples(claims, seed))


def write_prov_json(path: Path, claims: int = FULL_SIZE, seed: int = 0) -> None:
    kinds = {"prov:Entity": "entity", "prov:Activity": "activity", "prov:Agent": "agent"}
    relations = {
        "prov:used": ("prov:activity", "prov:entity"),
        "prov:wasGeneratedBy": ("prov:entity", "prov:activity"),
        "prov:wasAttributedTo": ("prov:entity", "prov:agent"),
        "prov:wasAssociatedWith": ("prov:activity", "prov:agent"),
    }
    document: dict[str, dict] = {"prefix": PREFIXES, "entity": {}}
    attributes: dict[str, dict] = {}
    for number, (s, p, o) in enumerate(generate_triples(claims, seed)):
        if p == "a":
            document.setdefault(kinds[o], {})[s] = attributes[s] = {}
        elif p in relations:
            record = dict(zip(relations[p], (s, o), strict=True))
            document.setdefault(p.removeprefix("prov:"), {})[f"_:r{number}"] = record
        elif p == "pb:prior":
            document["entity"][s] = {"prov:type": {"$": "pb:Claim", "type": "xsd:QName"}, p: o}
        else:
            attributes[s][p] = {"$": o, "type": "xsd:QName"} if isinstance(o, str) else o
    path.write_text(json.dumps(document), encoding="utf-8")
