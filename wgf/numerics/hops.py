"""Mass that hops between neighbouring cells: the one spatial operator of the finite-volume method.

    (A s)_i = Σ_j (rate_ji s_j - rate_ij s_i)

Arrays have two axes, and a 1D grid is a single row. Both axes wrap round; a wall is a rate of zero.
"""

from dataclasses import dataclass

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.axis import Axis
from wgf.numerics.jit import inline, kernel
from wgf.numerics.threads import blockwise, by_strips

# The rise of potential into a cell where the target vanishes: high enough that nothing climbs it.
CLIFF = 750.0
STEEPEST = 1e15  # down which mass falls at once


@dataclass(frozen=True)
class Hops:
    """`rates[axis, 0]` and `rates[axis, 1]` lead from each cell to its lower and its upper neighbour."""

    rates: Array
    widths: tuple[float, ...]
    periodic: tuple[bool, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rates.shape[2:]

    @property
    def size(self) -> int:
        return self.rates[0, 0].size

    @classmethod
    def scharfetter_gummel(cls, log_p: Array, axes: tuple[Axis, ...], unit: float) -> "Hops":
        """A s = div(grad s - s grad log p), to second order, with lengths measured in `unit`.

        The rate up a rise δ of -log p is B(δ)/h², where B(z) = z/(e^z - 1). So A p = 0 exactly.
        """
        padding, log_p = 2 - len(axes), np.atleast_2d(log_p)
        rates = np.zeros((2, 2, *log_p.shape))
        for index, axis in enumerate(axes, padding):
            down, up, level = (array.swapaxes(0, index) for array in (*rates[index], log_p))
            with np.errstate(invalid="ignore"):
                np.subtract(level[1:], level[:-1], out=down[1:])
                down[0] = level[0] - level[-1]
            np.negative(down[1:], out=up[:-1])
            up[-1] = -down[0]
            _rises_to_rates(rates[index].reshape(-1), (unit / axis.width) ** 2)
            if not axis.periodic:
                down[0] = up[-1] = 0
        widths = (np.inf,) * padding + tuple(axis.width / unit for axis in axes)
        return cls(rates, widths, (False,) * padding + tuple(axis.periodic for axis in axes))

    def transposed(self) -> "Hops":
        return Hops(self.rates[::-1].swapaxes(2, 3).copy(), self.widths[::-1], self.periodic[::-1])

    def within(self, box: tuple[slice, ...]) -> "Hops":
        """The hops among the cells of a box, which has walls wherever it cuts the grid."""
        rates = self.rates[:, :, *box]
        if rates.shape == self.rates.shape:
            return self
        rates, periodic = rates.copy(), list(self.periodic)
        for axis in range(2):
            if rates.shape[2 + axis] < self.shape[axis]:
                periodic[axis] = False
                rates[axis, 0].swapaxes(0, axis)[0] = rates[axis, 1].swapaxes(0, axis)[-1] = 0
        return Hops(rates, self.widths, tuple(periodic))

    def flux(self, s: Array, axis: int) -> Array:
        """What passes from each cell to its upper neighbour on `axis`."""
        return self.rates[axis, 1] * s - np.roll(self.rates[axis, 0] * s, -1, axis)

    def add_to(self, total: Array, s: Array) -> None:
        """total += A s."""
        by_strips(_add_net_inflow, s.shape, self.rates, s, total)

    def absorb(self, z: Array, capacity: Array, x: Array, residual: Array) -> float:
        """Add z to a solution x of (c - A) x = b and update its `residual`. Returns the L1 norm of c z."""
        return sum(by_strips(_absorb, z.shape, self.rates, z, capacity, x, residual))

    def action(self, s: Array, q: Array, floor: float) -> float:
        """Σ (flux * width)² / q over all faces, with q the mean of the two cells but at least `floor`."""
        return sum(
            _action(self.rates, s, q, floor, axis) * width**2
            for axis, width in enumerate(self.widths)
            if width < np.inf
        )


def _rises_to_rates(values: Array, scale: float) -> None:
    def convert(part: slice) -> None:
        rise = values[part]
        if not np.isfinite(rise).all():
            np.nan_to_num(rise, copy=False, posinf=CLIFF, neginf=-CLIFF)
        rise.clip(-STEEPEST, STEEPEST, out=rise)
        rise += 1e-200  # B(0) = 1
        with np.errstate(over="ignore"):
            rise *= scale / np.expm1(rise)

    blockwise(convert, values.size)


@kernel
def _action(rates: Array, s: Array, q: Array, floor: float, axis: int) -> float:
    total, (rows, columns) = 0.0, s.shape
    for i in range(rows):
        k = (i + 1 - axis) % rows
        for j in range(columns):
            m = j + axis if j + axis < columns else 0
            flux, mass = (
                rates[axis, 1, i, j] * s[i, j] - rates[axis, 0, k, m] * s[k, m],
                max(q[i, j] + q[k, m], 2 * floor),
            )
            total += 2 * flux * (flux / mass) if mass > 0 else 0.0
    return total


@inline
def _net_inflow(rates: Array, s: Array, i: int, up: int, down: int, j: int, left: int, right: int) -> float:
    """Both cells of a face compute its flux by the same operations, so round-off moves mass but loses none."""
    here = s[i, j]
    across = (rates[0, 1, up, j] * s[up, j] - rates[0, 0, i, j] * here) + (
        rates[0, 0, down, j] * s[down, j] - rates[0, 1, i, j] * here
    )
    along = (rates[1, 1, i, left] * s[i, left] - rates[1, 0, i, j] * here) + (
        rates[1, 0, i, right] * s[i, right] - rates[1, 1, i, j] * here
    )
    return across + along


@kernel
def _add_net_inflow(rates: Array, s: Array, total: Array, start: int, stop: int) -> None:
    rows, last = s.shape[0], s.shape[1] - 1
    for i in range(start, stop):
        up, down = (i - 1) % rows, (i + 1) % rows
        total[i, 0] += _net_inflow(rates, s, i, up, down, 0, last, 1)
        for j in range(1, last):
            total[i, j] += _net_inflow(rates, s, i, up, down, j, j - 1, j + 1)
        total[i, last] += _net_inflow(rates, s, i, up, down, last, last - 1, 0)


@kernel
def _absorb(rates: Array, z: Array, capacity: Array, x: Array, residual: Array, start: int, stop: int) -> float:
    norms = np.zeros(z.shape[1])
    for i in range(start, stop):
        _add_net_inflow(rates, z, residual, i, i + 1)
        for j in range(len(norms)):
            stored = capacity[i, j] * z[i, j]
            x[i, j] += z[i, j]
            residual[i, j] -= stored
            norms[j] += abs(stored)
    return norms.sum()
