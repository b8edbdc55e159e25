"""A source shared out among the cell centres by a potential φ: each takes the points y where cost + φ is least."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wgf.numerics.gmres import gmres
from wgf.numerics.hops import Hops
from wgf.numerics.jit import inline, kernel
from wgf.numerics.multigrid import Multigrid
from wgf.problem.arrays import Array
from wgf.problem.grid import Grid
from wgf.transport.diagram import NOBODY, Sites, diagram, lower_to_reach
from wgf.transport.source import Source


@dataclass(frozen=True)
class Lattice:
    """A grid with two axes, on which moving by (i, j) cells costs prices[0] i² + prices[1] j²."""

    shape: tuple[int, ...]
    prices: tuple[float, ...]
    periodic: tuple[bool, ...]

    @classmethod
    def of(cls, grid: Grid, scale: float) -> "Lattice":
        """With a cost of `scale` times the squared distance. A 1D grid is a single row."""
        axes = (grid.axes[0], *grid.axes)[-2:]
        shape, periodic = (1, *grid.shape)[-2:], (False, *(axis.periodic for axis in grid.axes))[-2:]
        return cls(shape, tuple(scale * axis.width**2 for axis in axes), periodic)


def within_reach(lattice: Lattice, source: Source, potential: Array) -> Array:
    """The potential, lowered at sites that one row or column shows to own no mass, until they nearly do."""
    for axis, (size, price, wraps) in enumerate(zip(lattice.shape, lattice.prices, lattice.periodic, strict=True)):
        if size > 1:
            lines = np.tile(potential.swapaxes(axis, 1), 1 + 2 * wraps).copy("C")
            lower_to_reach(lines, price, np.tile(source.occupied[axis], 1 + 2 * wraps))
            potential = lines[:, wraps * size :][:, :size].swapaxes(axis, 1)
    return potential


class Partition:
    def __init__(
        self, lattice: Lattice, source: Source, potential: Array, beaten: NDArray[np.bool_] | bool = False
    ) -> None:
        """Sites known to be `beaten` wherever there is mass are left out, which spares many slivers."""
        self.lattice, self.source = lattice, source
        self.origin: tuple[int, ...] = (0, 0)
        offers = np.where(beaten, np.inf, potential)
        if any(lattice.periodic):
            # Images beyond the box matter only as far as a low potential can pay for the way.
            depth = potential.max() - potential.min()
            axes = zip(lattice.shape, lattice.prices, lattice.periodic, strict=True)
            self.origin = tuple(
                wraps * (2 + int(min(math.sqrt(depth / price), size / 2))) for size, price, wraps in axes
            )
            offers = np.pad(offers, [(margin, margin) for margin in self.origin], "wrap")
        low = self.origin[1] - 0.5
        self._edges, self._joins = diagram(offers, lattice.prices[0], lattice.prices[1], low, low + lattice.shape[1])
        self._padded_shape = offers.shape
        self._integrals = source.along(self._edges.lines, self.origin)
        self.masses = _gather(self._edges.sites, self._integrals, *self.origin, *lattice.shape)

    def by_image(self, other: Source | None = None) -> Array:
        """The share of the source, or of another, that each site takes, with its periodic images kept apart."""
        integrals = other.along(self._edges.lines, self.origin) if other else self._integrals
        return _gather(self._edges.sites, integrals, 0, 0, *self._padded_shape)

    def solve(self, capacity: Array, damping: Array, rhs: Array, reduction: float) -> tuple[Array, Array]:
        """The δφ for which capacity δφ - δ(masses) = rhs, and the diagonal of the second term.

        That term is a graph Laplacian. `damping` adds the one that so much mass at rest would have.
        """
        lattice, edges, joins = self.lattice, self._edges, self._joins
        faces, detours = _damping(damping, lattice.prices, lattice.periodic), np.zeros((2, *lattice.shape))
        _add_joins(joins.sites, self.source.across(joins.lines, self.origin), lattice.prices[1], faces, *self.origin)
        pairs, weights = _add_edges(edges.sites, self._integrals, lattice.prices[0], faces, detours, *self.origin)
        near = self._hops(faces + detours)
        solver, diagonal = Multigrid(near), near.rates.sum((0, 1))
        solver.factor(capacity)
        if len(rhs) == 1:
            return solver.cycle(rhs), diagonal
        straight, scale = self._hops(faces), np.sqrt(capacity + diagonal)

        def operator(scaled: Array) -> Array:
            x = scaled.reshape(rhs.shape) / scale
            gained = -capacity * x
            straight.add_to(gained, x)
            _exchange(pairs, weights, x.reshape(-1), gained.reshape(-1))
            return -(scale * solver.cycle(gained)).ravel()

        scaled, _ = gmres(operator, (scale * solver.cycle(rhs)).ravel(), reduction, 15)
        return scaled.reshape(rhs.shape) / scale, diagonal

    def _hops(self, faces: Array) -> Hops:
        """From the conductances of the faces above each cell."""
        rates = np.empty((2, 2, *self.lattice.shape))
        for axis in range(2):
            rates[axis, 1], down = faces[axis], rates[axis, 0].swapaxes(0, axis)
            down[0], down[1:] = faces[axis].swapaxes(0, axis)[-1], faces[axis].swapaxes(0, axis)[:-1]
        return Hops(rates, tuple(map(math.sqrt, self.lattice.prices)), self.lattice.periodic)


@kernel
def _gather(sites: Sites, integrals: Array, first_row: int, first_column: int, rows: int, columns: int) -> Array:
    masses = np.zeros((rows, columns))
    for edge in range(len(sites)):
        for side in range(2):
            if sites[edge, 2 * side] != NOBODY:
                i, j = (
                    _wrap(sites[edge, 2 * side] - first_row, rows),
                    _wrap(sites[edge, 2 * side + 1] - first_column, columns),
                )
                masses[i, j] += (1 - 2 * side) * integrals[edge, 0]
    return masses


@inline
def _wrap(index: int, size: int) -> int:
    return index if 0 <= index < size else index % size


@kernel
def _damping(masses: Array, prices: tuple[float, ...], periodic: tuple[bool, ...]) -> Array:
    (alpha, beta), (wraps_s, wraps_t) = prices, periodic
    rows, columns = masses.shape
    faces = np.zeros((2, rows, columns))
    for i in range(rows):
        for j in range(columns):
            if wraps_s or i < rows - 1:
                faces[0, i, j] = (masses[i, j] + masses[i + 1 - rows, j]) / (4 * alpha)
            if wraps_t or j < columns - 1:
                faces[1, i, j] = (masses[i, j] + masses[i, j + 1 - columns]) / (4 * beta)
    return faces


@inline
def _lay(faces: Array, axis: int, i: int, j: int, length: int, weight: float) -> None:
    """Spread a link over the faces from (i, j) along `axis`, as resistances in series."""
    for k in range(min(length, 0), max(length, 0)):
        faces[axis, _wrap(i + k * (1 - axis), faces.shape[1]), _wrap(j + k * axis, faces.shape[2])] += weight * abs(
            length
        )


@kernel
def _add_joins(sites: Sites, crossed: Array, beta: float, faces: Array, first_row: int, first_column: int) -> None:
    for join in range(len(sites)):
        if crossed[join] > 0:
            length = sites[join, 2] - sites[join, 1]
            _lay(
                faces,
                1,
                sites[join, 0] - first_row,
                sites[join, 1] - first_column,
                length,
                crossed[join] / (2 * beta * length),
            )


@kernel
def _add_edges(
    sites: Sites, integrals: Array, alpha: float, faces: Array, detours: Array, first_row: int, first_column: int
) -> tuple[NDArray[np.int32], Array]:
    """Returns the oblique links. The preconditioner has them as `detours` round both corners."""
    rows, columns = faces.shape[1:]
    pairs, weights, count = np.empty((len(sites), 2), np.int32), np.empty(len(sites)), 0
    for edge in range(len(sites)):
        if not integrals[edge, 1] > 0:
            continue
        i, j, k, m = (
            sites[edge, 0] - first_row,
            sites[edge, 1] - first_column,
            sites[edge, 2] - first_row,
            sites[edge, 3] - first_column,
        )
        weight = integrals[edge, 1] / (2 * alpha * (k - i))
        if j == m:
            _lay(faces, 0, i, j, k - i, weight)
            continue
        for row, column in ((i, j), (k, m)):
            _lay(detours, 0, i, column, k - i, weight / 2)
            _lay(detours, 1, row, j, m - j, weight / 2)
        pairs[count, 0] = _wrap(i, rows) * columns + _wrap(j, columns)
        pairs[count, 1], weights[count] = _wrap(k, rows) * columns + _wrap(m, columns), weight
        count += 1
    return pairs[:count], weights[:count]


@kernel
def _exchange(pairs: NDArray[np.int32], weights: Array, x: Array, gained: Array) -> None:
    for link in range(len(weights)):
        flux = weights[link] * (x[pairs[link, 0]] - x[pairs[link, 1]])
        gained[pairs[link, 0]] -= flux
        gained[pairs[link, 1]] += flux
