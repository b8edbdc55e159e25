#!/usr/bin/env python3
"""Remake the figures in docs/images from the shipped experiments of the same names."""

import argparse
import io
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from PIL import Image

import wgf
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


FIGURES = {draw.__name__: draw for draw in (double_well, jko)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(FIGURES)}; default all")
    names = parser.parse_args().names or FIGURES
    if unknown := set(names) - set(FIGURES):
        parser.error(f"no figure is called {', '.join(unknown)}; see --help")
    plt.switch_backend("agg")
    for name in names:
        picture, path = io.BytesIO(), ROOT / "docs" / "images" / f"{name}.png"
        FIGURES[name](ROOT / "configs" / f"{name}.yaml").savefig(picture, dpi=135)
        # A palette keeps the file small.
        Image.open(picture).convert("RGB").quantize().save(path, optimize=True)
        print(f"Wrote {path}")


if __name__ == "__main__":
    main()
