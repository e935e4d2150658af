"""Run tasks on Dask."""

import operator
import pickle
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from uuid import uuid4

from distributed import Client, KilledWorker, as_completed

from prov_belief.assessment import ProgressCallback
from prov_belief.errors import ProvBeliefError, UsageError
from prov_belief.stores.cluster.execution import PartitionedCollection, ScratchDirectory

_DISTRIBUTION = "prov-belief"


@contextmanager
def connect_client(address: str) -> Iterator[Client]:
    """Yield a client of the scheduler at ``address``, and close it afterwards."""
    address_error = UsageError(
        f'A scheduler has an address such as tcp://HOST:8786, not "{address}".'
    )
    if not address.strip():
        raise address_error
    try:
        client = Client(address, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise address_error from error
    except (OSError, RuntimeError) as error:
        raise ProvBeliefError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield client


class DaskRunner:
    """A ``TaskRunner`` for a Dask client, whose tasks use the directory ``scratch``.

    Raises:
        UsageError: A worker lacks this version of the package, or does not see ``scratch``.
    """

    def __init__(
        self, client: Client, progress: ProgressCallback | None, scratch: ScratchDirectory
    ) -> None:
        self._client, self._progress = client, progress
        client_version = version(_DISTRIBUTION)
        for worker, worker_version in client.run(version, _DISTRIBUTION, on_error="return").items():
            # A worker that is shutting down answers with a network error.
            if worker_version != client_version and not isinstance(worker_version, OSError):
                raise UsageError(
                    f"Install {_DISTRIBUTION} {client_version} on the worker {worker}."
                )
        for worker, is_visible in client.run(Path.is_dir, scratch.path, on_error="ignore").items():
            if not is_visible:
                raise UsageError(
                    f"The worker {worker} does not see {scratch.path}. The input and the output "
                    "(with no output, TMPDIR) must be on a file system that all share."
                )

    def __call__[Item](self, stage: str, collection: PartitionedCollection[Item]) -> list[Item]:
        client, name = self._client, f"{stage}-{uuid4().hex}"
        # Unlike scattered data, a task survives a worker's death; Dask does not inspect bytes.
        compute_item = client.submit(
            pickle.loads, pickle.dumps(collection.compute_item), key=f"sending-{name}"
        )
        indices = range(collection.size)
        keys = [(name, index) for index in indices]
        futures = client.map(operator.call, [compute_item] * collection.size, indices, key=keys)
        try:
            for done_count, future in enumerate(as_completed(futures, loop=client.loop)):
                if future.status == "error":
                    future.result()
                if self._progress:
                    self._progress(stage, done_count / collection.size)
            items: list[Item] = client.gather(futures)
        except (KilledWorker, MemoryError) as error:
            raise ProvBeliefError(
                f"While {stage}, one task killed each worker that ran it, most likely for "
                "lack of memory. Lower the partition size. If one file or one connected lineage is "
                "too large by itself, give the workers more memory. Nothing was written."
            ) from error
        except CancelledError as error:
            raise ProvBeliefError(
                f"While {stage}, the scheduler disconnected or cancelled. Nothing was written."
            ) from error
        finally:
            for future in (compute_item, *futures):
                future.release()
        return items
