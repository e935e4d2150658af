"""Shipped files of default ratings."""

from prov_belief.errors import UsageError
from prov_belief.formats import read
from prov_belief.quads import Quads
from prov_belief.resources import ONTOLOGIES
from prov_belief.terms import Term
from prov_belief.vocabulary import pb

PROFILES = {path.stem: path for path in sorted((ONTOLOGIES / "profiles").glob("*.ttl"))}

_COMBINING_PROPERTIES = pb("combine"), pb("atLeast"), pb("row")


def add_profile(quads: Quads, name: str) -> None:
    """Add the profile's ratings, except where the data sets that default itself."""
    if name not in PROFILES:
        raise UsageError(f"Unknown profile {name!r}. Choose from: {', '.join(PROFILES)}.")
    unstated = [
        (node, rating, value, graph)
        for node, rating, value, graph in read([PROFILES[name]])
        # A class is nearer than a default, so it too must give way to the user's.
        if not (_is_stated(quads, node, rating) or _is_stated(quads, pb("Process"), rating))
    ]
    quads.add(unstated)


def _is_stated(quads: Quads, node: Term, rating: Term) -> bool:
    subjects, predicates = quads.rows[:, 0], quads.rows[:, 1]
    stated = set(predicates[subjects == quads.get_id(node)].tolist())
    exclusive = _COMBINING_PROPERTIES if rating in _COMBINING_PROPERTIES else (rating,)
    return any(quads.get_id(term) in stated for term in exclusive)
