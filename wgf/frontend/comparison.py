"""The distances between two results, at the times that both have stored."""

import logging
import math
import os
from dataclasses import dataclass
from itertools import product

import numpy as np

from wgf.driver.journal import Progress
from wgf.errors import InputError, SolverError
from wgf.frontend.distances import l1_between, w2_between
from wgf.numerics.arrays import Array
from wgf.results.result import Result
from wgf.results.storage import load

ROUNDING = 1e-12  # the share by which two times may differ and be the same
EMPTY = 1e-250  # a mass below this has lost its shape to underflow
UNEQUAL = 1e-2  # the share by which two masses differ before it is worth saying

logger = logging.getLogger("wgf")

Source = Result | str | os.PathLike[str]


@dataclass(frozen=True)
class Comparison:
    """At each shared time `t`, the distances `l1` and `w2` (not squared)."""

    t: Array
    l1: Array
    w2: Array


def compare(a: Source, b: Source, *, w2: bool = True, progress: Progress | None = None) -> Comparison:
    """The L1 and W2 distances between two results, or result files, at their shared times.

    The grids may differ in their cells, boxes and boundaries. A density is 0 outside its box, and mass may go round
    an axis only if it is periodic over the same interval in both. A steady state is compared with every snapshot.

    L1 is between the densities as they are. W2 is between them scaled to mass 1, and NaN if either has no mass.
    On large grids W2 takes nearly all the time, and `w2=False` leaves it NaN. `progress(t, end)` is called between
    the snapshots.
    """
    first, second = _result(a), _result(b)
    names = str(first.path or "the first result"), str(second.path or "the second result")
    grids = first.grid, second.grid
    if first.grid.ndim != second.grid.ndim:
        raise InputError(
            f"{names[0]} is {first.grid.ndim}D and {names[1]} is {second.grid.ndim}D; "
            "compare two 1D results or two 2D ones"
        )
    shared = _shared(first.t, second.t)
    # Every result has a snapshot at 0, which says nothing of the flow.
    if len(shared) < min(2, len(first.t), len(second.t)):
        raise InputError(
            f"no time after 0 is shared: {names[0]} has {_some(first.t)} and {names[1]} has {_some(second.t)}; "
            "run them with the same `time`"
        )
    times = np.array([second.t[j] if first.t[i] == np.inf else first.t[i] for i, j in shared])
    rows, unequal = [], False
    for t, (i, j) in zip(times, shared, strict=True):
        densities = first.density[i], second.density[j]
        l1 = l1_between(densities, grids)
        masses = [grid.integrate(q) for q, grid in zip(densities, grids, strict=True)]
        unequal |= not math.isclose(*masses, rel_tol=UNEQUAL)
        try:
            moved = np.nan if not w2 or min(masses) < EMPTY else w2_between(densities, grids) if l1 else 0.0
        except SolverError as error:
            logger.warning("there is no w2 at t = %g, as %s", t, error)
            moved = np.nan
        rows.append((l1, moved))
        if progress and t < times[-1]:
            progress(t, times[-1])
    if unequal and w2:
        logger.warning("the masses differ: l1 counts that, and w2 is between the densities scaled to mass 1")
    return Comparison(times, *np.array(rows).T)


def _result(source: Source) -> Result:
    if not isinstance(source, Result | str | os.PathLike):
        raise InputError(
            f"expected a result or the path of one, got a {type(source).__name__}; `wgf.w2` takes two densities"
        )
    return source if isinstance(source, Result) else load(source)


def _shared(first: Array, second: Array) -> list[tuple[int, int]]:
    """The indices in each of two increasing lists of the times that are in both. A steady state is at all times."""
    if np.inf in (first[-1], second[-1]):
        return list(product(range(len(first)), range(len(second))))
    nearest = np.interp(first, second, np.arange(len(second))).round().astype(int)
    return [(int(i), int(nearest[i])) for i in np.flatnonzero(abs(first - second[nearest]) <= ROUNDING * first)]


def _some(times: Array) -> str:
    texts = [f"{t:.13g}" for t in (times if len(times) <= 4 else times[[0, 1, 2, -1]])]
    return f"t = {', '.join(texts if len(times) <= 4 else [*texts[:3], '...', texts[3]])}"
