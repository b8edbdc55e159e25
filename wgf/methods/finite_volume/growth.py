"""The Fisher-Rao term -b q (δF/δq - its mean) beside a Wasserstein flow."""

import math

import numpy as np

from wgf.numerics.arrays import Array
from wgf.problem.divergences import TINY
from wgf.problem.problem import Problem

# The log of the most by which an error in a tail is taken to grow, by dimension: what the solvers can resolve.
LARGEST_GAIN = {1: 200.0, 2: 100.0}


class Growth:
    def __init__(self, problem: Problem, end: float, tolerance: float) -> None:
        self._energy, self._speed, self._end = problem.free_energy, problem.fisher_rao, end
        self._free = problem.grid.free.reshape(-1)
        # Thinner tails cost more steps, and are followed only as the tolerance asks for it.
        self._largest = min(8 * math.log(0.01 / min(tolerance, 1e-4)), LARGEST_GAIN[problem.grid.ndim])

    def rate(self, q: Array, potential: Array, t: float) -> Array:
        """The term, at which the other methods are then linearised."""
        log_q = np.log(q + TINY)
        variation, slope, _ = self._energy.variation(log_q, potential)
        self._q, self._shares = q.copy(), q / (q.sum() + TINY)
        excess = variation - (self._shares * variation).sum()
        growth, self._damping = -self._speed * excess, self._speed * (excess + slope)
        # A tail grows until the end, until δF/δq has caught up, or until it is the peak; and its error with it.
        with np.errstate(over="ignore", invalid="ignore"):
            gain = np.fmin(np.fmin(growth * (self._end - t), -excess / slope), log_q.max() - log_q).clip(
                0, self._largest
            )
            self._weights = 1 + np.expm1(gain) / (1 + gain) ** 2 * np.clip(growth * t, 0, 1) ** 2 * self._free
        return growth * q

    def capacity(self, tau: float) -> Array:
        """The diagonal of the step's matrix. Where it is not positive, the iterate is far below the solution."""
        return np.maximum(1 / tau + self._damping, 0.2 / tau)

    def coupling(self, change: Array, induced: Array | None) -> Array:
        """What a small `change` does through the mean and the interaction."""
        total = self._shares * (self._damping * change).sum()
        return total if induced is None else total - self._speed * self._q * (induced - (self._shares * induced).sum())

    def balance(self, change: Array) -> None:
        """Make `change` sum to 0, as the mean does: by scaling the density."""
        change -= self._shares * change.sum()

    def weighed(self, error: Array) -> float:
        """The L1 norm that an error may grow to."""
        return float((self._weights * np.abs(error)).sum())
