"""The look that all figures share."""

from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.typing import ColorType

from wgf.results.result import Result

PAGE_WIDTH = 7.2  # inches

STYLE: dict[Any, Any] = {
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 4),
    "axes.formatter.use_mathtext": True,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.3,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "legend.labelspacing": 0.3,
    "legend.handlelength": 1.6,
}
TARGET: dict[str, Any] = {"color": "0.1", "linestyle": "--", "linewidth": 0.9}
OBSTACLE = "0.55"
MAP_COLOURS = "Blues"

# Okabe and Ito's palette, which colour-blind readers can tell apart, with a grey for its yellow.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")


class Curve(NamedTuple):
    result: Result
    label: str
    colour: ColorType


def colours(count: int) -> list[ColorType]:
    return list(PALETTE[:count]) if count <= len(PALETTE) else ramp(count)


def ramp(count: int) -> list[ColorType]:
    """Colours for things in order, such as times."""
    return list(map(tuple, matplotlib.colormaps["viridis"](np.linspace(0, 0.85, count))))


def time_label(t: float) -> str:
    if t == np.inf:
        return "steady state"
    digits, _, exponent = f"{t:.3g}".partition("e")
    return rf"$t = {digits} \times 10^{{{int(exponent)}}}$" if exponent else f"$t = {digits}$"
