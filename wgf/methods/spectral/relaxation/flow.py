"""The flow on the nodes of one space: dq/dt = p^(1-θ) L y, in the variable y = p^θ (P(u) - P(1)).

With V = -log p and G = grad y + θ y grad V, that is L y = div G - (1 - θ) G · grad V. At θ = 1/2, L is symmetric,
so slow rates are right to the square of the truncation error, and an error in y costs only √p times as much
in q, so tails of q/p need not be resolved. A linear flow from so far out that q/√p is huge takes θ = 1.
"""

from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from wgf.methods.spectral.bases import Fourier
from wgf.methods.spectral.forces import LEAST_LOG_TARGET, check_target, face_force
from wgf.methods.spectral.space import Space
from wgf.numerics import fft
from wgf.numerics.arrays import Array
from wgf.numerics.jit import kernel
from wgf.problem.relaxation import Relaxation


class Linearisation(NamedTuple):
    y: Array
    response: Array  # dq/dy
    exponent: Array | float  # of P, as in `Pressure`


class Flow:
    def __init__(self, problem: Relaxation, space: Space) -> None:
        self.space, self.divergence = space, problem.energy.divergence
        self.target_function, self.start_function = map(space.normalised, (problem.energy.target, problem.initial))
        self.log_target, self.log_start = map(space.evaluate, (self.target_function, self.start_function))
        self.target, self.start = np.exp(self.log_target), np.exp(self.log_start)
        self._log_p = np.maximum(self.log_target, LEAST_LOG_TARGET)
        with np.errstate(invalid="ignore"):
            log_y = self.log_start - self.log_target / 2
            self._log_spread = space.log_mean(lambda *nodes: 2 * log_y)  # of q²/p
        far_out = not self._log_spread < 18 or (space.ignored_walls @ np.exp(log_y.ravel()) > 1e-4).any()
        self.theta = 1.0 if self.divergence.linear and far_out else 0.5
        self.lift = np.exp((1 - self.theta) * self._log_p)  # p^(1-θ)
        self._rest = np.exp(self.theta * self._log_p) * self.divergence.pressure(np.zeros(1)).ratio
        unit = min(axis.length for axis in space.grid.axes)
        self.clock = problem.energy.scale / unit**2
        self.scales = [(unit / axis.length) ** 2 for axis in space.grid.axes]
        # V' and log p on the faces of each axis, which comes last
        self.forces, self._levels = zip(
            *(face_force(self.target_function, space, k) for k in range(len(self.scales))), strict=True
        )
        check_target(self.log_target, *self.forces)
        # Without walls, and where √p is safe to divide by, L is Schrödinger's operator: a third of the transforms.
        plain = self.theta == 0.5 and all(axis.periodic for axis in space.grid.axes) and self.log_target.min() > -15
        self.well = self._laplacian(self.lift) / self.lift if plain else None

    def least_level(self, tolerance: float) -> float:
        """The log p below which a linear flow never brings mass, which Cauchy-Schwarz tells, as ∫ q²/p never rises."""
        return float(2 * np.log(tolerance / 10) - self._log_spread) if self.divergence.linear else -np.inf

    def soften(self, least: float) -> None:
        """Cap the force where log p is below the `least_level`."""
        for force, level in zip(self.forces, self._levels, strict=True):
            most = np.abs(force[level >= least]).max(initial=0)
            force.clip(-most, most, out=force)

    def linearise(self, q: Array) -> Linearisation:
        """P is taken as odd, as a series may dip below 0 where the density is negligible."""
        ratio, diffusivity, exponent = self.divergence.at(np.abs(q), self._log_p)
        return Linearisation(q * ratio / self.lift - self._rest, self.lift / diffusivity, exponent)

    def apply(self, y: Array) -> Array:
        """L y."""
        if self.well is not None:
            return self._laplacian(y) - self.well * y
        parts = []
        for index, (basis, scale, force) in enumerate(zip(self.space.bases, self.scales, self.forces, strict=True)):
            flux = self._flux(y, index, scale)
            parts.append(
                basis.to_nodes(flux, None if self.theta == 1 else (self.theta - 1) * force * flux).swapaxes(index, -1)
            )
        return reduce(np.add, parts)

    @cached_property
    def symbol(self) -> Array:
        """Of the Laplacian on a periodic box, as `fft.filtered` takes it."""
        waves = [np.minimum(np.arange(size), size - np.arange(size)) for size in self.space.shape]
        squares: list[Array] = [-scale * (2 * np.pi * k) ** 2 for k, scale in zip(waves, self.scales, strict=True)]
        return reduce(np.add.outer, squares)[..., : self.space.shape[-1] // 2 + 1].copy()

    def _laplacian(self, y: Array) -> Array:
        if max(y.shape) > Fourier.dense_until:
            return fft.filtered(y, self.symbol)[0]
        axes = enumerate(zip(self.space.bases, self.scales, strict=True))
        return reduce(np.add, (scale * basis.bend(y.swapaxes(k, -1)).swapaxes(k, -1) for k, (basis, scale) in axes))

    def _flux(self, y: Array, index: int, scale: float) -> Array:
        """G times `scale`, with its axis last."""
        slope, value = self.space.bases[index].to_faces(y.swapaxes(index, -1))
        _drift(slope.reshape(-1), value.reshape(-1), self.forces[index].reshape(-1), self.theta, scale)
        return slope

    def current_squared(self, q: Array) -> Array:
        """|p grad P(u)|² on the nodes."""
        y, squared = self.linearise(q).y, np.zeros(q.shape)
        for index, (basis, scale) in enumerate(zip(self.space.bases, self.scales, strict=True)):
            flux = self._flux(y, index, np.sqrt(scale))
            squared.swapaxes(index, -1)[...] += basis.to_nodes(0 * flux, flux) ** 2
        return self.lift**2 * squared


@kernel
def _drift(slope: Array, value: Array, force: Array, theta: float, scale: float) -> None:
    for i in range(len(slope)):
        slope[i] = scale * (slope[i] + theta * force[i] * value[i])
