"""The past of a solution, and the backward differentiation formulas on it, for any steps and order."""

from collections.abc import Callable

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import kernel
from wgf.numerics.vectors import combine

HIGHEST_ORDER = 5
ROWS = HIGHEST_ORDER + 2


class History:
    """The latest states and a trial state one step ahead, in a ring of rows.

    Times are kept as ages, so that steps far below the round-off of t are still told apart.
    """

    def __init__(self, start: Array) -> None:
        self._states, self._ages = np.empty((ROWS, start.size)), np.zeros(ROWS)
        self._newest, self._count = 0, 1  # older states are in the rows after the newest, the trial in that before
        self.latest[:] = start

    def __len__(self) -> int:
        return self._count

    @property
    def trial(self) -> Array:
        return self._states[self._newest - 1]

    @property
    def latest(self) -> Array:
        return self._states[self._newest]

    def accept(self, step: float) -> None:
        """Make the trial the latest state."""
        self._newest, self._count = (self._newest - 1) % ROWS, min(self._count + 1, ROWS - 1)
        self._ages += step
        self._ages[self._newest] = 0

    def forget(self) -> None:
        """Keep the latest state alone."""
        self._count = 1

    def map(self, change: Callable[[Array], Array]) -> None:
        """Carry the states over to another set of cells."""
        states, self._states = self._states, np.empty((ROWS, change(self.latest).size))
        for row in range(self._newest, self._newest + self._count):
            self._states[row % ROWS] = change(states[row % ROWS])

    def predict(self, step: float, degree: int) -> None:
        """Set the trial to the polynomial through the latest states."""
        combine(_extrapolation(self._ages, self._newest, degree + 1, step), self._states, self.trial)

    def formula(self, step: float, order: int, past: Array) -> float:
        """Set `past` and return τ such that the formula of this order is (y - past)/τ = dy/dt."""
        weights = _extrapolation(self._ages, self._newest, order, step) / (self._ages + step)
        rate = sum(weights.tolist())
        combine(weights / rate, self._states, past)
        return 1 / rate

    def local_error(self, step: float, order: int, out: Array, smooth: bool = True) -> float:
        """Set `out` to what a step of this order to the trial adds to the global error, and return its L1 norm.

        That is the step times the error of the formula's derivative: a divided difference of the next order.
        Unless the solution is `smooth`, a short step gets no credit for the length of those before it.
        """
        weights = _extrapolation(self._ages, self._newest, order + 1, step)
        weights[self._newest - 1] = -1
        part = step / (step + self._ages[(self._newest + order) % ROWS])
        return combine(weights * -(part if smooth else max(part, 1 / (order + 2))), self._states, out)


@kernel
def _extrapolation(ages: Array, newest: int, count: int, step: float) -> Array:
    """Lagrange's weights, by row, that take the latest `count` states one step ahead."""
    weights = np.zeros(ROWS)
    for own in range(newest, newest + count):
        weights[own % ROWS] = 1
        for other in range(newest, newest + count):
            if other != own:
                weights[own % ROWS] *= (step + ages[other % ROWS]) / (ages[other % ROWS] - ages[own % ROWS])
    return weights
