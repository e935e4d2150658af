"""Finds the current entities that depend on a run which started and did not end."""

from prov_belief.graph.index_set import IndexSet
from prov_belief.provenance.lineage import Lineage
from prov_belief.provenance.tables import ProvenanceTables
from prov_belief.vocabulary import pb

UNFINISHED_RUN = "unfinished-run"


def report_unfinished_runs(tables: ProvenanceTables, lineage: Lineage) -> None:
    """Add one note, whose nodes are the unfinished runs and their current descendants.

    A run whose outputs have no current descendant in ``lineage`` is left out. A run that has no
    output yet counts as writing the outputs of its plan's other runs.
    """
    graph, relations = tables.graph, tables.relations
    flags = graph.read_values("unfinished")
    if not (runs := IndexSet.from_iterable(node for node, flag in flags.items() if flag)):
        return
    outputs = relations.direct_generation.inverse
    without_outputs = IndexSet(outputs.subject_set.drop_members(runs.array))
    plans = IndexSet(relations.plans.select_subjects(without_outputs).objects)
    writers = IndexSet(runs.array, relations.plans.select_objects(plans).subjects)
    descendants = lineage.graph.mark_descendants(outputs.select_subjects(writers).objects)
    overwritten = graph.get_relation(pb("overwrittenBy")).drop_loops().subject_set
    affected = overwritten.drop_members(descendants.nonzero()[0])
    writes = outputs.select_subjects(runs)
    live_runs = writes.subjects[lineage.graph.mark_ancestors(affected)[writes.objects]]
    if listed := list(IndexSet(live_runs, without_outputs.array)):
        message = (
            "These runs started and did not end, so they crashed or are in progress: "
            f"{tables.nodes.format_nodes(listed)}. Integrities assume that they succeed."
        )
        graph.add_note(UNFINISHED_RUN, message, [*listed, *affected.tolist()])
