"""Figures of results, sized for the width of a page."""

from collections.abc import Sequence
from numbers import Integral
from typing import cast

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import is_math_text
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

from wgf.errors import InputError
from wgf.frontend.plots import densities, series
from wgf.frontend.plots.inline import shown_once, styled
from wgf.frontend.plots.style import PAGE_WIDTH, Curve, colours
from wgf.problem.checks import canonical, choice
from wgf.results.result import Result

MOST_CURVES, MOST_MAPS = 7, 4


def plot(
    *results: Result,
    what: str = "overview",
    ax: Axes | None = None,
    snapshots: int | Sequence[int] | None = None,
    labels: Sequence[str] | None = None,
) -> Figure:
    """Draw one result, or overlay several, and return the figure.

    `what` is "density" (snapshots against the target), a diagnostic such as "energy", "mean" or "survival" against
    time, or "overview", which is the density beside the most telling of those. A given `ax` takes one panel, so
    there the overview is the density alone. `snapshots` are the indices of those to draw, by default a
    few of one result and the last of each of several. `labels` name the results in the legend.
    """
    curves = named_curves(results, labels)
    if not isinstance(ax, Axes | None):
        raise InputError(f"expected one panel, such as axes[0], got {type(ax).__name__}", "ax")
    diagnostics = {canonical(name): name for name in series.names(curves)}
    what = choice(what, ["overview", "density", *diagnostics], "what")

    with styled():
        if what in diagnostics:
            ax = ax or _panels(1)[0]
            series.draw(ax, curves, diagnostics[what])
        else:
            beside = what == "overview" and ax is None and any(result.t[-1] < np.inf for result in results)
            ax = _draw_densities(curves, ax, snapshots, series.telling(curves) if beside else [])
    return shown_once(cast(Figure, ax.get_figure(root=True)))


def _draw_densities(
    curves: list[Curve], ax: Axes | None, snapshots: int | Sequence[int] | None, diagnostics: list[str]
) -> Axes:
    result = curves[0].result
    if any(curve.result.grid.ndim != result.grid.ndim for curve in curves):
        raise InputError("1D and 2D densities cannot be overlaid; draw a diagnostic, such as --what energy")
    maps = len(curves) == 1 and result.grid.ndim == 2
    most = 1 if len(curves) > 1 or (maps and ax) else MOST_MAPS if maps else MOST_CURVES
    chosen = [_chosen(curve.result, snapshots, most) for curve in curves]
    if most == 1 and len(chosen[0]) > 1:
        raise InputError("one panel shows one snapshot of a 2D result, or of each of several; choose one", "snapshots")

    if maps and ax is None:
        panels, below = _map_panels(result, len(chosen[0]), bool(diagnostics))
    else:
        first, *below = [ax] if ax else _panels(1 + bool(diagnostics))
        panels = [first]

    if len(curves) > 1:
        densities.overlay(panels[0], curves, [index for (index,) in chosen])
    elif maps:
        densities.maps(panels, result, chosen[0])
    else:
        densities.profiles(panels[0], result, chosen[0])
    for panel, name in zip(below, diagnostics, strict=False):
        series.draw(panel, curves, name, legend=len(curves) == 1 and panel is below[0])
    return panels[0]


def _panels(count: int) -> list[Axes]:
    size = (PAGE_WIDTH * (0.6 if count == 1 else 1), 2.9)
    return list(plt.subplots(1, count, figsize=size, squeeze=False, width_ratios=[4, 3][:count])[1][0])


def _map_panels(result: Result, count: int, with_series: bool) -> tuple[list[Axes], list[Axes]]:
    """Panels for maps, in rows that fill the page, and below them two for diagnostics."""
    shape = densities.box_aspect(result.grid)
    columns = min(count, MOST_MAPS if shape > 0.6 else 2)
    rows = -(-count // columns)
    heights = [rows * (min((PAGE_WIDTH - 1.3) / columns * shape, 3) + 0.3) + 0.45, 2.2][: 1 + with_series]
    figure = plt.figure(figsize=(PAGE_WIDTH if with_series or count > 1 else 0.6 * PAGE_WIDTH, sum(heights)))
    above, *below = figure.subfigures(len(heights), height_ratios=heights, squeeze=False).flat
    panels = [above.add_subplot(rows, columns, index + 1) for index in range(count)]
    return panels, [panel for part in below for panel in part.subplots(1, 2)]


def _chosen(result: Result, snapshots: int | Sequence[int] | None, most: int) -> list[int]:
    count = len(result.t)
    if snapshots is None:
        # A flow slows as it goes, so the early snapshots say more.
        spread = np.linspace(1, 0, min(most, count))[::-1] ** 2 * (count - 1)
        return np.maximum(spread.round(), np.arange(len(spread))).astype(int).tolist()
    given = np.ravel(snapshots).tolist()
    if not given or not all(isinstance(index, Integral) and -count <= int(index) < count for index in given):
        raise InputError(f"expected indices from 0 to {count - 1}, or -1 for the last, got {given}", "snapshots")
    return sorted({index % count for index in given})


def named_curves(results: Sequence[Result], labels: Sequence[str] | None) -> list[Curve]:
    """Each result with its colour, and the first kind of name that tells them all apart."""
    if not results or not all(isinstance(result, Result) for result in results):
        raise InputError("expected one or more results, as in plot(a, b) or plot(*results); `wgf.load` opens a file")
    if labels is None:
        kinds = (
            [result.label for result in results],
            [result.path.stem.replace("$", r"\$") if result.path else "" for result in results],
            [f"{' × '.join(map(str, result.grid.shape))} cells" for result in results],
            [f"run {number}" for number in range(1, len(results) + 1)],
        )
        labels = next(names for names in kinds if len(set(names) - {""}) == len(results))
    labels = [labels] if isinstance(labels, str) else labels
    if len(labels) != len(results):
        raise InputError(f"got {len(labels)} for {len(results)} results; give one for each", "labels")
    return list(map(Curve, results, map(_legible, labels), colours(len(results))))


def _legible(label: object) -> str:
    """A label that Matplotlib can set. It leaves one that starts with _ out of a legend."""
    text = str(label)
    if is_math_text(text):
        try:
            MathTextParser("path").parse(text)
        except ValueError:
            raise InputError(f"cannot set {text} as mathematics; write a plain dollar sign as \\$", "labels") from None
    return f" {text}" if text.startswith("_") else text
