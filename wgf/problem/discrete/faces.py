"""The faces through which mass may pass, as one flat list. Closed walls and obstacles simply have none."""

from functools import cached_property

import numpy as np

from wgf.numerics.arrays import Array, Mask
from wgf.numerics.jit import kernel
from wgf.problem.grid import Grid

Indices = np.ndarray
WALLS = 4


class Faces:
    """Face k leads from cell `low[k]` to cell `high[k]`, in line with the cells `before[k]` and `after[k]`.

    Beyond absorbing wall w lies the empty cell numbered `grid.size + w`, half a cell away. Where a line ends,
    `before` is `low`, or `after` is `high`.
    """

    def __init__(self, grid: Grid, free: Mask) -> None:
        self.grid, self.free = grid, free
        lines = [_lines(grid, free, index) for index in range(grid.ndim)]
        self.cells = np.concatenate(lines, 1)
        self.before, self.low, self.high, self.after = self.cells
        ends = np.cumsum([0, *(line.shape[1] for line in lines)])
        self.by_axis = list(map(slice, ends[:-1], ends[1:]))
        self.exits = np.flatnonzero((self.low >= grid.size) | (self.high >= grid.size))
        self.width = np.repeat([axis.width for axis in grid.axes], np.diff(ends))
        self.distance = self.width.copy()
        self.distance[self.exits] /= 2
        self.weight = 1 / (self.width * self.distance)

    def __len__(self) -> int:
        return len(self.low)

    @cached_property
    def points(self) -> list[list[Array]]:
        """For each axis, the coordinates of the points halfway between the two cells of its faces."""
        points = []
        for index, part in enumerate(self.by_axis):
            entering = self.low[part] >= self.grid.size
            places = np.unravel_index(np.where(entering, self.high[part], self.low[part]), self.grid.shape)
            points.append([axis.centres[place] for axis, place in zip(self.grid.axes, places, strict=True)])
            points[-1][index] += np.where(entering, -0.5, 0.5) * self.distance[part]
        return points

    def rise(self, values: Array, part: slice = slice(None)) -> Array:
        """From the low to the high side of each face. Toward a wall the values go on as they came."""
        return _rise(values.reshape(-1), *(cells[part] for cells in self.cells))

    def sides(self, values: Array, middle: Array, part: slice) -> Array:
        """The values on the low and the high side of faces. At a wall they go on through those in the `middle`."""
        cells = self.cells[1:3, part]
        inner = values.reshape(-1).take(cells, mode="clip")
        return np.where(cells < values.size, inner, 2 * middle - inner[::-1])

    def net(self, flux: Array) -> Array:
        """What the fluxes bring to each cell, and then through each of the `WALLS`."""
        return _net(flux, self.low, self.high, self.grid.size)

    def by_cell(self, up: Array, down: Array) -> tuple[Array, Array]:
        """Rates through the faces as those of `Hops`, and those out of each cell by each wall."""
        size, padding = self.grid.size, 2 - self.grid.ndim
        rates, leaks = np.zeros((2, 2, size)), np.zeros((2 * self.grid.ndim if len(self.exits) else 0, size))
        for axis, part in enumerate(self.by_axis, padding):
            _by_cell(self.low[part], self.high[part], up[part], down[part], rates[axis], leaks)
        return rates.reshape(2, 2, *(1,) * padding, *self.grid.shape), leaks

    def by_face(self, rates: Array, leaks: Array) -> Array:
        """The inverse of `by_cell`. It has no rate in from a wall, so that is set by the drift of the next face."""
        ndim, size, both = self.grid.ndim, self.grid.size, np.empty((2, len(self)))
        out = rates[-ndim:].reshape(ndim, 2, -1) + (leaks.reshape(ndim, 2, -1) if len(leaks) else 0)
        for (down, up), part in zip(np.pad(out, ((0, 0), (0, 0), (0, WALLS))), self.by_axis, strict=True):
            before, low, high, after = self.cells[:, part]
            both[0, part] = np.where(low < size, up[low], down[high] * up[high] ** 0.5 / (down[after] + 1e-200) ** 0.5)
            both[1, part] = np.where(high < size, down[high], up[low] * down[low] ** 0.5 / (up[before] + 1e-200) ** 0.5)
        return both

    def at_centres(self, flux: Array) -> Array:
        """The mean of flux times width over each cell's two faces, shaped (x[, y], axis)."""
        means = np.zeros((self.grid.size + WALLS, self.grid.ndim))
        for index, (part, axis) in enumerate(zip(self.by_axis, self.grid.axes, strict=True)):
            _share_out(flux[part], axis.width / 2, self.low[part], self.high[part], means, index)
        return means[:-WALLS].reshape(*self.grid.shape, -1)

    def scaled(self, shares: Array, gone: float, before: Array, by_room: bool) -> tuple[Array, float]:
        """`shares` with the mass that each room had `before`, counting what is `gone`; and the factor for that."""
        factors = self.totals(before, 0.0, by_room) / (self.totals(shares, gone, by_room) + 1e-300)
        return shares * factors[: shares.size], float(factors[-1])

    def balance(self, change: Array) -> None:
        """Take out what keeps `change` from summing to 0 in each room."""
        sizes = np.abs(change)
        change -= sizes * (self.totals(change, 0.0, True) / (self.totals(sizes, 0.0, True) + 1e-300))[: sizes.size]

    def totals(self, values: Array, outside: float, by_room: bool) -> Array:
        """The sum over the room of each cell and of the outside; or the one sum over all."""
        if not by_room or self.rooms is None:
            return np.array([values.sum() + outside])
        return np.bincount(self.rooms, np.append(values, outside))[self.rooms]

    @cached_property
    def rooms(self) -> Indices | None:
        """The number of the connected part that each cell is in, or None if an obstacle parts none from the rest."""
        if not self.grid.obstacle:
            return None
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        size, free = self.grid.size, self.free.reshape(-1)
        # All that is open to a wall counts as one room.
        links = coo_array((np.ones(len(self), bool), np.minimum([self.low, self.high], size)), (size + 1,) * 2)
        labels = connected_components(links, directed=False)[1]
        names, rooms = np.unique(
            np.where(np.append(free, len(self.exits) > 0), labels, labels[free.argmax()]), return_inverse=True
        )
        return rooms if len(names) > 1 else None


def _lines(grid: Grid, free: Mask, index: int) -> Indices:
    """The four cells of each open face on one axis, in the order of memory."""
    axis = grid.axes[index]
    numbers = np.where(free, np.arange(grid.size, dtype=np.int32).reshape(grid.shape), -1)
    padding = [(2 * (k == index),) * 2 for k in range(grid.ndim)]
    beyond = [grid.size + 2 * index + side if wall == "absorbing" else -1 for side, wall in enumerate(axis.walls)]
    padded = np.pad(numbers, padding, "wrap") if axis.periodic else np.pad(numbers, padding, constant_values=beyond)
    cells = np.array([padded.take(range(k + axis.periodic, k + axis.cells + 1), index).ravel() for k in range(4)])
    cells = cells.compress((cells[1] >= 0) & (cells[2] >= 0), 1)
    for outer, inner in ((0, 1), (3, 2)):
        cells[outer] = np.where((cells[outer] < 0) | (cells[outer] >= grid.size), cells[inner], cells[outer])
    return cells


@kernel
def _rise(values: Array, before: Indices, low: Indices, high: Indices, after: Indices) -> Array:
    rise = np.empty(len(low))
    for k in range(len(low)):
        if low[k] >= len(values):
            rise[k] = (values[after[k]] - values[high[k]]) / 2
        elif high[k] >= len(values):
            rise[k] = (values[low[k]] - values[before[k]]) / 2
        else:
            rise[k] = values[high[k]] - values[low[k]]
    return rise


@kernel
def _by_cell(low: Indices, high: Indices, up: Array, down: Array, rates: Array, leaks: Array) -> None:
    size = rates.shape[1]
    for k in range(len(low)):
        if low[k] >= size:
            leaks[low[k] - size, high[k]] = down[k]
        elif high[k] >= size:
            leaks[high[k] - size, low[k]] = up[k]
        else:
            rates[1, low[k]], rates[0, high[k]] = up[k], down[k]


@kernel
def _share_out(flux: Array, factor: float, low: Indices, high: Indices, totals: Array, column: int) -> None:
    for k in range(len(flux)):
        totals[low[k], column] += factor * flux[k]
        totals[high[k], column] += factor * flux[k]


@kernel
def _net(flux: Array, low: Indices, high: Indices, size: int) -> Array:
    net = np.zeros(size + WALLS)
    for k in range(len(flux)):
        net[low[k]] -= flux[k]
        net[high[k]] += flux[k]
    return net
