"""How wgf compiles its kernels.

Numba's cache misses a change to a callee in another file, so a kernel calls helpers of its own file only.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result on disk. Arithmetic is done exactly as it is written."""
    return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy"))


def reduction(function: Function) -> Function:
    """A kernel whose sums may be reordered and fused, which lets them use vector instructions."""
    liberties = {"reassoc", "contract"}
    return cast(Function, numba.njit(function, cache=True, nogil=True, error_model="numpy", fastmath=liberties))


def inline(function: Function) -> Function:
    """A helper that becomes part of the kernels that call it."""
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy"))


class _Notice(event.Listener):
    """Explains the wait, once, when a kernel is not in the cache."""

    given = False

    def on_start(self, happening: event.Event) -> None:
        if not self.given and str(happening.data["dispatcher"].py_func.__module__).startswith("wgf."):
            self.given = True
            logging.getLogger("wgf").info("compiling the numerical kernels; later runs reuse them")

    def on_end(self, happening: event.Event) -> None:
        """The end of a compilation needs no word."""


event.register("numba:compile", _Notice())
