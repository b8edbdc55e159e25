"""Where the next of a chain's minimisers will lie. On a smooth flow this leaves one Newton iteration to a step."""

from typing import Any, NamedTuple

import numpy as np

from wgf.methods.jko.minimiser import Guess, Minimum
from wgf.numerics.arrays import Array

SMOOTH = 0.3  # the most that a difference in time may be of the one before it


class Forecast(NamedTuple):
    known: tuple[Guess, ...] = ()  # the last three minimisers at most, the latest first
    iterations: int = 0  # that the latest took

    def after(self, found: Minimum) -> "Forecast":
        """Extrapolation amplifies the noise of unresolved tails. Once that costs iterations, the past is dropped."""
        kept = 2 if found.iterations <= self.iterations else 0
        return Forecast((found.guess, *self.known[:kept]), found.iterations)

    def guess(self, weights: Array) -> Guess | None:
        if len(self.known) < 3:
            return Guess(*self.known[0]) if self.known else None
        fields, log_us = zip(*self.known, strict=True)
        return Guess(_next(weights, np.inf, *fields), _next(weights, 0.5, *log_us))


def _next(weights: Array, most: float, last: Any, second: Any, third: Any) -> Any:
    """By a parabola whose terms are cut to `most`, unless the values stand still or are not smooth in time."""
    if not isinstance(last, np.ndarray) or last is second:
        return last
    slope = last - second
    slope, bend = slope.clip(-most, most), (slope - (second - third)).clip(-most, most)
    smooth = (weights * np.abs(bend)).sum() < SMOOTH * (weights * np.abs(slope)).sum()
    return last + slope + bend if smooth else last
