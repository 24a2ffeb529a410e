"""How numba kernels are compiled: once, cached on disk, and run without the GIL."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that loops vectorise, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(function: Function) -> Function:
    """Compile a function on its first call. It checks no bounds: its callers must."""
    return _compile(function)


def inner_kernel(function: Function) -> Function:
    """Like `kernel`, for a step of an inner loop: always inlined, and it may not allocate.

    Without that promise numba counts references to each array argument, atomically, per call.
    """
    return _compile(function, forceinline=True, _nrt=False)


def _compile(function: Function, **options: Any) -> Function:
    # Nothing calls a kernel from C, and each wrapper takes time to compile.
    options |= {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    compiled = numba.njit(fastmath=_FAST_MATH, **options)(function)
    # Without any writable cache folder, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


class _CompileListener(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def on_start(self, event: event.Event) -> None:
        self._callback()

    def on_end(self, event: event.Event) -> None:
        """Only the start is of interest."""


@contextmanager
def on_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call back whenever any thread starts on a kernel that the cache does not hold."""
    with event.install_listener("numba:compile", _CompileListener(callback)):
        yield
