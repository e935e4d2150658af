"""Builders of OpenLineage events, and the lineage that the model reads from them."""

from prov_belief.graph.adjacency import find_reachable
from prov_belief.provenance.tables import read_provenance
from prov_belief.vocabulary import pb, prov


def make_dataset(name, namespace="db", **facets):
    return {"namespace": namespace, "name": name, "facets": facets}


def make_event(
    job, hour, inputs=(), outputs=(), *, kind="COMPLETE", run=None, parent=None, **facets
):
    """Return an event at ``hour``, by default the only one of its run. ``facets`` are the job's."""

    def make_datasets(values):
        return [make_dataset(entry) if isinstance(entry, str) else entry for entry in values]

    run_facets = {"parent": {"run": {"runId": "0"}, "job": make_dataset(parent)}} if parent else {}
    return {
        "eventType": kind,
        "eventTime": f"2024-05-01T{hour:02}:00:00Z",
        "run": {"runId": str(hour if run is None else run), "facets": run_facets},
        "job": make_dataset(job, **facets),
        "inputs": make_datasets(inputs),
        "outputs": make_datasets(outputs),
    }


def make_run(job, start, end, inputs=(), outputs=(), *, kind="COMPLETE", **options):
    """Return the START event of a run at the hour ``start``, and its last event at ``end``."""
    return [
        make_event(job, hour, inputs, outputs, kind=event_type, run=start, **options)
        for hour, event_type in ((start, "START"), (end, kind))
    ]


def make_changed_dataset(name, change, namespace="db"):
    return make_dataset(name, namespace, lifecycleStateChange={"lifecycleStateChange": change})


def find_upstream(graph, name):
    """Return the labels of the entities and activities in the lineage of ``name`` in ``graph``."""
    tables = read_provenance(graph.quads)
    start = tables.nodes.find_node(graph.names.find_node(name))
    inputs = {node: tables.lineage.graph.get_inputs(node) for node in tables.relations.entities}
    nodes = find_reachable([start], inputs)
    nodes.update(*(tables.relations.direct_generation.get_objects(node) for node in set(nodes)))
    return {graph.names.get_display_name(tables.nodes.terms[node]) for node in nodes}


def find_faults(graph, name):
    """Return the failed runs and the entities with a failed check in the lineage of ``name``."""
    failed_checks = {s for s, p, o, _ in graph.quads if p == pb("passed") and "false" in o}
    failed_checks -= {s for s, p, _, _ in graph.quads if p == prov("invalidatedAtTime")}
    faults = {
        graph.names.get_display_name(s if p == pb("failed") else o)
        for s, p, o, _ in graph.quads
        if p == pb("failed") or (p == pb("checks") and s in failed_checks)
    }
    return faults & find_upstream(graph, name)
