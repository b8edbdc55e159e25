"""Everything that may stand for a density."""

from os import PathLike

from wgf.errors import InputError
from wgf.problem.checks import canonical
from wgf.problem.densities.base import Density
from wgf.problem.densities.fields import Proportional, Uniform
from wgf.problem.densities.tabulated import File
from wgf.problem.field import FieldLike

DensityLike = Density | FieldLike | PathLike[str]


def as_density(source: DensityLike) -> Density:
    """A `Density` as it is, or one made from "uniform", a formula, an array on the grid, a function or a `Path`."""
    if isinstance(source, Density):
        return source
    if isinstance(source, str) and canonical(source) == "uniform":
        return Uniform()
    if isinstance(source, PathLike):
        return File(source)
    if isinstance(source, str | list) or callable(source) or hasattr(source, "__array__"):
        return Proportional(source)
    raise InputError(
        f"expected a density such as Gaussian(0, 1), 'uniform', a formula, an array, a function or a Path, "
        f"got {source!r:.60}"
    )
