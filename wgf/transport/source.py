"""The density that is moved: piecewise linear, so that a small displacement neither sticks nor diffuses.

Lengths are in cells, whose centres are the integers. By Green's theorem an integral over a Laguerre cell is one
along its edges, of the density summed in s from the wall.
"""

import math
from copy import copy

import numpy as np

from wgf.numerics.jit import inline, kernel, reduction
from wgf.numerics.threads import blockwise
from wgf.problem.arrays import Array

GAUSS = 0.5 / math.sqrt(3)


class Source:
    def __init__(self, masses: Array, periodic: tuple[bool, ...]) -> None:
        self.masses = masses
        self._cells = _reconstruct(masses, *periodic)
        self.occupied = [masses.sum(1 - axis) > 1e-10 / masses.shape[axis] for axis in range(2)]  # rows, columns

    def along(self, lines: Array, origin: tuple[int, ...]) -> Array:
        """For each edge, ∫ (the mass at lower s) dt and ∫ q dt. `origin` is where the first cell lies."""
        integrals = np.empty((len(lines), 2))
        blockwise(lambda part: _along(self._cells, lines[part], integrals[part], *origin), len(lines))
        return integrals

    def across(self, lines: Array, origin: tuple[int, ...]) -> Array:
        """For each join, ∫ q ds."""
        return _across(self._cells, lines, *origin)

    def centroids(self) -> list[Array]:
        """How far each cell's centre of mass lies from its centre, on each axis."""
        return [self._cells[..., k] / (12 * self.masses + 1e-300) for k in (1, 2)]

    def times_position(self, axis: int) -> "Source":
        """This density times the distance from the middle of `axis`, as the nearest piecewise-linear function."""
        size, product = self.masses.shape[axis], copy(self)
        cells = self._cells[..., :3] * np.expand_dims(np.arange(size) - (size - 1) / 2, (1 - axis, 2))
        cells[..., 0] += self._cells[..., 1 + axis] / 12
        cells[..., 1 + axis] += self.masses
        product.masses, product._cells = cells[..., 0], _with_sums(cells)
        return product


@kernel
def _reconstruct(masses: Array, wraps_s: bool, wraps_t: bool) -> Array:
    """Monotonised central slopes, cut back where a corner would be negative."""
    rows, columns = masses.shape
    cells = np.empty((rows, columns, 3))
    for i in range(rows):
        for j in range(columns):
            in_s, in_t = _slope(masses[:, j], i, wraps_s), _slope(masses[i], j, wraps_t)
            kept = min(2 * masses[i, j] / (abs(in_s) + abs(in_t) + 1e-300), 1.0)
            cells[i, j, 0], cells[i, j, 1], cells[i, j, 2] = masses[i, j], kept * in_s, kept * in_t
    return _with_sums(cells)


@inline
def _slope(line: Array, k: int, wraps: bool) -> float:
    if len(line) < 3:
        return 0.0
    k = k if wraps else min(max(k, 1), len(line) - 2)
    below, above = line[k] - line[k - 1], line[k + 1 - len(line)] - line[k]
    return (
        math.copysign(min(2 * abs(below), 2 * abs(above), abs(below + above) / 2), above) if below * above > 0 else 0.0
    )


@kernel
def _with_sums(cells: Array) -> Array:
    """Each cell's mass, slope in s and slope in t, then the sums of the first and the last over lower s."""
    summed = np.zeros((cells.shape[0], cells.shape[1], 5))
    for i in range(len(cells)):
        for j in range(cells.shape[1]):
            summed[i, j, 0], summed[i, j, 1], summed[i, j, 2] = cells[i, j, 0], cells[i, j, 1], cells[i, j, 2]
            if i:
                summed[i, j, 3] = summed[i - 1, j, 3] + cells[i - 1, j, 0]
                summed[i, j, 4] = summed[i - 1, j, 4] + cells[i - 1, j, 2]
    return summed


@inline
def _at(cells: Array, i: int, j: int, s: float, t: float) -> tuple[float, float]:
    """The mass at lower s, per unit of t, and the density, at (s, t) from the centre of a cell."""
    level = cells[i, j, 0] + cells[i, j, 2] * t
    below = cells[i, j, 3] + cells[i, j, 4] * t + (s + 0.5) * (level + cells[i, j, 1] * (s - 0.5) / 2)
    return below, level + cells[i, j, 1] * s


@reduction
def _along(cells: Array, lines: Array, integrals: Array, first_s: int, first_t: int) -> None:
    rows, columns = cells.shape[:2]
    for edge in range(len(lines)):
        b, t, end = lines[edge, 1], lines[edge, 2] - first_t, lines[edge, 3] - first_t
        a = lines[edge, 0] + b * first_t - first_s
        # Rows -1 and `rows` stand for everything beyond the walls.
        i, j = int(min(max(a + b * t + 1.5, 0.0), rows + 1.0)) - 1, min(int(t + 0.5), columns - 1)
        below = crossed = 0.0
        while t < end:
            step = 1 if b > 0 else -1
            leaves = (i + step / 2 - a) / b if b and -1 <= i + step <= rows else np.inf
            until = max(min(end, leaves, j + 0.5 if j < columns - 1 else np.inf), t)
            for node in (0.5 - GAUSS, 0.5 + GAUSS):
                here = t + node * (until - t)
                if i == rows:
                    below += _at(cells, rows - 1, j, 0.5, here - j)[0] * (until - t)
                elif i >= 0:
                    mass, density = _at(cells, i, j, a + b * here - i, here - j)
                    below, crossed = below + mass * (until - t), crossed + density * (until - t)
            i, j, t = (i + step, j, until) if leaves <= until else (i, j + 1, until)
        integrals[edge, 0], integrals[edge, 1] = below / 2, crossed / 2


@kernel
def _across(cells: Array, lines: Array, first_s: int, first_t: int) -> Array:
    rows, columns = cells.shape[:2]
    integrals = np.zeros(len(lines))
    for join in range(len(lines)):
        t = lines[join, 0] - first_t
        j = min(int(t + 0.5), columns - 1)
        for side in range(2):
            s = min(max(lines[join, 1 + side] - first_s, -0.5), rows - 0.5)
            i = min(int(s + 0.5), rows - 1)
            integrals[join] += (2 * side - 1) * _at(cells, i, j, s - i, t - j)[0]
    return integrals
