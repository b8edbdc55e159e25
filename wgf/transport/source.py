"""The density that is moved: piecewise linear, so that a small displacement neither sticks nor diffuses.

Lengths are in cells, whose centres are the integers. By Green's theorem an integral over a Laguerre cell is one
along its edges, of the density summed in s from the wall.
"""

import math

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import inline, kernel, reduction
from wgf.numerics.threads import blockwise
from wgf.transport.diagram import Edges, Sites

GAUSS = 0.5 / math.sqrt(3)


class Source:
    def __init__(self, masses: Array, periodic: tuple[bool, ...]) -> None:
        self.masses = masses
        self._cells = _reconstruct(masses, np.zeros((*masses.shape, 5)), *periodic)
        self.occupied = [masses.sum(1 - axis) > 1e-10 / masses.shape[axis] for axis in range(2)]  # rows, columns

    def along(self, lines: Array, origin: tuple[int, ...]) -> Array:
        """For each edge, ∫ (the mass at lower s) dt and ∫ q dt. `origin` is where the first cell lies."""
        integrals = np.empty((len(lines), 2))
        blockwise(lambda part: _along(self._cells, lines[part], integrals[part], *origin), len(lines))
        return integrals

    def across(self, lines: Array, origin: tuple[int, ...]) -> Array:
        """For each join, ∫ q ds."""
        return _across(self._cells, lines, np.zeros(len(lines)), *origin)

    def centroids(self, axis: int) -> Array:
        """How far each cell's centre of mass lies from its centre."""
        return self._cells[..., 1 + axis] / (12 * self.masses + 1e-300)

    def moments(self, edges: Edges, origin: tuple[int, ...], shape: tuple[int, ...]) -> Array:
        """∫ q (1, s, s², t, t²) over the cell of each of the sites in `shape`, with s and t from the box's middle."""
        sums = _weighted_sums(self._cells, np.zeros((*self._cells.shape[:2], 4)))
        return _moments(self._cells, sums, *edges, np.zeros((*shape, 5)), *origin)


@kernel
def _reconstruct(masses: Array, cells: Array, wraps_s: bool, wraps_t: bool) -> Array:
    """Each cell's mass, slope in s and slope in t, then the sums of the first and the last over lower s.

    The slopes are monotonised central ones, cut back where a corner would be negative.
    """
    rows, columns = masses.shape
    for i in range(rows):
        k = _middle(i, rows, wraps_s)
        for j in range(columns):
            m = _middle(j, columns, wraps_t)
            in_s = _slope(masses[k - 1, j], masses[k, j], masses[k + 1 - rows, j]) if rows > 2 else 0.0
            in_t = _slope(masses[i, m - 1], masses[i, m], masses[i, m + 1 - columns]) if columns > 2 else 0.0
            kept = min(2 * masses[i, j] / (abs(in_s) + abs(in_t) + 1e-300), 1.0)
            cells[i, j, 0], cells[i, j, 1], cells[i, j, 2] = masses[i, j], kept * in_s, kept * in_t
            if i:
                cells[i, j, 3] = cells[i - 1, j, 3] + cells[i - 1, j, 0]
                cells[i, j, 4] = cells[i - 1, j, 4] + cells[i - 1, j, 2]
    return cells


@inline
def _middle(index: int, size: int, wraps: bool) -> int:
    """Of the three cells that give a slope."""
    return index if wraps else min(max(index, 1), size - 2)


@inline
def _slope(before: float, here: float, after: float) -> float:
    below, above = here - before, after - here
    size = min(2 * abs(below), 2 * abs(above), abs(below + above) / 2)
    return math.copysign(size, above) if below * above > 0 else 0.0


@inline
def _at(cells: Array, i: int, j: int, s: float, t: float) -> tuple[float, float]:
    """The mass at lower s, per unit of t, and the density, at (s, t) from the centre of a cell."""
    level = cells[i, j, 0] + cells[i, j, 2] * t
    below = cells[i, j, 3] + cells[i, j, 4] * t + (s + 0.5) * (level + cells[i, j, 1] * (s - 0.5) / 2)
    return below, level + cells[i, j, 1] * s


@inline
def _cell_of(s: float, t: float, rows: int, columns: int) -> tuple[int, int]:
    """Rows -1 and `rows` stand for everything beyond the walls."""
    return int(min(max(s + 1.5, 0.0), rows + 1.0)) - 1, min(int(t + 0.5), columns - 1)


@inline
def _leave(a: float, b: float, i: int, j: int, rows: int, columns: int) -> tuple[float, int, int]:
    """The t at which the line s = a + b t leaves the cell (i, j), and the cell that it enters."""
    step = 1 if b > 0 else -1
    in_s = (i + step / 2 - a) / b if b and -1 <= i + step <= rows else np.inf
    in_t = j + 0.5 if j < columns - 1 else np.inf
    return (in_s, i + step, j) if in_s <= in_t else (in_t, i, j + 1)


@reduction
def _along(cells: Array, lines: Array, integrals: Array, first_s: int, first_t: int) -> None:
    rows, columns = cells.shape[:2]
    for edge in range(len(lines)):
        b, t, end = lines[edge, 1], lines[edge, 2] - first_t, lines[edge, 3] - first_t
        a = lines[edge, 0] + b * first_t - first_s
        i, j = _cell_of(a + b * t, t, rows, columns)
        below = crossed = 0.0
        while t < end:
            leaves, next_i, next_j = _leave(a, b, i, j, rows, columns)
            until = max(min(end, leaves), t)
            if i == rows:
                below += 2 * _at(cells, rows - 1, j, 0.5, (t + until) / 2 - j)[0] * (until - t)
            elif i >= 0:
                for node in range(2):
                    here = t + (0.5 + GAUSS * (2 * node - 1)) * (until - t)
                    mass, density = _at(cells, i, j, a + b * here - i, here - j)
                    below, crossed = below + mass * (until - t), crossed + density * (until - t)
            i, j, t = next_i, next_j, until
        integrals[edge, 0], integrals[edge, 1] = below / 2, crossed / 2


@inline
def _weighted(level: float, slope: float, centre: float, s: float) -> tuple[float, float]:
    """∫ (level + slope x) (centre + x)^k dx from -1/2 to s, for k = 1 and 2."""
    p1, p2, p3, p4 = s + 0.5, (s * s - 0.25) / 2, (s * s * s + 0.125) * (1 / 3), (s * s * s * s - 0.0625) / 4
    mass, first, second = level * p1 + slope * p2, level * p2 + slope * p3, level * p3 + slope * p4
    return centre * mass + first, centre * (centre * mass + 2 * first) + second


@kernel
def _weighted_sums(cells: Array, sums: Array) -> Array:
    """Of s q and s² q over lower s: their values at a column's centre, then their slopes in t."""
    rows, columns = cells.shape[:2]
    for i in range(rows - 1):
        for j in range(columns):
            centre = i - (rows - 1) / 2
            more = _weighted(cells[i, j, 0], cells[i, j, 1], centre, 0.5) + _weighted(cells[i, j, 2], 0.0, centre, 0.5)
            for k in range(4):
                sums[i + 1, j, k] = sums[i, j, k] + more[k]
    return sums


@reduction
def _moments(
    cells: Array, sums: Array, sites: Sites, lines: Array, moments: Array, first_s: int, first_t: int
) -> Array:
    rows, columns = cells.shape[:2]
    for edge in range(len(lines)):
        b, t, end = lines[edge, 1], lines[edge, 2] - first_t, lines[edge, 3] - first_t
        a = lines[edge, 0] + b * first_t - first_s
        i, j = _cell_of(a + b * t, t, rows, columns)
        mass = of_s = of_ss = of_t = of_tt = 0.0
        while t < end:
            leaves, next_i, next_j = _leave(a, b, i, j, rows, columns)
            until, row = max(min(end, leaves), t), min(i, rows - 1)
            for node in range(2 * (i >= 0)):
                here, weight = t + (0.5 + GAUSS * (2 * node - 1)) * (until - t), (until - t) / 2
                s, off, arm = min(a + b * here - row, 0.5), here - j, here - (columns - 1) / 2
                below, level = weight * _at(cells, row, j, s, off)[0], cells[row, j, 0] + cells[row, j, 2] * off
                first, second = _weighted(level, cells[row, j, 1], row - (rows - 1) / 2, s)
                of_s += weight * (sums[row, j, 0] + sums[row, j, 2] * off + first)
                of_ss += weight * (sums[row, j, 1] + sums[row, j, 3] * off + second)
                mass, of_t, of_tt = mass + below, of_t + below * arm, of_tt + below * arm * arm
            i, j, t = next_i, next_j, until
        for side in range(2):
            i, j, sign = sites[edge, 2 * side], sites[edge, 2 * side + 1], 1 - 2 * side
            if i >= 0:
                moments[i, j, 0] += sign * mass
                moments[i, j, 1] += sign * of_s
                moments[i, j, 2] += sign * of_ss
                moments[i, j, 3] += sign * of_t
                moments[i, j, 4] += sign * of_tt
    return moments


@kernel
def _across(cells: Array, lines: Array, integrals: Array, first_s: int, first_t: int) -> Array:
    rows, columns = cells.shape[:2]
    for join in range(len(lines)):
        t = lines[join, 0] - first_t
        j = min(int(t + 0.5), columns - 1)
        for side in range(2):
            s = min(max(lines[join, 1 + side] - first_s, -0.5), rows - 0.5)
            i = min(int(s + 0.5), rows - 1)
            integrals[join] += (2 * side - 1) * _at(cells, i, j, s - i, t - j)[0]
    return integrals
