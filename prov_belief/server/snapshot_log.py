"""The state of the store for replicas: a snapshot on disk, and a log of later changes."""

import shutil
import weakref
from pathlib import Path
from typing import NamedTuple

from prov_belief.stores.subgraphs import StoreSummary
from prov_belief.terms import Quad


class ChangeSet(NamedTuple):
    """The changes that take a replica from one state of the store to the next.

    Attributes:
        writes: Whether to add or remove each quad, results included.
        metadata: The new metadata, if it changed.
        snapshot: A snapshot directory to reset the replica to, if any.
    """

    writes: dict[Quad, bool]
    metadata: StoreSummary | None = None
    snapshot: Path | None = None


PendingChanges = list[ChangeSet]
LogPosition = tuple[Path, int]


class SnapshotLog:
    """A snapshot and the change sets since. Finalization deletes the snapshot directory."""

    def __init__(self, first_change_set: ChangeSet, snapshot: Path) -> None:
        self._change_sets, self._snapshot = [first_change_set], snapshot
        weakref.finalize(self, shutil.rmtree, snapshot, ignore_errors=True)

    @property
    def position(self) -> LogPosition:
        return self._snapshot, len(self._change_sets)

    def append(self, change_set: ChangeSet) -> None:
        self._change_sets.append(change_set)

    def get_changes_since(self, position: LogPosition | None) -> PendingChanges:
        """Return the change sets that a replica at ``position`` has not applied."""
        return self._change_sets[position[1] if position and position[0] == self._snapshot else 0 :]
