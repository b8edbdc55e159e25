"""The ODE dX/dt = -grad δF/δq along the finite-volume solution, for every divergence."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from wgf.methods.base import Busy, Memo, Snapshot, Step
from wgf.methods.finite_volume import FiniteVolume
from wgf.methods.particles.sampler import Sampler
from wgf.methods.particles.start import fill_from_cells
from wgf.methods.particles.tracks import carry
from wgf.problem.arrays import Array
from wgf.problem.problem import Problem
from wgf.problem.relaxation import Relaxation

STEPS = 30


class ProbabilityFlow(Sampler):
    """The particles' law is the grid solution at any step. Shorter steps make their paths more exact."""

    def __init__(self, problem: Relaxation, points: Array, step: float | None, seed: int, end: float) -> None:
        super().__init__(problem, points, step, seed, end)
        # An ODE cannot split a point mass, so the particles start spread over their cells, as the grid has it.
        fill_from_cells(points, problem.start, problem.grid, np.random.default_rng([seed, 1]))
        self._density = problem.start

    def advance(self, start: float, stop: float) -> Iterator[Step]:
        times = _step_ends(start, stop, self.step, self.end)
        # Each interval takes its share of an error that is a tenth of the sampling noise.
        method = FiniteVolume(max(0.1 / math.sqrt(len(self.points)) * min(3 * (stop - start) / self.end, 1), 1e-7))
        problem = Relaxation(self.problem.energy, self._density, self.problem.grid)
        problem.grid_energy = self.problem.grid_energy
        densities = (event.density for event in method.relax(problem, times - start) if isinstance(event, Snapshot))
        for t, (before, after) in zip(times[1:].tolist(), pairwise(densities), strict=True):
            carry(self.points, before, after, problem.grid)
            self._density = after
            yield Step(t, {})

    def memo(self) -> Memo:
        return {"density": self._density}

    def resume(self, memo: Memo) -> None:
        self._density = memo["density"]


class GeneralFlow:
    """The same for a problem that is no mere relaxation, along one run of the grid solver."""

    def __init__(self, problem: Problem, points: Array, step: float | None, seed: int, times: Array) -> None:
        self._grid, self._points, self._last = problem.grid, points, Snapshot(0.0, problem.start, {})
        fill_from_cells(points, problem.start, problem.grid, np.random.default_rng([seed, 1]))
        ends = np.concatenate([_step_ends(start, stop, step, times[-1]) for start, stop in pairwise(times)])
        self._follow = partial(FiniteVolume(0.1 / math.sqrt(len(points))).follow, problem, np.unique(ends))
        self._events = self._follow()

    def memo(self) -> Memo:
        return {"density": self._last.density, "solver": self._last.memo}

    def resume(self, since: Snapshot) -> None:
        self._last = Snapshot(since.t, since.memo["density"], {}, since.memo["solver"])
        self._events = self._follow(self._last)

    def advance(self, start: float, stop: float) -> Iterator[Step | Busy]:
        for event in self._events:
            if not isinstance(event, Snapshot):
                yield Busy()
            elif event.t > start:
                carry(self._points, self._last.density, event.density, self._grid)
                self._last = event
                yield Step(event.t, {})
                if event.t >= stop:
                    return

    def diagnostics(self, t: float) -> dict[str, float | Array]:
        return {}


def _step_ends(start: float, stop: float, step: float | None, end: float) -> Array:
    """By default they are even in √t, as starts are the most violent."""
    if step:
        return np.linspace(start, stop, math.ceil((stop - start) / step - 1e-9) + 1)
    count = math.ceil(STEPS * (math.sqrt(stop) - math.sqrt(start)) / math.sqrt(end))
    return np.r_[start, np.linspace(math.sqrt(start), math.sqrt(stop), count + 1)[1:-1] ** 2, stop]
