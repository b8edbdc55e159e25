"""The flow on one set of modes, stepped by whichever integrator suits it, with a watch on the tail of its series."""

import math
from collections.abc import Iterator

import numpy as np

from wgf.methods.base import Busy
from wgf.methods.spectral.blind_spots import BlindSpots
from wgf.methods.spectral.flow import Flow, UnresolvedError
from wgf.methods.spectral.implicit import Implicit
from wgf.methods.spectral.series import Series


class Run:
    def __init__(
        self, flow: Flow, tolerance: float, explicit_steps: int | None, spots: BlindSpots | None = None
    ) -> None:
        self.flow, self._spots, self._near = flow, spots, max(tolerance / 100, 1e-14)
        self._stepper = Series(flow, tolerance, explicit_steps) if explicit_steps else Implicit(flow, tolerance)
        self._steps: list[tuple[float, int]] = []
        self.tails = [0.0] * len(flow.scales)  # by axis
        self.worst_tails = [tail / 100 for tail in flow.space.tail(flow.start)]
        self.time, self.q = 0.0, flow.start

    @property
    def harm(self) -> float:
        """The error from blind spots."""
        return self._spots.harm if self._spots else 0.0

    def blind(self, tolerance: float) -> bool:
        """Has mass, and not just the noise of the series, met a blind spot?"""
        return self.harm > max(tolerance, 100 * max(self.worst_tails))

    def advance(self, goal: float, longest_tail: float = np.inf) -> Iterator[Busy]:
        steps = self._stepper.advance(goal)
        while self.time < goal:
            # The L1 distance to the target never rises, so a flow that is this near has come to rest.
            if (self.flow.space.weights * np.abs(self.q - self.flow.target)).sum() < self._near:
                time, products, self.q = goal, 0, self.flow.target
            else:
                (time, products), self.q = next(steps), self._stepper.q
            if self._spots and products:
                self._spots.watch(self.q, time - self.time)
            self.time = time
            self._steps.append((time, products))
            if time == goal or len(self._steps) % 5 == 0:
                self.tails = self.flow.space.tail(self.q)
                # A brief layer, as where the start is not level at a wall, does harm in proportion to its thickness.
                weighed = [tail * math.sqrt(time / goal) for tail in self.tails]
                self.worst_tails = list(map(max, weighed, self.worst_tails))
                if not max(weighed) <= longest_tail or self.blind(longest_tail):
                    raise UnresolvedError
                yield Busy()

    def trouble(self) -> str:
        """Why these modes did not do, as far as the divergence tells."""
        f = self.flow.divergence
        if f.linear:
            cause = "the density or the target has layers too thin"
        elif f.pressure(np.array([-5.0])).diffusivity[0] < 0.5 * f.curvature:
            cause = "the density has a front, or a ratio q/p, too steep"
        else:
            cause = "the ratio q/p is too extreme"
        return f"by t = {self.time / self.flow.clock:.2g} {cause} for any number of modes that it can afford"

    def take_steps(self) -> list[tuple[float, int]]:
        """The end of each step since the last call, and its products with the operator."""
        steps, self._steps = self._steps, []
        return steps

    def error_beside(self, twin: "Run", tolerance: float) -> float:
        """The L1 error, supposing that it is to the twin's as their tails are, but never far less."""
        space = self.flow.space
        theirs = twin.flow.space.sample(twin.q, [basis.nodes for basis in space.bases])
        ratio = max(self.tails) / max(*twin.tails, 1e-300) if max(self.tails) > tolerance / 30 else 0
        ratio = min(max(ratio, 0.2), 0.8)
        return float((space.weights * np.abs(self.q - theirs)).sum()) * ratio / (1 - ratio)
