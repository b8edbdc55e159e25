"""The current of a 2D steady state, as streamlines."""

import numpy as np
from matplotlib.axes import Axes

from wgf.frontend.plots.style import PALETTE
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid

FAINT = 0.02  # of the strongest current; below this no line is drawn


def streamlines(ax: Axes, grid: Grid, current: Array) -> None:
    """Lines as wide as the current is strong. What a solve leaves over at an equilibrium is not drawn."""
    if not _circulates(grid, current):
        return
    strength = np.hypot(*current.T)
    peak = strength.max()
    u, v = (np.ma.masked_where(strength < FAINT * peak, part / peak) for part in current.T)
    widths = 0.25 + 1.1 * strength / peak
    ax.streamplot(grid.x, grid.y, u, v, density=0.9, color=PALETTE[1], linewidth=widths, arrowsize=0.7)
    ax.plot([], [], color=PALETTE[1], label=f"current, up to {peak:.2g}")


def _circulates(grid: Grid, current: Array) -> bool:
    """A true steady current has no divergence, whereas that of an error is as large as its other derivatives."""
    slopes = np.array([np.gradient(part, grid.x, grid.y) for part in np.moveaxis(current, -1, 0)])
    scale = np.abs(slopes).sum() + np.abs(current).sum() / max(axis.length for axis in grid.axes)
    return bool(np.abs(np.trace(slopes)).sum() < 0.1 * scale)
