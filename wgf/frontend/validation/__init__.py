"""A check of a grid solution against particles that never see it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from wgf.driver import Progress, check_memory
from wgf.errors import InputError, SolverError
from wgf.frontend.validation.bias import FEWEST, bias_per_gap, rough_runs
from wgf.frontend.validation.half_spaces import HalfSpaces, cell_excess, noise_bound
from wgf.frontend.validation.outcome import Validation
from wgf.frontend.validation.rebuilding import has_point, rebuild
from wgf.methods import Particles
from wgf.methods.base import Snapshot, Step
from wgf.problem.arrays import Array
from wgf.problem.relaxation import Relaxation
from wgf.result import Result
from wgf.storage import load

__all__ = ["Validation", "validate"]

RISK = 1e-3  # that sampling noise alone passes its bound
STRAY = 1e-3  # a share of the mass that is well below the sampling noise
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
    """
    result = _checkable(source)
    grid, times = result.grid, np.array(result.t)
    method = Particles(seed=seed) if count is None else Particles(count=count, seed=seed)
    if method.count < FEWEST:
        raise InputError(f"{method.count:,} particles cannot measure their own bias; use {FEWEST:,} or more", "count")
    check_memory(grid, method, 0)
    problem, stored = rebuild(result)
    method, runs = _started(method, problem, times, progress)
    noise = noise_bound(method.count, grid.ndim, len(times), RISK)

    rows: list[tuple[float, float, float, float]] = []
    bias, most, failure = 0.0, -1.0, _out_of_reach(problem)
    try:
        for index, (fine, *coarse) in enumerate(islice(runs, 1 if failure else None)):
            density = np.array(result.density[index])
            sets = HalfSpaces(density, grid)
            if index == 0 and has_point(problem.initial):
                # No grid can hold a point mass. All that can be asked is that it was shared among the right cells.
                distance, quadrature = sets.largest(density - problem.start), 0.0
            else:
                distance = sets.largest(density - fine.density)
                quadrature = 2 * sets.largest(cell_excess(density, grid))  # twice, for the terms beyond q''
            if index:
                gap = sets.largest(np.mean([run.density for run in coarse], 0) - fine.density)
                # An error is carried forward, even if the rough runs' has begun to fade.
                bias = max(bias, gap * bias_per_gap(method, grid.ndim))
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


def _started(
    method: Particles, problem: Relaxation, times: Array, progress: Progress | None
) -> tuple[Particles, Iterator[tuple[Snapshot, ...]]]:
    """The best independent sampler that takes the problem, and the snapshots of its main and rough runs together."""

    def start(sampler: str) -> tuple[Particles, Iterator[tuple[Snapshot, ...]]]:
        main = replace(method, sampler=sampler)
        rough = [_snapshots(run, problem, times, None) for run in rough_runs(main)]
        runs = zip(_snapshots(main, problem, times, progress), *rough, strict=True)
        return main, chain([next(runs)], runs)

    for sampler in ("langevin", "mala"):
        with suppress(InputError):  # nonlinear diffusion, or a target with a jump or a hole
            return start(sampler)
    return start("blob")


def _out_of_reach(problem: Relaxation) -> str:
    """Why no sampler can follow this flow, if none can."""
    stray = problem.grid.integrate(problem.start[problem.grid_energy.log_target == -np.inf])
    if stray < STRAY or problem.energy.divergence.limits[1] < np.inf:
        return ""
    return (
        f"{stray:.1%} of the mass starts where the target is 0 and the energy infinite. The equation does not say "
        "how fast it leaves, so no sampler can check that; start inside the target's support, or give the target tails"
    )


def _snapshots(method: Particles, problem: Relaxation, times: Array, progress: Progress | None) -> Iterator[Snapshot]:
    for event in method.relax(problem, times):
        if isinstance(event, Snapshot):
            yield event
        elif progress and isinstance(event, Step):
            progress(event.t, float(times[-1]))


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
    if len(result.t) < 2:
        raise InputError(f"{name} has no snapshot after t = 0 ({result.status}); run it further")
    for t, density in zip(result.t, result.density, strict=True):
        if not np.isfinite(density).all():
            raise InputError(f"{name} is damaged: its density at t = {t:g} is not finite; run it again")
    return result
