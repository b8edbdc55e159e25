"""When and where mass leaves through absorbing walls."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wgf.errors import InputError
from wgf.numerics.jumps import dwelling
from wgf.problem.arrays import Array
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem


@dataclass(frozen=True)
class FirstPassage:
    """`survival` is the share of the mass still inside at each time step `t`, and `absorbed` that gone by each wall.

    `probabilities`, by wall, and `mean_time` count the mass that is still inside at the end too, unless that is more
    than can be foreseen: then `unforeseen` is its share, the probabilities are those so far, and the mean is NaN.
    """

    t: Array
    survival: Array
    absorbed: dict[str, Array]
    probabilities: dict[str, float]
    mean_time: float
    unforeseen: float

    def __str__(self) -> str:
        odds = ", ".join(f"{wall} {share:.6g}" for wall, share in self.probabilities.items())
        if self.unforeseen:
            return f"{odds} so far; {self.unforeseen:.3g} is still inside, so run longer for the mean exit time"
        return f"{odds}; mean exit time {self.mean_time:.6g}"


def first_passage(
    grid: Grid, series: Mapping[str, Array], steps: Mapping[str, Array], arrays: Mapping[str, Array]
) -> FirstPassage:
    if "absorbed" not in series:
        raise InputError("no wall of this run absorbs; set one, as in boundary: {x: [absorbing, no-flux]}")
    mass, walls = series["mass"][0], [wall for axis in grid.axes for wall in axis.walls]
    names = {index: name for index, name in enumerate(grid.wall_names) if walls[index] == "absorbing"}
    t, gone = series["t"], series["absorbed"] / mass
    if len(steps.get("t", ())):  # a killed run has none
        kept = steps["t"] <= t[-1]
        rows = np.transpose([steps[step_key(name)][kept] for name in grid.wall_names]) / mass
        t, gone = np.append(0, steps["t"][kept]), np.vstack([gone[:1], rows])
    survival, left = np.maximum(1 - gone.sum(1), 0), series["mass"][-1] / mass
    odds, wait = (
        _outlook(grid, series["density"][-1] * grid.cell_volume / mass, arrays)
        if "rates" in arrays
        else _tail(t, gone, left)
    )
    mean = series["time_inside"][-1] + wait
    probabilities = {name: float(gone[-1, index] + odds[index]) for index, name in names.items()}
    absorbed = {name: gone[:, index] for index, name in names.items()}
    return FirstPassage(t, survival, absorbed, probabilities, float(mean), float(left) if np.isnan(mean) else 0.0)


def fixed_rates(problem: Problem) -> dict[str, Array]:
    """The rates between cells and out by each wall, if some wall absorbs and they never change."""
    if not problem.grid.absorbing or problem.fisher_rao or problem.fluxes.terms or not problem.fluxes.steady_rates:
        return {}
    grid, faces = problem.grid, problem.fluxes.faces
    flow = problem.fluxes.at(np.zeros(grid.size), 0.0)
    rates, leaks = faces.by_cell(flow.up, flow.down)
    return {"rates": rates, "leaks": leaks.reshape(-1, *rates.shape[2:])}


def step_key(wall: str) -> str:
    """The name under `/steps` of the mass gone so far by a wall."""
    return f"absorbed_{wall.replace('-', '_')}"


def _tail(t: Array, gone: Array, left: float) -> tuple[Array, float]:
    """A small remainder is taken to leave as the last mass did."""
    if left < 1e-9:
        return np.zeros(gone.shape[1]), 0.0
    remaining = left + (gone[-1] - gone).sum(1)
    earlier = np.flatnonzero(remaining > 2 * left)
    if left > 1e-3 or not len(earlier):
        return np.zeros(gone.shape[1]), np.nan
    k = earlier[-1]
    return left * (gone[-1] - gone[k]) / (remaining[k] - left), left * (t[-1] - t[k]) / np.log(remaining[k] / left)


def _outlook(grid: Grid, shares: Array, arrays: Mapping[str, Array]) -> tuple[Array, float]:
    """Where the equation is linear and fixed, one solve gives the time that the remainder spends in each cell."""
    stay = dwelling(grid, arrays["rates"], arrays["leaks"], shares)
    odds = (arrays["leaks"] * stay).reshape(len(arrays["leaks"]), -1).sum(1)
    trapped = shares.sum() - odds.sum() > 1e-6
    return odds, np.inf if trapped else float(stay.sum())
