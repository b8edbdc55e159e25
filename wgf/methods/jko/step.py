"""A JKO step on the user's grid, and what it tells of the transport."""

import math
from functools import cached_property

import numpy as np

from wgf.errors import SolverError
from wgf.methods.jko.coupling import couple
from wgf.methods.jko.functional import Functional
from wgf.methods.jko.local import Local
from wgf.methods.jko.maps import backward, forward
from wgf.methods.jko.minimiser import Guess, Objective
from wgf.numerics.arrays import Array
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.transport.cost import cost
from wgf.transport.partition import Lattice
from wgf.transport.source import Source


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
        source = Source(np.atleast_2d(start) * (grid.cell_volume / mass), lattice.periodic)
        local = Local.of(energy, lattice) if energy.diffusions else None
        objective = Objective(lattice, source, local, energy.confining, tolerance)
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
        return backward(self.displacement, self._grid)

    @cached_property
    def map(self) -> Array:
        """Where the mass that started at each cell centre went, with the axis last. It may cross a periodic seam."""
        return forward(self.displacement, self.density, self._grid)
