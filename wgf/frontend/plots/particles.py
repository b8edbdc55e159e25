"""A readable few of the particles: dots over a map, and rugs under curves."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from wgf.frontend.plots.style import PALETTE
from wgf.problem.arrays import Array

MOST_DOTS, MOST_TICKS = 400, 120
RUG_HEIGHT = 0.03  # as a share of the curves' height


def dots(ax: Axes, points: Array) -> None:
    """Particles are in random order, so the first are a fair sample, and the same ones in every panel.

    One that has been absorbed is NaN, and is not drawn.
    """
    x, y = points[:MOST_DOTS].T
    ax.scatter(x, y, s=1.5, color=PALETTE[1], linewidths=0, alpha=0.85)


def rugs(ax: Axes, clouds: Sequence[Array], colours: Sequence[ColorType]) -> None:
    """A row of ticks for each cloud, from the first down, in room that is made below the density's zero."""
    top = ax.get_ylim()[1]
    ticks = np.asarray(ax.get_yticks())
    height = RUG_HEIGHT * top
    for row, (points, colour) in enumerate(zip(clouds, colours, strict=True)):
        low, high = -(row + 1.3) * height, -(row + 0.5) * height
        ax.vlines(points[:MOST_TICKS, 0], low, high, colors=[colour], linewidths=0.4, alpha=0.7)
    ax.set(yticks=ticks[ticks >= 0], ylim=(-(len(clouds) + 0.8) * height, top))
