"""exp(tA) v from a few solves with B = (1 - γA)⁻¹: shift-and-invert Arnoldi.

The number of solves depends on neither the grid nor the stiffness, and one space serves a range of t near 10γ.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import expm

from wgf.numerics.arrays import Array
from wgf.numerics.vectors import combine, project

LARGEST = 22

# Sets its second argument to B times its first, with an L1 error within the third.
Resolvent = Callable[[Array, Array, float], None]


class Krylov:
    """The space of v, Bv, B²v, ... All norms are L1, in which the flow contracts."""

    def __init__(self, basis: Array, shift: float) -> None:
        """`basis` has `LARGEST + 1` rows, of which the first holds v."""
        self.size, self.shift = 0, shift
        self._basis = basis
        self._hessenberg = np.zeros((LARGEST + 1, LARGEST))
        self._lengths, self._norms = np.zeros((2, LARGEST + 1))
        self._weights: dict[tuple[int, float], Array] = {}
        self._measure(0, float(np.abs(basis[0]).sum()))

    def _measure(self, row: int, norm: float) -> None:
        """Rows are left as they come; `_lengths` holds what would make them unit vectors."""
        self._lengths[row] = length = max(np.sqrt(project(self._basis[row : row + 1], self._basis[row])[0]), 1e-150)
        self._norms[row] = norm / length

    @property
    def exhausted(self) -> bool:
        """Is the space full, or does B map it into itself?"""
        return self.size == LARGEST or self._invariant

    @property
    def _invariant(self) -> bool:
        column = np.abs(self._hessenberg[:, self.size - 1])
        return self.size > 0 and bool(column[self.size] <= 1e-13 * column.max() or self._lengths[self.size] < 1e-140)

    def grow(self, resolvent: Resolvent, precision: float) -> None:
        """Add one vector, by a solve of this relative precision."""
        m, lengths = self.size, self._lengths[: self.size + 1]
        fresh = self._basis[m + 1]
        resolvent(self._basis[m], fresh, precision * self._norms[m] * lengths[m])
        for _ in range(2):
            overlap = project(self._basis[: m + 1], fresh) / lengths
            self._measure(m + 1, combine(np.append(-overlap / lengths, 1), self._basis, fresh))
            self._hessenberg[: m + 1, m] += overlap / lengths[m]
            if self._lengths[m + 1] > 1e-3 * np.abs(overlap).max():
                break
        self._hessenberg[m + 1, m] = self._lengths[m + 1] / lengths[m]
        self.size += 1

    def _coordinates(self, m: int, t: float) -> Array:
        """exp(tA) v from the first m solves, as B times B⁻¹ exp(tA) v, which puts the last vector to use."""
        if (m, t) not in self._weights:
            coordinates = self._weights[m, t] = np.zeros(LARGEST + 1)
            with np.errstate(all="ignore"):
                try:
                    inverse = np.linalg.inv(self._hessenberg[:m, :m])
                    coordinates[:m] = self._lengths[0] * expm(t / self.shift * (np.eye(m) - inverse))[:, 0]
                    coordinates[m] = self._hessenberg[m, m - 1] * (inverse[-1] @ coordinates[:m])
                except np.linalg.LinAlgError:
                    coordinates[:] = np.nan
        return self._weights[m, t]

    def norm(self, t: float) -> float:
        """A bound on the norm of the approximation, seldom more than a few times too large."""
        return self._bound(self._coordinates(self.size, t))

    def error(self, t: float) -> float:
        """What the last solve changed, or a part of what the one before did, as one alone may change little."""
        if self._invariant:
            return 0.0 if self.norm(t) < np.inf else np.inf
        if self.size < 3:
            return np.inf
        new, old, older = (self._coordinates(self.size - back, t) for back in range(3))
        with np.errstate(all="ignore"):
            return max(self._bound(new - old), self._bound(old - older) / 8)

    def _bound(self, coordinates: Array) -> float:
        with np.errstate(all="ignore"):
            total = float(np.abs(coordinates) @ self._norms)
        return total if total < np.inf else np.inf

    def evaluate(self, t: float, out: Array) -> None:
        rows = self.size + 1
        combine(self._coordinates(self.size, t)[:rows] / self._lengths[:rows], self._basis, out)
