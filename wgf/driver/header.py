"""What a result records of its problem."""

from dataclasses import replace

import numpy as np

from wgf.driver.resuming import Request, Resumption
from wgf.methods.base import Target
from wgf.numerics.arrays import Array
from wgf.problem.problem import Problem
from wgf.results.first_passage import final_rates
from wgf.results.result import Header


def header_of(request: Request, target: Target | None) -> Header:
    """`target` is that of a relaxation, as the method has scaled it."""
    problem, name = request.problem, request.method.name
    least = target.least if target else _least(problem)
    arrays = _arrays(problem, target, float(request.times[-1]))
    return Header(problem.grid, request.config(), problem.equation(), problem.label, name, least, arrays)


def header_after(found: Resumption) -> Header:
    """That of a saved run, with what a later end changes."""
    header, rates = found.saved.header, final_rates(found.request.problem, float(found.times[-1]))
    return replace(header, config=found.config(), energy_arrays={**header.energy_arrays, **rates})


def _least(problem: Problem) -> float:
    """The energy at the target, where that is the least."""
    lone = problem.descends and problem.divergence and len(problem.energy.terms) == 1
    target = problem.free_energy.to_target if lone else None
    return problem.mass * target.weighted(0.0) if target else np.nan


def _arrays(problem: Problem, target: Target | None, end: float) -> dict[str, Array]:
    """What a result needs of the problem, whose functions and files may be gone when it is opened."""
    arrays = {"obstacle": np.where(problem.grid.free, 0.0, 1.0)} if problem.grid.obstacle else {}
    if target:
        return (
            arrays
            | target.energy.arrays()
            | {"target": target.mass * target.energy.target, "mass": np.array([target.mass])}
        )
    if problem.divergence and problem.free_energy.to_target:
        arrays["target"] = problem.mass * problem.free_energy.to_target.target
    return arrays | final_rates(problem, end)
