"""From any problem to the path of a method that solves it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from wgf.errors import InputError
from wgf.methods import METHODS
from wgf.methods.base import Event, Method, Remark, Snapshot, Step, Target
from wgf.numerics.arrays import Array
from wgf.problem.problem import FEATURES, Problem
from wgf.problem.reduction import Reduction
from wgf.problem.relaxation import Relaxation


def evolve(method: Method, problem: Problem, times: Array, since: Snapshot | None = None) -> Iterator[Event]:
    """What the method says as it runs, from 0 or `since`. A reduced flow opens with a `Target`; the last one holds."""
    reduction = Reduction.of(problem)
    if reduction and not (problem.steady and (reduction.relaxation.grid_energy.log_target == -np.inf).any()):
        return _restored(reduction, method, times, since)
    if missing := problem.features & method.lacks:
        able = [name for name, other in METHODS.items() if not problem.features & other.lacks]
        named = " or ".join(text for feature, text in FEATURES.items() if feature in missing)
        raise InputError(f"{method.name} cannot take {named}; use {' or '.join(able)}", "solver", "method")
    return method.follow(problem, times, since)


def _restored(reduction: Reduction, method: Method, times: Array, since: Snapshot | None) -> Iterator[Event]:
    """The relaxation's events in the problem's own terms."""
    relaxation, mass, gain = reduction.relaxation, reduction.problem.mass, reduction.gain
    if since:
        offset = since.memo.get("offset", 0.0)
        events = method.relax(relaxation, times, replace(since, density=since.density / mass))
    else:
        events = _at_rest(relaxation, method) if reduction.problem.steady else method.relax(relaxation, times)
        events = _opened(relaxation, events)
    yield from map(Remark, relaxation.remarks())
    for event in events:
        match event:
            case Target(energy):
                offset = reduction.offset(energy)
                event = Target(energy, mass, gain * energy.weighted(0.0) + offset)
            case Step(t, record) if "energy" in record:
                event = Step(t, {**record, "energy": gain * record["energy"] + offset})
            case Snapshot(t, density, diagnostics, memo) if (mass, gain, offset) != (1, 1, 0):
                factors = {"mass": mass, "l1_to_target": mass, "kl_to_target": mass, "dissipation": gain}
                scaled = {
                    name: value * factors[name] if name in factors else value for name, value in diagnostics.items()
                }
                scaled["energy"] = gain * diagnostics["energy"] + offset
                event = Snapshot(t, mass * density, scaled, {**memo, "offset": offset})
        yield event
        del event


def _opened(relaxation: Relaxation, events: Iterator[Event]) -> Iterator[Event]:
    yield Target(relaxation.grid_energy)
    yield from events


def _at_rest(relaxation: Relaxation, method: Method) -> Iterator[Event]:
    """A relaxation ends on its target, which is the first snapshot of a run that starts there."""
    energy = relaxation.energy
    resting = Relaxation(energy, energy.target, relaxation.grid, relaxation.key)
    moment = method.stride or relaxation.grid_energy.unit**2 / energy.scale
    for event in method.relax(resting, np.array([0, moment])):
        if isinstance(event, Snapshot):
            yield replace(event, t=np.inf)
            return
        yield event
