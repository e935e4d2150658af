"""Lazy partitioned collections, whose tasks exchange data through a shared directory.

Workers keep no state between tasks, so losing one costs only its running tasks. Each attempt at a
task writes a new file, so tasks are idempotent.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol
from uuid import uuid4

_OFFSET_BYTES = 8


@dataclass(frozen=True)
class PartitionedCollection[Item]:
    """A sequence of ``size`` items, each of which is computed anew wherever it is used."""

    size: int
    compute_item: Callable[[int], Item]

    def map[Result](
        self, function: Callable[..., Result], *others: PartitionedCollection[Any]
    ) -> PartitionedCollection[Result]:
        """Lazily apply ``function`` to each item and the items of ``others`` at the same index."""
        return PartitionedCollection(self.size, partial(_apply_at_index, function, (self, *others)))

    def __iter__(self) -> Iterator[Item]:
        return map(self.compute_item, range(self.size))


def make_collection[Item](items: Sequence[Item]) -> PartitionedCollection[Item]:
    return PartitionedCollection(len(items), items.__getitem__)


class TaskRunner(Protocol):
    def __call__[Item](self, stage: str, collection: PartitionedCollection[Item]) -> list[Item]:
        """Compute each item of ``collection`` in one task, labelled ``stage``."""


@dataclass(frozen=True)
class ScratchDirectory:
    """A private directory that every process sees at the same ``path``."""

    path: Path

    def make_unique_path(self) -> Path:
        return self.path / uuid4().hex

    def save_values(self, values: Iterable[object]) -> str:
        """Pickle ``values`` to a new file, followed by their offsets, and return its name."""
        path, offsets = self.make_unique_path(), []
        with path.open("xb") as stream:
            for value in values:
                offsets.append(stream.tell().to_bytes(_OFFSET_BYTES))
                pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)
            stream.writelines(reversed(offsets))
        return path.name

    def load_value(self, name: str, index: int = 0) -> Any:
        """Load the value at ``index`` in the file ``name``."""
        with (self.path / name).open("rb") as stream:
            stream.seek(-_OFFSET_BYTES * (index + 1), 2)
            stream.seek(int.from_bytes(stream.read(_OFFSET_BYTES)))
            return pickle.load(stream)

    def load_values(self, names: Sequence[str], index: int) -> list[Any]:
        """Load the value at ``index`` in each of the files ``names``."""
        return [self.load_value(name, index) for name in names]

    def load_collection(self, names: Sequence[str]) -> PartitionedCollection[Any]:
        """Return a lazy collection of the first value in each of the files ``names``."""
        return make_collection(names).map(self.load_value)


@dataclass(frozen=True)
class Executor:
    """Collection operations on top of a task runner. ``stage`` labels the tasks."""

    run_tasks: TaskRunner
    scratch: ScratchDirectory
    stage: str = ""

    def with_stage(self, stage: str) -> Executor:
        return replace(self, stage=stage)

    @contextmanager
    def use_temporary_scratch(self) -> Iterator[Executor]:
        """Yield an executor whose files are deleted at the end of the block."""
        with TemporaryDirectory(dir=self.scratch.path, ignore_cleanup_errors=True) as directory:
            yield replace(self, scratch=ScratchDirectory(Path(directory)))

    def gather[Item](self, collection: PartitionedCollection[Item]) -> list[Item]:
        """Compute the items, which should be small, and return them to this process."""
        return self.run_tasks(self.stage, collection)

    def persist[Item](self, collection: PartitionedCollection[Item]) -> PartitionedCollection[Item]:
        """Compute the items once, and return a collection that loads them from the scratch."""
        names = self.gather(collection.map(_wrap_in_tuple).map(self.scratch.save_values))
        return self.scratch.load_collection(names)

    def shuffle[Item](
        self, senders: PartitionedCollection[Iterable[Item]], receiver_count: int
    ) -> PartitionedCollection[list[Item]]:
        """Transpose ``senders``: receiver ``i`` gets item ``i`` of every sender, in order."""
        names = self.gather(senders.map(self.scratch.save_values))
        return PartitionedCollection(receiver_count, partial(self.scratch.load_values, names))


def _apply_at_index[Result](
    function: Callable[..., Result], collections: Sequence[PartitionedCollection[Any]], index: int
) -> Result:
    return function(*(collection.compute_item(index) for collection in collections))


def _wrap_in_tuple(value: object) -> tuple[object]:
    return (value,)
