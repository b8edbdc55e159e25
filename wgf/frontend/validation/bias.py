"""The sampler's own error, by Richardson's argument from runs with fewer particles.

A sampler takes longer steps and wider blobs as its particles thin. If that multiplies its bias by g, the gap between
the two runs is g - 1 times the bias of the finer. The stored solution plays no part.
"""

from dataclasses import replace

from wgf.methods import Particles

THINNING = 16  # a rough run has so many times fewer particles
FEWEST = 10_000  # below this a rough run's steps no longer grow as its particles thin
SAFETY = 2  # as a rough run may be too rough to show the full order


def rough_runs(method: Particles) -> list[Particles]:
    """Runs with seeds of their own. The blobs' gap is scaled up the most, so its noise is averaged over several."""
    repeats = 4 if method.sampler == "blob" else 1
    seeds = ((method.seed or 0) ^ (run << 60) for run in range(1, repeats + 1))
    return [replace(method, count=method.count // THINNING, seed=seed) for seed in seeds]


def bias_per_gap(method: Particles, ndim: int) -> float:
    """Every sampler chooses steps whose bias goes as count^(-1/2).

    The blobs have an error that falls more slowly: it is second order in a width that goes as count^(-1/(ndim + 4)).
    """
    return SAFETY / (THINNING ** (2 / (ndim + 4) if method.sampler == "blob" else 1 / 2) - 1)
