"""The steady state of an SDE: by a few implicit steps of ever greater length."""

from collections.abc import Generator

import numpy as np

from wgf.errors import InputError, SolverError
from wgf.methods.base import Busy
from wgf.methods.finite_volume.coupled import CoupledNewton
from wgf.methods.finite_volume.rest import FOREVER
from wgf.numerics.arrays import Array
from wgf.numerics.jumps import endless
from wgf.problem.problem import Problem

MOST_STEPS = 200
DEEP = 1e-8  # of the peak: across a valley this low, round-off may outweigh the flux


def driven_state(problem: Problem, tolerance: float) -> Generator[Busy, None, Array]:
    from scipy import ndimage

    grid, faces, diffusion = problem.grid, problem.fluxes.faces, problem.fluxes.diffusion
    if not diffusion.any():
        raise InputError("without diffusion the density need not settle; give an `end`, or some diffusion", "time")
    start, newton = problem.shares, CoupledNewton(problem, 0.0, tolerance)
    # Where mass can go anywhere in its room the start does not matter, and an even one shows every well.
    even = faces.scaled(faces.free.reshape(-1).astype(float), 0.0, start, True)[0] if diffusion.all() else start
    q = yield from _settled(problem, newton, even, tolerance / 10, FOREVER[grid.ndim])
    wells = ndimage.label(q.reshape(grid.shape) > DEEP * q.max(), np.ones((3,) * grid.ndim))[1]
    if wells > (1 if faces.rooms is None else faces.rooms.max() + 1):
        q = yield from _settled(
            problem, newton, _eliminated(problem, start), tolerance / 10, 1e5 * max(grid.shape) ** 2
        )
    return q


def _settled(
    problem: Problem, newton: CoupledNewton, q: Array, aim: float, forever: float
) -> Generator[Busy, None, Array]:
    """The state after `forever` times the time that mass takes to leave a cell."""
    newton.rate(q.copy(), 0.0)
    speed = float((newton.outflow * q).sum())
    length, factor = min(1e6 * max(problem.grid.shape) ** 2, forever), 1e6
    for _ in range(MOST_STEPS):
        trial, accuracy = q.copy(), aim if length == forever else 100 * aim
        converged = newton.solve(trial, q, length / speed, 0.0, accuracy, accuracy)
        yield Busy()
        if not converged:
            length, factor = length / 1e3, max(factor**0.5, 10)
            continue
        q = problem.fluxes.faces.scaled(trial, 0.0, q, True)[0]
        if length == forever:
            return q
        length, factor = min(length * factor, forever), factor**2 if newton.iterations < 4 else factor
    raise SolverError("the steady state was not found; follow the flow to a late `end` instead")


def _eliminated(problem: Problem, start: Array) -> Array:
    """The end of the flow at the unlimited rates."""
    flow, faces = problem.fluxes.at(start, 0.0), problem.fluxes.faces
    return faces.scaled(
        endless(problem.grid.axes, faces.free, *faces.by_cell(flow.up, flow.down), start), 0.0, start, True
    )[0]
