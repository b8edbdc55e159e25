"""The flow as equations for the masses of the cells, and the guarantees that end each step.

Masses sum to 1 and time is counted in ticks of h²/weight, so no tolerance depends on the user's units.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wgf.methods.finite_volume.frame import Frame
from wgf.numerics.arrays import Array
from wgf.numerics.threads import totals
from wgf.numerics.vectors import distance
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.problem.divergences import TINY

STUCK = "no time step succeeds, however short. Try a smaller box, in which the target spans fewer orders of magnitude"
TRACE = 1e-20  # of the target
AT_REST = 1e-11  # an L1 distance to the target that is mostly round-off


@dataclass(frozen=True)
class State:
    time: float
    masses: Array  # flat; the integrator may reuse it after the next step
    divergence: float
    distance: float  # L1, to the target


class Progress(NamedTuple):
    """What an integrator says after each step."""

    time: float
    divergence: float
    error: float  # the estimated L1 error of time stepping
    iterations: int  # Newton's or Arnoldi's
    density: Array | None  # on the whole grid, if the step has reached a snapshot


class Cells:
    """The cells within a frame, outside which there is no mass."""

    def __init__(self, energy: GridEnergy, frame: Frame) -> None:
        self.energy, self.frame, self.divergence = energy, frame, energy.divergence
        self.hops = energy.hops.within(frame.box)
        self.log_target = frame.cut(energy.log_target) + np.log(energy.grid.cell_volume)
        self.target = frame.cut(energy.target) * energy.grid.cell_volume
        self._outside = 0.0 if frame.whole else max(1 - float(self.target.sum()), 0.0)
        forbidden = self.divergence.limits[1] == np.inf
        self._void = np.flatnonzero(self.log_target == -np.inf) if forbidden else np.empty(0, np.intp)

    def rest(self, time: float) -> State:
        return State(time, self.target / (1 - self._outside), 0.0, 0.0)

    def progress(self, state: State, goal: float, error: float, iterations: int) -> Progress:
        grid, density = self.energy.grid, None
        if state.time >= goal:
            density = self.frame.paste(state.masses).reshape(grid.shape) / grid.cell_volume
        return Progress(state.time, state.divergence, error, iterations, density)

    def drop_traces(self, masses: Array) -> None:
        """Empty the cells ahead of a front, where an implicit step leaves ever smaller traces."""
        if self.divergence.degenerate:
            masses *= masses > TRACE * self.target

    def settle(self, time: float, masses: Array, before: State) -> tuple[State, float]:
        """Mend, in place, what inexact solves leave: sign, mass and energy. Also returns the L1 cost of the last.

        The energy can rise only over a step that moves less than its own error. Such a step stays where it was.
        """
        np.maximum(masses, 0, out=masses)
        if len(self._void) and (before.divergence < np.inf or masses[self._void].sum() < 1e-15):
            masses[self._void] = 0
        masses *= 1 / masses.sum()
        state = self.measure(time, masses)
        if state.divergence <= before.divergence:
            return state, 0.0
        if state.divergence <= before.divergence * (1 + 1e-14):
            return replace(state, divergence=before.divergence), 0.0
        cost = float(np.abs(masses - before.masses).sum())
        masses[:] = before.masses
        return replace(before, time=time, masses=masses), cost

    def relative_size(self, change: Array, masses: Array) -> float:
        """What part of the energy a small change could be, by Jeffreys' divergence, to which tails matter too."""

        def sizes(part: slice) -> list[float]:
            q = masses[part]
            weight = np.abs((np.log(q + TINY) - self.log_target[part]).clip(-3, 100))
            return [float((weight * np.abs(values)).sum()) for values in (change[part], q - self.target[part])]

        changed, whole = totals(sizes, masses.size)
        return changed / (whole + self._outside + TINY)

    def measure(self, time: float, masses: Array) -> State:
        def measure(part: slice) -> tuple[float, float]:
            q, p = masses[part], self.target[part]
            return self.divergence.between(q, p, self.log_target[part]), distance(q, p)

        divergence, l1 = totals(measure, masses.size)
        if self._outside:
            divergence += self._outside * self.divergence.limits[0]
        return State(time, masses, divergence, l1 + self._outside)
