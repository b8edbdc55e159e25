"""The Laguerre diagram of sites on a lattice: site (i, j) owns the points (s, t) where

    α (s - i)² + β (t - j)² + φ_ij

is least. It is exact for any φ, and sites may own nothing. Within one row of sites the owner depends on t alone,
which cuts the row into strips. Between rows the owner, at each t, comes from a lower envelope of parabolas in s,
which the monotone chain finds. Here that runs for all t at once, on piecewise-linear functions of t. Ties may
fall either way, as the cells always tile the plane by construction.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wgf.numerics.arrays import Array
from wgf.numerics.jit import inline, kernel

Sites = NDArray[np.int32]
Indices = NDArray[np.int64]

NOBODY = -1
FAR = 1e30
BITE = 1e-6  # cells: how far a site that is lowered reaches into the mass


class Edges(NamedTuple):
    """Segments s = a + b t, for t from t0 to t1, between a cell at lower s and one at higher s.

    They come row by row, from the last. One with NOBODY at higher s lies at infinity. Those at minus
    infinity are left out.
    """

    sites: Sites  # (edge, 4): the row and column of the lower cell, then of the higher
    lines: Array  # (edge, 4): a, b, t0, t1


class Joins(NamedTuple):
    """Segments at constant t, from s0 to s1, between two cells of one row."""

    sites: Sites  # (join, 3): the row, and the columns below and above
    lines: Array  # (join, 3): t, s0, s1


def diagram(potential: Array, alpha: float, beta: float, low: float, high: float) -> tuple[Edges, Joins]:
    """The diagram for t from `low` to `high`. A site of infinite potential takes no part."""

    def table(width: int) -> tuple[Sites, Array]:
        """NumPy asks for large pages and Numba does not, so kernels are handed their arrays."""
        return np.empty((room, width), np.int32), np.empty((room, width))

    room, starts = 3 * potential.size + 64, np.zeros(len(potential) + 1, np.int64)
    while True:
        pieces = table(3)
        if _left_boundaries(potential, alpha, beta, low, high, starts, *pieces):
            edges, joins = table(4), table(3)
            count, join_count = _visible(starts, *pieces, low, *edges, *joins, np.empty((2, room), np.int32))
            if count < room:
                return Edges(edges[0][:count], edges[1][:count]), Joins(joins[0][:join_count], joins[1][:join_count])
        room *= 2


@inline
def _strips(row: Array, beta: float, low: float, high: float, columns: Sites, ends: Array) -> int:
    """The columns that own the row from `low` to `high`, and where each ends; returns their number."""
    count = 0
    for j in range(len(row)):
        if row[j] == np.inf:
            continue
        while count:
            k = columns[count - 1]
            ends[count - 1] = (j + k) / 2 + (row[j] - row[k]) / (2 * beta * (j - k))
            if ends[count - 1] > (ends[count - 2] if count > 1 else low):
                break
            count -= 1
        if not count or ends[count - 1] < high:
            columns[count] = j
            count += 1
    if count:
        ends[count - 1] = high
    return count


@kernel
def _left_boundaries(
    potential: Array, alpha: float, beta: float, low: float, high: float, starts: Indices, sites: Sites, lines: Array
) -> bool:
    """For each row, the s from which it beats all earlier rows, in pieces of t. Returns whether there was room.

    A piece has its own column and the row and column that it takes over from, and a, b and its end.
    """
    rows, width = potential.shape
    cursors = np.empty(rows, np.int64)
    columns, ends = np.empty(width, np.int32), np.empty(width)
    rivals, untils = np.empty(rows + 1, np.int64), np.empty(rows + 1)  # a stack: whom to meet, and up to which t
    count, top = 0, NOBODY
    for i in range(rows):
        t, strips = low, _strips(potential[i], beta, low, high, columns, ends)
        for k in range(i):  # a slice assignment takes seconds to compile
            cursors[k] = starts[k]
        for strip in range(strips):
            j, depth = columns[strip], 0
            rivals[0], untils[0] = top, ends[strip]
            while depth >= 0:
                k, until = rivals[depth], untils[depth]
                if t >= until:
                    depth -= 1
                    continue
                m, a, b = NOBODY, -FAR, 0.0
                if k != NOBODY:
                    while lines[cursors[k], 2] <= t:
                        cursors[k] += 1
                    piece = cursors[k]
                    m, until, scale = sites[piece, 0], min(until, lines[piece, 2]), 1 / (2 * alpha * (i - k))
                    a = (i + k) / 2 + (potential[i, j] - potential[k, m] + beta * (j - m) * (j + m)) * scale
                    b = 2 * beta * (m - j) * scale
                    # Row k keeps a cell only where this boundary lies beyond its own.
                    lead, gain = a - lines[piece, 0], b - lines[piece, 1]
                    keeps = lead + gain * until >= 0
                    if gain and t < -lead / gain < until:
                        keeps, until = gain < 0, -lead / gain
                    elif gain:
                        keeps = lead + gain * (t + until) / 2 >= 0
                    if not keeps:
                        depth += 1
                        rivals[depth], untils[depth] = sites[piece, 1], until
                        continue
                last = count - 1
                if last < starts[i] or sites[last, 0] != j or sites[last, 1] != k or sites[last, 2] != m:
                    if count == len(sites):
                        return False
                    sites[count, 0], sites[count, 1], sites[count, 2] = j, k, m
                    lines[count, 0], lines[count, 1] = a, b
                    count += 1
                lines[count - 1, 2] = t = until
        starts[i + 1] = count
        top = i if strips else top
    return True


@kernel
def _visible(
    starts: Indices,
    sites: Sites,
    lines: Array,
    low: float,
    edge_sites: Sites,
    edge_lines: Array,
    join_sites: Sites,
    join_lines: Array,
    skylines: Sites,
) -> tuple[int, int]:
    """Walk back from the last row, keeping the skyline of edges beyond which the plane is shared out.

    Returns the numbers of edges and joins. As many edges as there is room for means that it ran out.
    """
    room, skyline, following = len(edge_sites), skylines[0], skylines[1]
    count = joins = size = 0
    for i in range(len(starts) - 2, -1, -1):
        if not count:
            t = low
            for piece in range(starts[i], starts[i + 1]):
                end = lines[piece, 2]
                _set(edge_sites, edge_lines, count, (i, sites[piece, 0], NOBODY, NOBODY), (FAR, 0.0, t, end))
                skyline[count], t = count, end
                size = count = count + 1
        piece, fresh, made = starts[i], 0, NOBODY
        for position in range(size):
            right = skyline[position]
            if right == NOBODY or edge_sites[right, 0] != i:
                following[fresh], made = right, NOBODY
                fresh += 1
                continue
            t, until = edge_lines[right, 2], edge_lines[right, 3]
            while t < until:
                while lines[piece, 2] <= t:
                    piece += 1
                j, a, b, end = sites[piece, 0], lines[piece, 0], lines[piece, 1], min(until, lines[piece, 2])
                bounded = sites[piece, 1] != NOBODY
                if made == piece:
                    if bounded:
                        edge_lines[count - 1, 3] = end
                    t = end
                    continue
                if max(count, joins, fresh + size - position) >= room:
                    return room, 0
                if made != NOBODY and sites[made, 0] != j:
                    join_sites[joins, 0], join_sites[joins, 1], join_sites[joins, 2] = i, sites[made, 0], j
                    join_lines[joins, 0], join_lines[joins, 1] = t, a + b * t
                    join_lines[joins, 2] = edge_lines[right, 0] + edge_lines[right, 1] * t
                    joins += 1
                following[fresh] = count if bounded else NOBODY
                if bounded:
                    _set(edge_sites, edge_lines, count, (sites[piece, 1], sites[piece, 2], i, j), (a, b, t, end))
                    count += 1
                made, t, fresh = piece, end, fresh + 1
        skyline, following, size = following, skyline, fresh
    return count, joins


@inline
def _set(sites: Sites, lines: Array, edge: int, cells: tuple[int, ...], line: tuple[float, ...]) -> None:
    sites[edge, 0], sites[edge, 1], sites[edge, 2], sites[edge, 3] = cells
    lines[edge, 0], lines[edge, 1], lines[edge, 2], lines[edge, 3] = line


@kernel
def lower_to_reach(potential: Array, beta: float, full: NDArray[np.bool_]) -> None:
    """Lower each site that is beaten within its own row, until it just reaches a cell that is `full` of mass.

    Newton's method cannot see how far such a site is from owning anything. This takes no mass to speak of from the
    others, and only raises the dual.
    """
    width = potential.shape[1]
    columns, ends = np.empty(width, np.int32), np.empty(width)
    before, after = np.full(width, -np.inf), np.full(width, np.inf)  # where the nearest mass ends, and begins
    for c in range(width):
        before[c] = np.inf if full[c] else min(before[c - 1], c - 0.5) if c else -np.inf
        back = width - 1 - c
        after[back] = -np.inf if full[back] else max(after[back + 1], back + 0.5) if c else np.inf
    for row in potential:
        fed, edge, strips = NOBODY, 0.0, _strips(row, beta, -0.5, width - 0.5, columns, ends)
        for strip in range(strips + 1):
            j, start = width, 0.0
            if strip < strips:
                j, start = int(columns[strip]), ends[strip - 1] if strip else -0.5
                start = max(start, after[min(int(start + 0.5), width - 1)])
                if start >= ends[strip]:
                    continue
            for k in range(fed + 1, j):
                reach = -np.inf
                for rival, t in ((fed, edge), (j, start)):
                    if 0 <= rival < width:
                        reach = max(
                            reach,
                            row[rival] + beta * ((rival - k) * (rival + k - 2 * t) - BITE * math.sqrt(abs(rival - k))),
                        )
                if -np.inf < reach < row[k] < np.inf:
                    row[k] = reach
            if strip < strips:
                fed, edge = j, min(ends[strip], before[min(int(ends[strip] + 0.5), width - 1)])
