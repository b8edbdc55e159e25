"""Snapshots against the target: curves in 1D, maps and contours in 2D."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.image import AxesImage

from wgf.frontend.plots import currents, particles
from wgf.frontend.plots.style import MAP_COLOURS, OBSTACLE, TARGET, Curve, ramp, time_label
from wgf.frontend.resampling import faces_of
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid
from wgf.results.result import Result

CONTOUR_MASSES = (0.9, 0.5)


def profiles(ax: Axes, result: Result, indices: list[int]) -> None:
    """Snapshots of one 1D result, coloured by time."""
    if hasattr(result, "target"):
        ax.fill_between(result.x, result.target, color="0.92", linewidth=0)
    colours = ramp(len(indices))
    for index, colour in zip(indices, colours, strict=True):
        outline(ax, result.grid, result.density[index], color=colour, label=time_label(result.t[index]))
    targets(ax, [result])
    frame(ax, result.grid)
    # A start such as a point mass may leave the panel, rather than flatten all that follows it.
    later = [result.density[index].max() for index in indices if index > 0]
    rest = max([*later, np.max(getattr(result, "target", 0))])
    if later and ax.get_ylim()[1] > 3 * rest:
        ax.set_ylim(top=2 * rest)
    if "particles" in result.series:
        particles.rugs(ax, [result.particles[index] for index in indices], colours)
    ax.legend()


def maps(panels: list[Axes], result: Result, indices: list[int]) -> None:
    """One snapshot of a 2D result in each panel, scaled to its own peak, under the contours of the target.

    A steady state has the streamlines of its current too.
    """
    for ax, index in zip(panels, indices, strict=True):
        q = result.density[index]
        image = _image(ax, result.grid, q / (q.max() or 1), MAP_COLOURS)
        if result.t[index] == np.inf and "sde" in result.config:  # an energy comes to rest
            currents.streamlines(ax, result.grid, result.current(index))
        if "particles" in result.series:
            particles.dots(ax, result.particles[index])
        targets(ax, [result], linewidth=0.6)
        frame(ax, result.grid)
        ax.set_title(time_label(result.t[index]))
        if len(panels) > 1:
            ax.label_outer()
    if len(panels) > 1 and ax.lines:  # small maps have no room for it
        ax.legend(loc="lower left", bbox_to_anchor=(0.82, 1.03), borderaxespad=0, handletextpad=0.4)
    elif ax.lines:
        ax.legend(loc="lower left", borderaxespad=0.3, frameon=True, edgecolor="none")
    beside = ax.inset_axes((1.06, 0, 0.05, 1))
    ax.figure.colorbar(image, cax=beside, label=r"$q \,/\, \max q$", ticks=[0, 0.5, 1])


def overlay(ax: Axes, curves: list[Curve], indices: list[int]) -> None:
    """One snapshot of each result, and each distinct target."""
    times = [time_label(curve.result.t[index]) for curve, index in zip(curves, indices, strict=True)]
    together = len(set(times)) == 1
    for (result, label, colour), index, time in zip(curves, indices, times, strict=True):
        outline(ax, result.grid, result.density[index], color=colour, label=label if together else f"{label}, {time}")
    targets(ax, [curve.result for curve in curves])
    frame(ax, *(curve.result.grid for curve in curves))
    ax.set_title(times[0] if together else "")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))


def box_aspect(*grids: Grid) -> float:
    """The height of a 2D panel over its width: true to scale, unless that would leave a sliver."""
    (left, right), (bottom, top) = _bounds(grids)
    return float(np.clip((top - bottom) / (right - left), 1 / 4, 2))


def targets(ax: Axes, results: list[Result], **style: Any) -> None:
    """Each distinct target. An entropy with a potential has its equilibrium in that place."""
    drawn: list[object] = []
    for result in results:
        config, energy = result.config, result.config.get("energy", {})
        settings = [config.get(key) for key in ("parameters", "tables", "mass")]
        target = energy.get("target", energy), settings, config["domain"] | {"cells": 0}
        if hasattr(result, "target") and target not in drawn:
            label = "" if drawn else "target $p$" if "target" in energy else "equilibrium $p$"
            outline(ax, result.grid, result.target, label=label, **TARGET | style)
            drawn.append(target)


def _image(ax: Axes, grid: Grid, shares: Array, colours: str | ListedColormap) -> AxesImage:
    x, y = grid.axes
    return ax.imshow(shares.T, colours, vmin=0, vmax=1, origin="lower", extent=(x.low, x.high, y.low, y.high))


def _obstacle(ax: Axes, grid: Grid) -> None:
    if grid.ndim == 2:
        _image(ax, grid, np.where(grid.free, np.nan, 1.0), ListedColormap([OBSTACLE])).set_zorder(2.5)
        return
    ends = faces_of(grid.axes[0])[np.flatnonzero(np.diff(~grid.free, prepend=False, append=False))]
    for low, high in ends.reshape(-1, 2):
        ax.axvspan(low, high, color=OBSTACLE, linewidth=0, zorder=2.5)


def outline(ax: Axes, grid: Grid, density: Array, **style: Any) -> None:
    """The graph of a 1D density, or the contours that enclose set shares of a 2D one's mass."""
    if grid.ndim == 1:
        ax.plot(grid.x, density, **style)
        return
    values = np.sort(density, axis=None)[::-1]
    enclosed = np.searchsorted(np.cumsum(values), np.multiply(CONTOUR_MASSES, values.sum()))
    # A level just below a plateau outlines it, and round-off on the plateau draws nothing.
    levels = np.unique(values[enclosed]) * (1 - 1e-6)
    levels = levels[levels > values[-1]]
    if levels.size:
        (key,) = ax.plot([], [], **style)
        line: dict[str, Any] = {"linestyles": key.get_linestyle(), "linewidths": key.get_linewidth()}
        ax.contour(grid.x, grid.y, density.T, levels, colors=[key.get_color()], **line)


def frame(ax: Axes, *grids: Grid) -> None:
    """Limits, labels and obstacles."""
    for grid in grids:
        if grid.obstacle:
            _obstacle(ax, grid)
    x, *y = _bounds(grids)
    ax.set(xlabel="$x$", xlim=x)
    if y:
        ax.set(ylabel="$y$", ylim=y[0], aspect="auto", box_aspect=box_aspect(*grids))
        ax.spines[:].set_visible(True)
    else:
        ax.set(ylabel="density $q$", ylim=(0, None))


def _bounds(grids: tuple[Grid, ...]) -> list[tuple[float, float]]:
    by_axis = zip(*(grid.axes for grid in grids), strict=True)
    return [(min(axis.low for axis in axes), max(axis.high for axis in axes)) for axes in by_axis]
