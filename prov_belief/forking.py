"""Run part of a large job in a forked process.

A fork shares the graph without copying it. Forking is allowed only inside ``allow_forking()``,
which the command line enters: a library must not fork the program that embeds it.
"""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from prov_belief.errors import ProvBeliefError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection


_is_forking_allowed = ContextVar("allow_forking", default=False)


@contextmanager
def allow_forking() -> Iterator[None]:
    """Let large jobs in this block fork, on Linux with at least two cores."""
    token = _is_forking_allowed.set(sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1)
    try:
        yield
    finally:
        _is_forking_allowed.reset(token)


def should_fork(size: int, min_size: int) -> bool:
    """Return whether forking is allowed and the job's ``size`` is at least ``min_size``."""
    return _is_forking_allowed.get() and size >= min_size


@contextmanager
def fork_worker[Item](work: Callable[[], Iterable[Item]]) -> Iterator[Iterator[Item]]:
    """Start ``work`` in a child process, and yield an iterator over its items.

    The iterator re-raises an exception from ``work``. Side effects stay in the child, which is
    killed when the block ends.
    """
    import multiprocessing

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_send_items, args=(work, receiver, sender), daemon=True)
    child.start()
    sender.close()
    try:
        yield _receive_items(receiver)
    finally:
        child.kill()
        child.join()
        receiver.close()


def _send_items(
    work: Callable[[], Iterable[object]], receiver: "Connection", sender: "Connection"
) -> None:
    # The parent handles Ctrl-C. If the parent is killed, the next send ends this process too.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    receiver.close()
    _is_forking_allowed.set(False)
    try:
        for item in work():
            sender.send((item,))
    except Exception as error:
        sender.send(error)
    else:
        sender.send(())


def _receive_items[Item](receiver: "Connection") -> Iterator[Item]:
    while True:
        try:
            message = receiver.recv()
        except EOFError as error:
            raise ProvBeliefError("A worker process died, perhaps for lack of memory.") from error
        if isinstance(message, Exception):
            raise message
        if not message:
            return
        yield message[0]
