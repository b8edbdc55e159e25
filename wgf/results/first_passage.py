"""When and where mass leaves through absorbing walls."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wgf.errors import InputError
from wgf.methods.base import step_key
from wgf.numerics.arrays import Array
from wgf.numerics.jumps import dwelling
from wgf.problem.discrete.faces import Faces
from wgf.problem.discrete.limited import stationary
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem

DOUBT = 3e-4  # of the mean exit time, that a guess at the remainder may leave
LATER = 1 + np.geomspace(1e-3, 1e12, 24)  # multiples of the end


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
    odds, wait = _tail(t, gone, left, inside := float(series["time_inside"][-1]))
    if "rates" in arrays:
        foreseen = _outlook(grid, series["density"][-1] * grid.cell_volume / mass, arrays, inside)
        if series["t"][-1] >= arrays["since"][0]:
            odds, wait = foreseen
        elif not abs(foreseen[1] - wait) < DOUBT * inside:
            odds, wait = 0 * odds, np.nan
    mean = inside + wait
    probabilities = {name: float(gone[-1, index] + odds[index]) for index, name in names.items()}
    absorbed = {name: gone[:, index] for index, name in names.items()}
    return FirstPassage(t, survival, absorbed, probabilities, float(mean), float(left) if np.isnan(mean) else 0.0)


def final_rates(problem: Problem, end: float) -> dict[str, Array]:
    """The rates at which a faint remainder moves between cells and out by each wall at the `end`, if it is linear.

    `since` is the time from which they hold for any mass and for good, as far as a range of later times can tell.
    """
    if not problem.grid.absorbing or problem.fisher_rao or problem.fluxes.terms:
        return {}
    fluxes = problem.fluxes

    def at(t: float) -> tuple[Array, Array]:
        flow = fluxes.at(np.zeros(problem.grid.size), t)
        return fluxes.faces.by_cell(flow.up, flow.down)

    (rates, leaks), lasting = at(end), not (fluxes.energy and fluxes.energy.convolution)
    if lasting and "time" in problem.features:
        try:
            lasting = all(all(map(np.array_equal, at(end * later), (rates, leaks))) for later in LATER)
        except InputError:  # the formula has no value then
            lasting = False
    since = end * ("time" in problem.features) if lasting else np.inf
    return {"rates": rates, "leaks": leaks.reshape(-1, *rates.shape[2:]), "since": np.array([since])}


def _tail(t: Array, gone: Array, left: float, inside: float) -> tuple[Array, float]:
    """A small remainder is taken to leave as the last mass did, if a slower decay could hardly change the mean."""
    nothing = np.zeros(gone.shape[1])
    if left < 1e-12:
        return nothing, 0.0
    remaining = left + np.maximum((gone[-1] - gone).sum(1), 0)
    if left > 1e-3 or remaining[0] < 4 * left:
        return nothing, np.nan
    quarter, half = np.interp(-np.log([4 * left, 2 * left]), -np.log(remaining), t)
    wait, slowing = left * (t[-1] - half) / np.log(2), (t[-1] - half) / (half - quarter)
    # If each halving goes on to take so much longer than the last, the waits sum to this many times the exponential's.
    if not (slowing < 1.9 and wait * abs(slowing / (2 - slowing) - 1) < DOUBT * inside):
        return nothing, np.nan
    k = np.flatnonzero(remaining > 2 * left)[-1]
    return left * (gone[-1] - gone[k]) / (remaining[k] - left), wait


def _outlook(grid: Grid, shares: Array, arrays: Mapping[str, Array], inside: float) -> tuple[Array, float]:
    """At fixed rates, a stationary problem gives the time that the remainder spends in each cell."""
    faces, odds, trapped = Faces(grid, grid.free), np.zeros(2 * grid.ndim), 0.0

    def dwell(rates: Array, leaks: Array) -> Array:
        nonlocal trapped
        stay, trapped = dwelling(grid.axes, grid.free, rates, leaks, shares)
        odds[: len(leaks)] = leaks @ stay
        return stay

    up, down = faces.by_face(arrays["rates"], arrays["leaks"])
    stay, doubt = stationary(faces, up, down, dwell, DOUBT / 30, inside)
    if trapped <= 1e-9 and not doubt <= DOUBT * (inside + stay.sum()):
        return 0 * odds, np.nan
    odds *= max(shares.sum() - trapped, 0) / (odds.sum() or 1)
    return odds, np.inf if trapped > 1e-9 else float(stay.sum())
