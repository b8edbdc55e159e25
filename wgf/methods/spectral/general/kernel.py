"""An interaction kernel as a short sum of products, W(x, y) = Σ A_r(x) B_r(y), of piecewise polynomials.

Panels are halved wherever their polynomial misses W, so they crowd toward a singularity at 0, and in 1D toward any
corner or jump. Offsets are in units of the box.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.polynomial import legendre

from wgf.errors import under
from wgf.methods.spectral.errors import refusal
from wgf.numerics.arrays import Array
from wgf.numerics.axis import Axis
from wgf.problem.field import Field
from wgf.problem.grid import Grid

ORDER = 16
NODES, WEIGHTS = legendre.leggauss(ORDER)
TO_SERIES = np.linalg.inv(legendre.legvander(NODES, ORDER - 1))
MOST_PANELS = {1: 1000, 2: 110}  # on an axis, by dimension


class Factors:
    """The functions of one axis, given by their values, (point, r), at the Gauss points between `edges`."""

    def __init__(self, edges: Array, values: Array) -> None:
        self._edges, self._series = edges, TO_SERIES @ values.reshape(len(edges) - 1, ORDER, -1)
        self.reach = float(edges[-1])

    def integrals(self, tests: Callable[[Array], np.ndarray], cuts: Array) -> np.ndarray:
        """∫ A_r(d) tests(d) dd from the first of the `cuts` to the last, between which the tests are smooth."""
        edges = np.union1d(self._edges.clip(cuts[0], cuts[-1]), cuts)
        points, weights = _gauss(edges)
        panels = np.searchsorted(self._edges, edges[:-1], "right") - 1
        low, high = self._edges[panels, None], self._edges[panels + 1, None]
        inside = 2 * (points.reshape(-1, ORDER) - low) / (high - low) - 1
        values = (legendre.legvander(inside, ORDER - 1) @ self._series[panels]).reshape(len(points), -1)
        return (values.T * weights) @ tests(points)


def separate(field: Field, grid: Grid, tolerance: float) -> list[Factors]:
    """The factors of each axis."""
    edges, slack = [_first_edges(axis, grid.ndim) for axis in grid.axes], max(1e-3 * tolerance, 1e-14)
    while True:
        points, weights = zip(*map(_gauss, edges), strict=True)
        offsets = np.meshgrid(
            *(d * a.length for d, a in zip(points, grid.axes, strict=True)), indexing="ij", sparse=True
        )
        with under("energy", "interaction"):
            values = field.at(grid, offsets, r=np.sqrt(sum(d * d for d in offsets)))
        values = np.broadcast_to(values, np.broadcast(*offsets).shape)
        parts = values * reduce(np.multiply.outer, weights)
        limit = slack * np.abs(parts).sum()
        rough = [_misses(parts.swapaxes(0, k), edges[k]) > limit for k in range(grid.ndim)]
        if not any(map(np.any, rough)):
            break
        edges = [_halved(*pair, MOST_PANELS[grid.ndim]) for pair in zip(edges, rough, strict=True)]
    if grid.ndim == 1:
        return [Factors(edges[0], values)]
    across, along = (np.sqrt(w)[:, None] for w in weights)
    left, sizes, right = np.linalg.svd(across * values * along.T, full_matrices=False)
    kept = sizes >= slack * sizes[0] if sizes[0] else [0]
    return [Factors(edges[0], (left * sizes)[:, kept] / across), Factors(edges[1], right[kept].T / along)]


def _first_edges(axis: Axis, ndim: int) -> Array:
    """About a point to a cell, and more near 0."""
    count = int(np.clip(axis.cells // ORDER, 4, MOST_PANELS[ndim] // 8))
    side = np.append(2.0 ** np.arange(-6, 0), np.arange(1, count + 1)) / count / (1 + axis.periodic)
    return np.concatenate([-side[::-1], [0], side])


def _halved(edges: Array, rough: np.ndarray, most: int) -> Array:
    finer = np.union1d(edges, (edges[:-1] + edges[1:])[rough] / 2)
    if not len(edges) + rough.sum() == len(finer) <= most + 1:
        raise refusal("the interaction is not smooth (it has a jump or a corner away from r = 0, or is too singular)")
    return finer


def _gauss(edges: Array) -> tuple[Array, Array]:
    halves = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + halves * (1 + NODES)).ravel(), (halves * WEIGHTS).ravel()


def _misses(parts: Array, edges: Array) -> Array:
    """Each panel's error, from its last coefficients and its steps to its neighbours, where a corner may hide."""
    widths = np.diff(edges)
    series = TO_SERIES @ (parts.reshape(len(widths), ORDER, -1) / (WEIGHTS[:, None] * widths[:, None, None] / 2))
    steps = np.abs(series[:-1].sum(1) - (-1.0) ** np.arange(ORDER) @ series[1:]).sum(1) * (edges[1:-1] != 0)
    return widths * (np.abs(series[:, -2:]).sum((1, 2)) + (1 + NODES[0]) * np.convolve(steps, [1, 1]))
