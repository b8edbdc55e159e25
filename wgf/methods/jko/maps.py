"""The transport maps of a displacement Φ: the mass that arrives at x came from x + grad Φ(x). Axes come last."""

import numpy as np

from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid


def gradient(values: Array, grid: Grid) -> Array:
    """By central differences."""
    parts = [
        (np.roll(values, -1, k) - np.roll(values, 1, k)) / (2 * axis.width)
        if axis.periodic
        else np.gradient(values, axis.width, axis=k, edge_order=2)
        for k, axis in enumerate(grid.axes)
    ]
    return np.stack(parts, -1)


def backward(displacement: Array, grid: Grid) -> Array:
    return _centres(grid) + gradient(displacement, grid)


def forward(displacement: Array, density: Array, grid: Grid) -> Array:
    """The inverse of `backward`, from the cells at which some of the `density` arrived."""
    from scipy.spatial import KDTree

    centres, shift = _centres(grid), gradient(displacement, grid)
    widths = np.array([axis.width for axis in grid.axes])
    periods = np.array([axis.length * axis.periodic for axis in grid.axes])
    held = density > 1e-9 * density.max()
    origins = (centres + shift)[held]
    wrapped = np.mod(origins, periods, out=origins.copy(), where=periods > 0) * (1 - 1e-15)
    nearest = KDTree(wrapped, boxsize=periods).query(centres)[1]
    miss = centres - origins[nearest]
    miss -= periods * np.round(miss / np.where(periods > 0, periods, np.inf))
    # One Newton step on the inverse map, from the nearest origin, by at most a cell.
    stretch = np.eye(grid.ndim) + np.stack([gradient(part, grid) for part in np.moveaxis(shift, -1, 0)], -1)
    within = (np.linalg.pinv(stretch[held])[nearest] @ miss[..., None])[..., 0].clip(-widths, widths)
    return centres - miss - shift[held][nearest] + within


def _centres(grid: Grid) -> Array:
    return np.stack(np.broadcast_arrays(*grid.mesh), -1)
