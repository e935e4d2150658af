"""A loaded graph with its compiler, settings and name index."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from prov_belief.analysis.results import Named
from prov_belief.assessment import Assessment, NodeLookup, assess_quads, create_compiler
from prov_belief.assessment.beliefs import Beliefs
from prov_belief.assessment.integrities import Integrities, infer_integrities
from prov_belief.assessment.result import select_problems
from prov_belief.inference import DomainVariable, Settings
from prov_belief.notes import Note
from prov_belief.quads import Quads
from prov_belief.terms import get_text, is_iri


class AnalysisContext:
    """The state that all analyses of ``quads`` share. ``quads`` must not change during use."""

    def __init__(self, quads: Quads, settings: Settings, domain: Sequence[DomainVariable]) -> None:
        self.quads, self.settings, self.domain = quads, settings, domain
        self.compiler = create_compiler(quads, domain=domain)
        self.tables = self.compiler.tables
        self.nodes = self.tables.nodes
        self.lookup = NodeLookup(self.tables)
        self._named_by_node: dict[int, Named] = {}

    @property
    def problems(self) -> list[Note]:
        """The validation errors detected so far."""
        return select_problems((*self.quads.notes, *self.tables.graph.notes))

    @cached_property
    def assessment(self) -> Assessment:
        """The results of the whole graph."""
        return assess_quads(self.quads, self.settings, domain=self.domain)

    @cached_property
    def integrities(self) -> Integrities:
        """The integrity model of the whole graph, and its results."""
        return infer_integrities(self.tables, self.settings)

    def get_sampled_beliefs(self, claim: int) -> Beliefs | None:
        """Return the beliefs of ``assessment``, if it has been computed and sampled ``claim``."""
        beliefs = self.assessment.claim_columns if "assessment" in vars(self) else None
        belief = beliefs.get_belief(claim) if beliefs else None
        return beliefs if belief and belief.error is not None else None

    def with_quads(self, quads: Quads) -> AnalysisContext:
        """Return a context for ``quads`` with the same settings and domain model."""
        return AnalysisContext(quads, self.settings, self.domain)

    def import_node(self, node: int, source: AnalysisContext) -> int:
        """Return the node of this context with the term that ``node`` has in ``source``."""
        return self.nodes.intern_term(source.nodes.terms[node])

    def get_named(self, node: int) -> Named:
        """Return the identifier and the label of ``node``."""
        if node not in self._named_by_node:
            identifier = get_text(self.nodes.terms[node])
            self._named_by_node[node] = Named(identifier, self.lookup.get_label(node))
        return self._named_by_node[node]

    def list_named(self, nodes: Iterable[int]) -> tuple[Named, ...]:
        """Return the identifiers and labels of ``nodes``, sorted by IRI."""
        return tuple(map(self.get_named, sorted(nodes)))

    def has_name(self, node: int) -> bool:
        """Return whether ``node`` has an IRI or a label."""
        term = self.nodes.terms[node]
        return is_iri(term) or self.lookup.names.get_label(term) is not None

    def is_verified(self, claim: int) -> bool:
        """Return whether verified claims determine ``claim``, so that no report affects it."""
        variable = self.tables.claims.by_node.get(claim)
        if variable is None or variable.verified is None:
            return False
        is_excluded = not variable.verified[variable.states.get(claim, 0)]
        return is_excluded or variable.verified_state is not None
