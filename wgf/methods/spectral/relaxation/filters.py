"""c - Δ on a periodic box, and an approximate inverse from two Fourier filters that are made for a middling c₀.

With s = c₀/(c₀ + k²), 1/(c + k²) is about s²/c + s(1 - s)/c₀. That is exact for long waves, for short ones and at c₀,
and is never too large by more than (c + c₀)²/(4 c c₀).
"""

import math

from wgf.methods.spectral.bases import Fourier
from wgf.numerics import fft
from wgf.numerics.arrays import Array

WIDEST_RANGE = 100  # of c, within which filters beat multigrid


class Filters:
    def __init__(self, capacity: Array, symbol: Array) -> None:
        """`symbol` is -k²."""
        self._capacity, self._symbol, middle = capacity, symbol, math.sqrt(capacity.min() * capacity.max())
        s = middle / (middle - symbol)
        self._filters, self._ease = (s * s, s * (1 - s) / middle), 1 / capacity

    @staticmethod
    def suit(capacity: Array) -> bool:
        """In 1D, and on few nodes, the finite volumes are solved for less."""
        return capacity.size > Fourier.dense_until**2 and bool(capacity.max() < WIDEST_RANGE * capacity.min())

    def operator(self, y: Array) -> Array:
        product = self._capacity * y
        product -= fft.filtered(y, self._symbol)[0]
        return product

    def inverse(self, residual: Array) -> Array:
        long, short = fft.filtered(residual, *self._filters)
        long *= self._ease
        long += short
        return long
