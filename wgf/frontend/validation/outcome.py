"""What a validation found, and what follows from it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from wgf.numerics.arrays import Array
from wgf.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LOOSEST = 0.05  # a larger threshold is too weak to accept a result, and too poorly estimated to reject one

Verdict = Literal["agree", "disagree", "no verdict"]


@dataclass(frozen=True, eq=False)
class Validation:
    """A result against particles. `t`, `distance`, `bias`, `quadrature` and `threshold` have a value for each snapshot.

    `worst` is the snapshot whose distance is largest beside its threshold; `histogram` and `sample` are the
    particles' density there, and a few of them. `stored` names the inputs that were taken from the result's arrays.
    `failure` is why the particles stopped early, if they did; the arrays then end there. For a steady state, `t` is the
    time since the particles were drawn from it.
    """

    result: Result
    sampler: str
    count: int
    seed: int
    t: Array
    distance: Array
    noise: float
    bias: Array
    quadrature: Array
    worst: int
    histogram: Array
    sample: Array
    stored: list[str]
    failure: str = ""

    @property
    def snapshot(self) -> int:
        """The result's own index of the worst snapshot."""
        return min(self.worst, len(self.result.t) - 1)

    @property
    def threshold(self) -> Array:
        return self.noise + self.bias + self.quadrature

    @property
    def verdict(self) -> Verdict:
        sharp = self.threshold <= LOOSEST
        if (sharp & (self.distance > self.threshold)).any():
            return "disagree"
        return "agree" if sharp.all() and not self.failure else "no verdict"

    @property
    def agrees(self) -> bool:
        return self.verdict == "agree"

    def __bool__(self) -> bool:
        return self.agrees

    @property
    def reason(self) -> str:
        """The verdict in words, with the remedy if there is one."""
        if self.verdict == "agree" and self.result.t[0] == np.inf:
            return f"particles drawn from the steady state keep it to t = {self.t[-1]:.3g}; a slower change is not seen"
        if self.verdict == "agree":
            return f"all {len(self.t)} snapshots are within their thresholds, which reach {self.threshold.max():.4f}"
        if self.verdict == "disagree":
            beyond = np.count_nonzero(self.distance > self.threshold)
            return f"the distance passes the threshold at {beyond} of {len(self.t)} snapshots. {self._suspect()}"
        if self.failure:
            return self.failure
        at = int(self.threshold.argmax())
        loose = f"at t = {self.t[at]:g} the threshold is {self.threshold[at]:.2g}, and over {LOOSEST} proves little"
        if self.quadrature[at] > self.noise + self.bias[at]:
            return f"{loose}. The cells are too wide to tell the mass in each; run again with more"
        return f"{loose}. No independent sampler is accurate enough with {self.count:,} particles; try a larger count"

    def _suspect(self) -> str:
        if self.result.method == "jko":
            return (
                "The particles follow the continuous flow, which JKO steps reach only as they shrink, so each step "
                "may still be a true minimiser; to follow the flow, use a smaller solver.step, order 2 or more cells"
            )
        if any("too coarse" in remark for remark in self.result.remarks):
            return "The run found its grid too coarse, and the grid's error counts; run again with more cells"
        return "The errors of the grid and the time steps count; if more cells do not help, the result is wrong"

    def plot(self) -> "Figure":
        """Draw the worst snapshot with the particles, beside the distance and the threshold against time."""
        from wgf.frontend.plots.validation import draw

        return draw(self)

    def __str__(self) -> str:
        at = self.worst
        parts = f"noise {self.noise:.4f} + sampler's bias {self.bias[at]:.4f} + quadrature {self.quadrature[at]:.4f}"
        lines = [
            ("sampler", f"{self.sampler}, {self.count:,} particles, seed {self.seed}"),
            *(
                [("stored input", f"{', '.join(self.stored)}: not in the record, so taken from the result's arrays")]
                if self.stored
                else []
            ),
            ("distance", f"{self.distance[at]:.4f} (Kolmogorov-Smirnov) at t = {self.t[at]:g}, the worst snapshot"),
            ("threshold", f"{self.threshold[at]:.4f} = {parts}"),
            ("verdict", f"{self.verdict}: {self.reason}"),
        ]
        return "\n".join(f"{label:14}{text}" for label, text in lines)

    def __repr__(self) -> str:
        distance, threshold = self.distance[self.worst], self.threshold[self.worst]
        return f"<Validation: {self.verdict}, distance {distance:.4f}, threshold {threshold:.4f}, {self.sampler}>"
