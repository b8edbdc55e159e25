"""Is an experiment the one that a result was made from?"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from wgf.errors import InputError, Key
from wgf.numerics.arrays import Array
from wgf.problem.field import Field
from wgf.problem.formula.syntax import identifier, names_in
from wgf.problem.problem import Problem
from wgf.problem.sde import SDE
from wgf.problem.terms import Confinement, Interaction
from wgf.results.checkpoints import Plan

ROUNDING = 1e-12  # within which two times, or two probes, are the same
GOLDEN = (5**0.5 - 1) / 2
MOMENTS = np.arange(1, 6) * GOLDEN % 1  # of the run, at which a function of t is probed

Difference = tuple[Key, str]


def symbols(data: Any) -> set[str]:
    """The names that the formulas in any part of an experiment may use."""
    if isinstance(data, Mapping | list | tuple):
        return set().union(*map(symbols, data.values() if isinstance(data, Mapping) else data))
    return names_in(data) if isinstance(data, str) else set()


def essence(config: Mapping[str, Any]) -> dict[str, Any]:
    """A resolved experiment without its times, or the parameters that have only gone into numbers such as those."""
    used = symbols(config)
    parameters = {name: value for name, value in config.get("parameters", {}).items() if identifier(name) in used}
    return {**config, "parameters": parameters, "time": None}


def differences(old: Any, new: Any, key: Key = ()) -> Iterator[Difference]:
    """Where two resolved experiments differ."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for name in {**new, **old}:
            yield from differences(old.get(name), new.get(name), (*key, name))
    elif old != new:
        was, now = ("no value" if value is None else f"{value!r:.200}" for value in (old, new))
        yield key, f"{was}, and this experiment has {now}"


def time_differences(plan: Plan, times: Array) -> Iterator[Difference]:
    """A later end may have any snapshots. The same end must have the same."""
    old, new = plan.times[-1], times[-1]
    if np.isinf(old) != np.isinf(new):
        was, now = ("steady" if np.isinf(end) else f"the end {end:.12g}" for end in (old, new))
        yield ("time",), f"{was}, and this experiment has {now}"
    elif new < old * (1 - ROUNDING):
        yield ("time", "end"), f"{old:.12g}, and this experiment ends earlier, at {new:.12g}"
    elif not (is_later(new, old) or same_times(times, plan.asked) or same_times(times, plan.times)):
        was, now = map(_in_short, (plan.asked, times))
        yield ("time", "snapshots"), f"{len(plan.asked)} at {was}, and this experiment has {len(times)} at {now}"


def _in_short(times: Array) -> str:
    return np.array2string(times, 10**6, separator=", ", threshold=8, formatter={"float_kind": "{:.12g}".format})


def content_differences(plan: Plan, problem: Problem) -> Iterator[Difference]:
    """Where a file, an array or a function has kept its name but not its values."""
    for name, sums in probes(problem, plan.times[-1]).items():
        if name in plan.probes and not np.allclose(sums, plan.probes[name], 0, ROUNDING * sums[0]):
            yield tuple(name.split(".")), "other values here: a file, table, array or function has changed since"


def is_later(times: Any, than: float) -> Any:
    return times > than * (1 + ROUNDING)


def same_times(these: Array, those: Array) -> bool:
    return len(these) == len(those) and np.allclose(these, those, ROUNDING, 0)


def probes(problem: Problem, end: float) -> dict[str, list[float]]:
    """Two sums of each input's values on the grid. Unlike a hash, they forgive another machine's round-off."""
    found = {}
    for name, evaluate in _inputs(problem, end):
        with suppress(InputError):  # no method need ask for values where a table has none
            values = np.arcsinh(np.nan_to_num(evaluate(), nan=-1e3, posinf=1e4, neginf=-1e4)).ravel()
            found[name] = [float(np.abs(values).sum()), float((values * (np.arange(values.size) * GOLDEN % 1)).sum())]
    return found


def _inputs(problem: Problem, end: float) -> Iterator[tuple[str, Callable[[], Array]]]:
    grid, law = problem.grid, problem.law

    def sampled(*fields: Field) -> Array:
        moments = [(field, t) for field in fields for t in (end * MOMENTS if field.timed else [0.0])]
        return np.array([np.broadcast_to(field.values(*grid.mesh, t=t), grid.shape) for field, t in moments])

    if grid.obstacle:
        yield "domain.obstacle", lambda: grid.free.astype(np.float64)
    yield "initial", lambda: problem.log_start + np.log(problem.mass)
    if problem.mobility:
        yield "mobility", partial(sampled, problem.mobility)
    if isinstance(law, SDE):
        yield "sde.drift", partial(sampled, *law.drift)
        yield "sde.diffusion", partial(sampled, *law.diffusion)
        return
    if term := problem.divergence:
        yield "energy.target", partial(term.target.log_cells, grid)
        yield "energy.divergence", lambda: term.divergence.pressure(np.linspace(-2, 2, 9)).ratio
    if confinement := law.term(Confinement):
        yield "energy.potential", partial(sampled, confinement.field)
    if law.term(Interaction):
        yield "energy.interaction", lambda: problem.free_energy.induced(problem.shares)
