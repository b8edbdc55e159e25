"""A method whose every value is known, for testing what surrounds the methods."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

import wgf
from wgf.methods.base import Method, Remark, Snapshot, Step

LINE = wgf.Grid(x=(-5, 5), cells=40)
PLANE = wgf.Grid(x=(-5, 5), y=(-4, 4), cells=(40, 30))
TIMES = [0.0, 1.0, 2.0, 3.0, 4.0]


@dataclass(frozen=True)
class Scripted(Method):
    """The density at time t is 1 + t everywhere. `event` comes before the snapshot of index `at`; at -1, last."""

    name: ClassVar[str] = "scripted"
    event: Callable[[], object] | None = None
    at: int = 3

    def memory(self, grid):
        return 16 * grid.size

    def describe(self):
        return {"method": self.name}

    def relax(self, problem, times, since=None):
        ndim = problem.grid.ndim
        for index, t in enumerate(times):
            if since and t <= since.t:
                continue
            if index:
                yield Step((times[index - 1] + t) / 2, {"iterations": 1})
                yield Remark("a remark, with ‖signs‖")
            if self.event and index == self.at:
                self.event()
            if index:
                yield Step(t, {"iterations": 2})
            diagnostics = {"mean": np.full(ndim, t), "covariance": t * np.eye(ndim), "energy": 1 / t if t else np.inf}
            yield Snapshot(t, np.full(problem.grid.shape, 1 + t), diagnostics)
        if self.event and self.at == -1:
            self.event()


def solve(event=None, *, at=3, grid=LINE, times=TIMES, **options):
    return wgf.solve(wgf.FDivergence(target="uniform"), "uniform", grid, times, Scripted(event, at), **options)


def raising(error):
    def event():
        raise error

    return event


def assert_holds(result, times):
    """The result has exactly the scripted snapshots at `times`."""
    np.testing.assert_array_equal(result.t, times)
    np.testing.assert_array_equal(result.density.T, np.broadcast_to(1 + result.t, result.density.T.shape))
    np.testing.assert_array_equal(result.mean[:, 0], times)
