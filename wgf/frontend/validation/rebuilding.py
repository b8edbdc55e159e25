"""The problem that a result claims to solve, from its record of the experiment."""

from typing import Any

import numpy as np

from wgf.errors import InputError
from wgf.frontend import experiment
from wgf.problem.densities import Density, Mixture, Point, Potential, as_density
from wgf.problem.energy import FDivergence
from wgf.problem.relaxation import Relaxation
from wgf.result import Result


def rebuild(result: Result) -> tuple[Relaxation, list[str]]:
    """The problem, and the keys for which stored arrays had to stand in.

    Those are what the record cannot bring back: an array, a Python function, or a file that has gone.
    """
    described, stored = result.config["energy"], []
    initial = _density(result, result.config["initial"])
    if initial is None:
        initial = as_density(np.maximum(result.density[0], 0))
        stored.append("initial")
    target = _density(result, described["target"])
    if target is None:
        target = Potential(-result.grid_energy.log_target)
        stored.append("energy.target")
    try:
        energy = _read(result, energy={**described, "target": target}).problem.energy.terms[0]
        assert isinstance(energy, FDivergence)
    except InputError:
        energy = FDivergence(target=target, weight=result.grid_energy.scale)
        energy.divergence = result.grid_energy.divergence
        stored.append("energy.divergence")
    return Relaxation(energy, initial, result.grid), stored


def has_point(density: Density) -> bool:
    if isinstance(density, Mixture):
        return any(weight and has_point(part) for weight, part in density.parts)
    return isinstance(density, Point)


def _density(result: Result, described: Any) -> Density | None:
    try:
        density = _read(result, initial=described).problem.initial
        density.log_cells(result.grid)
    except InputError:
        return None
    return density


def _read(result: Result, **sections: Any) -> experiment.Experiment:
    """An experiment in which only `sections` matter, so that a fault can only be theirs."""
    blank = {"domain": result.grid.describe(), "energy": {"target": "uniform"}, "initial": "uniform", "time": [1]}
    return experiment.read({"parameters": result.config.get("parameters"), **blank, **sections})
