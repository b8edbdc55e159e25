"""A product of series, one for each axis of the box. Densities here have a mean of 1, whatever the units."""

from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np

from wgf.methods.spectral.bases import basis
from wgf.numerics.arrays import Array
from wgf.problem.densities.base import Density, LogFunction
from wgf.problem.divergences import Divergence
from wgf.problem.grid import Grid


class Space:
    def __init__(self, grid: Grid, shape: Sequence[int], periodic: Sequence[bool]) -> None:
        """An axis with walls may be taken as `periodic` while the density is negligible at them."""
        self.grid, self.shape, self.periodic = grid, tuple(shape), tuple(periodic)
        self.bases = list(map(basis, self.periodic, self.shape))
        self.weights: Array = reduce(np.multiply.outer, (each.weights for each in self.bases))
        self.positions = [axis.low + axis.length * b.nodes for axis, b in zip(grid.axes, self.bases, strict=True)]

    @cached_property
    def ignored_walls(self) -> Array:
        """A row for each axis that takes the mean along its walls, if it is only taken as periodic; else zeros."""
        rows = np.zeros((len(self.shape), *self.shape))
        for index, axis in enumerate(self.grid.axes):
            if self.periodic[index] and not axis.periodic:
                rows[index].swapaxes(0, index)[[0, -1]] = self.weights.swapaxes(0, index).sum(0) / 2
        return rows.reshape(len(rows), -1)

    def evaluate(self, function: LogFunction, positions: Sequence[Array] | None = None) -> Array:
        """On the nodes, or on the product of other positions."""
        mesh = np.meshgrid(*(positions or self.positions), indexing="ij", sparse=True)
        return np.broadcast_to(function(*mesh), np.broadcast(*mesh).shape)

    def at_centres(self, function: LogFunction) -> Array:
        """On the user's grid."""
        return self.evaluate(function, [axis.centres for axis in self.grid.axes])

    def distance(self, a: Array, b: Array) -> float:
        """In L1, by the quadrature of the nodes."""
        return float(np.vdot(self.weights, np.abs(a - b)))

    def log_mean(self, function: LogFunction) -> float:
        log = self.evaluate(function)
        top = log.max()
        with np.errstate(invalid="ignore"):
            return float(top + np.log((self.weights * np.exp(log - top)).sum()))

    def normalised(self, density: Density) -> LogFunction:
        """The log of the density, scaled by this space's quadrature."""
        function = density.log_function(self.grid, self.log_mean)
        shift = self.log_mean(function)
        return lambda *points: function(*points) - shift

    def sample(self, values: Array, points: Sequence[Array]) -> Array:
        """The series on the product of points in [0, 1]."""
        for axis, (each, along) in enumerate(zip(self.bases, points, strict=True)):
            values = each.sample(values.swapaxes(axis, -1), along).swapaxes(axis, -1)
        return values

    def on_grid(self, values: Array) -> Array:
        return self.sample(values, [(np.arange(cells) + 0.5) / cells for cells in self.grid.shape])

    def divergence(self, f: Divergence, q: Array, log_p: Array) -> float:
        masses = (self.weights * np.maximum(q, 0), self.weights * np.exp(log_p), log_p + np.log(self.weights))
        return f.between(*map(np.ravel, masses))

    def l1(self, values: Array) -> float:
        """The mean of |values|, whose corners spoil the quadrature, so it is summed on many more points."""
        counts = [min(8 * size, max(size, 4096 if values.ndim == 1 else 256)) for size in self.shape]
        return float(np.abs(self.sample(values, [(np.arange(count) + 0.5) / count for count in counts])).mean())

    def tails(self, values: Array) -> list[Array]:
        """For each axis and each n, about the L1 error of keeping only n modes on that axis."""
        tails = []
        for axis, each in enumerate(self.bases):
            power = np.abs(each.coefficients(values.swapaxes(axis, -1))) ** 2 / 2
            for other in self.bases[:axis] + self.bases[axis + 1 :]:
                power = other.weights @ power
            beyond = np.sqrt(np.cumsum(power[::-1]))[::-1]
            tails.append(beyond[np.arange(each.size) // (1 + each.periodic)])
        return tails

    def tail(self, values: Array) -> list[float]:
        """For each axis, the size of the last few modes."""
        return [float(tail[len(tail) - max(len(tail) // 16, 3)]) for tail in self.tails(values)]
