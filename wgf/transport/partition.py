"""A source shared out among the cell centres by a potential φ: each takes the points y where cost + φ is least."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wgf.numerics.arrays import Array
from wgf.numerics.jit import inline, kernel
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

    @property
    def dearest(self) -> float:
        """The price of the longest way."""
        return sum(price * size**2 for price, size in zip(self.prices, self.shape, strict=True))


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
        self.edges, self.joins = diagram(offers, lattice.prices[0], lattice.prices[1], low, low + lattice.shape[1])
        self._padded_shape = offers.shape
        self.integrals = source.along(self.edges.lines, self.origin)
        self.masses = _gather(self.edges.sites, self.integrals, np.zeros(lattice.shape), *self.origin)

    def moments(self) -> Array:
        """Those of `Source.moments`, with the periodic images of a site kept apart."""
        return self.source.moments(self.edges, self.origin, self._padded_shape)


@kernel
def _gather(sites: Sites, integrals: Array, masses: Array, first_row: int, first_column: int) -> Array:
    rows, columns = masses.shape
    for edge in range(len(sites)):
        for side in range(2):
            if sites[edge, 2 * side] != NOBODY:
                i, j = (
                    wrap(sites[edge, 2 * side] - first_row, rows),
                    wrap(sites[edge, 2 * side + 1] - first_column, columns),
                )
                masses[i, j] += (1 - 2 * side) * integrals[edge, 0]
    return masses


@inline
def wrap(index: int, size: int) -> int:
    return index if 0 <= index < size else index % size
