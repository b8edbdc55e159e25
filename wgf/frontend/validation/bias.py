"""The sampler's own error, by Richardson's argument from runs with fewer particles.

A sampler takes longer steps and wider blobs as its particles thin. If that multiplies its bias by g, the gap between
the two runs is g - 1 times the bias of the finer. The stored solution plays no part.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from wgf.methods import Particles
from wgf.numerics.arrays import Array
from wgf.problem.problem import Problem
from wgf.problem.terms import Energy, Interaction

THINNING = 16  # a rough run has so many times fewer particles
FEWEST = 10_000  # below this a rough run's steps no longer grow as its particles thin
SAFETY = 2  # as a rough run may be too rough to show the full order
SCATTER = 3.5  # deviations of amplified noise; Student's t for seven runs passes it once in 100


def rough_runs(method: Particles, problem: Problem) -> list[Particles]:
    """Runs with seeds of their own. The blobs' gap is scaled up the most, so its noise is averaged over several."""
    repeats = 7 if _amplifies(problem) else 4 if method.sampler == "blob" else 1
    seeds = ((method.seed or 0) ^ (run << 60) for run in range(1, repeats + 1))
    return [replace(method, count=method.count // THINNING, seed=seed) for seed in seeds]


def bias_from(gaps: list[Array], size: Callable[[Array], float], method: Particles, problem: Problem) -> float:
    """`gaps` are the rough runs less the main one.

    Every sampler chooses steps whose bias goes as count^(-1/2). The blobs have an error that falls more slowly: it is
    second order in a width that goes as count^(-1/(ndim + 4)). An interaction may amplify the sampling noise beyond its
    bound, as it does the phase of a cluster, and the scatter of the rough runs tells by how much.
    """
    order = 2 / (problem.grid.ndim + 4) if method.sampler == "blob" else 1 / 2
    bias = SAFETY * size(np.mean(gaps, 0)) / (THINNING**order - 1)
    if not _amplifies(problem):
        return bias
    return max(bias, SCATTER * float(np.sqrt(np.mean([size(gap) ** 2 for gap in gaps]) / THINNING)))


def _amplifies(problem: Problem) -> bool:
    return isinstance(problem.law, Energy) and bool(problem.law.term(Interaction))
