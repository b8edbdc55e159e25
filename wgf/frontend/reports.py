"""A result in words: the summary of a run, and all that `wgf info` prints."""

import textwrap

import numpy as np

from wgf.problem.arrays import Array
from wgf.result import Result
from wgf.storage import as_yaml


def summary(result: Result) -> str:
    """The equation, what became of it, and the remarks."""
    cells = " x ".join(map(str, result.grid.shape))
    steps = f", {len(result.steps['t'])} steps" if result.steps else ""
    lines = [
        ("equation", result.equation),
        ("solver", f"{result.method}, {cells} cells{steps}, {len(result.t)} snapshots to t = {result.t[-1]:g}"),
        *([("particles", _sampling(result))] if "particles" in result.series else []),
        *(
            (label, f"{result.series[name][0]:.6g} -> {result.series[name][-1]:.6g}")
            for name, label in (("energy", "energy"), ("l1_to_target", "L1 to target"))
            if name in result.series
        ),
        ("mass", f"{result.mass[-1]:.6g}, changed by {np.abs(result.mass - result.mass[0]).max():.1e} at most"),
        *([] if result.complete else [("status", result.status)]),
        *(("remark", remark) for remark in result.remarks),
    ]
    return "\n".join(f"{label:14}{text}" for label, text in lines)


def _sampling(result: Result) -> str:
    solver = result.config["solver"]
    text = f"{solver['count']:,} by {solver['sampler']}, seed {solver['seed']}"
    if len(result.steps.get("acceptance", ())):
        # A row may stand for a batch of steps, so each counts for the time that it covers.
        rate = np.average(result.steps["acceptance"], weights=np.diff(result.steps["t"], prepend=0))
        text += f", acceptance rate {rate:.2%}"
    return text


def details(result: Result) -> str:
    """The summary, the experiment and a table of the diagnostics."""
    experiment = textwrap.indent(as_yaml(result.config), "  ")
    return f"{result.path}: {result.status}\n{summary(result)}\n\nexperiment\n{experiment}\n{table(_columns(result))}"


def table(columns: dict[str, Array]) -> str:
    texts = [[name, *(f"{value:.5g}" for value in values)] for name, values in columns.items()]
    aligned = [[text.rjust(width) for text in column] for column in texts for width in [max(map(len, column))]]
    return "\n".join("  ".join(row) for row in zip(*aligned, strict=True))


def _columns(result: Result) -> dict[str, Array]:
    columns = {name: values for name, values in result.series.items() if values.ndim == 1}
    for index, axis in enumerate(result.grid.axes):
        columns[f"mean {axis.name}"] = result.mean[:, index]
        columns[f"var {axis.name}"] = result.covariance[:, index, index]
    return columns
