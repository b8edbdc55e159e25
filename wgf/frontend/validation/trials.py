"""The runs of particles that a validation compares a result with."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from wgf.driver.journal import Progress
from wgf.errors import InputError
from wgf.frontend.validation.bias import rough_runs
from wgf.methods import Particles
from wgf.methods.base import Snapshot, Step
from wgf.methods.dispatch import evolve
from wgf.numerics.arrays import Array
from wgf.problem.problem import FEATURES, Problem
from wgf.problem.reduction import Reduction

STRAY = 1e-3  # a share of the mass that is well below the sampling noise

Runs = Iterator[tuple[Snapshot, ...]]


class _Bare(Particles):
    diagnoses = False  # which cost more than the steps on a fine grid, and play no part here


def started(method: Particles, problem: Problem, times: Array, progress: Progress | None) -> tuple[Particles, Runs]:
    """The best independent sampler that takes the problem, and the snapshots of its main and rough runs together."""
    if missing := sorted(problem.features & method.lacks):
        raise InputError(
            f"particles cannot follow {' or '.join(FEATURES[name] for name in missing)}, so they cannot check this "
            "result; run it again with more cells, and use `wgf compare` on the two"
        )
    # Of a single divergence, langevin refuses nonlinear diffusion, and a target with a jump or a hole.
    for sampler in ("langevin", "mala", "blob") if Reduction.of(problem) else (method.sampler_for(problem),):
        main = _Bare(sampler, method.count, seed=method.seed)
        rough = [_snapshots(run, problem, times, None) for run in rough_runs(main, problem)]
        runs = zip(_snapshots(main, problem, times, progress), *rough, strict=True)
        try:
            return main, chain([next(runs)], runs)
        except InputError as error:
            refusal = error.message
    raise InputError(f"no sampler can check this result: {refusal}")


def out_of_reach(problem: Problem) -> str:
    """Why no sampler can follow this flow, if none can."""
    if not (reduction := Reduction.of(problem)):
        return ""
    relaxation = reduction.relaxation
    stray = problem.grid.integrate(relaxation.start[relaxation.grid_energy.log_target == -np.inf])
    if stray < STRAY or relaxation.energy.divergence.limits[1] < np.inf:
        return ""
    return (
        f"{stray:.1%} of the mass starts where the target is 0 and the energy infinite. The equation does not say "
        "how fast it leaves, so no sampler can check that; start inside the target's support, or give the target tails"
    )


def settling_time(problem: Problem) -> float:
    """The time in which mass hopping between the cells of the start would wander over its variance on some axis."""
    grid, fluxes = problem.grid, problem.fluxes
    shares = problem.start * (grid.cell_volume / problem.mass)
    flow, faces, rates = fluxes.at(shares.ravel(), 0.0), fluxes.faces, []
    hops = abs(flow.up) * shares.flat[faces.low] + abs(flow.down) * shares.flat[faces.high]
    for axis, x, part in zip(grid.axes, grid.mesh, faces.by_axis, strict=True):
        variance = (shares * (x - (shares * x).sum()) ** 2).sum()
        rates.append(hops[part].sum() / 2 / (variance / axis.width**2 + 1))
    return 1 / float(max(rates) or 1)


def _snapshots(method: Particles, problem: Problem, times: Array, progress: Progress | None) -> Iterator[Snapshot]:
    for event in evolve(method, problem, times):
        if isinstance(event, Snapshot):
            yield event
        elif progress and isinstance(event, Step):
            progress(event.t, float(times[-1]))
