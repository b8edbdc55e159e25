"""JKO steps in turn, each started from those before.

Staying put is the cheapest transport of all, so at order 1 a minimiser never has more energy than its start. A step
that seems to has only the error of its own solution left to move: the chain has come to rest.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wgf.methods.base import Memo, Snapshot
from wgf.methods.jko.forecast import Forecast
from wgf.methods.jko.functional import Functional
from wgf.methods.jko.inertia import Inertia
from wgf.methods.jko.step import JKOStep
from wgf.problem.arrays import Array

ROUND_OFF = 1e-12  # of an energy


class Level(NamedTuple):
    energy: float
    size: float  # of the terms that were summed for it


class Chain:
    def __init__(self, functional: Functional, since: Snapshot, order: int, tolerance: float) -> None:
        self._functional, self._tolerance, memo = functional, tolerance, since.memo.get("chain", {})
        self.density, self.energy = since.density, float(since.diagnostics["energy"])
        self._inertia = Inertia(functional.grid, functional.mass, memo.get("last")) if order == 2 else None
        self._forecast = Forecast(*memo.get("forecast", ()))
        self._tau: float = memo.get("tau", math.nan)
        self._rest: float | None = memo.get("rest")  # the residual of the step that showed it

    def memo(self) -> Memo:
        """With which another chain goes on from the last density."""
        last = self._inertia.last if self._inertia else None
        return {"forecast": self._forecast, "last": last, "tau": self._tau, "rest": self._rest}

    def advance(self, tau: float, measure: Callable[[Array], Level]) -> dict[str, float]:
        """Take a step, and return its record."""
        if not math.isclose(tau, self._tau, rel_tol=0.1):
            self._forecast, self._rest = Forecast(), None
        self._tau = tau
        if self._rest is not None:
            return {"energy": self.energy, "w2": 0.0, "residual": self._rest, "iterations": 0}
        if self._inertia:
            step, moved = self._inertia.advance(self.density, tau, self._take)
        else:
            step = self._take(self.density, tau)
            moved = step.w2
        energy, size = measure(step.density)
        if self._inertia or energy <= self.energy:
            self.density, self.energy = step.density, energy
        elif energy - self.energy < ROUND_OFF * size:  # the energy cannot tell, and an instability may be growing
            self.density = step.density
        elif np.abs(step.density - self.density).sum() < self._tolerance * self.density.sum():
            self._rest, moved = step.residual, 0.0
        else:
            self.density, self.energy = step.density, energy
        return {"energy": self.energy, "w2": moved, "residual": step.residual, "iterations": step.iterations}

    def _take(self, start: Array, tau: float) -> JKOStep:
        step = JKOStep(self._functional, start, tau, self._tolerance, self._forecast.guess(np.atleast_2d(start)))
        self._forecast = self._forecast.after(step.minimum)
        return step
