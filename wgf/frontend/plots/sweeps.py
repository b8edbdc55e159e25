"""The runs of a sweep, overlaid. Colour follows the key with the most values; other keys may get rows of panels."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from wgf.errors import InputError
from wgf.frontend.plots import densities, series
from wgf.frontend.plots.inline import shown_once, styled
from wgf.frontend.plots.style import PAGE_WIDTH, TARGET, Curve, colours, ramp, time_label
from wgf.numerics.arrays import Array
from wgf.results.result import Result

if TYPE_CHECKING:
    from wgf.frontend.sweeps.summary import Run

MOST_RUNS = 64  # drawn; each holds files open
MOST_ROWS = 6
FEW = 4  # curves that one panel takes as contours, or with no need of rows
MOST_TICKS = 9
LONGEST_LABEL = 48


def draw(runs: Sequence["Run"], new_figure: Callable[..., Figure] = plt.figure) -> Figure:
    """In each row of panels, the last densities and, but for steady states, the most telling diagnostic."""
    complete = [run for run in runs if run.complete]
    if not complete:
        raise InputError("no run of this sweep is complete, so there is nothing to draw")
    coloured, in_rows = _roles(complete)
    ordered = len(coloured) == 1 and all(type(run.values[coloured[0]]) in (int, float) for run in complete)
    headings = [_label(run, in_rows, named=True) for run in complete]
    palette = _palette([_label(run, coloured) for run in complete], ordered, MOST_RUNS // len(set(headings)))
    rows: dict[str, list[Curve]] = {}
    for run, heading in zip(complete, headings, strict=True):
        if (label := _label(run, coloured)) in palette and (result := run.result):
            rows.setdefault(heading, []).append(Curve(result, label, palette[label]))

    bar = ordered and len(palette) > MOST_TICKS
    title, labels = _short(", ".join(coloured), 2 * LONGEST_LABEL), list(map(_short, palette))
    lines, columns = (2, 1) if bar else _legend_shape(labels)
    with styled():
        figure = new_figure(figsize=(PAGE_WIDTH, max(2.9, 1.9 * len(rows)) + 0.3 + 0.16 * lines))
        _panels(figure, rows)
        if bar:
            _colour_bar(figure, palette, title)
        else:
            keys = [Line2D([], [], color=colour) for colour in palette.values()]
            figure.legend(keys, labels, title=title, loc="outside lower center", ncols=columns)
        if (drawn := sum(map(len, rows.values()))) < len(runs):
            figure.suptitle(f"{drawn} of {len(runs)} runs", x=0.99, ha="right", fontsize=7.5)
    return shown_once(figure)


def _panels(figure: Figure, rows: dict[str, list[Curve]]) -> None:
    curves = [curve for row in rows.values() for curve in row]
    dimensions = {curve.result.grid.ndim for curve in curves}
    whole = dimensions == {1} or (dimensions == {2} and max(map(len, rows.values())) <= FEW)
    timed = any(curve.result.t[-1] < np.inf for curve in curves)
    panels = figure.subplots(len(rows), (1 if whole else 2) + timed, squeeze=False)
    for (heading, row), axes in zip(rows.items(), panels, strict=True):
        if whole:
            _densities(axes[0], row)
        else:
            _marginals(axes[:2], row)
        if timed:
            _diagnostic(axes[-1], row, _most_telling(curves))
        times = {time_label(curve.result.t[-1]) for curve in row}
        moment = times.pop() if len(times) == 1 else "last snapshots"
        axes[0].set_title(f"{_short(heading, 2 * LONGEST_LABEL)}, {moment}" if heading else moment, loc="left")


def _roles(runs: list["Run"]) -> tuple[list[str], list[str]]:
    """The keys that colours tell apart, and those that rows do."""
    counts = {key: len({run.combination.texts[key] for run in runs}) for key in runs[0].values}
    varied = [key for key in counts if counts[key] > 1] or list(counts)
    in_rows: list[str] = []
    if len(runs) > FEW:
        for key in sorted(varied, key=counts.__getitem__)[:-1]:
            if math.prod(counts[each] for each in [*in_rows, key]) <= MOST_ROWS:
                in_rows.append(key)
    return [key for key in varied if key not in in_rows], in_rows


def _palette(labels: list[str], ordered: bool, most: int) -> dict[str, ColorType]:
    """A colour for each distinct label, or for `most` of them, evenly spread. Numbers get a ramp."""
    distinct = sorted(set(labels), key=float) if ordered else list(dict.fromkeys(labels))
    kept = [distinct[round(index)] for index in np.linspace(0, len(distinct) - 1, min(most, len(distinct)))]
    return dict(zip(kept, (ramp if ordered and len(kept) > FEW else colours)(len(kept)), strict=True))


def _label(run: "Run", keys: list[str], named: bool = False) -> str:
    texts = run.combination.texts
    return ", ".join(f"{key} = {texts[key]}" if named else texts[key] for key in keys)


def _short(text: str, most: int = LONGEST_LABEL) -> str:
    """Fit to print: without its middle if it is long, and with no mathematics read into it."""
    return (text if len(text) <= most else f"{text[: most // 2]}…{text[-most // 2 :]}").replace("$", r"\$")


def _most_telling(curves: list[Curve]) -> str:
    """Energies of different kinds do not compare, and a distance to the target does."""
    names = series.telling(curves)
    return "l1_to_target" if "l1_to_target" in names and names[0] == "energy" else names[0]


def _densities(ax: Axes, curves: list[Curve]) -> None:
    for result, _, colour in curves:
        densities.outline(ax, result.grid, result.density[-1], color=colour)
    if _one_target(curves):
        densities.targets(ax, [max((curve.result for curve in curves), key=lambda result: result.grid.size)])
    if ax.get_legend_handles_labels()[0]:  # a flat target has no contours
        ax.legend()
    densities.frame(ax, *{curve.result.grid for curve in curves})


def _marginals(panels: list[Axes], curves: list[Curve]) -> None:
    """The contours of many runs would be a tangle."""

    def line(result: Result, density: Array, **style: Any) -> None:
        for index, (ax, axis) in enumerate(zip(panels, result.grid.axes, strict=False)):
            masses = density.swapaxes(0, index).reshape(axis.cells, -1).sum(1) * result.grid.cell_volume
            ax.plot(axis.centres, masses / axis.width, **style)

    for result, _, colour in curves:
        line(result, result.density[-1], color=colour)
    if _one_target(curves):
        line(curves[0].result, curves[0].result.target, label="$p$", **TARGET)
        panels[0].legend()
    for ax, name in zip(panels, "xy", strict=False):
        ax.set(xlabel=f"${name}$", ylabel=f"marginal density of ${name}$", ylim=(0, None), xmargin=0)


def _one_target(curves: list[Curve]) -> bool:
    """Do the runs on each grid have the same target? It is drawn only then."""
    if not all(hasattr(result, "target") for result, _, _ in curves):
        return False
    targets = {result.grid: result.target for result, _, _ in curves}
    return all(np.array_equal(result.target, targets[result.grid]) for result, _, _ in curves)


def _diagnostic(ax: Axes, curves: list[Curve], name: str) -> None:
    """Its legend has only the parts of the quantity, as the figure's has the colours."""
    series.draw(ax, [curve._replace(label="") for curve in curves], name, legend=False)
    parts = {str(line.get_label()).removeprefix(", "): line.get_linestyle() for line in ax.lines}
    parts = {part: dashes for part, dashes in parts.items() if part and not part.startswith("_")}
    if parts:
        ax.legend([Line2D([], [], color="0.3", linestyle=dashes) for dashes in parts.values()], list(parts))
    if len(curves) > FEW:
        plt.setp(ax.lines, marker="", linewidth=1)


def _legend_shape(labels: list[str]) -> tuple[int, int]:
    """Its rows and columns."""
    rows = math.ceil(len(labels) / max(1, 125 // (max(map(len, labels)) + 9)))
    return rows, math.ceil(len(labels) / rows)


def _colour_bar(figure: Figure, palette: dict[str, ColorType], title: str) -> None:
    labels = list(palette)
    scale = ScalarMappable(Normalize(-0.5, len(labels) - 0.5), ListedColormap(list(palette.values())))
    bar = figure.colorbar(scale, ax=figure.axes, location="bottom", label=title, aspect=60, shrink=0.8, pad=0.02)
    ticks = range(0, len(labels), math.ceil(len(labels) / MOST_TICKS))
    bar.set_ticks(list(ticks), labels=[f"{float(labels[tick]):.4g}" for tick in ticks])
