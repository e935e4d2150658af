"""Build the text of a drawing: the label and details of each shape, and what is omitted."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from os.path import commonprefix

from prov_belief.display import format_count, format_probability
from prov_belief.notes import format_names
from prov_belief.report.data import ReportData
from prov_belief.report.drawing.faults import mark_faults
from prov_belief.report.drawing.folding import Folding, fold_graph
from prov_belief.report.drawing.graph import FORWARD_EDGES, EdgeType, LineageGraph, NodeKind
from prov_belief.report.formatting import format_claim_belief, format_credibility
from prov_belief.terms import is_iri
from prov_belief.vocabulary import rdf
from prov_belief.wording.phrases import format_rating

_PLURALS = {
    NodeKind.ENTITY: "entities",
    NodeKind.ACTIVITY: "activities",
    NodeKind.AGENT: "agents",
    NodeKind.CLAIM: "claims",
}
_RATINGS = ("sensitivity", "specificity", "trust")
_MIN_PREFIX_LENGTH = 4
_MAX_LISTED_MEMBERS = 40


@dataclass(frozen=True, slots=True)
class NodeShape:
    """One node, or several that are folded.

    Attributes:
        annotations: Short lines under the label.
        details: Terms and their values, shown on request.
    """

    kind: NodeKind
    label: str
    annotations: tuple[str, ...]
    details: tuple[tuple[str, str], ...]
    count: int
    is_subject: bool
    is_shared: bool
    is_uncounted: bool
    is_suspect: bool = False
    is_on_fault_path: bool = False


@dataclass(frozen=True, slots=True)
class Arrow:
    """Connects two shapes, given by index. ``edge_types`` read from tail to head."""

    tail: int
    head: int
    edge_types: tuple[EdgeType, ...]

    @property
    def is_forward(self) -> bool:
        return self.edge_types[0] in FORWARD_EDGES

    @property
    def label(self) -> str:
        return " or ".join(self.edge_types)


@dataclass(frozen=True, slots=True)
class Drawing:
    """Shapes from sources to claims; ``omissions`` say what is folded or left out."""

    title: str
    shapes: tuple[NodeShape, ...]
    arrows: tuple[Arrow, ...]
    omissions: tuple[str, ...]


def build_drawing(data: ReportData, graph: LineageGraph, max_shapes: int) -> Drawing:
    """Fold ``graph`` to about ``max_shapes`` shapes or fewer, and caption them."""
    mark_faults(data, graph)
    types = data.tables.graph.get_relation(rdf("type")).edges
    plans = data.tables.relations.plans.edges

    def get_signature(node: int) -> Hashable:
        return types.get(node), plans.get(node)

    folding = fold_graph(graph, max_shapes, get_signature)
    captioner = _Captioner(data, graph, folding)
    title_suffix = "" if graph.subject is None else f" of {data.get_named(graph.subject)}"
    return Drawing(
        f"Lineage{title_suffix}",
        tuple(map(captioner.build_shape, range(len(folding.groups)))),
        tuple(_iter_arrows(folding)),
        tuple(captioner.describe_omissions()),
    )


def _iter_arrows(folding: Folding) -> Iterator[Arrow]:
    for (source, target), edge_types in folding.arcs.items():
        for ends, edge_subset in (
            ((source, target), edge_types & FORWARD_EDGES),
            ((target, source), edge_types - FORWARD_EDGES),
        ):
            if edge_subset and source != target:
                yield Arrow(*ends, tuple(sorted(edge_subset)))


class _Captioner:
    def __init__(self, data: ReportData, graph: LineageGraph, folding: Folding) -> None:
        self._data, self._graph, self._folding = data, graph, folding
        # Beside a claim, credibility would be mistaken for a belief in it.
        self._shows_credibility = NodeKind.CLAIM not in graph.kinds.values()

    def build_shape(self, index: int) -> NodeShape:
        graph, group = self._graph, self._folding.groups[index]
        first = group[0]
        is_single = len(group) == 1
        return NodeShape(
            graph.kinds[first],
            self._data.get_named(first).label if is_single else self._format_group_label(group),
            tuple(self._iter_annotations(group)),
            tuple(self._iter_details(first) if is_single else self._iter_group_details(index)),
            len(group),
            first == graph.subject,
            first in graph.shared_sources,
            first in graph.uncounted or all(node in graph.void_reports for node in group),
            first in graph.suspects,
            first in graph.fault_paths,
        )

    def describe_omissions(self) -> Iterator[str]:
        graph, folding = self._graph, self._folding
        if stacks := [len(group) for group in folding.groups if len(group) > 1]:
            yield (
                f"Folded: {sum(stacks):,} of the {len(graph.kinds):,} nodes are drawn as "
                f"{format_count(len(stacks), 'stack')}. The nodes in a stack {folding.criterion}."
            )
        if graph.uncounted:
            inputs = format_count(len(graph.uncounted), "input")
            yield f"Left out: the lineage behind {inputs} marked “not counted”."
        if graph.common_agents:
            agents = self._join_labels(graph.common_agents)
            yield f"Left out: {agents}, with whom every activity here is associated."
        if graph.subject is None:
            relations = self._data.tables.relations
            others = {*relations.entities, *relations.activities, *relations.agents}.difference(
                graph.kinds, graph.common_agents
            )
            if others:
                nodes = format_count(len(others), "node")
                yield f"Left out: {nodes} outside the flow of evidence, such as plans."

    def _format_group_label(self, group: Sequence[int]) -> str:
        """Return the size of ``group``, with the plan or label prefix that its members share."""
        data, kind = self._data, self._graph.kinds[group[0]]
        plans = data.tables.relations.plans.edges
        if len({plans.get(node) for node in group}) == 1 and group[0] in plans:
            return f"{len(group):,} runs of {self._join_labels(plans[group[0]])}"
        noun = "reports" if group[0] in self._folding.statements else _PLURALS[kind]
        prefix = self._find_label_prefix(group)
        return f"{len(group):,} {noun}: {prefix}" if prefix else f"{len(group):,} {noun}"

    def _find_label_prefix(self, group: Sequence[int]) -> str:
        """Return the common prefix of the labels in ``group``, or an empty string if too short."""
        prefix, longest = self._data.get_named(group[0]).label, 0
        for label in (self._data.get_named(node).label for node in group):
            prefix = commonprefix([prefix, label])  # noqa: RUF071 (these are not paths)
            longest = max(longest, len(label))
            if len(prefix) < _MIN_PREFIX_LENGTH:
                return ""
        if len(prefix) == longest:
            return prefix
        prefix = prefix.partition(" (")[0].rstrip("0123456789 ./_-")
        return f"{prefix}…" if len(prefix) >= _MIN_PREFIX_LENGTH else ""

    def _iter_annotations(self, group: Sequence[int]) -> Iterator[str]:
        graph, first = self._graph, group[0]
        if all(node in graph.void_reports for node in group):
            yield " or ".join(sorted({graph.void_reports[node] for node in group}))
        elif statements := self._folding.statements.get(first):
            yield " and ".join(sorted(statements))
        if first in graph.uncounted:
            yield "not counted"
        if first in graph.shared_sources:
            count, noun = graph.shared_sources[first]
            yield f"shared by {count:,} {noun}" if len(group) == 1 else "each shared"
        if first in graph.suspects:
            probabilities = [graph.suspects[node] for node in group]
            yield f"suspect: {_format_range(probabilities)}"
        entities = list(
            filter(None, map(self._data.get_entity_result, group if graph.suspects else ()))
        )
        if failed_count := sum(entity.failed_checks for entity in entities):
            yield format_count(failed_count, "failed check")
        if graph.suspects and graph.kinds[first] is NodeKind.ENTITY:
            if integrities := [e.integrity for e in entities if e.integrity is not None]:
                yield f"integrity {_format_range(integrities)}"
        elif graph.kinds[first] is NodeKind.CLAIM:
            if len(group) == 1 and (claim := self._data.get_claim_result(first)):
                yield f"belief {format_claim_belief(claim)}"
            elif len(group) == 1 and (result := self._data.quantities.get(first)) and result.text:
                yield result.text
        elif self._shows_credibility and (credibility := self._format_credibility_range(group)):
            yield credibility

    def _format_credibility_range(self, group: Sequence[int]) -> str | None:
        results = filter(None, map(self._data.get_entity_result, group))
        ranked = sorted(
            (entity for entity in results if entity.credibility is not None),
            key=lambda entity: entity.credibility or 0,
        )
        bounds = dict.fromkeys(map(format_credibility, ranked[:1] + ranked[-1:]))
        return " to ".join(bounds) or None

    def _iter_details(self, node: int) -> Iterator[tuple[str, str]]:
        data, graph = self._data, self._graph
        tables, term = data.tables, data.nodes.terms[node]
        if is_iri(term):
            yield "IRI", data.get_named(node).iri
        if types := tables.graph.get_relation(rdf("type")).edges.get(node):
            yield "Type", self._join_labels(types)
        if plans := tables.relations.plans.edges.get(node):
            yield "Plan", self._join_labels(plans)
        if graph.kinds[node] is NodeKind.CLAIM:
            if claim := data.get_claim_result(node):
                yield "Prior", format_probability(claim.prior)
                yield "Belief", format_claim_belief(claim)
        elif entity := data.get_entity_result(node):
            yield "Credibility", format_credibility(entity)
            yield "Integrity", format_probability(entity.integrity, entity.integrity_error)
        if node in graph.suspects:
            yield "Fault probability", format_probability(graph.suspects[node])
        for name in _RATINGS:
            if (value := tables.ratings.get_value(name, node)) is not None:
                yield name.capitalize(), format_rating(value)
        predecessors_by_type: dict[EdgeType, list[int]] = {}
        for predecessor, edge_type in graph.predecessors[node].items():
            predecessors_by_type.setdefault(edge_type, []).append(predecessor)
        for edge_type, nodes in predecessors_by_type.items():
            yield _INVERSE_LABELS.get(edge_type, edge_type.capitalize()), self._join_labels(nodes)

    def _iter_group_details(self, index: int) -> Iterator[tuple[str, str]]:
        group = self._folding.groups[index]
        names = [self._data.get_named(node).label for node in group[:_MAX_LISTED_MEMBERS]]
        omitted_count = len(group) - len(names)
        yield "Folded", ", ".join(names) + (f" and {omitted_count:,} more" if omitted_count else "")
        if self._graph.kinds[group[0]] is NodeKind.ENTITY and (
            credibility := self._format_credibility_range(group)
        ):
            yield "Credibility", credibility
        if inner := self._folding.arcs.get((index, index)):
            yield "Within the stack", f"one {' or '.join(sorted(inner))} another"

    def _join_labels(self, nodes: Sequence[int]) -> str:
        return format_names((self._data.get_named(node).label for node in nodes), len(nodes))


def _format_range(probabilities: Sequence[float]) -> str:
    bounds = min(probabilities), max(probabilities)
    return " to ".join(dict.fromkeys(map(format_probability, bounds)))


_INVERSE_LABELS = {
    EdgeType.ASSERTS: "Asserted by",
    EdgeType.DENIES: "Denied by",
    EdgeType.ESTIMATES: "Estimated by",
    EdgeType.CAUSED: "Causes",
    EdgeType.ANSWERS: "Answers",
}
