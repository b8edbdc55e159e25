"""What a convergence study found."""

import math
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wgf.frontend.convergence.runs import spelled
from wgf.numerics.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Convergence:
    """Errors in L1 at the time `t`. What could not be measured is NaN.

    `error`: that of the experiment as written, from every source. It is an estimate unless `exact`.
    `order`: the observed power of `against` in the error; `asymptotic` says whether it has settled.
    `refined`: the option that took the values `levels`, coarsest first; `own` is the index of the experiment's.
    By level: `sizes` (the values of `against`), time `steps`, `changes` from the level before, `errors` and `orders`.
    """

    order: float
    error: float
    asymptotic: bool
    exact: bool
    t: float
    refined: str
    against: str
    own: int
    levels: list[Any]
    sizes: Array
    steps: list[int]
    changes: Array
    errors: Array
    orders: Array
    remarks: list[str]

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """The errors against the sizes on logarithmic axes, with the slope of the order."""
        from wgf.frontend.plots.convergence import draw

        return draw(self, ax)

    def __repr__(self) -> str:
        columns = [
            [self.refined, *map(spelled, self.levels)],
            ["steps", *map(str, self.steps)],
            ["change", *(_shown(change, ".3e") for change in self.changes)],
            ["error", *(_shown(error, ".3e") for error in self.errors)],
            ["order", *(_shown(order, ".2f") for order in self.orders)],
        ]
        aligned = [[text.rjust(max(map(len, column))) for text in column] for column in columns]
        rows = ["  ".join(row) for row in zip(*aligned, strict=True)]
        rows[1 + self.own] += "  <- the experiment's"
        when = "in the steady state" if self.t == math.inf else f"at t = {self.t:g}"
        how = "against the exact solution" if self.exact else "estimated"
        lines = [
            ("order", "not measurable" if math.isnan(self.order) else f"{self.order:.2f} in the {self.against}"),
            ("error", f"{_shown(self.error, '.2e')} in L1 {when} for the experiment as written, {how}"),
            *(("remark", remark) for remark in self.remarks),
        ]
        wrapped = (
            textwrap.fill(text, 100, initial_indent=f"{key:8}", subsequent_indent=8 * " ") for key, text in lines
        )
        return "\n".join([*rows, "", *wrapped])


def _shown(value: float, form: str) -> str:
    return "-" if math.isnan(value) else format(value, form)
