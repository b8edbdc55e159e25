"""The direct solver of (c - A) x = b on wide 2D grids, by nested dissection.

Lines of cells cut the grid into ever smaller boxes. The inside of each box is eliminated before the lines round it,
which takes n³ operations on n² cells where a band takes n⁴. As in `banded`, a pivot is the sum of what leaves its cell,
and nothing is ever subtracted. The capacity is a rate into one more cell, the void, which also pads the lists of cells.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wgf.numerics.arrays import Array
from wgf.numerics.hops import Hops
from wgf.numerics.jit import reduction

Indices = NDArray[np.intp]

LEAF = 4  # cells along a box that is cut no further


class _Tier(NamedTuple):
    """Boxes of about one size, a row for each."""

    cells: Indices  # those that it eliminates, then those round it, then the void
    own: int  # how many it eliminates
    parts: Indices  # its boxes in the tier below


class Dissection:
    def __init__(self, hops: Hops) -> None:
        self._rates, self._tiers = hops.rates.reshape(4, -1), _tiers(hops.shape, hops.periodic)
        numbers = np.arange(hops.size).reshape(hops.shape)
        self._neighbours = np.array([np.roll(numbers, shift, axis).ravel() for axis in (0, 1) for shift in (1, -1)])
        self._factors = [np.empty((len(cells), own, 2, cells.shape[1])) for cells, own, _ in self._tiers]

    def factor(self, capacity: Array) -> None:
        matrix = self._rates, self._neighbours, capacity.reshape(-1)
        rims, routes = np.empty((0, 0), np.intp), np.empty((0, 0, 0))
        for (cells, own, parts), factors in zip(self._tiers, self._factors, strict=True):
            rims, routes = cells[:, own:].copy(), _eliminate(*matrix, cells, parts, rims, routes, factors)

    def solve(self, rhs: Array, x: Array) -> None:
        work = np.append(rhs, 0.0)
        for tier, factors in zip(self._tiers, self._factors, strict=True):
            _pass_on(tier.cells, factors, work)
        for tier, factors in zip(self._tiers[::-1], self._factors[::-1], strict=True):
            _take_back(tier.cells, factors, work)
        x[:] = work[:-1].reshape(x.shape)


@lru_cache(4)
def _tiers(shape: tuple[int, ...], periodic: tuple[bool, ...]) -> list[_Tier]:
    """From the smallest boxes up."""
    void, tiers = shape[0] * shape[1], []
    for own, rim, parts in _cuts(shape, periodic):
        own, rim = (cells[:, (cells < void).any(0)] for cells in (np.sort(own), np.sort(rim)))
        tiers.append(_Tier(np.hstack([own, rim, np.full((len(own), 1), void)]), own.shape[1], parts))
    return tiers[::-1]


def _cuts(shape: tuple[int, ...], periodic: tuple[bool, ...]) -> Iterator[tuple[Indices, Indices, Indices]]:
    """For each tier from the top: its own cells, the cells round its boxes, and their parts."""
    void = shape[0] * shape[1]
    numbers = np.pad(np.arange(void).reshape(shape), (0, 1), constant_values=void)

    def crossing(rows: Indices, columns: Indices) -> Indices:
        return numbers[rows[:, None, :, None], columns[None, :, None, :]].reshape(len(rows) * len(columns), -1)

    # The lines that bound the boxes. Beyond a wall lies the void, and a periodic axis is first cut open along a seam.
    lines = [np.array([0 if wraps else -1, cells]) for cells, wraps in zip(shape, periodic, strict=True)]
    seams = np.unique(np.append(numbers[lines[0][0]], numbers[:, lines[1][0]]))
    yield seams[None], np.empty((1, 0), np.intp), np.zeros((1, 1), np.intp)
    while True:
        inside, edges = zip(*map(_between, lines, periodic), strict=True)
        rim = np.hstack([crossing(edges[0], inside[1]), crossing(inside[0], edges[1])])
        axis = int(inside[1].shape[1] > inside[0].shape[1])
        if inside[axis].shape[1] <= LEAF:
            yield crossing(*inside), rim, np.empty((len(rim), 0), np.intp)
            return
        middles = (lines[axis][:-1] + lines[axis][1:]) // 2
        own = crossing(inside[0], middles[:, None]) if axis else crossing(middles[:, None], inside[1])
        halves = np.arange(2 * len(rim)).reshape(-1, 2, 1 if axis else len(inside[1]))
        yield own, rim, halves.swapaxes(1, 2).reshape(-1, 2).copy()
        lines[axis] = np.union1d(lines[axis], middles)


def _between(lines: Indices, periodic: bool) -> tuple[Indices, Indices]:
    """For each gap between `lines`, the places within it, padded with -1, and the two that bound it."""
    inside = lines[:-1, None] + np.arange(1, np.diff(lines).max())
    edges = np.stack([lines[:-1], lines[1:]], 1)
    return np.where(inside < lines[1:, None], inside, -1), edges % lines[-1] if periodic else edges


@reduction
def _eliminate(
    rates: Array,
    neighbours: Indices,
    capacity: Array,
    cells: Indices,
    parts: Indices,
    rims: Indices,
    routes: Array,
    factors: Array,
) -> Array:
    """Returns the rates among the cells round each box by way of its inside, given those `routes` of its parts.

    factors[box, k] holds the odds that mass in cell k goes on to each later cell; then 1/pivot and the rates back.
    """
    void, (boxes, own, _, size) = len(capacity), factors.shape
    places, front = np.full(void + 1, -1), np.empty((size, size))
    through = np.empty((boxes, size - own, size - own))
    for box in range(boxes):
        front[:] = 0
        for k in range(size):
            places[cells[box, k]] = k
        for part in parts[box]:
            for i in range(rims.shape[1]):
                row = front[places[rims[part, i]]]
                for j in range(rims.shape[1]):
                    row[places[rims[part, j]]] += routes[part, i, j]
        for k in range(own):
            cell = cells[box, k]
            front[k, -1] += capacity[cell] if cell < void else 1.0
            for side in range(4 if cell < void else 0):
                other = neighbours[side, cell]
                if places[other] >= 0:
                    front[k, places[other]] += rates[side, cell]
                if places[other] >= own:
                    front[places[other], k] += rates[side ^ 1, other]
        for i in range(size):
            row = front[i]
            for k in range(min(i, own)):
                rate, rerouted, onward = row[k], row[k + 1 :], factors[box, k, 0, k + 1 :]
                factors[box, k, 1, i] = rate
                for j in range(len(onward) if rate else 0):
                    rerouted[j] += rate * onward[j]
            if i < own:
                factors[box, i, 1, i] = inverse = 1 / row[i + 1 :].sum()
                for j in range(i + 1, size):
                    factors[box, i, 0, j] = row[j] * inverse
            else:
                for j in range(own, size):
                    through[box, i - own, j - own] = row[j]
        for k in range(size):
            places[cells[box, k]] = -1
    return through


@reduction
def _pass_on(cells: Indices, factors: Array, work: Array) -> None:
    boxes, own, _, size = factors.shape
    passed = np.empty(size)
    for box in range(boxes):
        passed[:], work[-1] = 0, 0
        for k in range(own):
            amount, later, onward = work[cells[box, k]] + passed[k], passed[k + 1 :], factors[box, k, 0, k + 1 :]
            for j in range(len(onward)):
                later[j] += amount * onward[j]
        for k in range(size):
            work[cells[box, k]] += passed[k]


@reduction
def _take_back(cells: Indices, factors: Array, work: Array) -> None:
    boxes, own, _, size = factors.shape
    values, work[-1] = np.empty(size), 0
    for box in range(boxes):
        for k in range(size):
            values[k] = work[cells[box, k]]
        for k in range(own - 1, -1, -1):
            total, later, back = values[k], values[k + 1 :], factors[box, k, 1, k + 1 :]
            for j in range(len(back)):
                total += back[j] * later[j]
            work[cells[box, k]] = values[k] = total * factors[box, k, 1, k]
