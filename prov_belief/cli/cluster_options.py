"""The options of ``assess`` that name a Dask cluster."""

from typing import TYPE_CHECKING

import click

from prov_belief.cli.inputs import Callback, Inputs
from prov_belief.cli.progress import show_progress
from prov_belief.errors import UsageError
from prov_belief.inference import Settings

if TYPE_CHECKING:
    from prov_belief.stores.cluster import ClusterAssessment


def add_cluster_options(callback: Callback) -> Callback:
    """Add the arguments ``scheduler`` and ``partition_size`` to a command."""
    scheduler = click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on this Dask cluster. FILE may be a directory; OUT is a directory of results.",
    )
    size = click.option(
        "--partition-size",
        type=click.IntRange(min=1),
        metavar="N",
        help="The approximate number of triples in one task on the cluster.",
    )
    return scheduler(size(callback))


def assess_on_cluster(
    scheduler: str,
    partition_size: int | None,
    inputs: Inputs,
    settings: Settings,
    output: str | None,
    graph: str | None,
    collect: bool,
) -> "ClusterAssessment":
    from prov_belief.stores.cluster.entry_points import assess_on_dask
    from prov_belief.stores.cluster.pipeline import PARTITION_SIZE, ClusterRequest

    if inputs.store is not None or inputs.remote is not None:
        raise UsageError("--scheduler reads files, not a --store or an --endpoint.")
    if inputs.learn:
        raise UsageError(
            "--learn fits all claims together, so it cannot run with --scheduler. Run `learn -o "
            "ratings.ttl` on the reports or a sample of them, and give that file as an input."
        )
    request = ClusterRequest(
        inputs.files,
        output,
        graph,
        collect,
        partition_size or PARTITION_SIZE,
        inputs.options,
        inputs.profile,
        inputs.domain,
        settings,
        inputs.as_of,
    )
    with show_progress("waiting for workers") as update:
        return assess_on_dask(scheduler, request, update)
