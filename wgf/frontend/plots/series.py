"""A diagnostic against time."""

import numpy as np
from matplotlib.axes import Axes

from wgf.frontend.plots.style import Curve
from wgf.problem.arrays import Array
from wgf.result import Result

# What decays to 0, and so is drawn on a log scale.
DECAYING = {
    "energy": "energy $F[q] - F[p]$",
    "dissipation": "dissipation $-dF/dt$",
    "l1_to_target": r"$\Vert q - p \Vert_1$",
    "kl_to_target": r"$\mathrm{KL}(q \Vert p)$",
}
MOST_MARKERS = 40


def draw(ax: Axes, curves: list[Curve], name: str, legend: bool = True) -> None:
    """A line through every time step that recorded the quantity, with a dot at each snapshot."""
    histories = [_history(curve.result, name) for curve in curves]
    for (result, label, colour), (t, values) in zip(curves, histories, strict=True):
        dots = np.isin(t, result.t).tolist()
        line = "o-" if len(result.t) <= MOST_MARKERS else "-"
        ax.plot(t, values, line, color=colour, label=label, markersize=2.5, markevery=dots)
    ax.set(xlabel="$t$", ylabel=DECAYING.get(name, name))
    if name in DECAYING:
        _log_scale(ax, histories)
    times = curves[0].result.t
    if len(times) > 2 and times[-1] > 20 * len(times) * times[1]:
        # The snapshots span decades.
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(times[1])), linscale=0.5)
        ax.set_xlim(0, 1.3 * max(t[-1] for t, _ in histories))
    ax.grid(color="0.92", linewidth=0.6)
    if legend:
        ax.legend()


def _log_scale(ax: Axes, histories: list[tuple[Array, Array]]) -> None:
    # A start far from the target may shed dozens of decades in no time. They are left above the panel.
    shown = np.concatenate([values[np.searchsorted(t, t[-1] / 1000, "right") - 1 :] for t, values in histories])
    if not (shown > 0).any():
        return
    ax.set_yscale("log", nonpositive="mask")
    low, high = np.log10(shown[shown > 0].min()), np.log10(np.nanmax(shown))
    margin = 0.05 * (high - low) + 0.01
    low, high = low - margin, min(np.log10(ax.get_ylim()[1]), high + 1 + margin)
    if high - low < 2:
        # Two whole decades' labels, so that the minor ticks need none.
        low = np.floor(low)
        high = max(high, low + 1)
        ax.tick_params("y", which="minor", labelleft=False)
    ax.set_ylim(10**low, 10**high)


def _history(result: Result, name: str) -> tuple[Array, Array]:
    t, values = result.t, result.series[name]
    if name in result.steps:
        t, order = np.unique(np.concatenate([t, result.steps["t"]]), return_index=True)
        values = np.concatenate([values, result.steps[name]])[order]
    return t, np.where(np.isfinite(values), values - (result.target_energy if name == "energy" else 0), np.nan)
