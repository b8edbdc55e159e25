"""The problem that a result claims to solve, from its record of the experiment."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from wgf.errors import InputError
from wgf.frontend import experiment
from wgf.problem.densities import Density, Mixture, Point, Potential, as_density
from wgf.problem.energy import FDivergence
from wgf.problem.problem import Problem
from wgf.problem.sde import SDE
from wgf.problem.terms import Energy
from wgf.results.result import Result


def rebuild(result: Result) -> tuple[Problem, list[str]]:
    """The problem, and the keys for which stored arrays had to stand in.

    Those are what the record cannot bring back: an array, a Python function, or a file that has gone. A steady state
    is the start of its own problem.
    """
    config, stored = result.config, []
    steady = config["time"] == "steady"
    initial = None if steady else _density(result, config["initial"])
    if initial is None:
        initial = as_density(np.maximum(result.density[0], 0))
        stored += [] if steady else ["initial"]
    mass = config.get("mass")
    if mass == "as-given" and (steady or stored):
        mass = float(result.mass[0])
    try:
        law, mobility, geometry = _law(result, stored)
    except InputError as error:
        raise InputError(
            f"{result.path or 'the result'} cannot be checked, as its record does not bring back "
            f"{'.'.join(map(str, error.key))}; state that as a formula, and keep any table that it uses"
        ) from None
    return Problem(law, initial, result.grid, mass or 1.0, mobility, geometry), stored


def has_point(density: Density) -> bool:
    if isinstance(density, Mixture):
        return any(weight and has_point(part) for weight, part in density.parts)
    return isinstance(density, Point)


def _law(result: Result, stored: list[str]) -> tuple[Energy | FDivergence | SDE, Any, Any]:
    """With the mobility and the geometry. Only a flow that comes down to one divergence stores all of its energy."""
    sections = {key: result.config[key] for key in ("energy", "sde", "mobility", "geometry") if key in result.config}
    reduced, described = "current" not in result.series, sections.get("energy", {})
    if "target" in described and _density(result, described["target"]) is None:
        target = Potential(-result.grid_energy.log_target) if reduced else as_density(np.array(result.target))
        sections["energy"] = {**described, "target": target}
        stored.append("energy.target")
    try:
        problem = _read(result, **sections)
    except InputError:
        if not reduced:
            raise
        energy = FDivergence(target=Potential(-result.grid_energy.log_target), weight=result.grid_energy.scale)
        energy.divergence = result.grid_energy.divergence
        stored.append("energy.divergence" if "target" in described else "energy")
        return energy, None, "wasserstein"
    geometry = {"wasserstein": problem.wasserstein, "fisher-rao": problem.fisher_rao}
    return problem.law, problem.mobility and problem.mobility.source, geometry


def _density(result: Result, described: Any) -> Density | None:
    try:
        density = _read(result, initial=described).initial
        density.log_cells(result.grid)
    except InputError:
        return None
    return density


def _read(result: Result, **sections: Any) -> Problem:
    """An experiment in which only `sections` matter, so that a fault can only be theirs."""
    domain = result.grid.changed(obstacle=None).describe()
    law: Mapping[str, Any] = {} if "sde" in sections else {"energy": {"target": "uniform"}}
    blank = {"domain": domain, **law, "initial": "uniform", "time": [1], "parameters": result.config.get("parameters")}
    if tables := result.config.get("tables"):
        with suppress(InputError):  # a table may have gone, which these sections need not use
            return experiment.read({**blank, "tables": tables, **sections}).problem
    return experiment.read({**blank, **sections}).problem
