"""A run of any sampler: its start, and the snapshots of its particles.

A resumed sampler is set up from the same start as ever, and then takes up its last state. So it makes the very moves
of a run that was never stopped.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from wgf.methods.base import Event, Memo, Snapshot, ticks_of, times_since
from wgf.methods.particles.binning import histogram
from wgf.methods.particles.sampler import Sampler
from wgf.methods.particles.snapshots import diagnose
from wgf.methods.particles.start import draw
from wgf.numerics.arrays import Array
from wgf.problem.problem import Problem
from wgf.problem.relaxation import Relaxation

if TYPE_CHECKING:
    from wgf.methods.particles import Particles


def run(method: "Particles", problem: Problem | Relaxation, times: Array, since: Snapshot | None) -> Iterator[Event]:
    mass = problem.mass if isinstance(problem, Problem) else 1.0

    def snapshot(t: float, memo: Memo) -> Snapshot:
        density = histogram(points, problem.grid, mass)
        diagnostics = diagnose(problem, t, points, density) if method.diagnoses else {"energy": np.nan}
        return Snapshot(t, density, {**diagnostics, "particles": points, **sampler.diagnostics(t)}, memo)

    _name_bad_input(problem, times)
    points = draw(problem.initial, problem.grid, method.count, np.random.default_rng([method.seed or 0, 0]))
    sampler = _sampler(method, problem, points, times)
    if since:
        points[:] = since.diagnostics["particles"]
        sampler.resume(since)
    else:
        yield snapshot(0.0, {})
    for start, stop in pairwise(times_since(times, since).tolist()):
        yield from sampler.advance(start, stop)
        yield snapshot(stop, sampler.memo())


def _name_bad_input(problem: Problem | Relaxation, times: Array) -> None:
    """Lay the problem on the user's grid, where a fault is told by its key, before a sampler meets it elsewhere."""
    if isinstance(problem, Relaxation):
        energy, _ = problem.grid_energy, problem.start
        ticks_of(times, energy.scale / energy.unit**2, energy.divergence.curvature)
    else:
        with np.errstate(invalid="ignore", over="ignore"):  # empty cells may pull without bound
            problem.fluxes.at(problem.shares, 0.0)


def _sampler(method: "Particles", problem: Problem | Relaxation, points: Array, times: Array) -> Sampler:
    """Each is imported when it is needed, as it brings other methods and their kernels with it."""
    name, step, seed, end = method.sampler_for(problem), method.step, method.seed or 0, float(times[-1])
    if name == "probability-flow":
        from wgf.methods.particles.probability_flow import ProbabilityFlow

        return ProbabilityFlow(problem, points, step, seed, times)
    if isinstance(problem, Problem):
        from wgf.methods.particles.walk import Walk

        return Walk(problem, points, step, seed, end)
    if name == "blob":
        from wgf.methods.particles.blob import Blob

        return Blob(problem, points, step, seed, end)
    from wgf.methods.particles.langevin import Langevin, Mala

    return (Mala if name == "mala" else Langevin)(problem, points, step, seed, end)
