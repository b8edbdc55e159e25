"""The errors of a convergence study, on logarithmic axes."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wgf.frontend.convergence.outcome import Convergence
from wgf.frontend.plots.inline import shown_once, styled
from wgf.frontend.plots.style import PAGE_WIDTH, PALETTE, TARGET, time_label


def draw(study: Convergence, ax: Axes | None) -> Figure:
    known = study.errors > 0
    sizes, errors = study.sizes[known], study.errors[known]
    with styled():
        ax = ax or plt.subplots(figsize=(PAGE_WIDTH / 2, 3))[1]
        ax.plot(sizes, errors, "o-", markersize=3.5, label="levels")
        if known.any() and np.isfinite(study.order):
            slope = errors[-1] / 2 * (sizes / sizes[-1]) ** study.order
            ax.plot(sizes, slope, label=f"order {study.order:.2f}", **TARGET)
        ax.plot(study.sizes[study.own], study.error, "s", fillstyle="none", color=PALETTE[1], label="as written")
        ax.set(xscale="log", yscale="log" if known.any() else "linear", xlabel=study.against, ylabel="$L^1$ error")
        ax.set_title(time_label(study.t))
        ax.legend()
    figure = ax.get_figure(root=True)
    assert figure
    return shown_once(figure)
