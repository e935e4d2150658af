"""Run a kernel interpreted while jobs are small, and compiled by numba once that is faster.

A kernel takes scalars, one-dimensional arrays and named tuples of such arrays. It allocates
nothing, and calls only private functions of the same module, because numba's cache tracks no other
file. Interpreted, it receives arrays as memoryviews, so it uses only indexing and ``len``.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, wraps
from inspect import isfunction, unwrap
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

_LOAD_SECONDS = 0.7
_COMPILE_SECONDS = 4.0
_MIN_COUNTED_SECONDS = 0.02

# Without reference counting, calls between helpers are cheap and compile faster.
_NUMBA_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


@dataclass
class _JitState:
    forced_mode: bool | None = None
    announced_seconds: float = 0.0


_state = _JitState()
_dispatcher_lock = Lock()


def announce_work(seconds: float) -> None:
    """Record that the kernel calls that follow would take ``seconds`` if interpreted.

    A kernel runs compiled once the total exceeds the cost of loading it from the cache, or of
    compiling it if it is not cached. Tiny jobs are not counted, so a stream of them never stalls.
    """
    if seconds > _MIN_COUNTED_SECONDS and _state.forced_mode is None:
        _state.announced_seconds += seconds


def is_compiled(function: Callable[..., Any]) -> bool:
    """Return whether a call of the kernel ``function`` would run compiled code."""
    if _state.forced_mode is not None:
        return _state.forced_mode
    seconds = _state.announced_seconds
    return seconds > _LOAD_SECONDS and (seconds > _COMPILE_SECONDS or _is_cached(function))


@contextmanager
def force_mode(*, compiled: bool) -> Iterator[None]:
    """Run all kernels compiled or all interpreted inside the block, for tests and benchmarks."""
    previous_mode, _state.forced_mode = _state.forced_mode, compiled
    try:
        yield
    finally:
        _state.forced_mode = previous_mode


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a kernel that is called from Python code, with positional arguments only."""

    @wraps(function)
    def dispatch(*arguments: Any) -> Any:
        if is_compiled(dispatch):
            with _dispatcher_lock:
                dispatcher = _create_dispatcher(function)
            return dispatcher(*arguments)
        return function(*map(_to_memoryview, arguments))  # type: ignore[call-arg]

    return dispatch  # type: ignore[return-value]


def _to_memoryview(argument: Any) -> Any:
    """Wrap arrays in memoryviews, which the interpreter indexes several times faster."""
    if isinstance(argument, np.ndarray):
        return argument.data
    if isinstance(argument, tuple):
        return type(argument)(*[array.data for array in argument])
    return argument


@cache
def _is_cached(decorated: Callable[..., Any]) -> bool:
    """Return whether numba's cache has an index for the kernel.

    Modification times say nothing, because numba validates an index by a hash of the source. If it
    is stale, the kernel is compiled once at the lower threshold.
    """
    function = unwrap(decorated)
    with _dispatcher_lock:
        cache_directory = _create_dispatcher(function).stats.cache_path
    pattern = f"{Path(function.__code__.co_filename).stem}.{function.__name__}-*.nbi"
    return bool(cache_directory) and any(Path(cache_directory).glob(pattern))


@cache
def _create_dispatcher(function: Any) -> Any:
    from numba import njit

    for name, value in function.__globals__.items():
        if name.startswith("_") and isfunction(value):
            _register_helper(value)
    try:
        return njit(function, cache=True, nogil=True, **_NUMBA_OPTIONS)
    except RuntimeError:  # Neither the package directory nor the user's cache is writable.
        return njit(function, nogil=True, **_NUMBA_OPTIONS)


@cache
def _register_helper(helper: Any) -> None:
    from numba.extending import register_jitable

    register_jitable(forceinline=True, **_NUMBA_OPTIONS)(helper)
