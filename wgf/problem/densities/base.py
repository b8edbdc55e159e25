"""What every form of density provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wgf.errors import InputError
from wgf.numerics.arrays import Array, real_array
from wgf.problem.densities.splines import interpolate_log
from wgf.problem.grid import Grid

LogFunction = Callable[..., Array]  # of x (and y), which broadcast together
LogMass = Callable[[LogFunction], float]

NOTICEABLE = 1e-3
"""The share of a density's mass that the box may cut off without a remark."""


class Density(ABC):
    """A density that can be laid on any grid, where it is scaled to mass 1."""

    @abstractmethod
    def log_profile(self, grid: Grid) -> Array:
        """The log density at the cell centres, up to a constant, in a shape that broadcasts to the grid."""

    @abstractmethod
    def describe(self) -> Any:
        """The density as an experiment file gives it."""

    def log_function(self, grid: Grid, log_mass: LogMass) -> LogFunction:
        """The log density anywhere in the box, up to a constant. `log_mass` is the caller's quadrature of such.

        A form that has values only at the cell centres is interpolated between them.
        """
        return interpolate_log(self.log_cells(grid), grid)

    def log_cells(self, grid: Grid) -> Array:
        """The log density at the cell centres, with mass 1 by the midpoint rule; -inf where it is empty."""
        profile = self.log_profile(grid)
        if grid.obstacle:
            profile = np.where(grid.free, profile, -np.inf)
        top = profile.max()
        if not np.isfinite(top):
            cells, remedy = (
                ("free ", "move it out of the obstacle") if grid.obstacle else ("", "check the domain's size")
            )
            raise InputError(f"the density is zero at every {cells}cell centre, so it has no mass; {remedy}")
        log = np.subtract(profile, top, out=np.empty(grid.shape))
        weights = np.maximum(log, -100.0)  # exp is slow where it underflows, and e^-100 adds nothing to the sum
        log -= math.log(grid.integrate(np.exp(weights, out=weights)))
        return log

    def integral(self, grid: Grid) -> float | None:
        """The mass before any scaling, if this form has one."""
        return None

    def remarks(self, grid: Grid) -> list[str]:
        """What the user should know about how the density sits on the grid."""
        return []

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.describe()!r}>"


def position(values: ArrayLike, *key: str) -> Array:
    """A point on a line or in a plane."""
    point = np.atleast_1d(real_array(values, *key))
    if point.shape not in ((1,), (2,)) or not np.isfinite(point).all():
        raise InputError(f"expected a finite number, or [x, y] in 2D, got {values!r:.60}", *key)
    return point


def check_dimension(point: Array, grid: Grid, *key: str) -> None:
    if len(point) != grid.ndim:
        expected = "one number" if grid.ndim == 1 else "[x, y]"
        raise InputError(f"the domain is {grid.ndim}D, so give {expected}, not {plain(point)}", *key)


def plain(values: Array) -> Any:
    """An array as a number or nested lists."""
    return values.item() if values.size == 1 else values.tolist()


def refuse(faulty: NDArray[np.bool_], grid: Grid, fault: str, remedy: str) -> None:
    """Raise an error that locates the first faulty cell, if there is one."""
    if (faulty := faulty & grid.free).any():
        cell = np.unravel_index(faulty.argmax(), grid.shape)
        place = ", ".join(f"{axis.name} = {axis.centres[i]:.6g}" for axis, i in zip(grid.axes, cell, strict=True))
        raise InputError(f"{fault} at {place} ({faulty.sum():,} of {grid.size:,} cells); {remedy}")
