"""Drawing particles from any form of density, whatever the user's grid."""

import numpy as np

from wgf.methods.particles.binning import are_free, subdivided
from wgf.numerics.arrays import Array
from wgf.problem.densities import Density, Gaussian, Mixture, Point
from wgf.problem.densities.base import LogFunction
from wgf.problem.densities.fields import Potential, Proportional, Uniform
from wgf.problem.grid import Grid

FINE_CELLS = {1: 2**16, 2: 2**10}  # on each axis, of the grid on which a formula is tabulated
BATCH = 2**18


def draw(density: Density, grid: Grid, count: int, rng: np.random.Generator) -> Array:
    points = np.empty((count, grid.ndim))
    _fill(points, density, grid, rng)
    return points


def finer(density: Density, grid: Grid, cells: int) -> Grid:
    """A grid on the same box with so many cells on each axis, unless the density is known only on the user's."""
    if _tabulated(density):
        return grid
    return subdivided(grid, cells) if grid.obstacle else grid.changed(cells=cells)


def log_sum(table: Grid, function: LogFunction) -> float:
    """The log of the sum of a density over the cells, by which the parts of a mixture are weighed."""
    return float(np.logaddexp.reduce(np.broadcast_to(function(*table.mesh), table.shape), axis=None))


def _tabulated(density: Density) -> bool:
    if isinstance(density, Mixture):
        return any(_tabulated(part) for _, part in density.parts)
    return isinstance(density, Potential | Proportional) and density.field.tabulated


def _fill(points: Array, density: Density, grid: Grid, rng: np.random.Generator) -> None:
    if isinstance(density, Mixture):
        weights = np.array([weight for weight, _ in density.parts])
        counts = rng.multinomial(len(points), weights / weights.sum())
        for (_, part), share in zip(density.parts, np.split(points, np.cumsum(counts)[:-1]), strict=True):
            if len(share):
                _fill(share, part, grid, rng)
        for batch in np.array_split(points, 1 + len(points) // 2**22):
            batch[:] = batch[rng.permutation(len(batch))]
    elif isinstance(density, Point):
        points[:] = density.at
        if not _wrap(points, grid).all():  # the grid has moved it out of the obstacle
            fill_from_cells(points, np.exp(density.log_cells(grid)), grid, rng)
    elif not (isinstance(density, Gaussian) and _fill_normal(points, density, grid, rng)):
        table = grid if isinstance(density, Uniform) else finer(density, grid, max(FINE_CELLS[grid.ndim], *grid.shape))
        fill_from_cells(points, np.exp(density.log_cells(table)), table, rng)


def _fill_normal(points: Array, density: Gaussian, grid: Grid, rng: np.random.Generator) -> bool:
    """By rejecting what falls beyond a wall or in the obstacle. Gives up if that is most."""
    factor, done = np.linalg.cholesky(density.cov), 0
    while done < len(points):
        fresh = density.mean + np.einsum(
            "ab,nb->na", factor, rng.standard_normal((min(len(points) + 100, BATCH), grid.ndim))
        )
        inside = _wrap(fresh, grid)
        if inside.mean() < 0.05:
            return False
        fresh = fresh[inside][: len(points) - done]
        points[done : done + len(fresh)], done = fresh, done + len(fresh)
    return True


def _wrap(points: Array, grid: Grid) -> Array:
    """Bring points into the box along periodic axes, and tell which are then inside."""
    for x, axis in zip(points.T, grid.axes, strict=True):
        if axis.periodic:
            x[:] = axis.low + (x - axis.low) % axis.length
    inside = np.all([(axis.low <= x) & (x <= axis.high) for x, axis in zip(points.T, grid.axes, strict=True)], 0)
    return inside & are_free(points, grid) if grid.obstacle else inside


def fill_from_cells(points: Array, density: Array, grid: Grid, rng: np.random.Generator) -> None:
    below = np.cumsum(density)
    for batch in np.array_split(points, 1 + len(points) // BATCH):
        cells = np.unravel_index(np.searchsorted(below, below[-1] * rng.random(len(batch)), "right"), grid.shape)
        for x, cell, axis in zip(batch.T, cells, grid.axes, strict=True):
            x[:] = axis.low + axis.width * (cell + rng.random(len(batch)))
