"""Values at the cell centres of one grid, at those of another in the same box.

An average of neighbours would err by h² q''/8, as much as the methods themselves. Essentially non-oscillatory
interpolation is of eighth order where the values are smooth, and reads from one side at a front, a jump or a wall.
"""

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import inline, kernel
from wgf.problem.grid import Grid

POINTS = 8
BIAS = 4.0  # how much rougher the side that would centre the stencil may be, and still be taken


def transfer(values: Array, source: Grid, target: Grid) -> Array:
    """What lies in an obstacle is not read, and comes out as 0."""
    values = np.where(source.free, values, np.nan)
    for old, new in zip(source.axes, target.axes, strict=True):
        values = values.T  # each axis comes last in its turn
        if old.cells != new.cells:
            lines, margins = values.reshape(-1, old.cells), ((0, 0), (POINTS, POINTS))
            lines = np.pad(lines, margins, "wrap") if old.periodic else np.pad(lines, margins, constant_values=np.nan)
            places = (np.arange(new.cells) + 0.5) * (old.cells / new.cells) - 0.5 + POINTS
            values = _interpolate(np.ascontiguousarray(lines), places).reshape(*values.shape[:-1], -1)
    return np.where(target.free, np.nan_to_num(values), 0.0)


@kernel
def _interpolate(lines: Array, places: Array) -> Array:
    values = np.empty((len(lines), len(places)))
    for row in range(len(lines)):
        for i in range(len(places)):
            values[row, i] = _newton(lines[row], places[i])
    return values


@inline
def _newton(line: Array, x: float) -> float:
    """Newton's form, on a stencil that grows to its smoother side and stops at NaN."""
    low = int(x) + 1 if np.isnan(line[int(x)]) else int(x)
    value, weight = line[low], x - low
    for k in range(1, POINTS):
        left, right = _difference(line, low - 1, k), _difference(line, low, k)
        if np.isnan(left) and np.isnan(right):
            break
        bias = BIAS if x < low + (k - 1) / 2 else 1 / BIAS
        if np.isnan(right) or (k > 1 and abs(left) <= bias * abs(right)):
            low -= 1
            value, node = value + weight * left, low
        else:
            value, node = value + weight * right, low + k
        weight *= (x - node) / (k + 1)
    return value


@inline
def _difference(line: Array, low: int, k: int) -> float:
    """The k-th forward difference at `low`."""
    total, binomial = 0.0, 1.0
    for j in range(k + 1):
        total += binomial * line[low + k - j]
        binomial *= (j - k) / (j + 1)
    return total
