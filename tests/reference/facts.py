"""Facts as ordinary claims: the rule, written on citations instead of on any RDF form."""

from typing import NamedTuple


class Citation(NamedTuple):
    """``source`` is cited for ``triple``, through ``activity`` if that is not None."""

    triple: tuple[str, str, str]
    source: str
    activity: str | None = None


def name_claim(triple):
    return ":" + "_".join(term.removeprefix(":") for term in triple)


def expand_citations(citations, functional_properties):
    """Return the claims and reports of ``citations``. No source may give two rival values."""
    triples = set()
    for index, (triple, source, activity) in enumerate(citations):
        claim = name_claim(triple)
        triples.add((source, "pb:about", claim))
        if activity is None:
            triples.add((source, "pb:asserts", claim))
        else:
            step = f":reading{index}"
            triples |= {
                (step, "pb:asserts", claim),
                (step, "prov:wasDerivedFrom", source),
                (step, "prov:wasGeneratedBy", activity),
            }
        if triple[1] in functional_properties:
            question = name_claim(triple[:2])
            triples |= {
                (question, "pb:answer", claim),
                (question, "pb:answer", f"{question}_none"),
                (f"{question}_none", "rdf:value", '"none of these"'),
            }
    return sorted(triples)
