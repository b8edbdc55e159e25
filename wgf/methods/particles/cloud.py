"""A run of any sampler: its start, and the snapshots of its particles.

A resumed sampler is set up from the same start as ever, and then takes up its last state. So it makes the very moves
of a run that was never stopped.
"""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from itertools import pairwise

import numpy as np

from wgf.methods.base import Event, Snapshot, ticks_of, times_since
from wgf.methods.diagnostics import general_snapshot, snapshot
from wgf.methods.particles.binning import bandwidths, histogram, smoothed
from wgf.methods.particles.start import draw
from wgf.problem.arrays import Array
from wgf.problem.grid_energy import GridEnergy
from wgf.problem.problem import Problem
from wgf.problem.relaxation import Relaxation

SAMPLERS = {
    "langevin": ("langevin", "Langevin"),
    "mala": ("langevin", "Mala"),
    "probability-flow": ("probability_flow", "ProbabilityFlow"),
    "blob": ("blob", "Blob"),
}


def relax(
    problem: Relaxation, times: Array, since: Snapshot | None, name: str, count: int, step: float | None, seed: int
) -> Iterator[Event]:
    energy, _ = problem.grid_energy, problem.start  # which name any bad input
    ticks_of(times, energy.scale / energy.unit**2, energy.divergence.curvature)
    points = draw(problem.initial, problem.grid, count, np.random.default_rng([seed, 0]))
    module, kind = SAMPLERS[name]
    sampler = getattr(import_module(f"wgf.methods.particles.{module}"), kind)(
        problem, points, step, seed, float(times[-1])
    )
    if since:
        points[:] = since.diagnostics["particles"]
        sampler.resume(since.memo)
    else:
        yield _snapshot(0.0, points, energy)
    for start, stop in pairwise(times_since(times, since).tolist()):
        yield from sampler.advance(start, stop)
        yield replace(_snapshot(stop, points, energy), memo=sampler.memo())


def follow(
    problem: Problem, times: Array, since: Snapshot | None, name: str, count: int, step: float | None, seed: int
) -> Iterator[Event]:
    from wgf.methods.particles.probability_flow import GeneralFlow
    from wgf.methods.particles.walk import Walk

    general_snapshot(problem, 0.0, problem.start)  # which names any bad input
    points = draw(problem.initial, problem.grid, count, np.random.default_rng([seed, 0]))
    sampler = (GeneralFlow if name == "probability-flow" else Walk)(problem, points, step, seed, times)
    if since:
        points[:] = since.diagnostics["particles"]
        sampler.resume(since)
    else:
        yield _general_snapshot(0.0, points, problem, sampler.diagnostics(0.0))
    for start, stop in pairwise(times_since(times, since).tolist()):
        yield from sampler.advance(start, stop)
        yield replace(_general_snapshot(stop, points, problem, sampler.diagnostics(stop)), memo=sampler.memo())


def _snapshot(t: float, points: Array, energy: GridEnergy) -> Snapshot:
    """Moments are the particles' own. The rest needs a density without the histogram's noise, so it is smoothed."""
    grid, count = energy.grid, len(points)
    density = histogram(points, grid)
    estimate = _plausible(smoothed(density, grid, bandwidths(density, grid, count)), energy, count)
    estimate = estimate / grid.integrate(estimate) if estimate.any() else density
    diagnostics = snapshot(t, estimate, energy, energy.distance(estimate, energy.divergence), 1 / count).diagnostics
    return Snapshot(t, density, {**diagnostics, **_moments(points), "particles": points})


def _general_snapshot(t: float, points: Array, problem: Problem, more: dict[str, float | Array]) -> Snapshot:
    """The same for any problem, from whose box some particles may have left."""
    grid, count = problem.grid, len(points)
    estimate = density = problem.mass * histogram(points, grid)
    if density.any():
        widths = bandwidths(density, grid, count)
        estimate = smoothed(density, grid, widths) / (smoothed(grid.free.astype(float), grid, widths) + 1e-300)
        if problem.divergence and (energy := problem.free_energy.to_target):
            estimate = _plausible(estimate / problem.mass, energy, count)
        estimate = estimate * grid.free
        estimate = estimate * (density.sum() / estimate.sum()) if estimate.any() else density
    inside = points[~np.isnan(points[:, 0])] if grid.absorbing else points
    diagnostics = general_snapshot(problem, t, estimate, 1 / count).diagnostics
    return Snapshot(t, density, {**diagnostics, **_moments(inside), "particles": points, **more})


def _plausible(estimate: Array, energy: GridEnergy, count: int) -> Array:
    """No sample tells of a density below one particle in all, so there it is taken as between that and the target."""
    floor = np.minimum(energy.target, 1 / (count * energy.grid.size * energy.grid.cell_volume))
    return np.maximum(estimate, floor) * (energy.target > 0 if energy.divergence.limits[1] == np.inf else 1)


@np.errstate(invalid="ignore")  # none may be left
def _moments(points: Array) -> dict[str, Array]:
    mean = np.array([x.sum() for x in points.T]) / len(points)
    offsets = (batch - mean for batch in np.array_split(points, 1 + len(points) // 2**18))
    covariance = np.sum([np.einsum("na,nb->ab", batch, batch) for batch in offsets], 0) / len(points)
    return {"mean": mean, "covariance": covariance}
