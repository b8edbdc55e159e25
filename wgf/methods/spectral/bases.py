"""Fourier and Chebyshev series on [0, 1], staggered like finite volumes.

Values lie on nodes and fluxes on the faces between them. So a wall is just a flux of zero, mass is conserved
exactly, and there is no sawtooth that the operator cannot see. Every operation acts on the last axis.
"""

from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from wgf.numerics import fft
from wgf.numerics.arrays import Array
from wgf.numerics.jit import reduction


class Wall(NamedTuple):
    """What opens a wall, by node.

    Adding a multiple of T_n makes a series 0 at the wall, and changes neither its values on the nodes nor its slopes
    on the faces. So an absorbing wall differs from a closed one in its own flux alone.
    """

    value: Array  # the weights that give the series at the wall
    slope: Array  # those that give its inward slope, once it is made 0 there
    sink: Array  # the rate of loss from a unit flux through the wall


class Basis(ABC):
    periodic: bool
    dense_until: int  # up to this size a matrix product beats the transforms
    nodes: Array
    weights: Array  # of the quadrature on the nodes
    faces: Array  # the k-th lies above the k-th node; walls are left out

    def __init__(self, size: int) -> None:
        self.size = size

    @abstractmethod
    def coefficients(self, values: Array) -> Array | fft.Spectrum:
        """The c for which the values are the real part of Σ c_k exp(i k angle)."""

    @abstractmethod
    def turns(self, points: Array) -> Array:
        """The cosine and the sine of the angle."""

    @abstractmethod
    def _node_slope(self, values: Array) -> Array: ...

    @abstractmethod
    def _to_faces(self, values: Array) -> tuple[Array, Array]: ...

    @abstractmethod
    def _to_nodes(self, differentiated: Array, interpolated: Array | None) -> Array: ...

    @cached_property
    def gaps(self) -> Array:
        """From each node to the next, and from the last round to the first."""
        return np.diff(self.nodes, append=self.nodes[0] + 1)

    def to_faces(self, values: Array) -> tuple[Array, Array]:
        """The slope and the value on the faces."""
        if self.size > self.dense_until:
            return self._to_faces(values)
        return values @ self._matrices[0], values @ self._matrices[1]

    def face_slope(self, values: Array) -> Array:
        return self._to_faces(values)[0] if self.size > self.dense_until else values @ self._matrices[0]

    def face_value(self, values: Array) -> Array:
        return self._to_faces(values)[1] if self.size > self.dense_until else values @ self._matrices[1]

    def to_nodes(self, differentiated: Array, interpolated: Array | None = None) -> Array:
        """The slope of one function on the faces plus the value of another, both being 0 on walls."""
        if self.size > self.dense_until:
            return self._to_nodes(differentiated, interpolated)
        slope = differentiated @ self._matrices[2]
        return slope if interpolated is None else slope + interpolated @ self._matrices[3]

    def slope(self, values: Array) -> Array:
        """On the nodes themselves, whatever the values at walls."""
        return self._node_slope(values) if self.size > self.dense_until else values @ self._slope_matrix

    @cached_property
    def _slope_matrix(self) -> Array:
        return self._node_slope(np.eye(self.size))

    def bend(self, values: Array) -> Array:
        """The second derivative, with no flux through walls."""
        return self.to_nodes(self.face_slope(values)) if self.size > self.dense_until else values @ self._bend_matrix

    @cached_property
    def _bend_matrix(self) -> Array:
        return self.to_nodes(self.face_slope(np.eye(self.size)))

    @cached_property
    def _matrices(self) -> tuple[Array, ...]:
        units = np.eye(len(self.faces))
        return *self._to_faces(np.eye(self.size)), self._to_nodes(units, None), self._to_nodes(0 * units, units)

    @cached_property
    def stiffness(self) -> float:
        """The largest eigenvalue of minus the second derivative, by power iteration from the sawtooth."""
        vector, growth = (-1.0) ** np.arange(self.size), 0.0
        for _ in range(8):
            vector = self.bend(vector / np.linalg.norm(vector))
            growth = float(np.linalg.norm(vector))
        return growth

    def sample(self, values: Array, points: Array) -> Array:
        """The series through `values`, at any points."""
        coefficients, turns = self.coefficients(values), self.turns(points)
        count, parts = coefficients.shape[-1], 1 + self.periodic
        rows = np.concatenate([coefficients.real, -coefficients.imag][:parts], -1)
        out, block = np.empty((*values.shape[:-1], len(points))), max(2**15 // count, 64)
        for first in range(0, len(points), block):
            waves = _powers(turns[:, first : first + block].copy(), count)
            np.matmul(rows, waves[: parts * count], out=out[..., first : first + block])
        return out


class Fourier(Basis):
    periodic, dense_until = True, 160

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.nodes, self.faces = (np.arange(size) + 0.5) / size, (np.arange(size) + 1) / size
        self.weights = np.full(size, 1 / size)
        k = np.arange(size // 2 + 1)
        self._shift, self._slope = np.exp(1j * np.pi * k / size) / size, 2j * np.pi * k

    def coefficients(self, values: Array) -> fft.Spectrum:
        k = np.arange(self.size // 2 + 1)
        return fft.fourier(values) * np.where((k == 0) | (2 * k == self.size), 1 / self.size, 2 / self.size)

    def turns(self, points: Array) -> Array:
        angle = 2 * np.pi * (points - self.nodes[0])
        return np.array([np.cos(angle), np.sin(angle)])

    def _node_slope(self, values: Array) -> Array:
        return fft.inverse_fourier(fft.fourier(values) * (self._slope / self.size), self.size)

    def _to_faces(self, values: Array) -> tuple[Array, Array]:
        spectrum = fft.fourier(values) * self._shift
        return fft.inverse_fourier(spectrum * self._slope, self.size), fft.inverse_fourier(spectrum, self.size)

    def _to_nodes(self, differentiated: Array, interpolated: Array | None) -> Array:
        spectrum = fft.fourier(differentiated) * (self._slope * self._shift.conj())
        if interpolated is not None:
            spectrum += fft.fourier(interpolated) * self._shift.conj()
        return fft.inverse_fourier(spectrum, self.size)


class Chebyshev(Basis):
    """Nodes at the zeros of T_n and faces at its extrema, with x = (1 - cos θ)/2 (Kopriva and Kolias's staggering)."""

    periodic, dense_until = False, 320

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self._k = np.arange(size + 1.0)
        at_nodes, at_faces = np.pi * (self._k[:-1] + 0.5) / size, np.pi * self._k[1:-1] / size
        self.nodes, self.faces = np.sin(at_nodes / 2) ** 2, np.sin(at_faces / 2) ** 2
        self._node_stretch, self._face_stretch = -2 / np.sin(at_nodes), -2 / np.sin(at_faces)
        integrals = np.zeros(size)
        integrals[::2] = 1 / (1 - self._k[:-1:2] ** 2)
        self.weights = fft.cosine(integrals, 3) / size

    def coefficients(self, values: Array) -> Array:
        coefficients = fft.cosine(values, 2) / self.size
        coefficients[..., 0] /= 2
        return coefficients

    def turns(self, points: Array) -> Array:
        return np.array([1 - 2 * points, 2 * np.sqrt(points * (1 - points))])

    def wall(self, side: int) -> Wall:
        """The low wall, 0, or the high one, 1."""
        value = (-1) ** self._k[:-1] / (self._node_stretch * self.nodes)  # the barycentric formula at x = 0
        value /= value.sum()
        rows = value, value / self.nodes, -self._divergence(np.eye(1, self.size + 1)[0])
        return Wall(*(row[::-1].copy() if side else row for row in rows))

    def _node_slope(self, values: Array) -> Array:
        return self._series_slope(_padded(fft.cosine(values, 2), 0, 1))

    def _divergence(self, fluxes: Array) -> Array:
        """The slope on the nodes of values on the faces and the walls."""
        return self._series_slope(fft.cosine(fluxes, 1))

    def _series_slope(self, sums: Array) -> Array:
        return fft.sine(self._k[1:] * (sums[..., 1:] / (2 * self.size)), 3) * self._node_stretch

    def _to_faces(self, values: Array) -> tuple[Array, Array]:
        halves = fft.cosine(values, 2) / (2 * self.size)
        slope = fft.sine(self._k[1:-1] * halves[..., 1:], 1) * self._face_stretch
        return slope, fft.cosine(_padded(halves, 0, 1), 1)[..., 1:-1].copy()

    def _to_nodes(self, differentiated: Array, interpolated: Array | None) -> Array:
        slope = self._divergence(_padded(differentiated, 1, 1))
        if interpolated is None:
            return slope
        return slope + fft.cosine(fft.cosine(_padded(interpolated, 1, 1), 1)[..., :-1], 3) / (2 * self.size)


@reduction
def _powers(turns: Array, count: int) -> Array:
    """Rows of the cosines of the first `count` multiples of some angles, and then rows of their sines."""
    waves, cos, sin = np.empty((2 * count, turns.shape[1])), turns[0], turns[1]
    waves[0], waves[count] = 1, 0
    for k in range(1, count):
        real, imag, next_real, next_imag = waves[k - 1], waves[count + k - 1], waves[k], waves[count + k]
        for i in range(len(cos)):
            next_real[i], next_imag[i] = real[i] * cos[i] - imag[i] * sin[i], real[i] * sin[i] + imag[i] * cos[i]
    return waves


def _padded(values: Array, before: int, after: int) -> Array:
    padded = np.zeros((*values.shape[:-1], before + values.shape[-1] + after))
    padded[..., before : padded.shape[-1] - after] = values
    return padded


@lru_cache(32)
def basis(periodic: bool, size: int) -> Basis:
    return Fourier(size) if periodic else Chebyshev(size)
