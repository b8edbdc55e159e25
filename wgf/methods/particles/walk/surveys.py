"""A look over the whole box for jumps, which particles that follow gradients cannot see."""

from functools import partial

import numpy as np

from wgf.errors import InputError
from wgf.methods.particles.target import SURVEY_CELLS, Target
from wgf.methods.particles.target.forms import refined
from wgf.methods.particles.target.jumps import find_jump
from wgf.numerics.arrays import Array
from wgf.problem.field import Field
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem
from wgf.problem.sde import SDE
from wgf.problem.terms import Confinement

MOMENTS = 8  # at which a function of t is looked at


def surveyed(field: Field, mesh: Grid, t: float) -> Array:
    return np.broadcast_to(field.values(*mesh.mesh, t=t), mesh.shape)


def refuse_jumps(problem: Problem, points: Array, end: float) -> None:
    grid = problem.grid
    survey = refined(grid, SURVEY_CELLS[grid.ndim])
    for name, field, scale in _differentiated(problem):
        for t in (np.arange(MOMENTS) + 0.5) * (end / MOMENTS) if field.timed else [0.0]:
            values = surveyed(field, survey, t)
            unit = scale or float(np.nanmedian(abs(values[survey.free]))) or 1.0
            _refuse(name, find_jump(partial(_scaled, field, unit, t), values / unit, survey, -np.inf))
    if problem.divergence:
        target = Target(problem.divergence.target, grid)
        _refuse("target", target.jump(target.lowest(points[: 2**16])))


def _differentiated(problem: Problem) -> list[tuple[str, Field, float]]:
    """The fields whose gradient is part of the drift, with the size against which a jump counts, if that is known."""
    law = problem.law
    if isinstance(law, SDE):
        found = [("diffusion", field, 0.0) for field in law.diffusion if law.convention != "ito"]
    else:
        found = [("mobility", problem.mobility, 0.0)] if problem.mobility else []
        if confinement := law.term(Confinement):
            found.append(("potential", confinement.field, problem.free_energy.linear))
    return [each for each in found if not each[1].tabulated]


def _scaled(field: Field, unit: float, t: float, *points: Array) -> Array:
    return field.values(*points, t=t) / unit


def _refuse(name: str, where: str | None) -> None:
    if where:
        raise InputError(
            f"the {name} jumps near {where}, which particles cannot see as they follow only its gradient; "
            "smooth the jump, as with tanh, or use the finite-volume method",
            "solver",
            "method",
        )
