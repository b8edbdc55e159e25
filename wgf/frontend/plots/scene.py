"""The frames of a movie. What stays still is drawn once, and each frame adds only what moves."""

from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from PIL import Image

from wgf.frontend.comparison import ROUNDING
from wgf.frontend.plots import densities, particles, series
from wgf.frontend.plots.style import MAP_COLOURS, OBSTACLE, PAGE_WIDTH, Curve
from wgf.numerics.arrays import Array
from wgf.results.result import Result

DPI = 120
MOST_CONTOUR_CELLS = 256  # on each axis


class Scene:
    """The densities beside their most telling diagnostic, on scales that hold for the whole movie."""

    def __init__(self, curves: list[Curve], times: Array) -> None:
        self.curves, self.times = curves, times
        results = [curve.result for curve in curves]
        # Each result shows its latest snapshot. A steady state has one, for all times.
        self.shown = [(np.searchsorted(r.t, times * (1 + ROUNDING), "right") - 1).clip(0) for r in results]
        self.digits = next(n for n in range(3, 18) if len({f"{t:.{n}g}" for t in times}) == len(times))

        figure = Figure((PAGE_WIDTH, 3.6), DPI)
        self.canvas = FigureCanvasAgg(figure)
        self.ax, side = figure.subplots(1, 2, width_ratios=[3, 2], gridspec_kw={"wspace": 0.06})
        self.map = _Map(self.ax, results[0], self._peaks()) if len(curves) == 1 and results[0].grid.ndim == 2 else None
        self.rugged = [row for row, result in enumerate(results) if "particles" in result.series]
        self._set_stage(results)
        series.draw(side, curves, series.telling(curves)[0], legend=not all(r.complete for r in results))
        self.cursor = side.axvline(0, color="0.3", linewidth=0.8, animated=True)
        self.clock = self.ax.set_title("t", loc="left", parse_math=False)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        self.clock.set_text("")
        self.canvas.draw()
        self.still = self.canvas.copy_from_bbox(figure.bbox)

    def picture(self, frame: int) -> Image.Image:
        self.canvas.restore_region(self.still)
        indices = [shown[frame] for shown in self.shown]
        if self.map:
            self.map.paint(np.asarray(self.canvas.buffer_rgba()), indices[0])
        with _passing(self.ax):
            for row, (curve, index) in enumerate(zip(self.curves, indices, strict=True)):
                self._add_snapshot(curve, index, row)
        self.cursor.set_xdata([self.times[frame]] * 2)
        self.clock.set_text(self._time_text(self.times[frame], indices))
        for artist in (self.cursor, self.clock):
            artist.draw(self.canvas.get_renderer())
        return Image.frombytes("RGB", self.canvas.get_width_height(), self.canvas.buffer_rgba(), "raw", "RGBX")

    def _peaks(self) -> Array:
        """The greatest density in each frame."""
        pairs = zip(self.curves, self.shown, strict=True)
        return np.max([[curve.result.density[index].max() for index in shown] for curve, shown in pairs], axis=0)

    def _set_stage(self, results: list[Result]) -> None:
        ax = self.ax
        if not self.map:
            for _, label, colour in self.curves:
                ax.plot([], [], color=colour, label=label)
        densities.targets(ax, results)
        densities.frame(ax, *(result.grid for result in results))
        if results[0].grid.ndim == 1:
            top = 1.05 * max(_ceiling(self._peaks(), 2), *(np.max(getattr(result, "target", 0)) for result in results))
            ax.set_ylim(0, top)
            particles.make_room(ax, len(self.rugged))
        if ax.lines:
            ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=min(len(ax.lines), 4))

    def _add_snapshot(self, curve: Curve, index: int, row: int) -> None:
        result, grid = curve.result, curve.result.grid
        if grid.ndim == 1:
            densities.outline(self.ax, grid, result.density[index], color=curve.colour)
            if row in self.rugged:
                particles.rug(self.ax, result.particles[index], curve.colour, self.rugged.index(row))
        elif not self.map:
            coarse = grid.changed(cells=np.minimum(grid.shape, MOST_CONTOUR_CELLS))
            densities.outline(self.ax, coarse, _resized(result.density[index], coarse.shape), color=curve.colour)
        elif "particles" in result.series:
            particles.dots(self.ax, result.particles[index])

    def _time_text(self, t: float, indices: list[int]) -> str:
        """Plain text, since to set mathematics would take longer than the rest of the frame."""
        behind = [
            f"{label} at {result.t[index]:.{self.digits}g}"
            for (result, label, _), index in zip(self.curves, indices, strict=True)
            if result.t[index] < t * (1 - ROUNDING)
        ]
        note = ", ".join(behind) if len(behind) < 3 else f"{len(behind)} results at earlier times"
        return f"t = {t:.{self.digits}g}" + (f"  ({note})" if behind else "")


class _Map:
    """A 2D density, painted straight into the pixels of its panel."""

    def __init__(self, ax: Axes, result: Result, peaks: Array) -> None:
        self.ax, self.result = ax, result
        top = _ceiling(peaks, 1.4)  # less is lost to a saturated colour than to a curve that is cut off
        # A square root keeps a density in sight as it thins out.
        norm = PowerNorm(0.5 if top > 3 * peaks.min() else 1, 0, top)
        self.scale = ScalarMappable(norm, matplotlib.colormaps[MAP_COLOURS].with_extremes(bad=OBSTACLE))
        beside = ax.inset_axes((1.04, 0, 0.04, 1))
        ax.figure.colorbar(self.scale, beside, label="density $q$", extend="max" if peaks.max() > top else "neither")

    def paint(self, canvas: Array, index: int) -> None:
        left, bottom, right, top = np.round(self.ax.bbox.extents).astype(int)
        size, grid = (right - left, top - bottom), self.result.grid
        shares = _resized(self.result.density[index], size)
        if grid.obstacle:
            shares = np.where(_resized(grid.free.astype(float), size) < 0.5, np.nan, shares)
        canvas[::-1][bottom:top, left:right] = self.scale.to_rgba(shares.T, bytes=True)
        for artist in (*self.ax.collections, *self.ax.spines.values()):
            self.ax.draw_artist(artist)


def _ceiling(peaks: Array, headroom: float) -> float:
    """The top of a scale. A brief peak, such as a point mass, may pass it rather than flatten the rest."""
    return float(min(peaks.max(), headroom * np.quantile(peaks[1:], 0.9, method="lower")) or peaks.max())


def _resized(values: Array, shape: tuple[int, ...]) -> Array:
    """Means over the cells of another shape."""
    scale = float(values.max()) or 1.0  # Pillow works in single precision, whose range some units exceed
    image = Image.fromarray((values / scale).astype(np.float32)).resize((shape[1], shape[0]), Image.Resampling.BOX)
    return np.asarray(image, float) * scale


@contextmanager
def _passing(ax: Axes) -> Iterator[None]:
    """What is added to `ax` inside is drawn on the canvas, and then taken off again."""
    before = set(ax.get_children())
    yield
    for artist in ax.get_children():
        if artist not in before:
            ax.draw_artist(artist)
            artist.remove()
