"""What is recorded of a density at the cell centres, by the midpoint rule."""

import numpy as np

from wgf.methods.base import Snapshot
from wgf.numerics.vectors import distance
from wgf.problem.divergences import NAMED
from wgf.problem.grid import Array, Grid
from wgf.problem.grid_energy import GridEnergy


def snapshot(t: float, q: Array, energy: GridEnergy, divergence: float, noise: float = 0.0) -> Snapshot:
    """`divergence` is the unweighted D_f(p‖q), which the method has at hand. For `noise` see `dissipation`."""
    grid, f = energy.grid, energy.divergence
    mass, mean, covariance = moments(q, grid)
    diagnostics: dict[str, float | Array] = {
        "mass": mass,
        "mean": mean,
        "covariance": covariance,
        "energy": energy.weighted(divergence),
        "dissipation": energy.dissipation(q, noise) if divergence < np.inf else np.inf,
        "l1_to_target": distance(q.reshape(-1), energy.target.reshape(-1)) * grid.cell_volume,
        "kl_to_target": divergence / f.curvature if f.linear else energy.distance(q, NAMED["reverse-kl"]),
    }
    return Snapshot(t, q, diagnostics)


def moments(q: Array, grid: Grid) -> tuple[float, Array, Array]:
    """The mass, and the mean and covariance of q over its mass."""
    axes, total = range(grid.ndim), float(q.sum())
    mean, covariance, offsets = np.empty(grid.ndim), np.empty((grid.ndim, grid.ndim)), []
    for a, axis in enumerate(grid.axes):
        shares, centres = q.sum(tuple(b for b in axes if b != a)) / total, axis.centres
        mean[a] = np.einsum("i,i", shares, centres)
        offsets.append(centres - mean[a])
        covariance[a, a] = np.einsum("i,i,i", shares, offsets[a], offsets[a])
        for b in range(a):
            covariance[a, b] = covariance[b, a] = (np.einsum("ij,j", q, offsets[a]) * offsets[b]).sum() / total
    return total * grid.cell_volume, mean, covariance
