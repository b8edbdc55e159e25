"""A JKO step on the user's grid, and what it tells of the transport."""

import math
from functools import cached_property

import numpy as np

from wgf.errors import SolverError
from wgf.methods.jko.minimiser import Sites, minimise
from wgf.problem.arrays import Array
from wgf.problem.grid import Grid
from wgf.problem.grid_energy import GridEnergy
from wgf.transport.cost import cost
from wgf.transport.partition import Lattice

TRACE = 1e-12  # of the target: less than this, ahead of a front, is nothing


class JKOStep:
    """The minimiser q of W2²(q, start)/2τ + F[q].

    `density` is q. `w2` is the distance moved, not squared. `residual` is the L1 distance between q and the
    start as carried by the optimality condition, x + τ grad δF/δq (x) = the origin of x.
    """

    def __init__(
        self, energy: GridEnergy, start: Array, tau: float, tolerance: float, guess: Sites | None = None
    ) -> None:
        self._grid = grid = energy.grid
        masses, speed = np.atleast_2d(start) * grid.cell_volume, tau * energy.scale
        lattice = Lattice.of(grid, 1 / (2 * speed))
        true_target = np.atleast_2d(energy.log_target) + math.log(grid.cell_volume)
        if guess is None:
            # No site can want mass where u would leave the span of the divergence, and below that all act alike.
            void = true_target[true_target > -np.inf].min() - 700
            log_target = np.maximum(true_target, max(void, -0.9 * energy.divergence.span[1]))
            guess = Sites.guessed(energy.divergence, log_target, masses, lattice)
        self.sites, last = minimise(lattice, masses, guess, tolerance / 100, tolerance)
        if not last.residual <= tolerance:
            raise SolverError(
                f"a JKO step did not converge: its residual is {last.residual:.1e}, and the tolerance {tolerance:g}. "
                "Try a shorter step or a looser tolerance, or method: finite-volume"
            )
        wanted = self.sites.wanted
        if energy.divergence.limits[1] == np.inf:  # then no mass stays where the target was raised
            wanted = np.exp(self.sites.log_u + true_target)
        if energy.divergence.degenerate:
            wanted = wanted * (self.sites.log_u > math.log(TRACE))
        self.density = (wanted / (wanted.sum() * grid.cell_volume)).reshape(grid.shape)
        self.residual, self.iterations = last.residual, last.iterations
        self._partition, self._speed = last.partition, speed
        self.displacement = speed * self.sites.potential.reshape(grid.shape)  # whose gradient leads back to the start

    @cached_property
    def w2(self) -> float:
        return math.sqrt(2 * self._speed * cost(self._partition, self.sites.wanted))

    @cached_property
    def inverse_map(self) -> Array:
        """Where the mass at each cell centre came from, with the axis last."""
        return self._centres + gradient(self.displacement, self._grid)

    @cached_property
    def map(self) -> Array:
        """Where the mass that started at each cell centre went, with the axis last. It may cross a periodic seam."""
        from scipy.spatial import KDTree

        grid, shift = self._grid, gradient(self.displacement, self._grid)
        widths = np.array([axis.width for axis in grid.axes])
        periods = np.array([axis.length * axis.periodic for axis in grid.axes])
        held = self.density > 1e-9 * self.density.max()
        origins = (self._centres + shift)[held]
        wrapped = np.mod(origins, periods, out=origins.copy(), where=periods > 0) * (1 - 1e-15)
        nearest = KDTree(wrapped, boxsize=periods).query(self._centres)[1]
        miss = self._centres - origins[nearest]
        miss -= periods * np.round(miss / np.where(periods > 0, periods, np.inf))
        # One Newton step on the inverse map, from the nearest origin, by at most a cell.
        stretch = np.eye(grid.ndim) + np.stack([gradient(part, grid) for part in np.moveaxis(shift, -1, 0)], -1)
        within = (np.linalg.pinv(stretch[held])[nearest] @ miss[..., None])[..., 0].clip(-widths, widths)
        return self._centres - miss - shift[held][nearest] + within

    @cached_property
    def _centres(self) -> Array:
        return np.stack(np.broadcast_arrays(*self._grid.mesh), -1)


def gradient(values: Array, grid: Grid) -> Array:
    """By central differences, with the axis last."""
    parts = [
        (np.roll(values, -1, k) - np.roll(values, 1, k)) / (2 * axis.width)
        if axis.periodic
        else np.gradient(values, axis.width, axis=k, edge_order=2)
        for k, axis in enumerate(grid.axes)
    ]
    return np.stack(parts, -1)
