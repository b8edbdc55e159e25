"""How the masses of a partition answer a small change of its potential: δ(masses) = -L δφ, L a graph Laplacian."""

import math
from collections.abc import Callable

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.gmres import gmres
from wgf.numerics.hops import Hops
from wgf.numerics.jit import inline, kernel
from wgf.numerics.multigrid import Multigrid
from wgf.transport.diagram import Sites
from wgf.transport.partition import Partition, wrap


class Laplacian:
    def __init__(self, partition: Partition, damping: Array) -> None:
        """`damping` adds the Laplacian that so much mass at rest would have."""
        self._lattice = lattice = partition.lattice
        origin, joins, (alpha, beta) = partition.origin, partition.joins, lattice.prices
        faces, detours, sites = np.zeros((2, *lattice.shape)), np.zeros((2, *lattice.shape)), partition.edges.sites
        pairs, weights = np.empty((len(sites), 2), np.int32), np.empty(len(sites))
        _add_damping(damping, lattice.prices, lattice.periodic, faces)
        _add_joins(joins.sites, partition.source.across(joins.lines, origin), beta, faces, *origin)
        count = _add_edges(sites, partition.integrals, alpha, faces, detours, pairs, weights, *origin)
        self._oblique = pairs[:count], weights[:count]
        self._straight = self._hops(faces)
        self._near = self._hops(faces + detours) if count else self._straight
        self.diagonal = self._near.rates.sum((0, 1))

    def gains(self, change: Array, besides: Array) -> Array:
        """Adds -L `change` to `besides`, and returns that."""
        self._straight.add_to(besides, change)
        _exchange(*self._oblique, change.reshape(-1), besides.reshape(-1))
        return besides

    def solver(self, capacity: Array, reduction: float) -> Callable[[Array], Array]:
        """The inverse of capacity + L, which leaves at most about `reduction` of the error."""
        multigrid = Multigrid(self._near)
        multigrid.factor(capacity)
        if len(capacity) == 1:
            return multigrid.cycle
        scale = np.sqrt(capacity + self.diagonal)

        def operator(scaled: Array) -> Array:
            x = scaled.reshape(scale.shape) / scale
            return -(scale * multigrid.cycle(self.gains(x, -capacity * x))).ravel()

        def solve(rhs: Array) -> Array:
            scaled, _ = gmres(operator, (scale * multigrid.cycle(rhs)).ravel(), reduction, 15)
            return scaled.reshape(scale.shape) / scale

        return solve

    def _hops(self, faces: Array) -> Hops:
        """From the conductances of the faces above each cell."""
        rates = np.empty((2, 2, *self._lattice.shape))
        for axis in range(2):
            rates[axis, 1], down = faces[axis], rates[axis, 0].swapaxes(0, axis)
            down[0], down[1:] = faces[axis].swapaxes(0, axis)[-1], faces[axis].swapaxes(0, axis)[:-1]
        return Hops(rates, tuple(map(math.sqrt, self._lattice.prices)), self._lattice.periodic)


@kernel
def _add_damping(masses: Array, prices: tuple[float, ...], periodic: tuple[bool, ...], faces: Array) -> None:
    (alpha, beta), (wraps_s, wraps_t) = prices, periodic
    rows, columns = masses.shape
    for i in range(rows):
        for j in range(columns):
            if wraps_s or i < rows - 1:
                faces[0, i, j] += (masses[i, j] + masses[i + 1 - rows, j]) / (4 * alpha)
            if wraps_t or j < columns - 1:
                faces[1, i, j] += (masses[i, j] + masses[i, j + 1 - columns]) / (4 * beta)


@inline
def _lay(faces: Array, axis: int, i: int, j: int, length: int, weight: float) -> None:
    """Spread a link over the faces from (i, j) along `axis`, as resistances in series."""
    rows, columns = faces.shape[1:]
    for k in range(min(length, 0), max(length, 0)):
        faces[axis, wrap(i + k * (1 - axis), rows), wrap(j + k * axis, columns)] += weight * abs(length)


@kernel
def _add_joins(sites: Sites, crossed: Array, beta: float, faces: Array, first_row: int, first_column: int) -> None:
    for join in range(len(sites)):
        if crossed[join] > 0:
            i, j, length = sites[join, 0] - first_row, sites[join, 1] - first_column, sites[join, 2] - sites[join, 1]
            _lay(faces, 1, i, j, length, crossed[join] / (2 * beta * length))


@kernel
def _add_edges(
    sites: Sites,
    integrals: Array,
    alpha: float,
    faces: Array,
    detours: Array,
    pairs: Sites,
    weights: Array,
    first_row: int,
    first_column: int,
) -> int:
    """Oblique links go to `pairs` and `weights`, and are counted. The preconditioner has them as `detours`."""
    (rows, columns), count = faces.shape[1:], 0
    for edge in range(len(sites)):
        if not integrals[edge, 1] > 0:
            continue
        i, j = sites[edge, 0] - first_row, sites[edge, 1] - first_column
        k, m = sites[edge, 2] - first_row, sites[edge, 3] - first_column
        weight = integrals[edge, 1] / (2 * alpha * (k - i))
        if j == m:
            _lay(faces, 0, i, j, k - i, weight)
            continue
        for row, column in ((i, j), (k, m)):  # round both corners
            _lay(detours, 0, i, column, k - i, weight / 2)
            _lay(detours, 1, row, j, m - j, weight / 2)
        pairs[count, 0] = wrap(i, rows) * columns + wrap(j, columns)
        pairs[count, 1], weights[count] = wrap(k, rows) * columns + wrap(m, columns), weight
        count += 1
    return count


@kernel
def _exchange(pairs: Sites, weights: Array, x: Array, gained: Array) -> None:
    for link in range(len(weights)):
        flux = weights[link] * (x[pairs[link, 0]] - x[pairs[link, 1]])
        gained[pairs[link, 0]] -= flux
        gained[pairs[link, 1]] += flux
