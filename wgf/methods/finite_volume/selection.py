"""The Fisher-Rao flow alone: d log q/dt = -b (δF/δq - its mean). No mass moves; each cell grows or shrinks.

The unknown is log q. In it the flow is smooth, and a tail far below double precision can grow to be the peak.
"""

import math

import numpy as np

from wgf.methods.base import Memo, Snapshot
from wgf.methods.finite_volume.follower import Follower
from wgf.numerics.arrays import Array
from wgf.problem.problem import Problem

MOST_ITERATIONS = 30
EMPTY = -1e4  # the log of a share that stands for 0


def fills(problem: Problem) -> bool:
    """Does an empty cell gain mass? It does where diffusion grows without bound as the density falls."""
    return any(term.divergence.reach[0] > -np.inf for term in problem.free_energy.nonlinear)


class Selection(Follower):
    def __init__(
        self, problem: Problem, tolerance: float, times: Array, lenience: float, since: Snapshot | None = None
    ) -> None:
        log_q = problem.log_start.reshape(-1) + math.log(problem.grid.cell_volume)
        for term in problem.free_energy.nonlinear:
            log_q = np.maximum(log_q, term.log_target + term.divergence.reach[0] / 2)
        self._alive, self._forgets = (log_q > -np.inf) & problem.grid.free.reshape(-1), fills(problem)
        start = since.memo["log_q"] if since else np.where(self._alive, log_q, EMPTY)
        super().__init__(problem, start, tolerance, float(times[0]) / 4, lenience, since)
        self._newton, self.tau = self, 1.0
        rate = self._linearise(self._history.latest, self.time)
        pace = float((self._q * np.abs(rate)).sum()) + self.speed
        self._size = self._first_step(min(0.01 * math.sqrt(tolerance) / pace, 1e-3 * times[0]))

    @property
    def speed(self) -> float:
        return float((self._q * self._slope).sum()) + 1e-250

    def memo(self) -> Memo:
        return {**super().memo(), "log_q": self._history.latest.copy()}

    def respond(self, shift: Array, size: float, precision: float) -> float:
        if self._energy and self._energy.convolution:
            shift -= self.tau * self._problem.fisher_rao * self._energy.induced(self._q * shift)
        shift[:] = self._balanced(shift, 0.0)
        return float((self._q * np.abs(shift)).sum())

    def _linearise(self, log_q: Array, t: float) -> Array:
        """d log q/dt."""
        energy, speed = self._problem.free_energy, self._problem.fisher_rao
        self._q = np.exp(log_q) * self._alive
        variation, slope, self._exponent = energy.variation(log_q, energy.potential(self._q, t))
        self._slope = speed * slope
        return -speed * (variation - (self._q * variation).sum() / self._q.sum()) * self._alive

    def _balanced(self, source: Array, gain: float) -> Array:
        """Solve (1 + τ slope) x = source + a constant, which is such that x changes the mass by `gain`."""
        ease = self._alive / (1 + self.tau * self._slope)
        weights = self._q * ease
        return ease * (source + (gain - (weights * source).sum()) / weights.sum())

    def _solve(self, step: float, time: float, tau: float, tolerance: float, leak: float) -> float | None:
        history, self.tau = self._history, tau
        history.predict(step, min(self._size.order, len(history) - 1))
        log_q = history.trial
        log_q.clip(2 * history.latest - 5, np.minimum(history.latest + 5, 0), out=log_q)
        for iteration in range(MOST_ITERATIONS):
            self.iterations += 1
            residual = self._past - log_q + tau * self._linearise(log_q, time)
            change = self._balanced(residual, -self._q.sum() * math.log(self._q.sum()))
            # Move log q + τ δF/δq in a straight line, taking it as the power of q that bends alike.
            power = (self._exponent - 1) * (1 - 1 / (1 + tau * self._slope)) + 1e-30
            change = np.log1p(np.maximum(power * change, -0.999)) / power
            np.minimum(log_q + change, 1, out=log_q)
            size = self._weighed(change, 0)
            if size <= max(tolerance, 1e-14) and (iteration > 8 or (np.abs(change) < 0.01 * (1 - log_q)).all()):
                return None
            if not size < np.inf:
                break
        return step / 3

    def _settle(self, time: float) -> float:
        log_q = self._history.trial
        shares = np.exp(log_q) * self._alive
        log_q -= math.log(shares.sum()) * self._alive
        # Where the energy would rise the shares stay, but not their logarithms, in which tails may be on their way.
        return self._descend(shares / shares.sum(), time) or 0.0

    def _weighed(self, error: Array, l1: float) -> float:
        sizes = np.abs(error) * self._alive
        tails = 0.0 if self._forgets else float((sizes / (2 - self._history.trial)).max())
        return float((self._q * sizes).sum()) + tails

    def _bearable_after(self, step: float, local: float) -> float:
        bearable = super()._bearable_after(step, local)
        change = self._weighed(self._history.trial - self._history.latest, 0)
        self._motion = max(self._motion, change / step)
        return max(bearable, 3e-3 * min(1e4 * self._tolerance, 1) * change)
