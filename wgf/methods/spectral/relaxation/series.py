"""Linear flows that are not too stiff: exp(tL) y as a Chebyshev series in L, from products with L alone.

Unless L is symmetric its terms may grow before they shrink, and its radius is only estimated. So the
series is cut by the sizes of its computed terms, and a step whose terms grow too large to cancel is halved.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import ive

from wgf.methods.spectral.errors import UnresolvedError, WallReachedError
from wgf.methods.spectral.relaxation.flow import Flow
from wgf.numerics.arrays import Array
from wgf.numerics.jit import reduction

MOST_PRODUCTS = 4000  # beyond which implicit steps are faster
MOMENTS = (np.arange(6)[:, None] + 1) / 6  # of a step, at which the walls are checked


def radius(flow: Flow) -> float:
    """About the largest eigenvalue of -L."""
    drag = flow.theta * (1 - flow.theta)
    axes = zip(flow.space.bases, flow.scales, flow.forces, strict=True)
    return 1.15 * sum(scale * (basis.stiffness + drag * np.abs(force).max() ** 2) for basis, scale, force in axes)


def affordable(flow: Flow, ticks: Array) -> bool:
    gaps = np.diff(ticks, prepend=0) * flow.divergence.curvature
    return flow.divergence.linear and np.sqrt(20 * radius(flow) * gaps).sum() < MOST_PRODUCTS + 20 * len(ticks)


class Series:
    def __init__(self, flow: Flow, tolerance: float, steps: int) -> None:
        self._flow, self._tolerance, self._radius = flow, tolerance, radius(flow)
        self._cut, self._longest = tolerance / (4 * steps), np.inf
        self.time, self.q = 0.0, flow.start
        self._lift, self._walls = flow.lift.ravel(), flow.space.ignored_walls

    def resume(self, time: float, q: Array) -> None:
        self.time, self.q = time, q

    def advance(self, goal: float) -> Iterator[tuple[float, int]]:
        """Step to `goal`, giving the end and the number of products of each step."""
        speed = self._flow.divergence.curvature
        while self.time < goal:
            count = math.ceil((goal - self.time) / self._longest) or 1
            step = (goal - self.time) / count
            if products := self._attempt(speed * step):
                self.time = goal if count == 1 else self.time + step
                yield self.time, products
            elif self._cut < 1e-4 * self._tolerance / MOST_PRODUCTS:
                raise UnresolvedError
            else:
                self._longest, self._cut, self._radius = step / 2, self._cut / 2, 1.1 * self._radius

    def _attempt(self, step: float) -> int:
        """exp(z (X - 1)) = Σ (2 - δ_k0) e^-z I_k(z) T_k(X), with X = 1 + 2L/radius. Gives 0 if the step is too long."""
        flow, z = self._flow, step * self._radius / 2
        factors = (2 * ive(np.arange(int(14 * math.sqrt(z)) + 40), z)).tolist()
        now, walls = (self.q - flow.target).ravel() / self._lift, self._walls * self._lift
        other, total, at_walls, small = np.zeros_like(now), factors[0] / 2 * now, [walls @ now / 2], 0
        for k, factor in enumerate(factors[1:], 1):
            product = flow.apply(now.reshape(self.q.shape)).ravel()
            size = _recur(product, 2 / self._radius, now, other, min(k, 2), factor, total, self._lift) * max(1, z / k)
            now, other = other, now
            at_walls.append(walls @ now)
            small = small + 1 if size < self._cut else 0
            if small == 3 or not size < max(1e14 * self._cut, 1e2):
                break
        if small < 3:
            return 0
        if self._walls.any():
            self._check_walls(2 * ive(np.arange(k + 1), z * MOMENTS) @ np.array(at_walls), step)
        self.q = flow.lift * total.reshape(self.q.shape) + flow.target
        self.q /= (flow.space.weights * self.q).sum()
        return k

    def _check_walls(self, deviations: Array, step: float) -> None:
        """A wall would have stopped about as much mass as lies at it, or as the drift there carries in the step."""
        flow = self._flow
        densities = np.abs(deviations + self._walls @ flow.target.ravel()).mean(0)
        for density, scale, force in zip(densities, flow.scales, flow.forces, strict=True):
            if density * min(step * scale * np.abs(force).max(), 1) > self._tolerance:
                raise WallReachedError


@reduction
def _recur(
    product: Array, scale: float, now: Array, other: Array, twice: int, factor: float, total: Array, lift: Array
) -> float:
    """Turn `other` from the term before `now` into that after it, add it to `total`, and return its RMS in q."""
    squares = 0.0
    for i in range(len(now)):
        other[i] = twice * (now[i] + scale * product[i]) - other[i]
        total[i] += factor * other[i]
        squares += (lift[i] * other[i]) ** 2
    return factor * math.sqrt(squares / len(now))
