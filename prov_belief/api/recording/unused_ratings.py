"""Detect ratings that apply to nothing, such as a retraction with a typo in the name."""

from collections.abc import Iterator
from urllib.parse import unquote

from rapidfuzz import process
from rapidfuzz.distance import OSA
from rdflib import PROV, RDF, RDFS, Graph
from rdflib.term import Node

from prov_belief.api.namespace import PB
from prov_belief.api.recording.statements import STATEMENT_PROPERTIES
from prov_belief.formats import from_rdflib, to_rdflib
from prov_belief.names import TypoIndex
from prov_belief.stores.plugin import ProvBeliefStore
from prov_belief.terms import get_local_name, make_iri

_MAX_TYPO_DISTANCE = 2
_DESCRIPTIVE_PROPERTIES = (RDF.type, RDFS.label, PROV.atLocation)


class UnusedRatingDetector:
    """Finds the rated nodes that the provenance in ``graph`` does not mention.

    Sources are commonly rated before they report, so a rating made before the first report is
    flagged only if its name is close to that of an agent. Each node is flagged once.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._follows_report: dict[Node, bool] = {}
        self._advance_ratings: dict[Node, str] = {}
        self._agent_names: dict[Node, str] = {}
        self._new_agents: list[Node] = []

    def register_rating(self, node: Node) -> None:
        # Ratings on pb: and prov: classes are defaults, which need no instance.
        if not str(node).startswith((PB, str(PROV))):
            self._follows_report[node] = any(
                (None, name, None) in self._graph for name in STATEMENT_PROPERTIES
            )

    def register_agent(self, agent: Node) -> None:
        if agent not in self._agent_names:
            self._agent_names[agent] = _get_name(agent)
            self._new_agents.append(agent)

    def iter_warnings(self) -> Iterator[str]:
        """Yield a message for each rating that was found unused since the last call."""
        ratings, self._follows_report = self._follows_report, {}
        agents, self._new_agents = self._new_agents, []
        for agent in agents:
            self._advance_ratings.pop(agent, None)
        for agent in agents:
            for node in _find_similar_nodes(agent, self._advance_ratings):
                del self._advance_ratings[node]
                if self._is_unused(node):
                    yield self._format_warning(node, [agent])
        for node, follows_report in ratings.items():
            if self._is_unused(node):
                suggestions = _find_similar_nodes(node, self._agent_names)
                if follows_report or suggestions:
                    yield self._format_warning(node, suggestions)
                else:
                    self._advance_ratings[node] = _get_name(node)

    def _is_unused(self, node: Node) -> bool:
        return not self._list_predicates(None, node) and not any(
            name in STATEMENT_PROPERTIES
            or name in (PB.causedBy, PB.checks)
            or not (name in _DESCRIPTIVE_PROPERTIES or str(name).startswith(PB))
            for name in self._list_predicates(node, None)
        )

    def _list_predicates(self, subject: Node | None, value: Node | None) -> list[Node]:
        """Return the predicates of the matching triples, without making a live store assess."""
        if not isinstance(store := self._graph.store, ProvBeliefStore):
            return list(self._graph.predicates(subject, value))
        pattern = subject and from_rdflib(subject), None, value and from_rdflib(value), None
        return list(map(to_rdflib, {quad[1] for quad in store.live.match_data(pattern)}))  # type: ignore[arg-type]

    def _format_warning(self, node: Node, suggestions: list[Node]) -> str:
        name, *others = (self._graph.value(n, RDFS.label) or n.n3() for n in (node, *suggestions))
        hint = f" Did you mean {others[0]}?" if others else ""
        return f"The rating of {name} has no effect: no report or step mentions it.{hint}"


def _get_name(node: Node) -> str:
    return unquote(get_local_name(make_iri(str(node)))).casefold()


def _find_similar_nodes(node: Node, names_by_node: dict[Node, str]) -> list[Node]:
    """Return the nodes whose name is within a typo of that of ``node``, the closest first."""
    name = _get_name(node)
    # The search by distance is far faster than indexing every name.
    matches = process.extract(
        name, names_by_node, scorer=OSA.distance, score_cutoff=_MAX_TYPO_DISTANCE, limit=None
    )
    intended = TypoIndex(text for text, _, _ in matches).find_intended_names(name)
    return [match for text, _, match in matches if text in intended]
