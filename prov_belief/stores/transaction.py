"""The buffered writes of an open transaction."""

from dataclasses import dataclass, field
from threading import get_ident

from prov_belief.stores.backend import Writes
from prov_belief.stores.state import Metadata


@dataclass
class Transaction:
    """An open transaction, shared by nested blocks.

    Attributes:
        steps: The writes so far, in order.
        metadata_steps: The metadata updates so far, in order.
        applied_count: The number of ``steps`` that the backend has been given.
        holds_read_lock: Whether readers in other threads are excluded until it ends.
        has_blobs: Whether blobs may have become unreferenced by the time that it ends.
    """

    thread_id: int = field(default_factory=get_ident)
    steps: list[Writes] = field(default_factory=list)
    metadata_steps: list[Metadata] = field(default_factory=list)
    applied_count: int = 0
    holds_read_lock: bool = False
    has_blobs: bool = False

    @property
    def is_applied(self) -> bool:
        """Whether the backend has been given all steps."""
        return self.applied_count == len(self.steps)

    def merge_writes(self, start: int = 0) -> Writes:
        """Return the combined effect of the steps from index ``start``."""
        steps = self.steps[start:]
        if len(steps) == 1:
            return steps[0]
        return {quad: is_added for step in steps for quad, is_added in step.items()}

    def merge_metadata(self) -> Metadata:
        """Return the combined metadata update."""
        return {key: value for step in self.metadata_steps for key, value in step.items()}
