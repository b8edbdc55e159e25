"""Sharing large work among threads.

The threads sleep when idle, unlike OpenMP's, so two runs at once do not starve each other. Work is cut
in the same places whatever their number (`NUMBA_NUM_THREADS`), so the number never changes a result.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context
from functools import cache, lru_cache
from itertools import pairwise
from typing import TypeVar

import numba
from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
BLOCK = 2**14  # cells: a handful of such arrays stay in a core's own cache
THREADED_FROM = 2**17  # cells: below this, waking a thread costs more than it saves


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS - 1, "wgf")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[object]:
    """Keeps BLAS to one thread. It wakes its others even for a 10 by 10 matrix, and they then spin on every core."""
    return _libraries().limit(limits=1, user_api="blas")


def _spread(work: Callable[[Part], Outcome], parts: Sequence[Part], cells: int) -> list[Outcome]:
    """`work` on each of the `parts`, which hold `cells` cells in all."""
    if cells < THREADED_FROM or THREADS == 1 or len(parts) == 1:
        return list(map(work, parts))
    own, *others = (parts[share] for share in _cut(len(parts), min(THREADS, len(parts), 2 * cells // THREADED_FROM)))
    # The context carries NumPy's `errstate` to the other threads.
    pending = [_pool().submit(copy_context().run, _all, work, share) for share in others]
    return [*map(work, own), *(outcome for future in pending for outcome in future.result())]


def _all(work: Callable[[Part], Outcome], parts: Sequence[Part]) -> list[Outcome]:
    return list(map(work, parts))


def each_of(work: Callable[[Part], Outcome], parts: Sequence[Part], cost: int) -> list[Outcome]:
    """`work` on parts that the caller has cut, and that take about as long as a pass over `cost` cells."""
    return _spread(work, parts, cost)


def blockwise(work: Callable[[slice], Outcome], cells: int, cost: int = 1) -> list[Outcome]:
    """`work` on each block of a flat array. It takes `cost` times as long as a light pass."""
    return _spread(work, _cut(cells, -(-cells // BLOCK)), cost * cells)


def totals(work: Callable[[slice], Sequence[float]], cells: int) -> list[float]:
    """The sums over blocks of each number that `work` returns."""
    return [sum(column) for column in zip(*blockwise(work, cells), strict=True)]


def by_strips(work: Callable[..., Outcome], shape: tuple[int, ...], *arguments: object) -> list[Outcome]:
    """`work(*arguments, start, stop)` on runs of rows, one for each thread that could pay."""
    cells = shape[0] * shape[1]
    if cells < THREADED_FROM:
        return [work(*arguments, 0, shape[0])]
    strips = _cut(shape[0], 2 * min(cells // (2 * THREADED_FROM) or 1, shape[0] // 128, 8) or 1)
    return _spread(lambda rows: work(*arguments, rows.start, rows.stop), strips, cells)


@lru_cache(256)
def _cut(length: int, count: int) -> tuple[slice, ...]:
    """`count` nearly equal slices that cover `length` items."""
    return tuple(slice(*ends) for ends in pairwise(length * k // count for k in range(count + 1)))
