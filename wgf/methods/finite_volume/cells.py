"""The flow as equations for the masses of the cells, and the guarantees that end each step.

Masses sum to 1 and time is counted in ticks of h²/weight, so no tolerance depends on the user's units.
"""

from dataclasses import dataclass

import numpy as np

from wgf.errors import InputError
from wgf.numerics.threads import blockwise
from wgf.problem.grid import Array
from wgf.problem.grid_energy import GridEnergy

AT_REST = 1e-12  # an L1 distance to the target that is mostly round-off


@dataclass(frozen=True)
class State:
    time: float
    masses: Array  # flat; the integrator reuses it for later states
    divergence: float
    distance: float  # L1, to the target


class Cells:
    def __init__(self, energy: GridEnergy, start: Array) -> None:
        self.grid, self.hops, self.divergence = energy.grid, energy.hops, energy.divergence
        self.clock = energy.scale / energy.unit**2
        self.log_target = energy.log_target.reshape(-1) + np.log(self.grid.cell_volume)
        self.target = energy.target.reshape(-1) * self.grid.cell_volume
        self._void = np.flatnonzero(self.log_target == -np.inf)
        self.initial = self._measure(0.0, start.reshape(-1) * self.grid.cell_volume)

    def ticks(self, times: Array) -> Array:
        with np.errstate(over="ignore"):
            ticks = times * self.clock
            speeds = ticks[1:] * self.divergence.curvature
        if not (speeds[0] > 1e-60 and speeds[-1] < 1e100 and (np.diff(ticks) > 0).all()):
            raise InputError(
                f"times must lie from 1e-60 to 1e100 times h²/weight, which is {1 / self.clock:.3g} here, "
                "and differ by more than round-off; check the units",
                "time",
            )
        return ticks

    def density(self, state: State) -> Array:
        return (state.masses / self.grid.cell_volume).reshape(self.grid.shape)

    def rest(self, time: float) -> State:
        return State(time, self.target, 0.0, 0.0)

    def settle(self, time: float, masses: Array, before: State, tolerance: float) -> tuple[State, float]:
        """Mend, in place, what inexact solves leave: sign, mass and energy. Also returns the L1 cost of the last.

        The energy is convex and least at the target, so a blend with the target lowers it in proportion.
        """
        np.maximum(masses, 0, out=masses)
        if masses[self._void].sum() < 1e-3 * tolerance and self.divergence.limits[1] == np.inf:
            masses[self._void] = 0
        masses *= 1 / masses.sum()
        state = self._measure(time, masses)
        if state.divergence <= before.divergence:
            return state, 0.0
        kept = before.divergence / state.divergence * (1 - 1e-14)
        masses += (1 - kept) * (self.target - masses)
        blended = self._measure(time, masses)
        divergence = min(blended.divergence, before.divergence)  # equal but for round-off
        return State(time, masses, divergence, blended.distance), (1 - kept) * state.distance

    def _measure(self, time: float, masses: Array) -> State:
        def measure(part: slice) -> tuple[float, float]:
            q, p = masses[part], self.target[part]
            return self.divergence.between(q, p, self.log_target[part]), float(np.abs(q - p).sum())

        divergence, distance = map(sum, zip(*blockwise(measure, masses.size), strict=True))
        return State(time, masses, divergence, distance)
