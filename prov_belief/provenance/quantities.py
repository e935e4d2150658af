"""Quantities as claim variables, with the claims and the estimates that bear on them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from prov_belief.fact_terms import get_entity_iri
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.relation import Relation
from prov_belief.notes import format_names
from prov_belief.provenance.claims import YES, ClaimVariable, VariableSet
from prov_belief.provenance.graph_index import GraphIndex
from prov_belief.provenance.number_lines import Bounds, NumberLine, QuantitySettings, format_number
from prov_belief.provenance.priors import get_uniform_prior
from prov_belief.provenance.quantity_sampling import build_number_line
from prov_belief.provenance.ratings import Ratings
from prov_belief.provenance.values import parse_number
from prov_belief.quantity_names import ROUND_AMOUNT, UNNAMED_YEARS, Scale, infer_scale
from prov_belief.terms import get_local_name, get_text, is_iri, is_literal, make_literal
from prov_belief.vocabulary import pb, rdf, xsd

MAX_MAGNITUDE = 1e150
"""Greater numbers, and nonzero ones below its inverse, would overflow or underflow."""

BOUND_PROPERTIES = ("minValue", "maxValue", "minExclusive", "maxExclusive")

_PATTERN_BY_SCALE = {
    Scale.PERCENTAGE: re.compile(r"%|percent"),
    Scale.TEMPERATURE: re.compile(r"(?i)(?:°|deg(?:rees?)?) ?[CF]\b|celsius|fahrenheit"),
    # A currency, a separator or a unit.
    Scale.AMOUNT: re.compile(r"[$€£¥]|\d[,.' ]\d|\d ?(?!(?:to|and|or|AD|CE)\b)[^\W\d]"),
}


@dataclass(slots=True)
class QuantityIndex:
    """What the claims and the estimates on quantities stand for.

    Attributes:
        variables: The variables of the quantities.
        owners: For each claim or estimate, the index in ``variables`` of its quantity.
        cells: The cells that each of them states. An invalid or non-numeric one has none.
        non_numeric: Those whose value is no number, and which therefore give only a topic.
    """

    variables: list[ClaimVariable] = field(default_factory=list)
    owners: dict[int, int] = field(default_factory=dict)
    cells: dict[int, range] = field(default_factory=dict)
    non_numeric: set[int] = field(default_factory=set)


def find_quantities(graph: GraphIndex) -> IndexSet:
    """Return the nodes that are typed as quantities, or that claims or estimates use as such."""
    estimates = _find_numeric_estimates(graph)
    has_probability = graph.get_relation(pb("probability")).subject_set
    return IndexSet(
        graph.find_instances(pb("Quantity")),
        graph.get_relation(pb("quantity")).objects,
        estimates.objects[~has_probability.mark_members(estimates.subjects)],
    )


def read_quantities(
    graph: GraphIndex, ratings: Ratings, quantities: IndexSet, variables: VariableSet
) -> QuantityIndex:
    """Replace the variables of ``quantities``, and of the claims about them, in ``variables``."""
    index = QuantityIndex()
    if not quantities:
        return index
    answers = graph.get_relation(pb("answer")).select_subjects(quantities)
    claims = graph.get_relation(pb("quantity")) | answers.inverse
    estimates = _find_numeric_estimates(graph).select_objects(quantities)
    reader = _BoundsReader(graph, IndexSet(claims.subjects, estimates.subjects))
    claims_by_quantity, estimates_by_quantity = claims.inverse.edges, estimates.inverse.edges
    scales, quantity_set = reader.infer_scales(), set(quantities)
    units = graph.read_values("unit")
    for quantity in quantities:
        own_claims = claims_by_quantity.get(quantity, ())
        nodes = (*own_claims, *estimates_by_quantity.get(quantity, ()))
        bounds = {n: reader.points.get(n) or reader.read_bounds(n, quantity) for n in nodes}
        line = build_number_line(graph, ratings, quantity, bounds)
        variable = _create_variable(graph, quantity, reader, line)
        scale = min(
            (_infer_name_scale(graph, quantity), *(scales[n] for n in nodes if n in scales))
        )
        if scale != Scale.UNKNOWN:
            line.settings = line.settings._replace(scale=scale)
        if units and not _validate_units(graph, quantity, nodes, units):
            variable.has_invalid_evidence = True
        if (other := variables.by_node.get(quantity)) and other.is_question:
            text = "names a quantity, where a claim belongs"
            graph.report_error("invalid-quantity", other.node, "answer", text, [quantity])
            other.is_malformed = variable.is_malformed = True
        index.owners |= dict.fromkeys(nodes, len(index.variables))
        index.variables.append(variable)
        line.cells_by_node = {n: line.find_cells(b) for n, b in bounds.items() if b is not None}
        index.cells |= line.cells_by_node
        valid_claims = [c for c in own_claims if _validate_claim(graph, variables, quantity_set, c)]
        variable.is_malformed |= len(valid_claims) < len(own_claims)
        _add_claims(graph, variables, variable, valid_claims, index.cells, bounds)
        for node, cells in line.cells_by_node.items():
            is_point = len(cells) == 1 and bounds[node].is_point  # type: ignore[union-attr]
            if not (is_point and cells.start % 2) and cells not in line.range_nodes:
                is_named = not is_point and node in claims.subject_set
                line.range_nodes[cells] = (
                    node
                    if is_named
                    else _intern_name(graph, quantity, line.get_bounds(cells).format_text())
                )
    for name in ("prior", "causedBy", "variable"):
        for node in graph.get_relation(pb(name)).subject_set:
            if node in quantities or node in claims.subject_set:
                text = "is not allowed on a quantity, or on a claim about one"
                graph.report_error("invalid-quantity", node, name, text)
                owner = index.variables[index.owners[node]] if node in index.owners else None
                (owner or variables.by_node[node]).is_malformed = True
    index.non_numeric = reader.report_non_numeric()
    causes = IndexSet(graph.get_relation(pb("causedBy")).objects)
    for node in index.non_numeric:
        if (
            (child := variables.by_node.get(node))
            and child.cells is not None
            and node not in causes
        ):
            variables.remove_variable(child)
            del variables.by_node[node]
    return index


def report_possible_years(graph: GraphIndex, variables: Iterable[ClaimVariable]) -> None:
    """Note the quantities whose default noise depends on whether their values are years."""
    if nodes := [v.node for v in variables if v.number_line and _may_hold_years(v.number_line)]:
        message = (
            f"The values of {graph.nodes.format_nodes(nodes)} may be years or amounts. Values that "
            "differ are read as years (noise 2), and a single value as an amount (noise 10%). Put "
            '"year" or "count" in the name, or state the noise.'
        )
        graph.add_note("ambiguous-year", message, nodes)


def _may_hold_years(line: NumberLine) -> bool:
    settings, values = line.settings, line.values
    return (
        settings.scale == Scale.UNKNOWN
        and math.isnan(settings.noise)
        and math.isnan(settings.relative_noise)
        and any(UNNAMED_YEARS[0] <= v <= UNNAMED_YEARS[1] and v % ROUND_AMOUNT for v in values)
        and not any(value % 1 for value in values)
    )


def _find_numeric_estimates(graph: GraphIndex) -> Relation:
    """Return the quantity of each estimate that has a value or a bound."""
    estimates = graph.get_relation(pb("claim"))
    if estimates:
        relations = map(graph.get_relation, (rdf("value"), *map(pb, BOUND_PROPERTIES)))
        estimates = estimates.select_subjects(IndexSet(*(item.subjects for item in relations)))
    return estimates.select_subjects(IndexSet(graph.get_relation(pb("estimates")).objects))


def _infer_name_scale(graph: GraphIndex, quantity: int) -> Scale:
    """Return the scale that the IRI of ``quantity`` implies, or for facts that of its property."""
    term, facts = graph.nodes.terms[quantity], graph.quads.facts
    if facts and term in facts.questions:
        term = facts.questions[term][1]
        # A Wikibase has a datatype of its own for years.
        if get_entity_iri(term) != term:
            return Scale.AMOUNT
    return infer_scale(get_local_name(term)) if is_iri(term) else Scale.UNKNOWN


def _create_variable(
    graph: GraphIndex, quantity: int, reader: _BoundsReader, line: NumberLine
) -> ClaimVariable:
    variable = ClaimVariable(quantity, {}, is_question=True)
    variable.is_malformed = is_literal(graph.nodes.terms[quantity])
    variable.has_invalid_evidence = quantity in graph.typo_nodes
    variable.number_line = line
    variable.state_count, variable.prior = line.cell_count, get_uniform_prior(line.cell_count)
    if (support := reader.read_support(quantity)) is None:
        variable.has_invalid_evidence = True
    elif support != Bounds():
        minimum, maximum = (end if math.isfinite(end) else math.nan for end in support[:2])
        line.settings = QuantitySettings(minimum, maximum)
    return variable


def _validate_units(
    graph: GraphIndex, quantity: int, nodes: Iterable[int], units: Mapping[int, str | None]
) -> bool:
    """Return whether ``nodes``, the claims and estimates on ``quantity``, have at most one unit."""
    stated = {units[node] for node in nodes if node in units}
    if len(names := sorted(filter(None, stated))) > 1:
        message = (
            f"{graph.nodes.format_node(quantity)} has values in {' and '.join(names)} (pb:unit). "
            "Units are converted only among tables: give the original tables, or use one unit."
        )
        graph.add_note("invalid-quantity", message, [quantity], is_problem=True)
    return len(names) <= 1 and None not in stated


def _validate_claim(
    graph: GraphIndex, variables: VariableSet, quantities: set[int], claim: int
) -> bool:
    other = variables.by_node.get(claim)
    if claim not in quantities and not (other and (other.is_question or other.parents)):
        return True
    text = "is for a claim that is no question or answer, and is about just one quantity"
    graph.report_error("invalid-quantity", claim, "quantity", text)
    if other:
        other.is_malformed = True
    return False


def _add_claims(
    graph: GraphIndex,
    variables: VariableSet,
    variable: ClaimVariable,
    claims: list[int],
    cells: Mapping[int, range],
    bounds: Mapping[int, Bounds | None],
) -> None:
    """Make each value a state of ``variable``, and each other claim a child of it."""
    line = variable.number_line
    assert line
    unclaimed = set(range(1, line.cell_count, 2))
    for claim in claims:
        claimed = cells.get(claim)
        if claimed is not None and len(claimed) == 1 and claimed[0] in unclaimed:
            unclaimed.remove(claimed[0])
            variable.states[claim] = claimed[0]
            variable.has_invalid_evidence |= claim in graph.typo_nodes
            if other := variables.by_node.get(claim):
                variables.remove_variable(other)
        elif claimed and claimed[0] % 2 == 0 and (bounds[claim] or Bounds()).is_point:
            # The subsample omits this value, so it has no belief.
            if other := variables.by_node.pop(claim, None):
                variables.remove_variable(other)
        else:
            child = ClaimVariable(claim, {claim: YES}, parents=(variable.node,))
            child.cells = claimed or range(0)
            child.has_invalid_table = claimed is None or claim in graph.typo_nodes
            variables.add_variable(child)
    # Analyses name a state by its claim, so a value without one gets a literal in its place.
    for cell in sorted(unclaimed):
        value = format_number(line.values[cell // 2])
        variable.states[_intern_name(graph, variable.node, value)] = cell
    variable.states = dict(sorted(variable.states.items(), key=lambda item: item[1]))
    variables.add_variable(variable)


def _intern_name(graph: GraphIndex, quantity: int, value: str) -> int:
    """Return a literal node that stands for the claim that ``quantity`` has ``value``."""
    return graph.nodes.intern_term(make_literal(f"{graph.nodes.get_label(quantity)} = {value}"))


class _BoundsReader:
    """Reads ``rdf:value`` and the bounds of ``nodes``, and reports their errors.

    Attributes:
        points: The result of ``read_bounds`` for the nodes that have just one number.
    """

    def __init__(self, graph: GraphIndex, nodes: IndexSet) -> None:
        self._graph = graph
        self._values = graph.get_relation(rdf("value")).select_subjects(nodes).edges
        self._bounds = list(map(graph.read_values, BOUND_PROPERTIES))
        self._bounded = set[int]().union(*self._bounds)
        self._parse_value = cache(self._parse_literal)
        points: dict[tuple[int, ...], Bounds] = {
            literals: Bounds(value, value)
            for literals in set(self._values.values())
            if len(literals) == 1 and (value := self._parse_value(literals[0])) is not None
        }
        self.points = {n: points.get(v) for n, v in self._values.items() if n not in self._bounded}
        self._non_numeric: defaultdict[int, list[int]] = defaultdict(list)

    def read_bounds(self, node: int, quantity: int) -> Bounds | None:
        """Return what the claim or estimate ``node`` states; None if invalid or no number."""
        values = set(map(self._parse_value, self._values.get(node, ())))
        if node in self._bounded:
            # Equal bounds give the number that a text such as "8.848" stands for.
            bounds = self.read_support(node)
            if bounds is None or bounds.is_point or values <= {None}:
                return bounds
            text = "goes with bounds or with an rdf:value, but not both"
        elif values == {None}:
            self._non_numeric[quantity].append(node)
            return None
        elif len(values) == 1 and (value := values.pop()) is not None:
            return Bounds(value, value)
        else:
            text = "needs one rdf:value, or bounds with pb:minValue and pb:maxValue"
        is_claim = node not in self._graph.get_relation(pb("claim")).subject_set
        self._graph.report_error(
            "invalid-quantity", node, "quantity" if is_claim else "claim", text
        )
        return None

    def read_support(self, node: int) -> Bounds | None:
        """Return the interval within the bounds of ``node``; None if they are invalid."""
        if node not in self._bounded:
            return Bounds()
        stated = [values.get(node, math.nan) for values in self._bounds]
        if None in stated:
            return None
        ends = [(value, index > 1) for index, value in enumerate(stated)]
        lower = max((e for e in ends[::2] if not math.isnan(e[0])), default=(-math.inf, False))
        negated = ((-value, is_open) for value, is_open in ends[1::2] if not math.isnan(value))
        upper = max(negated, default=(-math.inf, False))
        bounds = Bounds(lower[0], -upper[0], lower[1], upper[1])
        if not bounds.is_empty and all(math.isnan(v) or _is_in_range(v) for v in stated):
            return bounds
        name = next(n for n, v in zip(BOUND_PROPERTIES, stated, strict=True) if not math.isnan(v))
        text = "leaves no value" if bounds.is_empty else f"is beyond {MAX_MAGNITUDE:g} in magnitude"
        self._graph.report_error("invalid-quantity", node, name, f"{text}; check the bounds")
        return None

    def infer_scales(self) -> dict[int, Scale]:
        """Return the scale of each node whose value has a datatype or a unit that implies one."""
        terms, year = self._graph.nodes.terms, xsd("gYear")
        scales = {n: Scale.YEAR for n, v in self._values.items() if terms[v[0]].endswith(year)}
        for node in self._bounded & self._values.keys():
            text = get_text(term) if is_literal(term := terms[self._values[node][0]]) else ""
            matches = (
                scale for scale, pattern in _PATTERN_BY_SCALE.items() if pattern.search(text)
            )
            scales[node] = min(matches, default=Scale.UNKNOWN)
        return scales

    def report_non_numeric(self) -> set[int]:
        """Note the values that are not numbers, and return the nodes that have them."""
        graph = self._graph
        for quantity, nodes in self._non_numeric.items():
            texts = sorted({graph.format_value(v) for node in nodes for v in self._values[node]})
            message = (
                f"On {graph.nodes.format_node(quantity)}, these values are not numbers, and give "
                f"no evidence: {format_names(texts, len(texts))}."
            )
            graph.add_note("non-numeric-value", message, [quantity])
        return {node for nodes in self._non_numeric.values() for node in nodes}

    def _parse_literal(self, literal: int) -> float | None:
        try:
            value = parse_number(self._graph.nodes.terms[literal])
        except ValueError:
            return None
        return value + 0.0 if _is_in_range(value) else None


def _is_in_range(value: float) -> bool:
    return value == 0 or 1 / MAX_MAGNITUDE <= abs(value) <= MAX_MAGNITUDE
