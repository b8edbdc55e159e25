"""An f-divergence to a target, as the user states it."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np

from wgf.errors import InputError, under
from wgf.problem.checks import canonical, choice, finite, positive
from wgf.problem.densities import DensityLike, as_density
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.problem.divergences import NAMED, Alpha, Divergence
from wgf.problem.formula import Formula
from wgf.problem.generator import Generator, from_generator
from wgf.problem.grid import Grid
from wgf.problem.terms import LARGEST_EXPONENT, Term, factor

DivergenceLike = str | Mapping[str, Any] | Generator

_EITHER_KL = "is ambiguous. Write reverse-kl for KL(q‖p), the Fokker-Planck flow, or forward-kl for KL(p‖q)"
_EITHER_CHI = "is ambiguous. Write pearson for ∫ (q - p)²/p, or neyman for ∫ (q - p)²/q"
_NO_FLOW = f"has no Wasserstein flow, as its f has a corner at r = 1. The choices are {', '.join(NAMED)}"
_REFUSED = {
    **dict.fromkeys(("kl", "kullback-leibler"), _EITHER_KL),
    **dict.fromkeys(("chi-squared", "chi-square", "chi2"), _EITHER_CHI),
    **dict.fromkeys(("total-variation", "tv"), _NO_FLOW),
}


class FDivergence(Term):
    """weight * D_f(p‖q) = weight * ∫ q f(p/q), where p is the `target`.

    `divergence` is a name such as `"hellinger"`, `{"alpha": a}`, `{"f": "r*log(r)"}` or a convex function
    of a NumPy array. `normalize` divides by f''(1), so that all flows run at one speed near the target.
    """

    key = "divergence"

    def __init__(
        self,
        divergence: DivergenceLike = "reverse-kl",
        target: DensityLike | None = None,
        weight: float = 1.0,
        normalize: bool = False,
    ) -> None:
        with under("divergence"):
            self._choice, self.divergence = _resolve(divergence)
        if target is None:
            raise InputError("a divergence needs a target density, such as Gaussian(0, 1) or 'uniform'", "target")
        with under("target"):
            self.target = as_density(target)
        self.weight = positive(weight, "weight")
        if not isinstance(normalize, bool | np.bool_):
            raise InputError(f"expected true or false, got {normalize!r}", "normalize")
        self.normalize = bool(normalize)
        if self.normalize and self.divergence.flat:
            raise InputError("f''(1) is 0, so there is no speed to divide by; set a weight instead", "normalize")

    @property
    def scale(self) -> float:
        """The whole factor in front of the divergence."""
        return self.weight / self.divergence.curvature if self.normalize else self.weight

    @property
    def label(self) -> str:
        if isinstance(self._choice, str):
            return self._choice
        ((key, value),) = self._choice.items()
        return f"alpha = {value:g}" if key == "alpha" else f"f = {value}"

    def equation(self) -> str:
        return f"dq/dt = {factor(self.scale)}div(p grad P(u)), u = q/p, P(u) = {self.divergence.law}  ({self.label})"

    def integral(self) -> str:
        return f"{factor(self.scale)}D(p‖q) by {self.label}"

    def times(self, number: float) -> "FDivergence":
        scaled = copy(self)
        scaled.weight *= number
        return scaled

    def describe(self) -> dict[str, Any]:
        target = self.target.describe()
        return {"divergence": self._choice, "target": target, "weight": self.weight, "normalize": self.normalize}

    def on(self, grid: Grid) -> GridEnergy:
        return GridEnergy(grid, self.divergence, self.target.log_cells(grid), self.scale)

    def __repr__(self) -> str:
        return f"FDivergence({', '.join(f'{key}={value!r}' for key, value in self.describe().items())})"


def _resolve(given: DivergenceLike) -> tuple[str | dict[str, Any], Divergence]:
    """The divergence as an experiment file would give it, and as functions."""
    if isinstance(given, str):
        if canonical(given) in _REFUSED:
            raise InputError(f"'{given}' {_REFUSED[canonical(given)]}")
        try:
            name = choice(given, NAMED)
        except InputError as error:
            raise InputError(f'{error.message}, {{alpha: 1.5}} and {{f: "r*log(r)"}}') from None
        return name, NAMED[name]
    if callable(given):
        given = {"f": given}
    if not isinstance(given, Mapping) or len(given) != 1:
        raise InputError(f'expected a name such as hellinger, {{alpha: 1.5}} or {{f: "r*log(r)"}}, got {given!r}')
    ((key, value),) = given.items()
    if choice(key, ("alpha", "f")) == "alpha":
        if abs(alpha := finite(value, key)) > LARGEST_EXPONENT:
            raise InputError(f"expected a number from -{LARGEST_EXPONENT} to {LARGEST_EXPONENT}, got {alpha:g}", key)
        return {"alpha": alpha}, Alpha(alpha)
    with under(key):
        if isinstance(value, str | Formula):
            formula = Formula(value) if isinstance(value, str) else value
            return {"f": formula.text}, from_generator(lambda r: formula(r=r))
        if callable(value):
            return {"f": "<Python function>"}, from_generator(value)
        raise InputError(f'expected a formula of r, such as "r*log(r)", got {value!r}')
