"""A JKO step on the user's grid, and what it tells of the transport."""

import math
from functools import cached_property

import numpy as np

from wgf.errors import SolverError
from wgf.methods.jko.coupling import couple
from wgf.methods.jko.functional import Functional
from wgf.methods.jko.local import Local
from wgf.methods.jko.minimiser import Guess, Objective
from wgf.problem.arrays import Array
from wgf.problem.grid import Grid
from wgf.problem.grid_energy import GridEnergy
from wgf.transport.cost import cost
from wgf.transport.partition import Lattice


class JKOStep:
    """The minimiser q of W2²(q, start)/2τ + F[q].

    `density` is q. `w2` is the distance moved, not squared. `residual` is the L1 distance, as a share of the mass,
    between q and the start as carried by the optimality condition, x + τ grad δF/δq (x) = the origin of x.
    """

    def __init__(
        self, energy: Functional | GridEnergy, start: Array, tau: float, tolerance: float, guess: Guess | None = None
    ) -> None:
        energy = energy if isinstance(energy, Functional) else Functional.alone(energy)
        self._grid, self._mass = grid, mass = energy.grid, energy.mass
        self._speed = tau * energy.speed
        lattice = Lattice.of(grid, 1 / (2 * self._speed))
        shares = np.atleast_2d(start) * (grid.cell_volume / mass)
        local = Local.of(energy, lattice) if energy.diffusions else None
        objective = Objective(lattice, shares, local, energy.confining, tolerance)
        if energy.induced:
            self.minimum = couple(objective, energy.induced, guess)
        else:
            self.minimum = objective.minimum(energy.confining, guess)
        self.residual, self.iterations = self.minimum.residual, self.minimum.iterations
        if not self.residual <= tolerance:
            raise SolverError(
                f"a JKO step did not converge: its residual is {self.residual:.1e}, and the tolerance {tolerance:g}. "
                "Try a shorter step or a looser tolerance, or method: finite-volume"
            )
        kept = local.kept(self.minimum.sites.log_u) if local and self.minimum.sites else self.minimum.shares
        self.density = (kept * (mass / (kept.sum() * grid.cell_volume))).reshape(grid.shape)
        self.displacement = self._speed * self.minimum.potential.reshape(grid.shape)  # its gradient leads back

    @cached_property
    def w2(self) -> float:
        return math.sqrt(2 * self._speed * self._mass * cost(self.minimum.partition, self.minimum.shares))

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
