"""A run of any sampler: its start, and the snapshots of its particles."""

from collections.abc import Iterator
from importlib import import_module

import numpy as np

from wgf.methods.base import Event, Snapshot, ticks_of
from wgf.methods.diagnostics import snapshot
from wgf.methods.particles.binning import bandwidths, histogram, smoothed
from wgf.methods.particles.start import draw
from wgf.problem.arrays import Array
from wgf.problem.grid_energy import GridEnergy
from wgf.problem.relaxation import Relaxation

SAMPLERS = {
    "langevin": ("langevin", "Langevin"),
    "mala": ("langevin", "Mala"),
    "probability-flow": ("probability_flow", "ProbabilityFlow"),
    "blob": ("blob", "Blob"),
}


def follow(problem: Relaxation, times: Array, name: str, count: int, step: float | None, seed: int) -> Iterator[Event]:
    energy, _ = problem.grid_energy, problem.start  # which name any bad input
    ticks_of(times, energy.scale / energy.unit**2, energy.divergence.curvature)
    points = draw(problem.initial, problem.grid, count, np.random.default_rng([seed, 0]))
    module, kind = SAMPLERS[name]
    sampler = getattr(import_module(f"wgf.methods.particles.{module}"), kind)(
        problem, points, step, seed, float(times[-1])
    )
    yield _snapshot(0.0, points, energy)
    for start, stop in zip(times[:-1].tolist(), times[1:].tolist(), strict=True):
        yield from sampler.advance(start, stop)
        yield _snapshot(stop, points, energy)


def _snapshot(t: float, points: Array, energy: GridEnergy) -> Snapshot:
    """Moments are the particles' own. The rest needs a density without the histogram's noise, so it is smoothed."""
    grid, count = energy.grid, len(points)
    density = histogram(points, grid)
    estimate = smoothed(density, grid, bandwidths(density, grid, count))
    # No sample tells of a density below one particle in all, so there it is taken as between that and the target.
    floor = np.minimum(energy.target, 1 / (count * grid.size * grid.cell_volume))
    estimate = np.maximum(estimate, floor) * (energy.target > 0 if energy.divergence.limits[1] == np.inf else 1)
    estimate = estimate / grid.integrate(estimate) if estimate.any() else density
    diagnostics = snapshot(t, estimate, energy, energy.distance(estimate, energy.divergence), 1 / count).diagnostics
    mean = np.array([x.mean() for x in points.T])
    offsets = (batch - mean for batch in np.array_split(points, 1 + count // 2**18))
    covariance = sum(np.einsum("na,nb->ab", batch, batch) for batch in offsets) / count
    return Snapshot(t, density, {**diagnostics, "mean": mean, "covariance": covariance, "particles": points})
