"""The least of a convex local energy: the density at which δF/δq is one constant in each room."""

from collections.abc import Callable

import numpy as np

from wgf.numerics.arrays import Array
from wgf.problem.problem import Problem

LEAST_LOG = -1e4  # of a share


@np.errstate(over="ignore")
def equilibrium(problem: Problem) -> Array:
    """The shares. A Fisher-Rao part carries mass from room to room, so with one all rooms count as one."""
    energy, faces, start, by_room = problem.free_energy, problem.fluxes.faces, problem.shares, not problem.fisher_rao
    potential, free = energy.potential(start, 0.0), faces.free.reshape(-1)
    least, most = np.full(start.size, LEAST_LOG), np.ones(start.size)
    log_q = np.full(start.size, -np.log(start.size))

    def totals(values: Array) -> Array:
        return faces.totals(values * free, 0.0, by_room)[: start.size] + 1e-300

    def excess(level: Array) -> tuple[Array, Array]:
        """The log of each room's mass over what it should be, and the slope of that."""

        def gap(log_q: Array) -> tuple[Array, float]:
            value, slope, _ = energy.variation(log_q, potential)
            return ((value - level) / slope).clip(-1e9, 1e9), 1.0

        log_q[:] = _root(gap, log_q, least, most)
        q = np.exp(log_q)
        return np.log(totals(q) / totals(start)), totals(q / energy.variation(log_q, potential).slope) / totals(q)

    ends = energy.variation(least, potential).value.min(), energy.variation(most, potential).value.max()
    level = np.full(totals(start).shape, np.median(energy.variation(log_q, potential).value))
    excess(_root(excess, level, *(np.full(level.shape, end) for end in ends)))
    return faces.scaled(np.exp(log_q) * free, 0.0, start, by_room)[0]


def _root(rising: Callable[[Array], tuple[Array, Array | float]], x: Array, low: Array, high: Array) -> Array:
    """Newton's method, entry by entry. Where it strays or crawls the bracket is halved, on a log scale if wide."""
    last = np.full(x.shape, np.inf)
    for _ in range(200):
        value, slope = rising(x)
        low, high = np.where(value <= 0, x, low), np.where(value >= 0, x, high)
        step = -value / slope
        done = (np.abs(value) < 1e-12) | (high - low <= 1e-14 * np.abs(x)) | (x + step == x) & (np.abs(value) < 1e-3)
        if done.all():
            break
        good = (low < x + step) & (x + step < high) & (np.abs(step) < last / 2)
        scale = np.minimum(np.abs(low), np.abs(high)) + 1e-30 * (high - low) + 1e-300
        middle = scale * np.sinh((np.arcsinh(low / scale) + np.arcsinh(high / scale)) / 2)
        moved = np.where(done, x, np.where(good, x + step, middle))
        x, last = moved, np.where(good, np.abs(step), np.inf)
    return x
