"""The result of learning."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

import numpy as np

from prov_belief.assessment import NodeLookup
from prov_belief.errors import DataError
from prov_belief.formats import write
from prov_belief.formats.catalogue import is_table
from prov_belief.formats.graphs import add_to_graph
from prov_belief.learning.diagnostics import (
    build_outvoting_note,
    collect_notes,
    iter_confounding_notes,
    iter_fit_notes,
    sort_notes,
)
from prov_belief.learning.estimates import (
    Estimate,
    LearnedCell,
    LearnedProperty,
    LearnedRatings,
    collect_properties,
    compute_marginals,
)
from prov_belief.learning.fitting import Fit
from prov_belief.learning.parameters import Block
from prov_belief.learning.triples import build_rating_triples, build_suggestion_triples
from prov_belief.notes import Note
from prov_belief.provenance import ProvenanceTables
from prov_belief.quads import Change, Quads
from prov_belief.rendering import HtmlRenderable
from prov_belief.tabular import TableBuilders, Tabular, build_fields
from prov_belief.terms import DEFAULT_GRAPH, Triple, get_text, is_iri
from prov_belief.vocabulary import PREFIXES

if TYPE_CHECKING:
    from rdflib import Graph

    from prov_belief.learning.copying import CopyingAnalysis
    from prov_belief.learning.uncertainty import Uncertainty


@dataclass(frozen=True, slots=True)
class CopyingPair:
    """Two sources that share more mistakes than chance allows.

    Attributes:
        sources: Their IRIs; ``labels`` has their display names.
        claims: The number of claims that both report and whose truth is nearly certain.
        mistakes: The number of those that each got wrong.
        shared: The number on which both gave the same wrong answer.
        expected: The same without copying, allowing for hard claims.
        chance: The probability of at least ``shared`` without copying.
    """

    sources: tuple[str, ...]
    labels: tuple[str, ...]
    claims: int
    mistakes: tuple[int, int]
    shared: int
    expected: float
    chance: float


@dataclass(frozen=True, slots=True)
class CopyingGroup:
    """Sources that seem to share an origin.

    Attributes:
        pairs: The significant pairs among them, most similar first.
        disputed: Whether they outvote the rest with the support of another group, so that they
            may well be right. ``suggestions`` leaves such a group out.
    """

    sources: tuple[str, ...]
    labels: tuple[str, ...]
    pairs: tuple[CopyingPair, ...]
    disputed: bool = False

    @property
    def evidence(self) -> str:
        weakest = self.pairs[-1]
        subject = "They" if len(self.pairs) == 1 else "The two that are least alike"
        return (
            f"{subject} share {weakest.shared:,} of up to {max(weakest.mistakes):,} mistakes on "
            f"{weakest.claims:,} claims, where chance gives {weakest.expected:,.1f}."
        )


class Learning(HtmlRenderable, Tabular):
    """Learned ratings, base rates, correlated errors and fault rates; and suspected copying."""

    def __init__(self, quads: Quads, fit: Fit, other_fits: Sequence[LearnedRatings] = ()) -> None:
        self._quads, self._fit, self._marginals = quads, fit, compute_marginals(fit)
        self._nodes, self._lookup = fit.model.tables.nodes, NodeLookup(fit.model.tables)
        self._other_properties = [item for properties, _ in other_fits for item in properties]
        other_notes = [note for _, notes in other_fits for note in notes]
        notes = iter_fit_notes(fit, has_other_ratings=bool(self._other_properties))
        self._notes = collect_notes(quads, fit, (*notes, *other_notes))

    @cached_property
    def notes(self) -> list[Note]:
        """The problems, then what the data cannot identify and what was repaired."""
        return self._collect_notes(self._uncertainty.confounded, self._copying)

    @property
    def fit_notes(self) -> list[Note]:
        """Those of ``notes`` that do not need the intervals."""
        from prov_belief.learning.copying import analyze_copying

        return self._collect_notes((), analyze_copying(self._fit, only_if_outvoting=True))

    @property
    def tables(self) -> ProvenanceTables:
        """The provenance that was learned from, with its stated ratings."""
        return self._fit.model.stated_tables

    @property
    def problems(self) -> list[Note]:
        """The validation errors. Nothing was learned from the claims that they bear on."""
        return [note for note in self._notes if note.is_problem]

    def raise_for_problems(self) -> None:
        if self.problems:
            raise DataError(self.problems)

    @cached_property
    def estimates(self) -> list[Estimate]:
        """Every learned value: those of claims, of sources and of processes, then fault rates."""
        estimates: list[Estimate] = []
        for learned in self._properties:
            (node,), (label,) = self._describe_nodes([learned.node])
            estimates += (
                Estimate(node, label, learned.kind, learned.name, *c[:4], **_get_keys(learned, c))
                for c in learned.cells
            )
        return estimates

    @cached_property
    def copying_pairs(self) -> list[CopyingPair]:
        """Every significant pair, most similar first."""
        pairs = []
        for pair in self._copying.pairs:
            sources, labels = self._describe_nodes(pair.sources)
            pairs.append(CopyingPair(sources, labels, *pair[1:]))
        return pairs

    @cached_property
    def copying_groups(self) -> list[CopyingGroup]:
        """The sets of sources that seem to copy from one origin."""
        ranks = {pair.sources: rank for rank, pair in enumerate(self._copying.pairs)}
        groups = []
        for members, disputed in zip(self._copying.groups, self._copying.is_disputed, strict=True):
            indices = sorted(ranks[pair] for pair in combinations(members, 2) if pair in ranks)
            pairs = tuple(map(self.copying_pairs.__getitem__, indices))
            groups.append(CopyingGroup(*self._describe_nodes(members), pairs, disputed))
        return groups

    def triples(self) -> list[Triple]:
        """Return the ratings and their provenance, as triples of N-Triples terms."""
        return build_rating_triples(self._properties, self._nodes, self._quads.origins)

    def value_triples(self) -> list[Triple]:
        """Return ``triples`` without the records of intervals, which take longer than the fit."""
        properties = collect_properties(self._fit, self._marginals, None) + self._other_properties
        return build_rating_triples(properties, self._nodes, self._quads.origins, has_records=False)

    def graph(self) -> "Graph":
        """Return the ratings as a new rdflib Graph. Added to data, they give learned beliefs."""
        return self._build_graph(self.triples())

    def suggestions(self) -> "Graph":
        """Return triples that give each copying group a common origin; add those you accept."""
        return self._build_graph(self._build_suggestions())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the ratings atomically, as RDF or as a spreadsheet by the extension of ``path``."""
        if is_table(fspath(path)):
            from prov_belief.formats.tables.learned import write_learned_ratings

            write_learned_ratings(path, self.estimates, self.triples())
        else:
            self._write_triples(self.triples(), path)

    def save_suggestions(self, path: str | PathLike[str]) -> None:
        """Write the suggestions atomically, in the RDF format of the extension of ``path``."""
        self._write_triples(self._build_suggestions(), path)

    def get_tables(self) -> TableBuilders:
        return {
            "estimates": lambda: build_fields(self.estimates, Estimate),
            "copying_groups": lambda: build_fields(self.copying_groups, CopyingGroup),
            "copying_pairs": lambda: build_fields(self.copying_pairs, CopyingPair),
            "notes": lambda: build_fields(self.notes, Note),
        }

    def __repr__(self) -> str:
        return f"<Learning: {len(self._properties):,} ratings, {len(self.problems):,} problems>"

    @cached_property
    def _properties(self) -> list[LearnedProperty]:
        return (
            collect_properties(self._fit, self._marginals, self._uncertainty)
            + self._other_properties
        )

    @cached_property
    def _uncertainty(self) -> "Uncertainty":
        from prov_belief.learning.uncertainty import estimate_uncertainty

        return estimate_uncertainty(self._fit, self._marginals)

    @cached_property
    def _copying(self) -> "CopyingAnalysis":
        from prov_belief.learning.copying import analyze_copying

        return analyze_copying(self._fit)

    def _collect_notes(
        self, confounded: Sequence[Sequence[Block]], copying: "CopyingAnalysis"
    ) -> list[Note]:
        notes = sort_notes((*iter_confounding_notes(self._fit.model, confounded), *self._notes))
        if copying.groups and copying.outvoted_count:
            notes.append(build_outvoting_note(copying.outvoted_count))
        return notes

    def _describe_nodes(self, nodes: Sequence[int]) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the IRIs and the labels of ``nodes``."""
        return self._nodes.get_identifiers(nodes), tuple(map(self._lookup.get_label, nodes))

    def _build_suggestions(self) -> list[Triple]:
        members = ([self._nodes.terms[node] for node in group] for group in self._copying.groups)
        return build_suggestion_triples(
            (terms, group.evidence)
            for terms, group in zip(members, self.copying_groups, strict=True)
            if all(map(is_iri, terms)) and not group.disputed
        )

    def _build_quads(self, triples: Iterable[Triple] = ()) -> Quads:
        quads = Quads((*triple, DEFAULT_GRAPH) for triple in triples)
        quads.prefixes |= self._quads.prefixes
        quads.prefixes |= {name: PREFIXES[name] for name in ("pb", "prov", "rdf", "rdfs")}
        return quads

    def _build_graph(self, triples: Iterable[Triple]) -> "Graph":
        from rdflib import Graph

        add_to_graph(graph := Graph(), self._build_quads(triples), merge_graphs=True)
        return graph

    def _write_triples(self, triples: Sequence[Triple], path: str | PathLike[str]) -> None:
        write(self._build_quads(), path, Change(np.zeros(0, np.bool_), triples))


def _get_keys(learned: LearnedProperty, cell: LearnedCell) -> dict[str, Any]:
    """Return the fields of ``Estimate`` that identify ``cell`` in its table."""
    texts = tuple(map(get_text, cell.keys))
    if learned.name == "row":
        return {"when": texts}
    return dict(zip(("actual", "reported"), texts, strict=False))
