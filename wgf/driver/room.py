"""Does a run fit in the machine's memory and on its disk?"""

from functools import cache
from pathlib import Path

import psutil

from wgf.driver.recorders import check_output
from wgf.driver.resuming import Request
from wgf.errors import InputError
from wgf.methods.base import Method
from wgf.problem.grid import Grid
from wgf.problem.reduction import Reduction

CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
GENERAL_BYTES = 600  # for each cell, beyond what a relaxation needs


def check_room(request: Request, rows: int, output: Path | None, force: bool) -> None:
    grid, method = request.problem.grid, request.method
    general = Reduction.of(request.problem) is None  # then the current is stored too, and the method needs more room
    stored = (method.snapshot_bytes(grid) + 8 * grid.size * grid.ndim * general) * rows
    check_memory(grid, method, (stored if output is None else 0) + GENERAL_BYTES * grid.size * general)
    if output is not None:
        check_output(output, force, stored)


def check_memory(grid: Grid, method: Method, stored: int) -> None:
    """Refuse a run that does not fit in memory beside `stored` bytes of snapshots."""
    working = method.memory(grid)
    if working + stored <= _memory_limit():
        return
    amount, things, key = method.bulk(grid)
    remedy = "store fewer snapshots, or give an `output` file" if working < _memory_limit() else f"use fewer {things}"
    raise InputError(
        f"{amount} {things} need {(working + stored) / 1e9:.3g} GB of memory, "
        f"and this machine has {_memory_limit() / 1e9:.3g} GB; {remedy}",
        *key,
    )


@cache
def _memory_limit() -> int:
    """The machine's memory in bytes, or the container's share of it."""
    limits = [path.read_text().strip() for path in CONTAINER_LIMITS if path.exists()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit != "max")])
