"""W * q for the series q, exact but for the error of the kernel's factors, however singular W is at 0.

On a Fourier axis each mode is multiplied by the kernel's transform. If the axis has walls it is first padded to twice
its length, so nothing wraps around. On a Chebyshev axis the kernel is integrated against each polynomial.
"""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.fft import next_fast_len

from wgf.methods.spectral.bases import Basis, basis
from wgf.methods.spectral.general.kernel import Factors
from wgf.methods.spectral.space import Space
from wgf.numerics import fft
from wgf.numerics.arrays import Array

NODES_TO_A_PANEL = 4


class Convolution:
    def __init__(self, kernel: Sequence[Factors], space: Space, mass: float) -> None:
        self._space, self._mass = space, mass
        padded = [wraps and not axis.periodic for wraps, axis in zip(space.periodic, space.grid.axes, strict=True)]
        self._bases = [
            basis(True, next_fast_len(2 * own.size, real=True)) if pad else own
            for own, pad in zip(space.bases, padded, strict=True)
        ]
        self._multiplier, self._matrices = None, []
        axes = list(zip(kernel, space.shape, self._bases, strict=True))
        if all(space.periodic):
            *others, last = (_transforms(*axis) for axis in axes)
            for first in others:  # whose negative frequencies are needed too
                last = np.hstack([first, first[:, (self._bases[0].size - 1) // 2 : 0 : -1].conj()]).T @ last
            self._multiplier = np.ascontiguousarray(last.real if others else last[0].real)
        else:
            self._matrices = [_circulants(f, count, b) if b.periodic else _moments(f, b) for f, count, b in axes]

    def __call__(self, q: Array) -> tuple[Array, list[Array]]:
        """W * q on the nodes, and its slope along each axis."""
        own = tuple(map(slice, q.shape))
        if self._multiplier is not None:
            padded = np.zeros([b.size for b in self._bases])
            padded[own] = self._mass * q
            (potential,) = fft.filtered(padded, self._multiplier)
        else:
            potential = (self._mass * q) @ self._matrices[-1]
            for first in self._matrices[:-1]:
                potential = first.swapaxes(1, 2) @ potential
            potential = potential.sum(0)
        slopes = []
        for k, (b, axis) in enumerate(zip(self._bases, self._space.grid.axes, strict=True)):
            lines = potential[*own[:k], :, *own[k + 1 :]].swapaxes(k, -1)
            slopes.append(b.slope(lines).swapaxes(k, -1)[own] * (q.shape[k] / b.size / axis.length))
        return potential[own], slopes


def _transforms(factors: Factors, count: int, padded: Basis) -> fft.Spectrum:
    """By factor and frequency, for `count` nodes in the box."""
    cuts = np.linspace(-factors.reach, factors.reach, padded.size // NODES_TO_A_PANEL + 2)
    turn, waves = -2j * np.pi * count / padded.size, padded.size // 2 + 1
    return factors.integrals(lambda d: np.vander(np.exp(turn * d), waves, increasing=True), cuts)


def _circulants(factors: Factors, count: int, padded: Basis) -> Array:
    """By factor, source and target."""
    columns = fft.inverse_fourier(_transforms(factors, count, padded), padded.size) / padded.size
    return np.ascontiguousarray(columns[:, (np.arange(padded.size) - np.arange(count)[:, None]) % padded.size])


def _moments(factors: Factors, series: Basis) -> Array:
    """The same between walls."""
    cuts = np.concatenate([[1], series.faces[::-NODES_TO_A_PANEL], [0]])

    def seen_from(x: float) -> Array:
        return factors.integrals(lambda d: chebvander(1 - 2 * (x - d), series.size - 1), x - cuts)

    return series.coefficients(np.eye(series.size)).real @ np.stack(list(map(seen_from, series.nodes)), -1)
