"""The normal density: sampled at the cell centres, wrapped on periodic axes, and true to its mean however narrow.

A Gaussian is a product of one-dimensional ones, p(x) p(y | x), whose deviations and slope are in the Cholesky factor
of the covariance. Each factor is laid on its axis separately. Lengths here are in cells, with centres at 0, 1, 2, ...
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from wgf.errors import InputError, under
from wgf.numerics.arrays import Array
from wgf.numerics.axis import Axis
from wgf.problem.densities.base import (
    NOTICEABLE,
    Density,
    LogFunction,
    LogMass,
    check_dimension,
    plain,
    position,
    real_array,
)
from wgf.problem.grid import Grid

NARROWEST = 0.01
"""The least deviation, in cells. The two nearest cells then hold all but e^-5000 of the mass."""

FLAT = 1.5
"""A wrapped Gaussian whose deviation is this many periods is constant to 2 exp(-2 π² FLAT²) = 1e-19."""

MOST_TURNS = 20
"""A correlated Gaussian is summed over its periodic images, so its deviation is limited to this many periods."""


class Gaussian(Density):
    """The normal density. `cov` is a variance, one variance for each axis, or a matrix.

    Its values are those at the cell centres. Where its deviation is less than a cell, it is moved by the fraction of
    a cell that makes the mean on the grid equal to `mean`.
    """

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        with under("gaussian"):
            self.mean = position(mean, "mean")
            with under("cov"):
                self.cov = _covariance(real_array(cov), len(self.mean))

    def log_profile(self, grid: Grid) -> Array:
        check_dimension(self.mean, grid, "gaussian", "mean")
        return self._log_in_cells(grid.axes, np.indices(grid.shape, dtype=float, sparse=True))

    def log_function(self, grid: Grid, log_mass: LogMass) -> LogFunction:
        axes = [replace(axis, cells=2**30) for axis in grid.axes]  # on which no Gaussian counts as narrow
        return lambda *points: self._log_in_cells(axes, list(map(Axis.in_cells, axes, points)))

    @np.errstate(over="ignore", invalid="ignore")  # a mean 1e200 cells away leaves no mass, which is reported as such
    def _log_in_cells(self, axes: Sequence[Axis], cells: Sequence[Array]) -> Array:
        widths = np.array([axis.width for axis in axes])
        # With the widest axis first, the conditional mean moves by at most one cell from row to row.
        order = np.argsort(-self.cov.diagonal() / widths**2, kind="stable")
        factor = np.linalg.cholesky(self.cov[order][:, order]) / widths[order, None]
        means = [axes[i].in_cells(self.mean[i]) for i in order]
        return _log_normal([axes[i] for i in order], [cells[i] for i in order], means, factor)

    def remarks(self, grid: Grid) -> list[str]:
        check_dimension(self.mean, grid, "gaussian", "mean")
        kept, walls = 1.0, []
        for axis, mean, variance in zip(grid.axes, self.mean.tolist(), self.cov.diagonal(), strict=True):
            scale = math.sqrt(2) * math.sqrt(variance)
            lost = (math.erfc((mean - axis.low) / scale) + math.erfc((axis.high - mean) / scale)) / 2
            if not axis.periodic and lost > NOTICEABLE / 10:
                kept *= 1 - lost
                low, high = min(axis.low, mean - 3 * scale), max(axis.high, mean + 3 * scale)
                walls.append(f"{axis.name}: [{low:.3g}, {high:.3g}]")
        if 1 - kept <= NOTICEABLE:
            return []
        return [
            f"the box cuts off about {100 * (1 - kept):.3g}% of the gaussian, and the rest is scaled to mass 1; "
            f"{', '.join(walls)} would hold it"
        ]

    def describe(self) -> Any:
        return {"gaussian": {"mean": plain(self.mean), "cov": plain(self.cov)}}


def _covariance(given: Array, ndim: int) -> Array:
    if given.shape not in ((), (ndim,), (ndim, ndim)) or not np.isfinite(given).all():
        forms = "one variance" if ndim == 1 else "a variance, one for each axis, or a 2 by 2 matrix"
        raise InputError(f"the mean is {ndim}D, so give {forms}, not {given.tolist()!r:.60}")
    cov = given if given.ndim == 2 else given * np.eye(ndim)
    if cov.diagonal().min() <= 0:
        raise InputError(f"a variance must be above 0, got {plain(given)}; for no spread at all use `point`")
    if given.shape == (2, 2):
        upper, lower = np.array([cov[0, 1], cov[1, 0]]) / np.sqrt(cov.diagonal()).prod()
        if abs(upper - lower) > 1e-9:
            raise InputError(f"the matrix must be symmetric, got {plain(given)}")
        if abs(lower) > 1 - 1e-14:
            raise InputError(f"the matrix must be positive definite: a correlation between -1 and 1, not {lower:g}")
        cov[0, 1] = cov[1, 0]
    return cov


def _log_normal(axes: Sequence[Axis], cells: Sequence[Array], means: Sequence[Any], factor: Array) -> Array:
    """The log density along the first axis, plus that of the later axes given the first."""
    axis, mean, slopes = axes[0], means[0], factor[1:, 0] / factor[0, 0]
    deviation, correlated = max(factor[0, 0], NARROWEST), slopes.any()
    shift, log_mass = _keep_mean(mean, deviation) if deviation < 1 else (0.0, None)

    def along(offset: Array) -> Array:
        log = offset - shift
        log *= log
        log *= -0.5 / deviation**2
        return log if log_mass is None else log - log_mass

    def later(offset: Array | float) -> Array:
        moved = [other + slope * offset for other, slope in zip(means[1:], slopes, strict=True)]
        return _log_normal(axes[1:], cells[1:], moved, factor[1:, 1:])

    offset, turns = cells[0] - mean, deviation / axis.cells if axis.periodic else 0
    if correlated:
        if turns > MOST_TURNS:
            message = f"a correlated gaussian may be {MOST_TURNS} periods wide in {axis.name}, not {turns:.3g}"
            raise InputError(f"{message}; use `uniform` or a formula", "gaussian", "cov")
        return reduce(np.logaddexp, (along(image) + later(image) for image in _images(offset, axis, turns)))
    log = np.zeros_like(offset) if turns > FLAT else reduce(np.logaddexp, map(along, _images(offset, axis, turns)))
    return log + later(0.0) if axes[1:] else log


def _images(offset: Array, axis: Axis, turns: float) -> list[Array]:
    """The offsets from all the periodic images of the mean that weigh more than e^-40 of the nearest."""
    if not axis.periodic:
        return [offset]
    reach, first = math.ceil(math.sqrt(80 * turns**2 + 0.25)), offset % axis.cells
    return [first + turn * axis.cells for turn in range(-reach, reach)]


def _keep_mean(mean: Any, deviation: float) -> tuple[Array, Array]:
    """How far to move a narrow Gaussian so that its samples have the given mean, and the log of their sum.

    Number the centres k from the one below the mean. A Gaussian at c = 1/2 + θ σ² has weights proportional to
    exp(θ k - k (k - 1) / 2σ²), and the derivative of their mean in θ is their variance. That is greatest at θ = 0,
    so Newton's method from there converges monotonically. From σ = 1 up, the samples' mean is right to 4e-8 as it is.
    """
    k = np.arange(-9.0, 11.0)
    fraction = np.asarray(mean % 1.0)
    theta = np.zeros_like(fraction)
    for _ in range(50):
        weights = np.exp(theta[..., None] * k - k * (k - 1) / (2 * deviation**2))
        mass = weights.sum(-1)
        error = weights @ k / mass - fraction
        if abs(error).max() < 1e-12:
            break
        variance = (weights * (k - (fraction + error)[..., None]) ** 2).sum(-1) / mass
        theta = theta - np.where(abs(error) < 1e-12, 0.0, error / variance)
    centre = 0.5 + theta * deviation**2
    return centre - fraction, np.log(mass) - 0.5 * (centre / deviation) ** 2
