"""What is recorded of a density at the cell centres, by the midpoint rule."""

from collections.abc import Sequence

import numpy as np

from wgf.methods.base import Snapshot
from wgf.numerics.arrays import Array
from wgf.numerics.vectors import distance
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.problem.divergences import NAMED, TINY
from wgf.problem.problem import Problem


def snapshot(t: float, q: Array, energy: GridEnergy, divergence: float, noise: float = 0.0) -> Snapshot:
    """`divergence` is the unweighted D_f(p‖q), which the method has at hand. For `noise` see `dissipation`."""
    grid, f = energy.grid, energy.divergence
    total, mean, covariance = moments(q, [axis.centres for axis in grid.axes])
    diagnostics: dict[str, float | Array] = {
        "mass": total * grid.cell_volume,
        "mean": mean,
        "covariance": covariance,
        "energy": energy.weighted(divergence),
        "dissipation": energy.dissipation(q, noise) if divergence < np.inf else np.inf,
        "l1_to_target": distance(q.reshape(-1), energy.target.reshape(-1)) * grid.cell_volume,
        "kl_to_target": divergence / f.curvature if f.linear else energy.distance(q, NAMED["reverse-kl"]),
    }
    return Snapshot(t, q, diagnostics)


def general_snapshot(problem: Problem, t: float, q: Array, noise: float = 0.0, **more: float | Array) -> Snapshot:
    """The same for any problem, with its current. `more` adds to the diagnostics, or replaces some."""
    grid, fluxes, mass = problem.grid, problem.fluxes, problem.mass
    shares, now = q.reshape(-1) * (grid.cell_volume / mass), t if t < np.inf else 0.0
    with np.errstate(invalid="ignore", over="ignore"):  # no mass may be left, or empty cells may pull without bound
        total, mean, covariance = moments(q, [axis.centres for axis in grid.axes])
        flow = fluxes.at(shares, now)
        current = fluxes.faces.at_centres(flow.flux) * (mass / grid.cell_volume)
    diagnostics: dict[str, float | Array] = {
        "mass": total * grid.cell_volume,
        "mean": mean,
        "covariance": covariance,
        "current": current,
    }
    if energy := fluxes.energy:
        value = more["energy"] if "energy" in more else sum(energy.parts(shares, now))
        dissipation = fluxes.dissipation(shares, flow, noise)
        if problem.fisher_rao:
            variation = energy.variation(np.log(shares + TINY), flow.potential).value
            spread = (variation - np.average(variation, weights=shares + TINY)) ** 2
            dissipation += problem.fisher_rao * mass * float((shares * spread).sum())
        diagnostics |= {"energy": value, "dissipation": dissipation if value < np.inf else np.inf}
        if target := energy.to_target:
            diagnostics["l1_to_target"] = mass * distance(shares, target.target.reshape(-1) * grid.cell_volume)
            diagnostics["kl_to_target"] = mass * target.distance(q / mass, NAMED["reverse-kl"])
    return Snapshot(t, q, diagnostics | more)


def moments(masses: Array, positions: Sequence[Array]) -> tuple[float, Array, Array]:
    """The sum of `masses`, and their mean and covariance. `positions` has one array for each axis."""
    axes, total = range(masses.ndim), float(masses.sum())
    mean, covariance, offsets = np.empty(masses.ndim), np.empty((masses.ndim, masses.ndim)), []
    for a, x in enumerate(positions):
        shares = masses.sum(tuple(b for b in axes if b != a)) / total
        mean[a] = np.einsum("i,i", shares, x)
        offsets.append(x - mean[a])
        covariance[a, a] = np.einsum("i,i,i", shares, offsets[a], offsets[a])
        for b in range(a):
            covariance[a, b] = covariance[b, a] = (np.einsum("ij,j", masses, offsets[a]) * offsets[b]).sum() / total
    return total, mean, covariance
