"""Approximate inverses of c - A, where A is the Scharfetter-Gummel operator on the nodes of a series (Orszag's idea).

Its eigenvalues are within a factor of π²/4 of those of the series, whatever the number of modes. So a rough inverse
serves about as well as an exact one, unless the step is very stiff.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from wgf.numerics.arrays import Array
from wgf.numerics.banded import bandwidth
from wgf.numerics.hops import Hops
from wgf.numerics.jit import reduction
from wgf.numerics.multigrid import Multigrid


class Preconditioner:
    """Banded elimination in 1D, and multigrid where the nodes are `even`. Else LU, which is incomplete at first."""

    def __init__(self, hops: Hops, even: bool = False) -> None:
        self._hops = hops
        self._multigrid = Multigrid(hops) if even or bandwidth(hops) <= 8 else None

    def costly(self, thorough: bool) -> bool:
        """Does `inverse` cost more than an iteration?"""
        return thorough and not self._multigrid

    def inverse(self, capacity: Array, thorough: bool) -> Callable[[Array], Array]:
        """From masses to masses. It and its results last until the next call."""
        shape, capacity = capacity.shape, capacity.reshape(self._hops.shape)
        solve: Callable[[Array], Array]
        if self._multigrid:
            self._multigrid.factor(capacity)
            solve = self._multigrid.cycle
        else:
            solve = (_complete if thorough else _incomplete)(self._hops, capacity)
        return lambda masses: solve(np.ascontiguousarray(masses).reshape(capacity.shape)).reshape(shape)


def _complete(hops: Hops, capacity: Array) -> Callable[[Array], Array]:
    """The columns are diagonally dominant, so no pivoting is needed."""
    rates, nodes, used = hops.rates, np.arange(capacity.size).reshape(capacity.shape), hops.rates > 0
    neighbours = np.array([[np.roll(nodes, shift, axis) for shift in (1, -1)] for axis in range(2)])
    gains = sparse.csc_array(
        (rates[used], (neighbours[used], np.broadcast_to(nodes, used.shape)[used])), (nodes.size, nodes.size)
    )
    diagonal = sparse.diags_array((capacity + rates.sum((0, 1)) * (1 + 1e-14)).ravel())
    factors = splu((diagonal - gains).tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    return lambda masses: factors.solve(masses.ravel())


def _incomplete(hops: Hops, capacity: Array) -> Callable[[Array], Array]:
    """Gustafsson's modified ILU gets smooth errors right but overshoots the others, which plain ILU then damps."""
    modified, plain = _pivots(hops.rates, capacity)

    def solve(masses: Array) -> Array:
        x = _sweep(hops.rates, modified, masses)
        for _ in range(2):
            hops.add_to(residual := masses - capacity * x, x)
            x += _sweep(hops.rates, plain, residual)
        return x

    return solve


@reduction
def _pivots(rates: Array, capacity: Array) -> tuple[Array, Array]:
    """Their reciprocals. A pivot is the rate at which mass leaves a node, less what comes back from earlier ones.

    Where fill is dropped, the modified factors take its mass as coming back, and the plain ones as lost.
    """
    rows, columns = capacity.shape
    modified, plain, leaks = np.zeros((rows, columns)), np.zeros((rows, columns)), np.zeros((rows, columns))
    for i in range(rows):
        for j in range(columns):
            leak, onward, lost = capacity[i, j], 0.0, capacity[i, j]
            for axis, side, m, n in (
                (0, 0, i - 1, j),
                (0, 1, i + 1 - rows, j),
                (1, 0, i, j - 1),
                (1, 1, i, j + 1 - columns),
            ):
                rate = rates[axis, side, i, j]
                leak += rate * leaks[m, n]
                onward += rate * (modified[m, n] == 0)
                lost += rate * max(1 - rates[axis, 1 - side, m, n] * plain[m, n], 1e-14)
            modified[i, j], plain[i, j] = 1 / (leak + onward), 1 / lost
            leaks[i, j] = leak * modified[i, j]
    return modified, plain


@reduction
def _sweep(rates: Array, pivots: Array, masses: Array) -> Array:
    """Forward and back. A sweep takes in the neighbours that it has passed, as it finds 0 on the others."""
    rows, columns = masses.shape
    forward, back = np.zeros((rows, columns)), np.zeros((rows, columns))
    for i in range(rows):
        _gain(rates[0], forward, masses[i], pivots[i], i)
        _along(forward[i], rates[1, 1, i], rates[1, 0, i, 0], pivots[i], 1)
    for i in range(rows - 1, -1, -1):
        _gain(rates[0], back, forward[i] / pivots[i], pivots[i], i)
        _along(back[i], rates[1, 0, i], rates[1, 1, i, -1], pivots[i], -1)
    return back


@reduction
def _gain(rates: Array, x: Array, masses: Array, pivots: Array, i: int) -> None:
    up, down, below, above, row = rates[1, i - 1], rates[0, i + 1 - len(x)], x[i - 1], x[i + 1 - len(x)], x[i]
    for j in range(len(row)):
        row[j] = pivots[j] * (masses[j] + up[j] * below[j] + down[j] * above[j])


@reduction
def _along(row: Array, rates: Array, around: float, pivots: Array, way: int) -> None:
    first, last = (0, len(row) - 1) if way > 0 else (len(row) - 1, 0)
    value = row[first]
    for j in range(first + way, last + way, way):
        value = row[j] + (pivots[j] * rates[j - way]) * value
        row[j] = value
    row[last] += pivots[last] * around * row[first]
