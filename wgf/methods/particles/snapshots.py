"""What is recorded of the particles at a snapshot.

Moments are the particles' own. The other diagnostics need a density without the histogram's noise, so it is smoothed.
"""

from collections.abc import Mapping

import numpy as np

from wgf.methods.diagnostics import general_snapshot, snapshot
from wgf.methods.particles.smoothing import bandwidths, smoothed
from wgf.numerics.arrays import Array
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem
from wgf.problem.relaxation import Relaxation

Diagnostics = Mapping[str, float | Array]


def diagnose(problem: Problem | Relaxation, t: float, points: Array, density: Array) -> Diagnostics:
    """`density` is the histogram of the points, of which those that have left the box are NaN."""
    grid, count = problem.grid, len(points)
    if isinstance(problem, Relaxation):
        energy = problem.grid_energy
        estimate = _estimate(density, grid, count, energy, 1.0)
        found = snapshot(t, estimate, energy, energy.distance(estimate, energy.divergence), 1 / count)
    else:
        to_target = problem.free_energy.to_target if problem.divergence else None
        found = general_snapshot(problem, t, _estimate(density, grid, count, to_target, problem.mass), 1 / count)
    return {**found.diagnostics, **_moments(points[~np.isnan(points[:, 0])] if grid.absorbing else points)}


def _estimate(density: Array, grid: Grid, count: int, energy: GridEnergy | None, mass: float) -> Array:
    if not (total := density.sum()):
        return density
    widths = bandwidths(density, grid, count)
    estimate = smoothed(density, grid, widths)
    if grid.obstacle:
        estimate /= smoothed(grid.free.astype(float), grid, widths) + 1e-300
    if energy:
        # No sample tells of a density below one particle in all, so there it is taken as between that and the target.
        floor = mass * np.minimum(energy.target, 1 / (count * grid.size * grid.cell_volume))
        np.maximum(estimate, floor, out=estimate)
        if energy.divergence.limits[1] == np.inf:
            estimate[energy.target == 0] = 0
    if grid.obstacle:
        estimate *= grid.free
    return estimate * (total / kept) if (kept := estimate.sum()) else density


@np.errstate(invalid="ignore")  # none may be left
def _moments(points: Array) -> Diagnostics:
    mean = np.array([x.sum() for x in points.T]) / len(points)
    products = np.zeros((len(mean), len(mean)))
    for batch in np.array_split(points, 1 + len(points) // 2**14):
        offsets = np.subtract(batch.T, mean[:, None], order="C")
        products += np.einsum("an,bn->ab", offsets, offsets)
    return {"mean": mean, "covariance": products / len(points)}
