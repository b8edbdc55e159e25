"""A result beside the particles that checked it."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wgf.frontend.plots import densities, particles
from wgf.frontend.plots.inline import shown_once, styled
from wgf.frontend.plots.style import PAGE_WIDTH, PALETTE, TARGET, time_label
from wgf.frontend.validation.outcome import Validation

MOST_BARS = 100


def draw(validation: Validation) -> Figure:
    with styled():
        figure, (left, right) = plt.subplots(1, 2, figsize=(PAGE_WIDTH, 3))
        _snapshot(left, validation)
        _history(right, validation)
    return shown_once(figure)


def _snapshot(ax: Axes, validation: Validation) -> None:
    result, index = validation.result, validation.snapshot
    if result.grid.ndim == 2:
        densities.maps([ax], result, [index])
        particles.dots(ax, validation.sample)
    else:
        (axis,) = result.grid.axes
        cuts = np.unique(np.linspace(0, axis.cells, MOST_BARS + 1).round().astype(int))
        bars = np.add.reduceat(validation.histogram, cuts[:-1]) / np.diff(cuts)
        ax.stairs(bars, axis.low + axis.width * cuts, fill=True, color=PALETTE[1], alpha=0.4, label="particles")
        ax.plot(result.x, result.density[index], color=PALETTE[0], label=result.method)
        ax.set(xlabel="$x$", ylabel="density $q$", xlim=(axis.low, axis.high))
        ax.legend()
    ax.set_title(f"worst snapshot, {time_label(result.t[index])}")


def _history(ax: Axes, validation: Validation) -> None:
    ax.axhspan(0, validation.noise, color="0.92", linewidth=0, label="bound on the noise")
    ax.plot(validation.t, validation.threshold, label="threshold", **TARGET)
    ax.plot(validation.t, validation.distance, "o-", color=PALETTE[0], markersize=2.5, label="distance")
    top = 1.4 * max(validation.distance.max(), validation.threshold.max())
    ax.set(xlabel="$t$", ylabel="Kolmogorov-Smirnov distance", ylim=(0, top))
    ax.set_title(f"{validation.sampler}, {validation.count:,} particles: {validation.verdict}")
    ax.legend(loc="upper left")
