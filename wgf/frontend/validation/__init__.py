"""A check of a grid solution against particles that never see it."""

import os
from itertools import islice

import numpy as np

from wgf.driver.journal import Progress
from wgf.driver.room import check_memory
from wgf.errors import InputError, SolverError
from wgf.frontend.validation.bias import FEWEST, bias_from
from wgf.frontend.validation.half_spaces import HalfSpaces, cell_excess, noise_bound
from wgf.frontend.validation.outcome import Validation
from wgf.frontend.validation.rebuilding import has_point, rebuild
from wgf.frontend.validation.trials import out_of_reach, settling_time, started
from wgf.methods import Particles
from wgf.numerics.arrays import Array
from wgf.results.result import Result
from wgf.results.storage import load

__all__ = ["Validation", "validate"]

RISK = 1e-3  # that sampling noise alone passes its bound
SAMPLE = 1000


def validate(
    source: Result | str | os.PathLike[str],
    *,
    count: int | None = None,
    seed: int | None = None,
    progress: Progress | None = None,
) -> Validation:
    """Run `count` particles on the problem that a result records, and compare the two at every snapshot.

    The threshold is a bound on the sampling noise, plus the sampler's bias as rougher runs show it, plus what
    values at cell centres leave open about the cells' masses. Without a `seed` one is drawn. The outcome is true
    if they agree, and prints as `wgf validate` does. `progress(t, end)` is called after each time step.

    For a steady state the particles start from the stored density, and must keep it.
    """
    result = _checkable(source)
    grid, times = result.grid, np.array(result.t)
    method = Particles(seed=seed) if count is None else Particles(count=count, seed=seed)
    if method.count < FEWEST:
        raise InputError(f"{method.count:,} particles cannot measure their own bias; use {FEWEST:,} or more", "count")
    check_memory(grid, method, 0)
    problem, stored = rebuild(result)
    if steady := times[0] == np.inf:
        times = settling_time(problem) * np.array([0, 1 / 16, 1 / 4, 1])
    method, runs = started(method, problem, times, progress)
    noise = noise_bound(method.count, grid.ndim, len(times), RISK, grid.absorbing)

    rows: list[tuple[float, float, float, float]] = []
    bias, most, failure = 0.0, -1.0, out_of_reach(problem)
    try:
        for index, (fine, *coarse) in enumerate(islice(runs, 1 if failure else None)):
            density = result.density[0 if steady else index] / problem.mass
            found, *rough = (run.density / problem.mass for run in (fine, *coarse))
            sets = HalfSpaces(density, grid)
            if index == 0 and has_point(problem.initial):
                # No grid can hold a point mass. All that can be asked is that it was shared among the right cells.
                distance, quadrature = sets.largest(density - problem.start / problem.mass), 0.0
            else:
                distance = sets.largest(density - found)
                quadrature = 2 * sets.largest(cell_excess(density, grid))  # twice, for the terms beyond q''
            if index:
                # An error is carried forward, even if the rough runs' has begun to fade.
                bias = max(bias, bias_from([each - found for each in rough], sets.largest, method, problem))
                if grid.absorbing:
                    gone, *roughly = (np.divide(run.diagnostics["absorbed"], problem.mass) for run in (fine, *coarse))
                    distance = max(distance, _largest(result.absorbed[index] / problem.mass - gone))
                    bias = max(bias, bias_from([each - gone for each in roughly], _largest, method, problem))
            rows.append((fine.t, distance, bias, quadrature))
            if (ratio := distance / (noise + bias + quadrature)) > most:
                sample = np.asarray(fine.diagnostics["particles"])[:SAMPLE].copy()
                # A start that agrees says nothing of the flow, so any later snapshot takes its place.
                most, worst = ratio if index or ratio > 1 else -1.0, (index, fine.density, sample)
    except SolverError as error:
        failure = f"the {method.sampler} sampler stopped after t = {rows[-1][0]:g}: {error}"
    t, distances, biases, quadratures = np.array(rows).T
    return Validation(
        result,
        str(method.sampler),
        method.count,
        method.seed or 0,
        t,
        distances,
        noise,
        biases,
        quadratures,
        *worst,
        stored,
        failure,
    )


def _largest(shares: Array) -> float:
    return float(abs(shares).max())


def _checkable(source: Result | str | os.PathLike[str]) -> Result:
    if not isinstance(source, Result | str | os.PathLike):
        raise InputError(f"expected a result or the path of one, got a {type(source).__name__}")
    result = source if isinstance(source, Result) else load(source)
    name = result.path or "the result"
    if result.method == Particles.name:
        raise InputError(
            f"{name} was made by particles, so particles are no independent check of it; "
            "run the experiment with solver.method finite-volume, and use `wgf compare` on the two"
        )
    if result.t[-1] == 0:
        raise InputError(f"{name} has no snapshot after t = 0 ({result.status}); run it further")
    for t, density in zip(result.t, result.density, strict=True):
        if not np.isfinite(density).all():
            raise InputError(f"{name} is damaged: its density at t = {t:g} is not finite; run it again")
    if result.grid.absorbing and not np.isfinite(result.absorbed).all():
        raise InputError(f"{name} is damaged: the mass that it has absorbed is not finite; run it again")
    return result
