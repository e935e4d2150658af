"""The entry points for programs and the command line."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from prov_belief.api.inputs import Domain, read_domain_variables
from prov_belief.assessment import ProgressCallback
from prov_belief.errors import UsageError
from prov_belief.extras import require_extra
from prov_belief.formats import Limits, ReadOptions
from prov_belief.inference import Settings
from prov_belief.instants import Cutoff, parse_cutoff
from prov_belief.stores.cluster.pipeline import PARTITION_SIZE, ClusterRequest, assess_request
from prov_belief.stores.cluster.result import ClusterAssessment

if TYPE_CHECKING:
    from distributed import Client


def assess_cluster(
    client: "Client | str",
    *sources: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    graph: str | None = None,
    collect: bool | None = None,
    partition_size: int = PARTITION_SIZE,
    strict: bool = True,
    format: str | None = None,
    profile: str | None = None,
    close_lists: bool = False,
    graph_facts: bool = False,
    contexts: Mapping[str, str | os.PathLike[str]] | None = None,
    limits: Limits | None = None,
    domain: "Domain | None" = None,
    as_of: Cutoff | None = None,
    engine: str = "native",
    tolerance: float = 0.005,
    exact: bool = False,
) -> ClusterAssessment:
    """Assess files as one graph on a Dask cluster, with the options of ``load`` and ``assess``.

    Args:
        client: A ``distributed.Client``, or the address of a scheduler.
        sources: Files and directories that every worker sees at the same path.
        output: The directory for the results as N-Quads, which replace earlier ones.
        graph: The named graph of those results.
        collect: Whether to bring the results to this process; by default, if there is no output.
        partition_size: About how many triples one task holds.

    Raises:
        ReadError: Some files cannot be read. Nothing is written.
        WriteError: The results cannot be written. An earlier output is unchanged.
        DataError: The data is invalid. The results that do not depend on it are written.
    """
    context_paths = {url: Path(path) for url, path in (contexts or {}).items()}
    request = ClusterRequest(
        sources,
        output,
        graph,
        output is None if collect is None else collect,
        partition_size,
        ReadOptions(
            format, limits or Limits(), context_paths, close_lists, graph_facts=graph_facts
        ),
        profile,
        read_domain_variables(domain),
        Settings(engine, tolerance, exact),
        parse_cutoff(as_of),
    )
    result = assess_on_dask(client, request)
    if strict:
        result.raise_for_problems()
    return result


def assess_on_dask(
    client: "Client | str", request: ClusterRequest, progress: ProgressCallback | None = None
) -> ClusterAssessment:
    """Run ``request`` on ``client``, which may be the address of a scheduler."""
    require_extra("cluster", "distributed")
    from distributed import Client

    from prov_belief.stores.cluster.dask_runner import DaskRunner, connect_client

    if isinstance(client, str):
        with connect_client(client) as new_client:
            return assess_on_dask(new_client, request, progress)
    if not isinstance(client, Client) or client.asynchronous:
        raise UsageError("Expected a synchronous Dask Client, or the address of a scheduler.")
    return assess_request(request, partial(DaskRunner, client, progress))
