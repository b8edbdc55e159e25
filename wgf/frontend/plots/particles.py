"""A readable few of the particles: dots over a map, and rugs under curves."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from wgf.frontend.plots.style import PALETTE
from wgf.numerics.arrays import Array

MOST_DOTS, MOST_TICKS = 400, 120
RUG_HEIGHT = 0.03  # as a share of the curves' height


def dots(ax: Axes, points: Array) -> None:
    """Particles are in random order, so the first are a fair sample, and the same ones in every panel.

    One that has been absorbed is NaN, and is not drawn.
    """
    x, y = points[:MOST_DOTS].T
    ax.scatter(x, y, s=1.5, color=PALETTE[1], linewidths=0, alpha=0.85)


def rugs(ax: Axes, clouds: Sequence[Array], colours: Sequence[ColorType]) -> None:
    """A row of ticks for each cloud, from the first down."""
    make_room(ax, len(clouds))
    for row, (points, colour) in enumerate(zip(clouds, colours, strict=True)):
        rug(ax, points, colour, row)


def make_room(ax: Axes, rows: int) -> None:
    """For rugs, below the density's zero."""
    if rows:
        top, ticks = ax.get_ylim()[1], np.asarray(ax.get_yticks())
        ax.set(yticks=ticks[ticks >= 0], ylim=(-(rows + 0.8) * RUG_HEIGHT * top, top))


def rug(ax: Axes, points: Array, colour: ColorType, row: int) -> None:
    height = RUG_HEIGHT * ax.get_ylim()[1]
    low, high = -(row + 1.3) * height, -(row + 0.5) * height
    ax.vlines(points[:MOST_TICKS, 0], low, high, colors=[colour], linewidths=0.4, alpha=0.7)
