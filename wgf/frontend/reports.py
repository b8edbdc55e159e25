"""A result in words: the summary of a run, and all that `wgf info` prints."""

import textwrap

import numpy as np

from wgf.numerics.arrays import Array
from wgf.results.result import Result
from wgf.results.storage import as_yaml


def summary(result: Result) -> str:
    return "\n".join(f"{label:14}{text}" for label, text in facts(result))


def facts(result: Result) -> list[tuple[str, str]]:
    """The equation, what became of it, and the remarks, each under a label."""
    cells = " x ".join(map(str, result.grid.shape))
    steady = result.t[-1] == np.inf
    steps = f", {count} step{'s' * (count > 1)}" if (count := len(result.steps.get("t", ()))) else ""
    reach = "steady state" if steady else f"{len(result.t)} snapshot{'s' * (len(result.t) > 1)} to t = {result.t[-1]:g}"
    return [
        ("equation", result.equation),
        ("solver", f"{result.method}, {cells} cells{steps}, {reach}"),
        *([("particles", _sampling(result))] if "particles" in result.series else []),
        *(
            (label, _course(result.series[name]))
            for name, label in (("energy", "energy"), ("l1_to_target", "L1 to target"))
            if name in result.series
        ),
        ("mass", _mass(result)),
        *([("first passage", str(result.first_passage()))] if "absorbed" in result.series else []),
        *(_throughput(result) if steady and "sde" in result.config else []),
        *([] if result.complete else [("status", result.status)]),
        *(("remark", remark) for remark in result.remarks),
    ]


def _course(values: Array) -> str:
    return f"{values[0]:.6g} -> {values[-1]:.6g}" if len(values) > 1 else f"{values[0]:.6g}"


def _mass(result: Result) -> str:
    mass = result.mass
    if len(mass) == 1:
        return _course(mass)
    if "absorbed" not in result.series:
        return f"{mass[-1]:.6g}, changed by {np.abs(mass - mass[0]).max():.1e} at most"
    gone = result.absorbed.sum(1)
    return (
        f"{_course(mass)}, with {gone[-1]:.6g} absorbed and {np.abs(mass + gone - mass[0]).max():.1e} unaccounted for"
    )


def _throughput(result: Result) -> list[tuple[str, str]]:
    """The mass that goes round each periodic axis in unit time."""
    grid, current = result.grid, result.current()
    return [
        ("current", f"{grid.integrate(current[..., index]) / axis.length:.6g} along {axis.name}")
        for index, axis in enumerate(grid.axes)
        if axis.periodic
    ]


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
    return (
        f"{result.path}: {result.status}\n{summary(result)}\n\nexperiment\n{experiment}\n{table(diagnostics(result))}"
    )


def table(columns: dict[str, Array]) -> str:
    texts = [[name, *(f"{value:.5g}" for value in values)] for name, values in columns.items()]
    aligned = [[text.rjust(width) for text in column] for column in texts for width in [max(map(len, column))]]
    return "\n".join("  ".join(row) for row in zip(*aligned, strict=True))


def diagnostics(result: Result) -> dict[str, Array]:
    """The columns of a table with a row for each snapshot."""
    columns = {name: values for name, values in result.series.items() if values.ndim == 1}
    for index, axis in enumerate(result.grid.axes):
        columns[f"mean {axis.name}"] = result.mean[:, index]
        columns[f"var {axis.name}"] = result.covariance[:, index, index]
    if "absorbed" in result.series:
        walls = [wall for axis in result.grid.axes for wall in axis.walls]
        for name, wall, gone in zip(result.grid.wall_names, walls, result.absorbed.T, strict=True):
            if wall == "absorbing":
                columns[f"absorbed {name}"] = gone
    return columns
