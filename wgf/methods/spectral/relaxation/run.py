"""One run of one divergence in a closed box."""

from collections.abc import Iterator

import numpy as np

from wgf.methods.base import Memo
from wgf.methods.spectral.relaxation import series
from wgf.methods.spectral.relaxation.flow import Flow
from wgf.methods.spectral.relaxation.stepper import Stepper
from wgf.methods.spectral.relaxation.watch import BlindSpots
from wgf.methods.spectral.run import Run


class RelaxationRun(Run):
    def __init__(
        self, flow: Flow, tolerance: float, explicit_steps: int | None, spots: BlindSpots | None = None
    ) -> None:
        super().__init__(flow.space, flow.start, flow.clock)
        self.flow, self.explicit_steps, self.spots = flow, explicit_steps, spots
        self._near, self._patience = max(tolerance / 100, 1e-14), 0.05 / flow.divergence.curvature
        self._degenerate = flow.divergence.degenerate
        self._stepper = series.Series(flow, tolerance, explicit_steps) if explicit_steps else Stepper(flow, tolerance)

    @property
    def harm(self) -> float:
        return self._old_harm + (self.spots.harm if self.spots else 0.0)

    def resume(self, memo: Memo) -> None:
        super().resume(memo)
        self._stepper.resume(self.time, self.q)

    def _march(self, goal: float) -> Iterator[dict[str, float]]:
        steps = self._stepper.advance(goal)
        while self.time < goal:
            # The L1 distance to the target never rises, so a flow that is this near has come to rest.
            if self.space.distance(self.q, self.flow.target) < self._near:
                time, products, self.q = goal, 0, self.flow.target
            else:
                (time, products), self.q = next(steps), self._stepper.q
            if self.spots and products:
                self.spots.watch(self.q, time - self.time)
            self.time = time
            yield {"iterations": products}

    def trouble(self) -> str:
        f = self.flow.divergence
        if f.linear:
            cause = "the density or the target has layers too thin"
        elif f.pressure(np.array([-5.0])).diffusivity[0] < 0.5 * f.curvature:
            cause = "the density has a front, or a ratio q/p, too steep"
        else:
            cause = "the ratio q/p is too extreme"
        return f"by t = {self.time / self.flow.clock:.2g} {cause} for any number of modes that it can afford"
