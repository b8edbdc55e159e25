"""The ODE dX/dt = -grad δF/δq along the finite-volume solution, for every divergence."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from wgf.methods.base import Busy, Event, Memo, Snapshot, Step
from wgf.methods.finite_volume import FiniteVolume
from wgf.methods.particles.sampler import Sampler
from wgf.methods.particles.start import fill_from_cells
from wgf.methods.particles.tracks import carry
from wgf.numerics.arrays import Array
from wgf.problem.problem import Problem
from wgf.problem.relaxation import Relaxation

STEPS = 30


class ProbabilityFlow(Sampler):
    """The particles' law is the grid solution at any step. Shorter steps make their paths more exact."""

    def __init__(
        self, problem: Problem | Relaxation, points: Array, step: float | None, seed: int, times: Array
    ) -> None:
        self.problem, self.points, self.end = problem, points, float(times[-1])
        # An ODE cannot split a point mass, so the particles start spread over their cells, as the grid has it.
        fill_from_cells(points, problem.start, problem.grid, np.random.default_rng([seed, 1]))
        self._ends = np.unique(np.concatenate([_step_ends(*pair, step, self.end) for pair in pairwise(times)]))
        self._last = Snapshot(0.0, problem.start, {})

    def memo(self) -> Memo:
        return {"density": self._last.density, "solver": self._last.memo}

    def resume(self, since: Snapshot) -> None:
        self._last = Snapshot(since.t, since.memo["density"], {}, since.memo["solver"])

    def advance(self, start: float, stop: float) -> Iterator[Step | Busy]:
        for event in self._solution(start, stop):
            if not isinstance(event, Snapshot):
                yield Busy()
            elif event.t > start:
                carry(self.points, self._last.density, event.density, self.problem.grid)
                self._last = event
                yield Step(event.t, {})
                if event.t >= stop:
                    return

    def _solution(self, start: float, stop: float) -> Iterator[Event]:
        """The grid solver's events, with an error of a tenth of the sampling noise.

        It is taken up anew at every snapshot, as it is on resuming, so a resumed run makes the very same moves.
        """
        solver = FiniteVolume(max(0.1 * math.sqrt(stop / self.end / len(self.points)), 1e-7))
        times, since = self._ends[self._ends <= stop], self._last if start else None
        if isinstance(self.problem, Problem):
            return solver.follow(self.problem, times, since)
        return solver.relax(self.problem, times, since)


def _step_ends(start: float, stop: float, step: float | None, end: float) -> Array:
    """By default they are even in √t, as starts are the most violent."""
    if step:
        return np.linspace(start, stop, math.ceil((stop - start) / step - 1e-9) + 1)
    count = math.ceil(STEPS * (math.sqrt(stop) - math.sqrt(start)) / math.sqrt(end))
    return np.r_[start, np.linspace(math.sqrt(start), math.sqrt(stop), count + 1)[1:-1] ** 2, stop]
