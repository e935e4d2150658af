"""Entry points for the Python API and the command line."""

from os import PathLike
from typing import TYPE_CHECKING, Unpack

from prov_belief.api.options import AssessmentOptions, apply_options
from prov_belief.assessment import Assessment
from prov_belief.errors import UsageError
from prov_belief.extras import require_extra
from prov_belief.formats import ReadOptions
from prov_belief.quads import Quads
from prov_belief.stores.remote.endpoint import Endpoint

if TYPE_CHECKING:
    from prov_belief.stores.remote.store import RemoteStore


def open_store(endpoint: Endpoint) -> "RemoteStore":
    """Return the RemoteStore for ``endpoint``, importing the HTTP client."""
    require_extra("endpoint", "httpx2")
    from prov_belief.stores.remote.store import RemoteStore

    return RemoteStore(endpoint)


def assess_endpoint(
    endpoint: Endpoint | str,
    *files: str | PathLike[str],
    strict: bool = True,
    **options: Unpack[AssessmentOptions],
) -> Assessment:
    """Assess the provenance in a triple store. The options are those of ``assess``.

    Args:
        endpoint: Its query URL; or an ``Endpoint``, whose ``update_url`` takes the results.
        files: Ratings and the like, read with the store as one graph. They are not sent to it.

    Raises:
        ReadError: The store cannot be read completely. Nothing is written.
        WriteError: The results cannot be written. Their graph still holds one whole set.
        DataError: The data is invalid. The results that do not depend on that are written.
    """
    if not isinstance(endpoint, Endpoint | str):
        raise UsageError(f"Expected a URL or an Endpoint, not {type(endpoint).__name__}.")
    apply_options(Quads(), **options | {"learn": False})  # Validates them before any request.
    store = open_store(endpoint if isinstance(endpoint, Endpoint) else Endpoint(str(endpoint)))
    quads = store.read(files, ReadOptions(graph_facts=options.get("graph_facts", False)))
    result = apply_options(quads, **options).assess(with_advice=True)
    result.notes += store.write(result)
    if strict:
        result.raise_for_problems()
    return result
