"""What the steps of all general flows share: the energy's fall, the care for small motions, and coming to rest."""

import math
from abc import abstractmethod

import numpy as np

from wgf.methods.base import Memo, Snapshot
from wgf.methods.finite_volume.global_error import GrowingError
from wgf.methods.finite_volume.rest import Rest
from wgf.methods.finite_volume.stepper import Stepper
from wgf.numerics.arrays import Array
from wgf.numerics.step_size import StepSize
from wgf.numerics.vectors import distance
from wgf.problem.problem import Problem
from wgf.problem.sde import SDE


def shares_at(problem: Problem, since: Snapshot | None) -> Array:
    return since.density.ravel() * (problem.grid.cell_volume / problem.mass) if since else problem.shares


def _fastest_growth(problem: Problem) -> float:
    """A bound on the rate at which an error can grow: that at which the whole mass, in one cell, could pull another."""
    if problem.fisher_rao:
        return math.inf
    pull = np.ptp(problem.free_energy.induced(np.eye(1, problem.grid.size)[0]))
    return float(pull * problem.fluxes.conductance.max())


class Follower(Stepper):
    """`shares` and `energy` are those at `time`."""

    growth, smooth = 2.0, False

    def __init__(
        self,
        problem: Problem,
        start: Array,
        tolerance: float,
        strict_from: float,
        lenience: float,
        since: Snapshot | None,
    ) -> None:
        super().__init__(start, tolerance, strict_from, lenience)
        self._problem, self._energy = problem, None if isinstance(problem.law, SDE) else problem.free_energy
        self.shares = self._trial = shares_at(problem, since)
        self.energy = self._trial_energy = sum(self._energy.parts(self.shares, 0.0)) if self._energy else math.nan
        if problem.fisher_rao or (self._energy and self._energy.convolution):
            self.error = GrowingError(start.size, _fastest_growth(problem))
        self._motion, self._resting = math.inf, False
        self.rest = Rest(problem)
        self._void = np.empty(0, np.intp)
        if self._energy and (target := self._energy.to_target) and target.divergence.limits[1] == np.inf:
            self._void = np.flatnonzero(target.log_target == -np.inf)
        if since:
            self.time, self.energy, self._resting = since.t, since.memo["energy"], since.memo["resting"]
            self.error.resume(*since.memo["error"])

    def memo(self) -> Memo:
        """What the shares do not tell. It stays as it is when the run goes on."""
        return {"energy": self.energy, "resting": self._resting, "error": (self.error.vector.copy(), self.error.norm)}

    def _first_step(self, wanted: float) -> StepSize:
        """In a resumed run it must show beside the time that has passed."""
        return StepSize(max(wanted, 1e-12 * self.time))

    @property
    def stuck(self) -> str:  # type: ignore[override]
        return f"no time step succeeds at t = {self.time:.6g}, however short; look there for an unbounded value"

    @property
    @abstractmethod
    def speed(self) -> float:
        """The rate at which a typical share is renewed."""

    @property
    def noise(self) -> float:
        """The least change that is not round-off."""
        return 1e-14

    def advance(self, goal: float, switched: bool, switching: bool) -> None:
        """One step toward `goal`. The equation may have `switched` just now, and may be `switching` there."""
        if self._resting:
            self.time, self.iterations = goal, 0
            return
        if switched or (switching and goal - self.time < 1.1 * self._size.length):
            # Across a sudden change a formula of high order errs by many times its estimate.
            self._bearable = min(self._bearable, self._tolerance / 100)
        self.step(min(goal, 1e280), switched)
        if "time" not in self._problem.features:
            self._resting = self.rest.reached(self.time, self.shares, self._motion, self.speed)

    def ledger(self) -> dict[str, float | Array]:
        """Diagnostics that are integrals over time."""
        return {}

    def _descend(self, shares: Array, time: float) -> float | None:
        """Make `shares` the trial. If the energy would rise, keep the latest state and return what that costs.

        That can happen only over a step that moves less than its own error.
        """
        if len(self._void) and (self.energy < np.inf or shares[self._void].sum() < 1e-15):
            shares[self._void] = 0
        parts = self._energy.parts(shares, time) if self._energy else [math.nan]
        self._trial, self._trial_energy = shares, sum(parts)
        if not self._problem.descends or self._trial_energy <= self.energy:
            return None
        self._trial_energy = self.energy
        if sum(parts) < self.energy + 1e-11 * sum(map(abs, parts)):
            return None
        self._trial = self.shares
        return distance(shares, self.shares)

    def _bearable_after(self, step: float, local: float) -> float:
        """A motion far within the tolerance may be an instability on its way, or a decay read on a log scale."""
        moved = distance(self._trial, self.shares)
        self._motion = moved / step if moved or self._motion == math.inf else self._motion / 10
        if "time" in self._problem.features:
            return math.inf
        return 3e-3 * min(1e4 * self._tolerance, 20) * self._motion * max(step, self.time / 10) + 30 * self.noise

    def _accept(self, step: float) -> None:
        self.shares, self.energy = self._trial, self._trial_energy
