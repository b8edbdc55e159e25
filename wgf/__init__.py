"""Wasserstein gradient flows in one and two dimensions.

Names are imported when first used, so that `import wgf` and `wgf --help` do not wait for NumPy and Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from wgf import descent as descent
    from wgf.driver import UnfinishedError as UnfinishedError
    from wgf.errors import InputError as InputError
    from wgf.errors import SolverError as SolverError
    from wgf.errors import WgfError as WgfError
    from wgf.frontend.comparison import compare as compare
    from wgf.frontend.convergence import converge as converge
    from wgf.frontend.experiment.json_schema import schema as schema
    from wgf.frontend.notebook import run as run
    from wgf.frontend.notebook import solve as solve
    from wgf.frontend.plots import plot as plot
    from wgf.frontend.plots.movies import animate as animate
    from wgf.frontend.sweeps import sweep as sweep
    from wgf.frontend.validation import validate as validate
    from wgf.methods import JKO as JKO
    from wgf.methods import FiniteVolume as FiniteVolume
    from wgf.methods import Particles as Particles
    from wgf.methods import Spectral as Spectral
    from wgf.methods.jko import jko_step as jko_step
    from wgf.problem.densities import Gaussian as Gaussian
    from wgf.problem.densities import Mixture as Mixture
    from wgf.problem.densities import Point as Point
    from wgf.problem.densities import Potential as Potential
    from wgf.problem.densities import Samples as Samples
    from wgf.problem.densities import Uniform as Uniform
    from wgf.problem.energy import FDivergence as FDivergence
    from wgf.problem.formula import Formula as Formula
    from wgf.problem.grid import Grid as Grid
    from wgf.problem.sde import SDE as SDE
    from wgf.problem.terms import Entropy as Entropy
    from wgf.problem.terms import Interaction as Interaction
    from wgf.problem.terms import Power as Power
    from wgf.results.result import Result as Result
    from wgf.results.storage import load as load
    from wgf.transport import w2 as w2
else:
    _EXPORTS = {
        "driver": ["UnfinishedError"],
        "errors": ["InputError", "SolverError", "WgfError"],
        "frontend.comparison": ["compare"],
        "frontend.convergence": ["converge"],
        "frontend.experiment.json_schema": ["schema"],
        "frontend.notebook": ["run", "solve"],
        "frontend.plots": ["plot"],
        "frontend.plots.movies": ["animate"],
        "frontend.sweeps": ["sweep"],
        "frontend.validation": ["validate"],
        "methods": ["FiniteVolume", "JKO", "Particles", "Spectral"],
        "methods.jko": ["jko_step"],
        "transport": ["w2"],
        "problem.densities": ["Gaussian", "Mixture", "Point", "Potential", "Samples", "Uniform"],
        "problem.energy": ["FDivergence"],
        "problem.formula": ["Formula"],
        "problem.grid": ["Grid"],
        "problem.sde": ["SDE"],
        "problem.terms": ["Entropy", "Interaction", "Power"],
        "results.result": ["Result"],
        "results.storage": ["load"],
    }
    _HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name == "descent":
            return import_module("wgf.descent")
        if name not in _HOMES:
            raise AttributeError(f"module 'wgf' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"wgf.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__", "descent"]
