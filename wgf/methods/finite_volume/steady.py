"""The steady state of an SDE: by a few implicit steps of ever greater length."""

from collections.abc import Generator

import numpy as np

from wgf.errors import InputError, SolverError
from wgf.methods.base import Busy
from wgf.methods.finite_volume.coupled import CoupledNewton
from wgf.methods.finite_volume.rest import FOREVER
from wgf.numerics.arrays import Array
from wgf.numerics.jumps import endless
from wgf.problem.discrete.faces import Faces
from wgf.problem.discrete.limited import stationary
from wgf.problem.problem import Problem

MOST_STEPS = 200
DEEP = 1e-8  # of the peak: across a valley this low, round-off may outweigh the flux


def driven_state(problem: Problem, tolerance: float) -> Generator[Busy, None, Array]:
    grid, faces, diffusion = problem.grid, problem.fluxes.faces, problem.fluxes.diffusion
    if not diffusion.any():
        raise InputError("without diffusion the density need not settle; give an `end`, or some diffusion", "time")
    start, newton = problem.shares, CoupledNewton(problem, 0.0, tolerance)
    # Where mass can go anywhere in its room the start does not matter, and an even one shows every well.
    even = faces.scaled(faces.free.reshape(-1).astype(float), 0.0, start, True)[0] if diffusion.all() else start
    q = yield from _settled(problem, newton, even, tolerance / 10, FOREVER[grid.ndim])
    if _parted(faces, q):
        weighed = _eliminated(problem, start, tolerance / 10)
        q = yield from _settled(problem, newton, weighed, tolerance / 10, 1e5 * max(grid.shape) ** 2)
    return q


def _parted(faces: Faces, q: Array) -> bool:
    """Does some room hold wells with a deep valley between them?"""
    from scipy import ndimage

    wells = ndimage.label(q.reshape(faces.grid.shape) > DEEP * q.max(), np.ones((3,) * faces.grid.ndim))[1]
    return bool(wells > (1 if faces.rooms is None else faces.rooms.max() + 1))


def _settled(
    problem: Problem, newton: CoupledNewton, q: Array, aim: float, forever: float
) -> Generator[Busy, None, Array]:
    """The state after `forever` times the time that mass takes to leave a cell, or a late one that is parted."""
    newton.rate(q.copy(), 0.0)
    speed = float((newton.outflow * q).sum())
    length = late = min(1e6 * max(problem.grid.shape) ** 2, forever)
    factor = 1e6
    for _ in range(MOST_STEPS):
        trial, accuracy = q.copy(), aim if length == forever else 100 * aim
        converged = newton.solve(trial, q, length / speed, 0.0, accuracy, accuracy)
        yield Busy()
        if not converged:
            length, factor = length / 1e3, max(factor**0.5, 10)
            continue
        q = problem.fluxes.faces.scaled(trial, 0.0, q, True)[0]
        if length == forever or (length >= late and _parted(problem.fluxes.faces, q)):
            return q
        length, factor = min(length * factor, forever), factor**2 if newton.iterations < 4 else factor
    raise SolverError("the steady state was not found; follow the flow to a late `end` instead")


def _eliminated(problem: Problem, start: Array, aim: float) -> Array:
    """The end of the flow, by an elimination that weighs wells behind any barrier."""
    flow, faces = problem.fluxes.at(np.zeros_like(start), 0.0), problem.fluxes.faces

    def end(rates: Array, leaks: Array) -> Array:
        return faces.scaled(endless(problem.grid.axes, faces.free, rates, leaks, start), 0.0, start, True)[0]

    return stationary(faces, flow.up, flow.down, end, aim)[0]
