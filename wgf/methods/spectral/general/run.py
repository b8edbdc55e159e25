"""One run of any law, with a watch on what its nodes may miss and on the walls that it ignores."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Self

import numpy as np

from wgf.first_passage import step_key
from wgf.methods.spectral.blind_spots import blind_heights
from wgf.methods.spectral.flow import face_force
from wgf.methods.spectral.general.laws import Law
from wgf.methods.spectral.general.stepper import Stepper
from wgf.methods.spectral.general.transport import Transport
from wgf.methods.spectral.run import Run
from wgf.methods.spectral.series import WallReachedError
from wgf.methods.spectral.space import Space
from wgf.problem.arrays import Array
from wgf.problem.densities.base import Density, LogFunction


class GeneralRun(Run):
    least_ratio = 0.6  # corners of the box and singular kernels can make the error fall only as a power of the modes

    def __init__(self, law: Law, stops: Array, end: float, tolerance: float, watch: float | None) -> None:
        """`watch` is the error that blind spots and ignored walls may cause, or None if another run looks for them."""
        self.law, self.transport, self._stops, self._watch = law, Transport(law), stops, watch
        self.start_function, self.tolerance = law.space.normalised(self._initial()), tolerance
        super().__init__(law.space, np.exp(law.space.evaluate(self.start_function)), 1.0)
        self.stepper = Stepper(self.transport, self.q, tolerance, end)
        self.peaks = [(0.0, float(self.q.max()))]  # with their times
        self._heights, self._most = np.zeros(self.q.shape), self.q
        self._look(0.0)

    def _initial(self) -> Density:
        return self.law.problem.initial

    @property
    def harm(self) -> float:
        return float((self._heights * self._most).max())

    def _march(self, goal: float) -> Iterator[dict[str, float]]:
        grid, mass = self.space.grid, self.law.problem.mass
        keys = list(map(step_key, grid.wall_names)) if grid.absorbing else []
        for time, products in self.stepper.through(self._stops, goal):
            self.time, self.q = time, self.stepper.q
            self.peaks.append((time, float(self.q.max())))
            if self.law.timed and (time == goal or len(self.peaks) % 20 == 0 or time in self._stops):
                self._look(time)
            self._guard()
            yield {"iterations": products, **dict(zip(keys, (mass * self.stepper.ledger).tolist(), strict=False))}

    def _look(self, t: float) -> None:
        if self._watch:
            self._heights = reduce(np.maximum, (_unseen(self.space, f) for f in self.law.profiles(t)), self._heights)
            self._heights[self._heights < self._watch / 100] = 0

    def _guard(self) -> None:
        if self._watch:
            self._most = np.maximum(self._most, self.q)
            for axis, density in enumerate(self.space.ignored_walls @ np.abs(self.q.ravel())):
                if density > self._watch / 2 and density > 30 * max(self.space.tail(self.q)):
                    raise WallReachedError(axis)

    def _distance(self, twin: Self) -> float:
        return super()._distance(twin) + float(np.abs(self.stepper.ledger - twin.stepper.ledger)[:-1].max())

    def blow_up(self) -> float | None:
        """When the peak would be infinite, if it has lately doubled three times, each much sooner than the last."""
        times, peaks = np.transpose(self.peaks)
        lowest = int(peaks.argmin())
        if peaks[-1] < 8 * peaks[lowest]:
            return None
        rising = np.maximum.accumulate(peaks[lowest:])
        first, second, last = np.diff(
            np.interp(-(peaks[-1] ** -1) * np.array([8, 4, 2, 1]), -1 / rising, times[lowest:])
        )
        return self.time + last * last / (second - last) if last < 0.75 * second < 0.75**2 * first else None

    def trouble(self) -> str:
        if self.space.grid.absorbing and self.time < 1 / self.stepper.speed:
            cause = "the layer at an absorbing wall, where the start is not 0, is too thin"
        elif not all(map(self.law.diffuses, range(self.q.ndim))):
            cause = "the density has a front too steep"
        else:
            cause = "the density has a peak, a layer or a corner too sharp"
        when = f"by t = {self.time:.2g}" if math.isfinite(self.time) and self.time else "at rest"
        return f"{when} {cause} for any number of modes that it can afford"


def _unseen(space: Space, function: LogFunction) -> Array:
    """The blind spots of a function, in hundredths of its range."""
    values = space.evaluate(function)
    on_grid = space.evaluate(function, [axis.centres for axis in space.grid.axes])
    scale = max(float(np.ptp(on_grid)), float(np.ptp(values)), 1e-10 * float(np.abs(values).max())) / 100 or 1.0

    def scaled(*points: Array) -> Array:
        return function(*points) / scale

    return blind_heights(space, scaled, values / scale, [face_force(scaled, space, k)[0] for k in range(values.ndim)])
