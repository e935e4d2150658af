"""The built-in scale of the Admiralty grades, which are classes that carry a rating."""

from collections.abc import Mapping

from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.vocabulary import pb

GRADE_SCALE: Mapping[str, Mapping[str, float]] = {
    # An accuracy above 1/2 supports what a source says, however many answers there are.
    "accuracy": {
        "ReliabilityA": 0.99,
        "ReliabilityB": 0.95,
        "ReliabilityC": 0.8,
        "ReliabilityD": 0.65,
        "ReliabilityE": 0.55,
    },
    "trust": {
        "Credibility1": 1.0,
        "Credibility2": 0.9,
        "Credibility3": 0.8,
        "Credibility4": 0.5,
        "Credibility5": 0.2,
    },
}
"""By rating, the value of each class. The grades F and 6 mean unrated."""


def read_grade_scale(graph: GraphIndex, name: str) -> dict[int, float]:
    """Return the built-in value of the rating ``name`` on each grade that ``graph`` mentions."""
    return {
        node: value
        for grade, value in GRADE_SCALE.get(name, {}).items()
        if (node := graph.nodes.find_node(pb(grade))) is not None
    }
