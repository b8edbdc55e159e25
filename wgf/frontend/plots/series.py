"""A diagnostic against time."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from wgf.frontend.plots.style import Curve
from wgf.numerics.arrays import Array
from wgf.results.result import Result

# What decays to 0, and so is drawn on a log scale. The energy does where its least value is known.
DECAYING = {
    "energy": "energy $F[q] - F[p]$",
    "dissipation": "dissipation",
    "l1_to_target": r"$\Vert q - p \Vert_1$",
    "kl_to_target": r"$\mathrm{KL}(q \Vert p)$",
}
MOST_TELLING = ("survival", "energy", "l1_to_target", "variance", "mean")
MOST_MARKERS = 40


def names(curves: list[Curve]) -> list[str]:
    """The diagnostics that every result has."""

    def own(result: Result) -> list[str]:
        stored = [name for name, values in result.series.items() if name != "t" and values.ndim == 1]
        return [*stored, "mean", "variance", *(["survival"] if "absorbed" in result.series else [])]

    return [name for name in own(curves[0].result) if all(name in own(curve.result) for curve in curves)]


def telling(curves: list[Curve]) -> list[str]:
    """The diagnostics to show beside the densities, the best first."""
    return [name for name in MOST_TELLING if name in names(curves)]


def draw(ax: Axes, curves: list[Curve], name: str, legend: bool = True) -> None:
    """A line through every time step that recorded the quantity, with a dot at each snapshot.

    The parts of a quantity differ in their dashes. A steady state is a level line.
    """
    raw = name == "energy" and any(np.isnan(curve.result.target_energy) for curve in curves)
    histories, keys = [], []
    for result, label, colour in curves:
        t, parts = _history(result, name)
        for (part, values), dashes in zip(parts.items(), cycle(("-", "--", ":", "-.")), strict=False):
            least = result.target_energy if name == "energy" and not raw else 0
            values = np.where(np.isfinite(values), values - least, np.nan)
            key = f"{label}, {part}" if part and len(curves) > 1 else part or label
            style: dict[str, Any] = {"color": colour, "linestyle": dashes, "label": key}
            keys.append(part)
            if result.t[-1] == np.inf:
                ax.axhline(values[-1], **style)
                continue
            marker = "o" if len(result.t) <= MOST_MARKERS and dashes == "-" else ""
            ax.plot(t, values, marker=marker, markersize=2.5, markevery=np.isin(t, result.t).tolist(), **style)
            histories.append((t, values))
        if not result.complete:
            reached = max([result.t[-1], *result.steps.get("t", ())[-1:]])
            ax.axvline(reached, color=colour, linestyle=":", linewidth=0.8, label="run stopped")
    ax.set(xlabel="$t$", ylabel="energy $F[q]$" if raw else DECAYING.get(name, name.replace("_", " ")))
    if histories and name in DECAYING and not raw:
        _log_scale(ax, histories)
    if name == "mean":  # one that stays put must not show its round-off
        room = 1e-3 * min(axis.length for axis in curves[0].result.grid.axes)
        ax.set_ylim(np.add(ax.get_ylim(), [-room, room]).tolist())
    times = curves[0].result.t
    if len(times) > 2 and times[-1] > 20 * len(times) * times[1]:
        # The snapshots span decades.
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(times[1])), linscale=0.5)
        ax.set_xlim(0, 1.3 * max(t[-1] for t, _ in histories))
    ax.grid(color="0.92", linewidth=0.6)
    if legend or any(keys):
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


def _history(result: Result, name: str) -> tuple[Array, dict[str, Array]]:
    """The times, and the values of each part of a quantity. One that has no parts is under ""."""
    if name == "survival":
        passage = result.first_passage()
        gone = {f"out by {wall}": shares for wall, shares in passage.absorbed.items()}
        return passage.t, {"inside": passage.survival, **gone}
    if name in ("mean", "variance"):
        columns = result.mean if name == "mean" else np.diagonal(result.covariance, 0, 1, 2)
        return result.t, dict(zip(("$x$", "$y$") if result.grid.ndim > 1 else ("",), columns.T, strict=True))
    t, values = result.t, result.series[name]
    if name in result.steps:
        t, order = np.unique(np.concatenate([t, result.steps["t"]]), return_index=True)
        values = np.concatenate([values, result.steps[name]])[order]
    return t, {"": values}
