"""A steady state that does not depend on the way there: by a few implicit steps of ever greater length."""

from collections.abc import Iterator

import numpy as np

from wgf.errors import InputError, SolverError
from wgf.methods.base import Busy, Event, Step
from wgf.methods.diagnostics import general_snapshot
from wgf.methods.finite_volume import cell_update
from wgf.methods.finite_volume.coupled import CoupledNewton
from wgf.methods.finite_volume.follower import FOREVER
from wgf.problem.problem import Problem

MOST_STEPS = 400


def steady_state(problem: Problem, tolerance: float) -> Iterator[Event]:
    grid, faces, newton = problem.grid, problem.fluxes.faces, CoupledNewton(problem, 0.0, tolerance)
    start = problem.start.reshape(-1) * (grid.cell_volume / problem.mass)
    if "sde" in problem.features and not problem.fluxes.diffuses:
        raise InputError("without diffusion the density need not settle; give an `end`, or some diffusion", "time")
    q, rooms, aim = start, not newton.growth, min(tolerance / 100, 1e-7)
    newton.rate(q.copy(), 0.0)
    tau, factor, count = (
        (1.0 if problem.fluxes.terms or newton.growth else 1e3 * max(grid.shape) ** 2) / _speed(newton, q),
        1e3,
        0,
    )
    for _ in range(MOST_STEPS):
        trial, far = q.copy(), tau * _speed(newton, q) > FOREVER
        for term in problem.fluxes.terms if q is start else ():
            cell_update.soften(trial, term.divergence, term.log_target, tau * term.scale * problem.fluxes.weight.max())
        trial *= grid.free.reshape(-1)
        accuracy = aim if tau * _speed(newton, q) > 1e6 * max(grid.shape) ** 2 else 1e-3
        converged = newton.solve(trial, q, tau, 0.0, accuracy, accuracy)
        count += newton.iterations
        yield Busy()
        if not converged:
            tau, factor = tau / 10, max(factor**0.5, 3)
            continue
        q = faces.scaled(trial, 0.0, start, rooms)[0]
        if far:
            density = q.reshape(grid.shape) * (problem.mass / grid.cell_volume)
            yield Step(np.inf, {"iterations": count})
            yield general_snapshot(problem, np.inf, density)
            return
        tau, factor = tau * factor, min(factor**2, 1e6) if newton.iterations < 4 else factor
    raise SolverError("the steady state was not found; follow the flow to a late `end` instead")


def _speed(newton: CoupledNewton, q: np.ndarray) -> float:
    return float((newton.outflow * q).sum()) + 1e-250
