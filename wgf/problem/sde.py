"""A stochastic differential equation, whose density follows a Fokker-Planck equation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wgf.errors import InputError, under
from wgf.numerics.arrays import Array
from wgf.problem.checks import choice
from wgf.problem.field import Field, FieldLike, refuse_at
from wgf.problem.grid import Grid

# The flux is (b - share grad D) q - D grad q.
CONVENTIONS = {"ito": 1.0, "stratonovich": 0.5, "fick": 0.0}
_DIFFUSIONS = {"ito": "Δ(D q)", "stratonovich": "div(√D grad(√D q))", "fick": "div(D grad q)"}


class SDE:
    """The density of dX = b dt + √(2D) dW: `SDE(drift=["-x - y", "x - y"], diffusion=0.5)`.

    `drift` has one field for each axis, and `diffusion` one for all or one for each. `convention` is "ito",
    "stratonovich" or "fick", and must be given where D depends on position.
    """

    label = "sde"

    def __init__(
        self,
        drift: FieldLike | Sequence[FieldLike],
        diffusion: FieldLike | Sequence[FieldLike],
        convention: str | None = None,
    ) -> None:
        self.drift, self.diffusion = _fields(drift, "drift"), _fields(diffusion, "diffusion")
        shared = len(self.diffusion) == 1
        self.varies = varies = any(
            d.variables & set("xy" if shared else name) for d, name in zip(self.diffusion, "xy", strict=False)
        )
        if convention is None and varies:
            raise InputError(
                "the diffusion depends on position, so the equation depends on its reading; add the key "
                f"'convention' with one of {', '.join(CONVENTIONS)}"
            )
        self.convention = "ito" if convention is None else choice(convention, CONVENTIONS, "convention")
        self.share = CONVENTIONS[self.convention] if varies else 0.0

    @property
    def fields(self) -> list[Field]:
        return self.drift + self.diffusion

    def check(self, grid: Grid) -> None:
        if len(self.drift) != grid.ndim:
            expected = "one formula" if grid.ndim == 1 else "a list of two formulas, [b_x, b_y]"
            raise InputError(f"the domain is {grid.ndim}D, so give {expected}", "drift")
        if len(self.diffusion) > grid.ndim:
            raise InputError("the domain is 1D, so give one formula", "diffusion")

    def drift_at(self, axis: int, grid: Grid, points: Sequence[Array], t: float) -> Array:
        with under("sde", "drift", *([axis] if grid.ndim > 1 else [])):
            return self.drift[axis].at(grid, points, t=t)

    def diffusion_at(self, axis: int, grid: Grid, points: Sequence[Array], t: float) -> Array:
        with under("sde", "diffusion", *([axis] if len(self.diffusion) > 1 else [])):
            field = self.diffusion[axis % len(self.diffusion)]
            values = field.at(grid, points, t=t)
            if field.tabulated and field.values(*grid.mesh).min() >= 0:  # it is extrapolated toward the walls
                return np.maximum(values, 0)
            refuse_at(values < 0, points, "the diffusion is negative", "clip it with max(..., 0)", t=t)
            return values

    def equation(self) -> str:
        described = self.describe()
        b, d = (str(described[key]).replace("'", "") for key in ("drift", "diffusion"))
        return f"dq/dt = -div(b q) + {_DIFFUSIONS[self.convention]}, b = {b}, D = {d}"

    def describe(self) -> dict[str, Any]:
        """The `sde` of an experiment file."""
        drift, diffusion = ([field.describe() for field in fields] for fields in (self.drift, self.diffusion))
        return {
            "drift": drift if len(drift) > 1 else drift[0],
            "diffusion": diffusion if len(diffusion) > 1 else diffusion[0],
            "convention": self.convention,
        }

    def __repr__(self) -> str:
        return f"SDE({', '.join(f'{key}={value!r}' for key, value in self.describe().items())})"


def _fields(given: FieldLike | Sequence[FieldLike], key: str) -> list[Field]:
    sources = list(given) if isinstance(given, list | tuple) else [given]
    with under(key):
        if len(sources) not in (1, 2):
            raise InputError(f"expected one formula, or one for each axis, got {len(sources)}")
        return [Field(source) for source in sources]  # type: ignore[arg-type]
