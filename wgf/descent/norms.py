"""Norms, each with its steepest direction and the normal to its unit sphere."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wgf.errors import InputError

Array = NDArray[np.float64]


@dataclass(frozen=True)
class PNorm:
    """Every power is taken of numbers scaled to at most 1, so no p overflows."""

    p: float

    @property
    def dual(self) -> "PNorm":
        return PNorm(math.inf if self.p == 1 else 1 + 1 / (self.p - 1))

    def __call__(self, x: Array) -> float:
        sizes = np.abs(x, dtype=float)
        largest = float(sizes.max())
        if self.p == math.inf or not largest:
            return largest
        sizes /= largest
        sizes **= self.p
        return largest * float(sizes.sum()) ** (1 / self.p)

    def ascent(self, g: Array) -> Array:
        """The unit d that maximises <g, d>, which is along g^[q/p]. Where several do, their mean; 0 for g = 0."""
        sizes = np.abs(g)
        if self.p == math.inf or not (largest := sizes.max()):
            return np.sign(g)
        sizes /= largest
        exponent = 1 / (self.p - 1) if self.p > 1 else math.inf
        # A power that underflows is slow, and near p = 1 nearly all do.
        powers = np.power(sizes, exponent, out=np.zeros_like(sizes), where=sizes >= 1e-150 ** (self.p - 1))
        powers /= np.vdot(powers, sizes) ** (1 / self.p)
        return np.copysign(powers, g, out=powers)

    def normal(self, w: Array) -> Array:
        """w^[p-1], scaled to dual norm 1."""
        return self.dual.ascent(w)


class SpectralNorm:
    """The largest singular value of a matrix, whose dual is their sum."""

    def __call__(self, x: Array) -> float:
        return float(np.linalg.norm(x, 2))

    def dual(self, x: Array) -> float:
        return float(np.linalg.norm(x, "nuc"))

    def ascent(self, g: Array) -> Array:
        """U Vᵀ of the singular value decomposition, over the values that are not round-off: Muon's direction."""
        left, values, right = np.linalg.svd(g, full_matrices=False)
        return left * (values > max(g.shape) * np.finfo(float).eps * values[0]) @ right

    def normal(self, w: Array) -> Array:
        left, values, right = np.linalg.svd(w, full_matrices=False)
        tied = values > (1 - 1e-12) * values[0]
        return left * (tied / tied.sum()) @ right


Norm = PNorm | SpectralNorm


def as_norm(norm: float | str, shape: tuple[int, ...]) -> Norm:
    if isinstance(norm, str) and norm.lower() == "spectral":
        if len(shape) != 2:
            raise InputError(f"the spectral norm is for a matrix, but the shape is {shape}; reshape it", "norm")
        return SpectralNorm()
    if isinstance(norm, bool) or not isinstance(norm, Real) or not float(norm) >= 1:
        raise InputError(f"expected a p from 1 to np.inf, or 'spectral', got {norm!r}", "norm")
    return PNorm(float(norm))


def finite_array(values: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> Array:
    try:
        array = np.atleast_1d(values)
    except ValueError:
        raise InputError("expected an array, but its rows differ in length", name) from None
    if array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"expected an array of real numbers, got {values!r:.60}", name)
    if shape is not None and array.shape != shape:
        raise InputError(f"expected the shape {shape}, got {array.shape}", name)
    if not np.isfinite(array).all():
        at = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"the entry {at} is {array[tuple(at)]}; every entry must be finite", name)
    return array.astype(float, copy=False)
