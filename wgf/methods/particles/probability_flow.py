"""The ODE dX/dt = -grad δF/δq along the finite-volume solution, for every divergence."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from wgf.methods.base import Snapshot, Step
from wgf.methods.finite_volume import FiniteVolume
from wgf.methods.particles.sampler import Sampler
from wgf.methods.particles.start import fill_from_cells
from wgf.methods.particles.tracks import carry
from wgf.problem.arrays import Array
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
        if self.step:
            times = np.linspace(start, stop, math.ceil((stop - start) / self.step - 1e-9) + 1)
        else:  # even in √t, as starts are the most violent
            count = math.ceil(STEPS * (math.sqrt(stop) - math.sqrt(start)) / math.sqrt(self.end))
            times = np.r_[start, np.linspace(math.sqrt(start), math.sqrt(stop), count + 1)[1:-1] ** 2, stop]
        # Each interval takes its share of an error that is a tenth of the sampling noise.
        method = FiniteVolume(max(0.1 / math.sqrt(len(self.points)) * min(3 * (stop - start) / self.end, 1), 1e-7))
        problem = Relaxation(self.problem.energy, self._density, self.problem.grid)
        problem.grid_energy = self.problem.grid_energy
        densities = (event.density for event in method.relax(problem, times - start) if isinstance(event, Snapshot))
        for t, (before, after) in zip(times[1:].tolist(), pairwise(densities), strict=True):
            carry(self.points, before, after, problem.grid)
            self._density = after
            yield Step(t, {})
