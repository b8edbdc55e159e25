"""JKO steps in turn, each started from those before.

Staying put is the cheapest transport of all, so at order 1 a minimiser never has more energy than its start. Near rest
the fall is lost in round-off. A rise of that size is not recorded, but the density still moves: an instability may be
growing unseen.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wgf.errors import SolverError
from wgf.methods.base import Memo, Snapshot
from wgf.methods.jko.forecast import Forecast
from wgf.methods.jko.functional import Functional
from wgf.methods.jko.inertia import Inertia
from wgf.methods.jko.step import JKOStep
from wgf.numerics.arrays import Array

TRIES = 10
ROUND_OFF = 1e-11  # of the size of an energy


class Level(NamedTuple):
    energy: float
    size: float  # of its terms, and of their weights


class Chain:
    def __init__(self, functional: Functional, since: Snapshot, order: int, tolerance: float) -> None:
        self._functional, self._tolerance, memo = functional, tolerance, since.memo.get("chain", {})
        self.density, self.energy = since.density, float(since.diagnostics["energy"])
        self._inertia = Inertia(functional.grid, functional.mass, memo.get("last")) if order == 2 else None
        self._forecast = Forecast(*memo.get("forecast", ()))
        self._tau: float = memo.get("tau", math.nan)

    def memo(self) -> Memo:
        """With which another chain goes on from the last density."""
        last = self._inertia.last if self._inertia else None
        return {"forecast": self._forecast, "last": last, "tau": self._tau}

    def advance(self, tau: float, measure: Callable[[Array], Level]) -> dict[str, float]:
        """Take a step, and return its record."""
        if not math.isclose(tau, self._tau, rel_tol=0.1):
            self._forecast = Forecast()
        self._tau = tau
        if self._inertia:
            step, moved = self._inertia.advance(self.density, tau, self._take)
            self.density, self.energy, iterations = step.density, measure(step.density).energy, step.iterations
        else:
            step, moved, iterations = self._descend(tau, measure)
        return {"energy": self.energy, "w2": moved, "residual": step.residual, "iterations": iterations}

    def _descend(self, tau: float, measure: Callable[[Array], Level]) -> tuple[JKOStep, float, int]:
        """Tails too light for the residual may hold much energy. So a step that gains any is solved further."""
        iterations = 0
        for _ in range(TRIES):
            step = self._take(self.density, tau)
            (energy, size), iterations = measure(step.density), iterations + step.iterations
            if energy <= self.energy + ROUND_OFF * size:
                self.density, self.energy = step.density, min(energy, self.energy)
                return step, step.w2, iterations
            self._forecast = Forecast((step.minimum.guess,))
        # The gain is then in tails below round-off, and the start is the better minimiser of the two.
        if np.abs(step.density - self.density).sum() < self._tolerance * self.density.sum():
            return step, 0.0, iterations
        raise SolverError("a JKO step gained energy. Try a shorter step, or method: finite-volume")

    def _take(self, start: Array, tau: float) -> JKOStep:
        step = JKOStep(self._functional, start, tau, self._tolerance, self._forecast.guess(np.atleast_2d(start)))
        self._forecast = self._forecast.after(step.minimum)
        return step
