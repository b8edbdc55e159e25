"""The forms in which a start or a target may be given."""

from wgf.problem.densities.base import Density
from wgf.problem.densities.conversion import DensityLike, as_density
from wgf.problem.densities.fields import Potential, Uniform
from wgf.problem.densities.gaussian import Gaussian
from wgf.problem.densities.mixture import Mixture
from wgf.problem.densities.points import Point, Samples
from wgf.problem.densities.tabulated import File

__all__ = [
    "Density",
    "DensityLike",
    "File",
    "Gaussian",
    "Mixture",
    "Point",
    "Potential",
    "Samples",
    "Uniform",
    "as_density",
]
