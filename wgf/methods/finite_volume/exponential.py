"""Linear flows: q(t) - p = exp(tA) (q(0) - p), in a few long windows of time."""

import math
from collections.abc import Iterator
from itertools import islice, takewhile

import numpy as np

from wgf.errors import SolverError
from wgf.methods.finite_volume.cells import AT_REST, STUCK, Cells, Progress, State
from wgf.numerics.arrays import Array
from wgf.numerics.krylov import LARGEST, Krylov
from wgf.numerics.multigrid import Multigrid
from wgf.numerics.threads import serial_blas

RANGE = 12  # of the times that one window serves
DECAY = 0.01  # the least part of the distance to the target that a window may leave


def follow_linear(cells: Cells, state: State, ticks: Array, tolerance: float) -> Iterator[Progress]:
    """States at each of `ticks`, and at the ends of windows in between."""
    window = _Window(cells)
    spent, reach, count = 0.0, np.inf, 0
    while len(ticks) and state.distance > AT_REST:
        start, before = state, spent
        ahead = ticks - start.time
        served = ahead[ahead <= min(reach, RANGE * max(ahead[0], start.time / 2))].tolist()
        wanted = served or [reach]
        # Errors of windows add at worst, so each takes a share of what is left: most of it, if it may be the last.
        budget = (tolerance - spent) * (0.6 if len(served) == len(ticks) else 1 / (count + 3))
        with serial_blas():
            reached = window.open(start, wanted, budget)
        reach = wanted[0] / 8
        for t in reached:
            time = float(ticks[0]) if t in served else start.time + t
            settled, cost = cells.settle(time, window.masses(t), state)
            if not cost <= budget:
                break
            state, spent, reach = settled, before + max(window.error(t), cost), 4 * t
            yield cells.progress(state, ticks[0], spent, window.solves())
            ticks = ticks[ticks > time]
        count += state is not start
        if reach < 1e-13 * start.time or reach < 1e-70:
            raise SolverError(STUCK)
    for time in ticks.tolist():
        yield cells.progress(cells.rest(time), time, spent, 0)


class _Window:
    def __init__(self, cells: Cells) -> None:
        self._cells, self._solver, self._solves = cells, Multigrid(cells.hops), 0
        self._basis = np.empty((LARGEST + 1, cells.target.size))
        self._scratch, self._capacity = np.empty((2, cells.target.size))

    def open(self, start: State, wanted: list[float], budget: float) -> list[float]:
        """Build a space from `start`, and return the times that it serves: those `wanted`, or an earlier one."""
        cells, last = self._cells, wanted[-1]
        shift = math.sqrt(max(wanted[0], last / RANGE) * last) / 8
        self._capacity[:] = 1 / (shift * cells.divergence.curvature)
        self._solver.factor(self._capacity.reshape(cells.hops.shape))
        np.subtract(start.masses, cells.target, out=self._basis[0])
        self._space = space = Krylov(self._basis, shift)

        def accurate(t: float) -> bool:
            """Near the target the energy is the square of the distance, and must still be right on a log scale."""
            left = min(max(space.norm(t) / start.distance, DECAY), 1)
            return space.error(t) <= min(budget, start.distance * left * min(3e-3, 0.03 * left))

        def serves(t: float) -> bool:
            return accurate(t) and space.norm(t) > DECAY * start.distance

        # A slow mode multiplies the error of a solve by t/shift. The first vector holds most of those.
        # Later ones weigh as much as they change the answer, early on too, and may be less exact.
        precision = min(budget / start.distance, 1e-4) * shift / last
        probes = sorted({last, wanted[0], wanted[len(wanted) // 4]}, reverse=True)
        while not space.exhausted and not (space.size >= 4 and all(map(accurate, probes))):
            weight = 3.0
            if space.size and not self._solver.exact:
                weight = min(max(max(map(space.error, [*probes, 2 * shift])) / start.distance, 1e-9), 1)
            space.grow(self._resolve, min(precision / weight, 0.03))
            self._solves += 1
        earlier = (wanted[0] / 1.5**k for k in range(1, 9))
        return list(takewhile(serves, wanted)) or list(islice(filter(serves, earlier), 1))

    def _resolve(self, v: Array, out: Array, tolerance: float) -> None:
        shape, rate = self._cells.hops.shape, self._capacity[0]
        np.multiply(v, rate, out=self._scratch)
        self._solver.solve(self._scratch.reshape(shape), out.reshape(shape), tolerance * rate, 3 * tolerance * rate)

    def masses(self, t: float) -> Array:
        self._space.evaluate(t, self._scratch)
        return self._scratch + self._cells.target

    def error(self, t: float) -> float:
        return self._space.error(t)

    def solves(self) -> int:
        """How many since the last call."""
        solves, self._solves = self._solves, 0
        return solves
