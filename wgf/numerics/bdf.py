"""The past of a solution, and the backward differentiation formulas on it, for any steps and order."""

import math

import numpy as np

from wgf.numerics.vectors import combine
from wgf.problem.grid import Array

HIGHEST_ORDER = 5


class History:
    """The latest states, newest first, with room for a trial state one step ahead.

    Times are kept as ages, so that steps far below the round-off of t are still told apart.
    """

    def __init__(self, start: Array) -> None:
        self._states = np.empty((HIGHEST_ORDER + 2, start.size))
        self._rows = list(range(len(self._states)))  # the trial's row, then the states' from the newest
        self._ages = [0.0]
        self.latest[:] = start

    def __len__(self) -> int:
        return len(self._ages)

    @property
    def trial(self) -> Array:
        return self._states[self._rows[0]]

    @property
    def latest(self) -> Array:
        return self._states[self._rows[1]]

    def accept(self, step: float) -> None:
        """Make the trial the latest state."""
        self._rows.insert(0, self._rows.pop())
        self._ages = [0.0, *(age + step for age in self._ages[:HIGHEST_ORDER])]

    def predict(self, step: float, degree: int) -> None:
        """Set the trial to the polynomial through the latest states."""
        self._combine([0, *self._lagrange(step, degree + 1)], self.trial)

    def formula(self, step: float, order: int, past: Array) -> float:
        """Set `past` and return τ such that the formula of this order is (y - past)/τ = dy/dt."""
        gaps = [1 + age / step for age in self._ages[:order]]
        share = 1 / sum(1 / gap for gap in gaps)
        self._combine([0, *(share * w / gap for w, gap in zip(self._lagrange(step, order), gaps, strict=True))], past)
        return share * step

    def local_error(self, step: float, order: int, out: Array) -> float:
        """Set `out` to what a step of this order to the trial adds to the global error, and return its L1 norm.

        That is the step times the error of the formula's derivative: a divided difference of the next order.
        """
        weights = [1, *(-weight for weight in self._lagrange(step, order + 1))]
        return self._combine([weight / (1 + self._ages[order] / step) for weight in weights], out)

    def _lagrange(self, step: float, count: int) -> list[float]:
        """The weights that extrapolate the latest `count` states by one step."""
        ages = self._ages[:count]
        return [math.prod((step + other) / (other - age) for other in ages if other != age) for age in ages]

    def _combine(self, weights: list[float], out: Array) -> float:
        by_row = np.zeros(len(self._rows))
        by_row[self._rows[: len(weights)]] = weights
        return combine(by_row, self._states, out)
