"""The Wasserstein distance between two densities on one grid."""

import math
from dataclasses import dataclass, replace

import numpy as np

from wgf.errors import InputError, SolverError, under
from wgf.numerics.arrays import Array
from wgf.problem.densities import DensityLike, as_density
from wgf.problem.grid import Grid
from wgf.transport.ascent import Iterate, ascend, evaluate
from wgf.transport.cost import cost
from wgf.transport.levels import coarser, interpolated, pooled_shares
from wgf.transport.partition import Lattice
from wgf.transport.source import Source

PRECISION = 1e-5  # of the squared distance, to which the dual is maximised
MOST_ITERATIONS = 300


@dataclass
class _Fixed:
    """Sites that want the same masses at any potential."""

    potential: Array
    wanted: Array

    @property
    def capacity(self) -> Array:
        return 1e-9 * self.wanted + 1e-30  # only to fix the constant in the potential

    @property
    def offers(self) -> Array:
        return np.where(self.wanted > 1e-10 / self.wanted.size, self.potential, np.inf)

    def lowered(self, offers: Array) -> "_Fixed":
        return replace(self, potential=np.minimum(self.potential, offers))

    def moved(self, change: Array, diagonal: Array) -> "_Fixed":
        return replace(self, potential=self.potential + (change - (self.wanted * change).sum()))


def w2(a: DensityLike, b: DensityLike, grid: Grid) -> float:
    """The Wasserstein distance, not squared, between two densities, each scaled to mass 1 on the grid.

    They are taken as continuous, so the result is second order in the cell size, and 0 for equal densities.
    Along a periodic axis mass may go either way round. Walls of any kind are closed, and the way is
    straight even across an obstacle.
    """
    if not isinstance(grid, Grid):
        raise InputError(f"expected an object such as wgf.Grid(x=(-5, 5), cells=512), got {grid!r:.40}", "grid")
    masses = []
    for name, density in (("a", a), ("b", b)):
        with under(name):
            masses.append(np.atleast_2d(np.exp(as_density(density).log_cells(grid)) * grid.cell_volume))
    if np.array_equal(masses[0], masses[1]):
        return 0.0
    # Newton does best when the source is the more spread of the two, which also makes the result symmetric.
    sites, source = sorted(masses, key=lambda each: (-float((each**2).sum()), each.tobytes()))
    length = max(axis.length for axis in grid.axes)
    lattice = Lattice.of(grid, length**-2)
    demand, last = _solve(lattice, source, sites)
    squared = cost(last.partition, sites) + float((demand.potential * last.excess).sum())  # the dual's value
    if not last.gap < 30 * PRECISION * squared + 1e-20 and last.residual > 1e-9:
        raise SolverError(
            f"the transport did not converge: {last.residual:.1g} of the mass is misplaced; try fewer cells"
        )
    return length * math.sqrt(max(squared, 0))


def _solve(lattice: Lattice, masses: Array, wanted: Array) -> tuple[_Fixed, Iterate]:
    source, demand = Source(masses, lattice.periodic), _Fixed(np.zeros(lattice.shape), wanted)
    by_one_cell = max(np.abs(np.diff(masses, axis=axis)).sum() for axis in range(2))
    if lattice.shape[0] == 1 and not lattice.periodic[1]:
        demand.potential = lattice.prices[1] * _by_quantiles(masses[0], wanted[0])[None]
    elif np.abs(masses - wanted).sum() > min(0.05, 3 * by_one_cell) and (coarse := coarser(lattice)):
        rough = [pooled_shares(each, coarse.shape) for each in (masses, wanted)]
        demand.potential = interpolated(_solve(coarse, *rough)[0].potential, lattice)

    def done(demand: _Fixed, now: Iterate) -> bool:
        # Twice the dual's second derivative along φ is about the cost, and needs no moments.
        rough = sum(
            float((np.minimum(*pair(wanted, axis)) * np.subtract(*pair(demand.potential, axis)) ** 2).sum())
            / (4 * price)
            for axis, price in enumerate(lattice.prices)
        )
        return now.residual < 1e-9 or (now.gap < PRECISION * rough and now.residual < 0.01)

    def pair(values: Array, axis: int) -> tuple[Array, Array]:
        return values.swapaxes(0, axis)[1:], values.swapaxes(0, axis)[:-1]

    return ascend(source, *evaluate(lattice, source, demand), done, MOST_ITERATIONS)


def _by_quantiles(masses: Array, wanted: Array) -> Array:
    """On an interval the map is monotone: two sites meet where the source has given what those so far want."""
    meetings = np.interp(np.cumsum(wanted[:-1]), np.append(0, np.cumsum(masses)), np.arange(len(masses) + 1))
    potential = np.append(0, 2 * np.cumsum(meetings - np.arange(1, len(masses))))
    return potential - potential[wanted.argmax()]
