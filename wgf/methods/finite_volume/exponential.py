"""Linear flows: q(t) - p = exp(tA) (q(0) - p), in a few long windows of time."""

import math
from collections.abc import Iterator

import numpy as np

from wgf.errors import SolverError
from wgf.methods.finite_volume.cells import AT_REST, Cells, Progress, State
from wgf.numerics.krylov import LARGEST, Krylov
from wgf.numerics.multigrid import Multigrid
from wgf.problem.grid import Array

RANGE = 12  # of the times that one window serves


def follow_linear(cells: Cells, state: State, ticks: Array, tolerance: float) -> Iterator[Progress]:
    """States at each of `ticks`, and at the ends of windows in between."""
    window = _Window(cells)
    spent, reach, count = 0.0, np.inf, 0
    while len(ticks) and state.distance > AT_REST:
        start = state
        ahead = ticks - start.time
        served = ahead[ahead <= min(reach, RANGE * max(ahead[0], start.time / 2))].tolist()
        wanted = served or [reach]
        # Errors of windows add at worst, so each takes a share of what is left: most of it, if it may be the last.
        budget = (tolerance - spent) * (0.6 if len(served) == len(ticks) else 1 / (count + 3))
        reached = window.open(start, wanted, budget)
        reach = 4 * reached[-1] if reached else wanted[0] / 8
        if reach < 1e-13 * start.time or reach < 1e-70:
            raise SolverError("the time step has shrunk to nothing")
        for t in reached:
            time = float(ticks[0]) if t in served else start.time + t
            state, cost = cells.settle(time, window.masses(t), state, tolerance)
            yield Progress(state, spent + window.error(t) + cost, window.solves())
            ticks = ticks[ticks > time]
        if reached:
            spent, count = spent + window.error(reached[-1]), count + 1
    for time in ticks:
        yield Progress(cells.rest(time), spent, 0)


class _Window:
    def __init__(self, cells: Cells) -> None:
        self._cells, self._solver, self._solves = cells, Multigrid(cells.hops), 0
        self._basis = np.empty((LARGEST + 1, cells.target.size))
        self._scratch = np.empty(cells.target.size)

    def open(self, start: State, wanted: list[float], budget: float) -> list[float]:
        """Build a space from `start`, and return the times that it serves: those `wanted`, or an earlier one."""
        cells, last = self._cells, wanted[-1]
        self._rate = 8 / (cells.divergence.curvature * math.sqrt(max(wanted[0], last / RANGE) * last))
        self._solver.factor(np.full(cells.hops.shape, self._rate))
        np.subtract(start.masses, cells.target, out=self._basis[0])
        self._space = space = Krylov(self._basis, self._resolve, 1 / (self._rate * cells.divergence.curvature))

        def allowed(t: float) -> float:
            """Near the target the energy is the square of the distance, and must still be right on a log scale."""
            left = min(max(space.norm(t) / start.distance, 0.01), 1)
            return min(budget, start.distance * left * min(3e-3, 0.03 * left))

        def serves(t: float) -> bool:
            return space.error(t) <= allowed(t) and space.norm(t) > 0.01 * start.distance

        # Later vectors weigh less in the result, so their solves may be less exact.
        precision = min(budget / start.distance, 1e-4) * space.shift / last
        probes = sorted({last, wanted[0], wanted[len(wanted) // 4]}, reverse=True)
        weight = 1.0
        while not space.exhausted:
            space.grow(min(precision / weight, 0.03))
            self._solves += 1
            if space.size >= 4 and all(space.error(t) <= allowed(t) for t in probes):
                break
            weight = min(1, max(space.error(last) / start.distance, 1e-9))
        reached = []
        for t in wanted:
            if not serves(t):
                break
            reached.append(t)
        earlier = (wanted[0] / 1.5**k for k in range(1, 9))
        return reached or next(([t] for t in earlier if serves(t)), [])

    def _resolve(self, v: Array, out: Array, tolerance: float) -> None:
        shape = self._cells.hops.shape
        np.multiply(v, self._rate, out=self._scratch)
        self._solver.solve(self._scratch.reshape(shape), out.reshape(shape), tolerance * self._rate)
        # A deviation from the target has no mass; what an inexact solve leaves would never decay.
        out -= np.multiply(self._cells.target, out.sum(), out=self._scratch)

    def masses(self, t: float) -> Array:
        self._space.evaluate(t, self._scratch)
        return self._scratch + self._cells.target

    def error(self, t: float) -> float:
        return self._space.error(t)

    def solves(self) -> int:
        """How many since the last call."""
        solves, self._solves = self._solves, 0
        return solves
