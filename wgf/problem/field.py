"""A function of position, and perhaps of time, in any form that a user may give it."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from wgf.errors import InputError
from wgf.numerics.arrays import Array, real_array
from wgf.problem.formula import Formula

if TYPE_CHECKING:
    from wgf.problem.grid import Grid

FieldLike = str | float | Formula | np.ndarray | Callable[..., ArrayLike]


class Field:
    """A number, a formula, an array of values at the cell centres, or a Python function.

    A function takes the coordinates in order, and `t` or `r` if it has a parameter of that name.
    """

    def __init__(self, source: FieldLike) -> None:
        if isinstance(source, str | Real) and not isinstance(source, bool):
            source = Formula(str(source))
        self.source = source if callable(source) else real_array(source)

    @property
    def tabulated(self) -> bool:
        return isinstance(self.source, np.ndarray)

    @cached_property
    def variables(self) -> frozenset[str]:
        """Which of x, y, r and t the values may depend on."""
        if isinstance(self.source, Formula):
            return self.source.variables
        return frozenset("xy") | {name for name in self._parameters if name in ("r", "t")}

    @property
    def timed(self) -> bool:
        return "t" in self.variables

    @cached_property
    def _parameters(self) -> list[str]:
        with suppress(TypeError, ValueError):  # an array, or a function of NumPy's own
            return list(inspect.signature(self.source).parameters)  # type: ignore[arg-type]
        return []

    def values(self, *points: Array, **others: ArrayLike) -> Array:
        """At points whose coordinates broadcast together; for an array these must be the cell centres."""
        if isinstance(self.source, Formula):
            return self.source(**dict(zip("xy", points, strict=False)), **others)
        shape = np.broadcast(*points).shape
        values = self.source if isinstance(self.source, np.ndarray) else self._call(self.source, points, others)
        if values.shape not in (shape, ()):
            raise InputError(f"got values of shape {values.shape} for a grid of shape {shape} (axes x then y)")
        return np.broadcast_to(values, shape)

    def at(self, grid: "Grid", points: Sequence[Array], **others: ArrayLike) -> Array:
        """Finite values anywhere in the box. An array is interpolated linearly."""
        if self.tabulated:
            from scipy.interpolate import interpn

            nodes, stacked = [axis.centres for axis in grid.axes], np.stack(np.broadcast_arrays(*points), -1)
            values = interpn(nodes, self.values(*grid.mesh), stacked, bounds_error=False, fill_value=None)
            values = values.reshape(stacked.shape[:-1])
        else:
            values = self.values(*points, **others)
        refuse_at(~np.isfinite(values), points, "the value is not finite", "bound it with min or where", **others)
        return values

    def signed_log(self, *points: Array) -> tuple[Array, Array]:
        if isinstance(self.source, Formula):
            return self.source.signed_log(**dict(zip("xy", points, strict=False)))
        values = self.values(*points)
        with np.errstate(divide="ignore"):
            return np.sign(values), np.log(np.abs(values))

    def describe(self) -> str:
        if isinstance(self.source, Formula):
            return self.source.text
        if isinstance(self.source, np.ndarray):
            return f"<array of shape {self.source.shape}>"
        return f"<Python function {getattr(self.source, '__name__', type(self.source).__name__)}>"

    def _call(self, function: Callable[..., ArrayLike], points: Sequence[Array], others: dict[str, ArrayLike]) -> Array:
        named = {name: value for name, value in others.items() if name in self._parameters}
        coordinates = () if named and len(named) == len(self._parameters) else np.broadcast_arrays(*points)
        try:
            with np.errstate(all="ignore"):
                return real_array(function(*map(np.array, coordinates), **named))
        except (TypeError, ValueError) as error:
            names = " and ".join("xy"[: len(points)])
            raise InputError(f"the function must take NumPy arrays of {names} and return numbers: {error}") from error


def refuse_at(faulty: np.ndarray, points: Sequence[Array], fault: str, remedy: str, **others: ArrayLike) -> None:
    """Raise an error that locates the first faulty point, if there is one."""
    if faulty.any():
        variables = {**dict(zip("xy", points, strict=False)), **others}
        first = {name: np.broadcast_to(value, faulty.shape).flat[faulty.argmax()] for name, value in variables.items()}
        raise InputError(f"{fault} at {', '.join(f'{name} = {value:.6g}' for name, value in first.items())}; {remedy}")
