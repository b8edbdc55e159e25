"""Telling a blow-up from a peak that is merely narrow, long before any modes could follow it to the end."""

import math
from collections.abc import Generator
from contextlib import suppress

import numpy as np

from wgf.methods.base import Busy
from wgf.methods.spectral.errors import UnresolvedError
from wgf.methods.spectral.general.descent import Descent
from wgf.methods.spectral.general.run import GeneralRun

SPECK = 1e-9  # of the box
BLURRED = 1e-3  # the tail of the series, over the peak, at which a rough run is no longer believed


def can_collapse(law: Descent) -> bool:
    """Would all the mass, once in a speck, shrink further?

    By the virial identity it does if M r W'(r) exceeds 2d times the pressure over the density. For Keller and Segel's
    equation that is M > 8π.
    """
    problem, grid = law.problem, law.space.grid
    if not (convolution := problem.free_energy.convolution) or not convolution.collapses:
        return False
    near, far = convolution.kernel([SPECK * axis.length * np.array([1, math.e]) for axis in grid.axes])
    log_u = np.array([-grid.ndim * math.log(SPECK)])
    pressure = sum(scale * f.pressure(log_u.clip(*f.span)).ratio[0] for f, scale, *_ in law.terms)
    return bool(problem.mass * (far - near) > 2 * grid.ndim * pressure)


def blow_up_time(scout: GeneralRun, end: float) -> Generator[Busy, None, float]:
    """When 1/peak would reach 0, if the scout loses sight of a peak that grows ever faster; else infinity."""
    history = [(0.0, math.log(scout.q.max()))]
    with suppress(UnresolvedError):
        for time, _ in scout.stepper.through(scout.stops, end):
            if max(scout.space.tail(q := scout.stepper.q)) > BLURRED * q.max():
                break
            history.append((time, math.log(q.max())))
            yield Busy()
        else:
            return math.inf
    times, levels = np.transpose(history[int(np.argmin([level for _, level in history])) :])
    if levels[-1] - levels[0] < 1:
        return math.inf
    # The times in which the peak last grew by a factor of √e, twice over.
    earlier, last = np.diff(np.interp(levels[-1] - [1, 0.5, 0], np.maximum.accumulate(levels), times))
    return float(times[-1] + last / math.expm1(0.5)) if last < earlier else math.inf
