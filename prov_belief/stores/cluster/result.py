"""The result of an assessment on a cluster."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from prov_belief.assessment.quantities import QuantityResult
from prov_belief.assessment.rows import ClaimResult, ComponentResult, EntityResult, FaultPath
from prov_belief.errors import DataError, UsageError
from prov_belief.fact_terms import FactTable
from prov_belief.graph.adjacency import find_reachable
from prov_belief.names import NameIndex
from prov_belief.notes import Note
from prov_belief.provenance.data_kind import DataKind
from prov_belief.quads import Quads
from prov_belief.stores.cluster.rows import ResultRows
from prov_belief.tabular import TableBuilders, Tabular, build_fields
from prov_belief.terms import DEFAULT_GRAPH, Term, abbreviate_term, is_blank, make_iri, make_literal
from prov_belief.vocabulary import PREFIXES, rdfs


class ClusterAssessment(Tabular):
    """The output files and the notes, and the results themselves if they were collected.

    A node is named by the IRI or the label under which it is listed, or by a prefixed name.

    Attributes:
        files: The files that were written.
        triples: The number of triples that were read.
        partition_sizes: The number of triples in each partition, including its context.
        notes: The problems, then what was repaired, assumed or skipped.
        problems: The errors in the data.
    """

    def __init__(
        self,
        files: list[Path],
        triples: int,
        partition_sizes: list[int],
        notes: Sequence[Note],
        rows: ResultRows | None,
        prefixes: dict[str, str],
    ) -> None:
        self.files, self.triples, self.partition_sizes = files, triples, partition_sizes
        self.notes = sorted(dict.fromkeys(notes), key=lambda note: not note.is_problem)
        self.problems = [note for note in self.notes if note.is_problem]
        self._prefixes, self._rows = prefixes, rows

    def get_tables(self) -> TableBuilders:
        return {
            "claims": lambda: build_fields(self.claims, ClaimResult),
            "quantities": lambda: build_fields(self.quantities, QuantityResult),
            "entities": lambda: build_fields(self.entities, EntityResult),
            "components": lambda: build_fields(self.components, ComponentResult),
            "notes": lambda: build_fields(self.notes, Note),
        }

    @cached_property
    def claims(self) -> list[ClaimResult]:
        """Every claim, with the answers of a question adjacent."""
        return sorted(
            self._get_rows().claims, key=lambda row: _make_term(row.question or row.claim)
        )

    @cached_property
    def entities(self) -> list[EntityResult]:
        """Every entity, in the order of their IRIs."""
        return sorted(self._get_rows().entities, key=lambda row: _make_term(row.entity))

    @cached_property
    def components(self) -> list[ComponentResult]:
        """Every component that may be faulty in a connected lineage with checks, in IRI order."""
        return sorted(self._get_rows().components, key=lambda row: _make_term(row.node))

    @cached_property
    def quantities(self) -> list[QuantityResult]:
        """Every quantity, in the order of their IRIs."""
        return sorted(self._get_rows().quantities, key=lambda row: _make_term(row.quantity))

    @property
    def is_pipeline(self) -> bool:
        return self._get_rows().data_kind is DataKind.PIPELINE

    def quantity(self, quantity: str) -> QuantityResult:
        return self._quantities[self._names.find_node(str(quantity), self._quantities)]

    def claim(self, claim: str) -> ClaimResult:
        return self._claims[self._names.find_node(str(claim), self._claims)]

    def entity(self, entity: str) -> EntityResult:
        return self._find_preferring_current(entity, self._entities)

    def belief(self, node: str) -> float | None:
        """Return the belief in the claim ``node`` or in the report's statement, or None."""
        if self._names.find_matches(str(node), self._claims):
            return self.claim(node).belief
        return self.entity(node).belief

    def credibility(self, entity: str) -> float | None:
        return self.entity(entity).credibility

    def integrity(self, entity: str) -> float | None:
        return self.entity(entity).integrity

    def fault_probability(self, component: str) -> float | None:
        """Return P(``component`` is faulty), for an entity or one of ``components``."""
        return self._find_preferring_current(
            component, self._entities_and_components
        ).fault_probability

    def find_current_state(self, entity: str) -> list[EntityResult]:
        """Return the results of ``entity`` if it is current, else of what has overwritten it."""
        states = find_reachable((self.entity(entity).entity,), self._get_rows().overwrites)
        rows = (self._entities.get(term) for term in sorted(map(_make_term, states)))
        return [row for row in rows if row and row.is_current]

    def trace_fault(self, entity: EntityResult) -> FaultPath | None:
        """Return the likeliest cause of a fault in ``entity``, or None if it was not traced."""
        return self._get_rows().fault_paths.get(entity.entity)

    def abbreviate_identifier(self, identifier: str) -> str:
        """Return the IRI ``identifier`` for display, as a prefixed name if possible."""
        return abbreviate_term(_make_term(identifier), PREFIXES | self._prefixes)

    def raise_for_problems(self) -> None:
        if self.problems:
            raise DataError(self.problems)

    def __repr__(self) -> str:
        return (
            f"<ClusterAssessment: {self.triples:,} triples, "
            f"{len(self.partition_sizes):,} partitions, {len(self.problems):,} problems>"
        )

    def _get_rows(self) -> ResultRows:
        if self._rows is None:
            raise UsageError("The results are in the files. To have them here, pass collect=True.")
        return self._rows

    def _find_preferring_current[Row](self, name: str, rows_by_node: Mapping[Term, Row]) -> Row:
        """Of several nodes with the label ``name``, take the current one, and data over a job."""
        try:
            return rows_by_node[self._names.find_node(str(name), rows_by_node)]
        except UsageError:
            rows = self._get_rows()
            current = rows_by_node.keys() - map(_make_term, rows.overwrites)
            data = (current & self._entities.keys()).difference(map(_make_term, rows.non_evidence))
            for preferred in (current, data):
                with suppress(UsageError):
                    return rows_by_node[self._names.find_node(str(name), preferred)]
            raise

    @cached_property
    def _entities_and_components(self) -> dict[Term, EntityResult | ComponentResult]:
        return {**{_make_term(row.node): row for row in self.components}, **self._entities}

    @cached_property
    def _claims(self) -> dict[Term, ClaimResult]:
        return {_make_term(row.claim): row for row in self.claims}

    @cached_property
    def _quantities(self) -> dict[Term, QuantityResult]:
        return {_make_term(row.quantity): row for row in self.quantities}

    @cached_property
    def _entities(self) -> dict[Term, EntityResult]:
        return {_make_term(row.entity): row for row in self.entities}

    @cached_property
    def _names(self) -> NameIndex:
        label = rdfs("label")
        quads = Quads(
            (node, label, make_literal(row.label), DEFAULT_GRAPH)
            for rows in (self._claims, self._quantities, self._entities_and_components)
            for node, row in rows.items()
        )
        quads.prefixes, quads.facts = self._prefixes, FactTable(self._get_rows().facts)
        return NameIndex(quads)


def _make_term(identifier: str) -> Term:
    return identifier if is_blank(identifier) else make_iri(identifier)
