#!/usr/bin/env python3
"""Remake the figures in docs/images; most show the shipped experiment of the same name."""

import argparse
import io
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

import wgf
from wgf.descent import gradient_flow, minimize
from wgf.frontend.plots.style import PAGE_WIDTH, PALETTE, STYLE, TARGET, time_label

ROOT = Path(__file__).parents[1]


def double_well(config: Path) -> Figure:
    return wgf.run(config).plot()


def jko(config: Path) -> Figure:
    """Each step over the flow at the same time, and the energy of both."""
    steps = wgf.run(config)
    between = 20  # snapshots of the flow in each step
    flow = wgf.run(config, overrides={"solver": {}, "time.snapshots": between * (len(steps.t) - 1) + 1})
    label = rf"JKO, $\tau = {steps.config['solver']['step']:g}$"
    with plt.rc_context(STYLE):
        figure, panels = plt.subplot_mosaic([[1, 2, "energy"], [3, 4, "energy"]], figsize=(PAGE_WIDTH, 3.4))
        for k in range(1, 5):
            ax = panels[k]
            ax.fill_between(steps.x, steps.density[k - 1], color="0.88", linewidth=0, label="before the step")
            ax.plot(steps.x, steps.density[k], color=PALETTE[1], label=label)
            ax.plot(flow.x, flow.density[between * k], color=PALETTE[0], label="continuous flow")
            ax.plot(steps.x, steps.target, label="target $p$", **TARGET)
            ax.set(title=f"step {k}, {time_label(steps.t[k])}", xlabel="$x$", ylabel="density $q$")
            ax.set(xlim=(-5.5, 3.5), ylim=(0, 1.15 * steps.density[1:].max()))
            ax.label_outer()
        figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
        ax = panels["energy"]
        ax.semilogy(flow.t, flow.energy, color=PALETTE[0])
        ax.semilogy(steps.t, steps.energy, "o", color=PALETTE[1], markersize=4)
        ax.set(xlabel="$t$", ylabel="energy $F[q]$")
        ax.grid(color="0.92", linewidth=0.6)
    return figure


def descent(_: Path) -> Figure:
    """One energy in several metrics: for a point above, and for a density below."""
    with plt.rc_context(STYLE):
        figure, (above, below) = plt.subplots(2, 3, figsize=(PAGE_WIDTH, 4.6), height_ratios=[5, 4])
        _descents_of_a_point(*above)
        _descents_of_a_density(*below)
    return figure


def _descents_of_a_point(norms: Axes, spheres: Axes, steps: Axes) -> None:
    def f(x: np.ndarray) -> np.ndarray:
        return (2 * x[0] ** 2 + 2 * x[0] * x[1] + x[1] ** 2) / 2

    def path(ax: Axes, colour: int, label: str, start: list[float], **options: Any) -> None:
        ax.plot(*minimize(f, start, **options).path.T, "o-", color=PALETTE[colour], label=label, markersize=2.5)

    mesh, angles = np.mgrid[-1.5:1.5:101j, -1.5:1.5:101j], np.linspace(0, 2 * np.pi, 401)
    for ax, title in ((norms, "(a) norms"), (spheres, "(b) spheres"), (steps, "(c) proximal steps")):
        ax.contour(*mesh, np.sqrt(f(mesh)), 10, colors="0.88", linewidths=0.6)
        ax.set(title=title, xlabel="$x_1$", ylabel="$x_2$", aspect="equal", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    for colour, (p, name) in enumerate(((1, "1"), (2, "2"), (np.inf, r"\infty"))):
        path(norms, colour, f"$p = {name}$", [0.7, 1.3], norm=p, step=0.3 * 0.92 ** np.arange(9))
    for colour, p in enumerate((1.3, 2, 6)):
        circle = np.array([np.cos(angles), np.sin(angles)])
        spheres.plot(*circle / np.linalg.norm(circle, p, 0), color=PALETTE[colour], linewidth=0.5)
        path(spheres, colour, f"$p = {p}$", [1, 0.9], norm=p, sphere=True, step=0.4 * 0.85 ** np.arange(14))
    steps.plot(*gradient_flow(f, [0.7, 1.3], np.linspace(0, 12, 400)).T, label="flow", **TARGET)
    path(steps, 0, "gradient", [0.7, 1.3], step=0.65, maxiter=10)
    path(steps, 1, "proximal", [0.7, 1.3], step=0.65, maxiter=10, proximal=True)
    norms.legend(loc="lower left")
    spheres.legend(loc="center")
    steps.legend(loc="lower right")


def _descents_of_a_density(growth: Axes, transport: Axes, steps: Axes) -> None:
    flow = wgf.FDivergence(target=wgf.Gaussian(2, 0.5)), wgf.Mixture([(0.98, wgf.Gaussian(-2, 0.3)), (0.02, "uniform")])
    grid, times = wgf.Grid(x=(-4.5, 4.5), cells=360), np.array([0.25, 0.5, 1])
    runs = {
        "(d) Fisher-Rao": (growth, wgf.solve(*flow, grid, times, geometry="fisher-rao")),
        "(e) Wasserstein": (transport, wgf.solve(*flow, grid, times)),
        r"(f) JKO, $\tau = 0.25$": (steps, wgf.solve(*flow, grid, times, wgf.JKO(step=0.25))),
    }
    for title, (ax, result) in runs.items():
        result.plot(ax=ax)
        ax.set(title=title, ylim=(0, 0.8))
        ax.legend().remove()
    steps.figure.legend(*steps.get_legend_handles_labels(), loc="outside lower center", ncols=5)


FIGURES = {draw.__name__: draw for draw in (double_well, jko, descent)}


def save_small(figure: Figure, path: Path, dpi: int) -> None:
    """A palette keeps the file small."""
    picture = io.BytesIO()
    figure.savefig(picture, dpi=dpi)
    plt.close(figure)
    Image.open(picture).convert("RGB").quantize().save(path, optimize=True)
    print(f"Wrote {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(FIGURES)}; default all")
    names = parser.parse_args().names or FIGURES
    if unknown := set(names) - set(FIGURES):
        parser.error(f"no figure is called {', '.join(unknown)}; see --help")
    plt.switch_backend("agg")
    for name in names:
        save_small(FIGURES[name](ROOT / "configs" / f"{name}.yaml"), ROOT / "docs" / "images" / f"{name}.png", dpi=135)


if __name__ == "__main__":
    main()
