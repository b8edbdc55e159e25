"""The function to descend: its values, gradient and proximal step."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, optimize

from wgf.descent.norms import Array, finite_array
from wgf.errors import InputError

Function = Callable[..., Any]

NUDGE = 6e-6  # the cube root of round-off, which is best for a central difference


class Objective:
    """f and its gradient, in any of SciPy's conventions."""

    def __init__(self, f: Function, jac: Function | bool | None, args: tuple[Any, ...]) -> None:
        if jac and jac is not True and not callable(jac):
            raise InputError(f"expected a function, or True if f returns its gradient too, got {jac!r:.60}", "jac")
        self._f, self._jac, self.args = f, jac, args if isinstance(args, tuple) else (args,)

    def value(self, x: Array) -> float:
        found = self._f(x, *self.args)
        value = np.asarray(found[0] if self._jac is True else found, float)
        if value.size != 1:
            raise InputError(f"expected one number, but it returned the shape {value.shape}; sum the values", "f")
        return value.item()

    def gradient(self, x: Array) -> Array:
        if self._jac:
            found = self._f(x, *self.args)[1] if self._jac is True else self._jac(x, *self.args)
            return finite_array(found, "the gradient", x.shape)
        value = self.value(x)
        slopes = [self._difference(x, index, value) for index in np.ndindex(x.shape)]
        return finite_array(np.reshape(slopes, x.shape), "the gradient")

    def _difference(self, x: Array, index: tuple[int, ...], value: float) -> float:
        """Over a share of the coordinate's own size, so any units will do; or more, if f changes by mere round-off."""
        largest, nudge = np.abs(x).max() or 1.0, np.zeros_like(x)
        nudge[index] = max(NUDGE * (abs(x[index]) or min(largest, 1)), 1e-300)
        while True:
            above, below = self.value(x + nudge), self.value(x - nudge)
            if abs(above - value) + abs(below - value) > 1e-10 * abs(value) or nudge[index] >= NUDGE * max(largest, 1):
                return (above - below) / (2 * nudge[index])
            nudge *= 10

    def proximal(self, x: Array, step: float) -> Array:
        """argmin |y - x|²/2α + f(y). Values find the basin, and the gradient the digits that they cannot."""

        def total(y: Array) -> float:
            return float(np.sum((y - x.ravel()) ** 2)) / 2 + step * self.value(y.reshape(x.shape))

        def slope(y: Array) -> Array:
            return y - x.ravel() + step * self.gradient(y.reshape(x.shape)).ravel()

        rough = optimize.minimize(total, x.ravel(), jac=slope, method="L-BFGS-B", options={"ftol": 0, "gtol": 0})
        try:
            with np.errstate(divide="raise", invalid="raise"):
                fine = optimize.root(slope, rough.x, method="df-sane", options={"ftol": 1e-7, "maxfev": 50}).x
        except FloatingPointError:  # a step of 0: there are no more digits to find
            fine = rough.x
        better = linalg.norm(slope(fine)) < linalg.norm(rough.jac) and total(fine) <= rough.fun + 1e-13 * abs(rough.fun)
        return (fine if better else rough.x).reshape(x.shape)
