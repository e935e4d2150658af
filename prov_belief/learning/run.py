"""The path from quads to learned ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from prov_belief.assessment import Name, NodeLookup, ProgressCallback, mark_result_rows
from prov_belief.errors import UsageError
from prov_belief.graph.index_set import IndexSet
from prov_belief.inference import DomainVariable
from prov_belief.learning.estimates import LearnedRatings
from prov_belief.learning.fitting import fit_model
from prov_belief.learning.model import LearningModel
from prov_belief.learning.one_sided_facts import rewrite_one_sided_facts
from prov_belief.learning.result import Learning
from prov_belief.network import NetworkCompiler
from prov_belief.provenance import ProvenanceTables, Role, read_provenance
from prov_belief.quads import Quads
from prov_belief.terms import is_iri
from prov_belief.vocabulary import pb

MAX_TABLE_INPUTS = 8


@dataclass(frozen=True)
class LearnOptions:
    """The options of learning.

    Attributes:
        tables: The steps, or their activities, that get an expert's table in place of a rating.
        shared_error: The probability of a shared error, in place of learning it.
        domain: The variables of the user's domain model.

    Raises:
        UsageError: ``shared_error`` is out of range.
    """

    tables: Sequence[Name] = ()
    shared_error: float | None = None
    domain: Sequence[DomainVariable] = ()

    def __post_init__(self) -> None:
        if self.shared_error is not None and not 0 <= self.shared_error < 1:
            raise UsageError(
                f"shared_error must be at least 0 and less than 1, got {self.shared_error!r}."
            )


def learn_quads(
    quads: Quads, options: LearnOptions | None = None, progress: ProgressCallback | None = None
) -> Learning:
    """Learn each rating that ``quads`` do not state. Validation errors become problems."""
    options = options or LearnOptions()
    model = build_model(quads, options)
    fit = fit_model(model, progress=progress and partial(progress, "fitting"))
    tables, other_fits = model.stated_tables, list[LearnedRatings]()
    if tables.claims.is_quantity.any():
        from prov_belief.learning.quantities.properties import learn_quantity_ratings

        other_fits.append(learn_quantity_ratings(NetworkCompiler(tables, options.domain)))
    if tables.graph.get_relation(pb("checks")):
        from prov_belief.learning.fault_rates import learn_fault_rates

        other_fits.append(learn_fault_rates(tables))
    return Learning(quads, fit, other_fits)


def build_model(quads: Quads, options: LearnOptions) -> LearningModel:
    tables = read_provenance(quads, ignored_rows=mark_result_rows(quads), domain=options.domain)
    if (rewritten := rewrite_one_sided_facts(tables)) is not None:
        tables = read_provenance(
            rewritten,
            ignored_rows=mark_result_rows(rewritten),
            domain=options.domain,
            as_of=tables.times.as_of,
        )
    steps = _find_expert_steps(tables, options.tables) if options.tables else []
    model = LearningModel(tables, options.domain, steps, options.shared_error)
    if unused := [step for step in steps if step not in model.ratings.expert_tables]:
        names = tables.nodes.format_nodes(unused)
        message = f"No table was learned for {names}, which bears on no yes/no claim."
        tables.graph.add_note("no-table", message, unused)
    return model


def _find_expert_steps(tables: ProvenanceTables, names: Sequence[Name]) -> list[int]:
    """Return the entities that ``names`` denote, or that the activities among them generated."""
    relations, lookup = tables.relations, NodeLookup(tables)
    candidates = IndexSet(relations.entities.array, relations.activities.array)
    steps: set[int] = set()
    for name in names:
        node = lookup.find_node(name, candidates, "an entity or an activity")
        steps.update(relations.generation.inverse.get_objects(node) or (node,))
    for step in steps:
        if reason := _find_table_obstacle(tables, step):
            raise UsageError(f"No table can be learned for {lookup.get_label(step)}: {reason}.")
    return sorted(steps)


def _find_table_obstacle(tables: ProvenanceTables, step: int) -> str | None:
    inputs = tables.lineage.graph.get_inputs(step) if step in tables.relations.entities else ()
    if not 0 < len(inputs) <= MAX_TABLE_INPUTS:
        return f"it has {len(inputs):,} inputs, and a table takes 1 to {MAX_TABLE_INPUTS}"
    if not all(is_iri(tables.nodes.terms[node]) for node in (step, *inputs)):
        return "it or one of its inputs has no IRI, so a ratings file cannot refer to it"
    if step in tables.ratings.get_rating(step, Role.PROCESS).origins.get("combine", ()):
        return "it states a combining rule"
    return None
