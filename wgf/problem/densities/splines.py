"""A smooth density through values at the cell centres."""

from collections.abc import Callable

import numpy as np

from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid

DEGREE = 9


def interpolate_log(log: Array, grid: Grid) -> Callable[..., Array]:
    """A spline of the logs or of the values, whichever is smoother: tails favour the one, and zeros the other."""
    values = np.exp(log)
    in_logs = np.isfinite(log).all() and _roughness(log, values) <= _roughness(values, np.ones(grid.shape))
    spline = interpolate(log if in_logs else values, grid)

    @np.errstate(divide="ignore")
    def at(*points: Array) -> Array:
        return spline(*points) if in_logs else np.log(np.maximum(spline(*points), 0))

    return at


def interpolate(values: Array, grid: Grid) -> Callable[..., Array]:
    from scipy.interpolate import NdBSpline, make_interp_spline

    coefficients, splines = values, []
    for axis in grid.axes:
        nodes, degree = axis.centres, min(DEGREE, axis.cells - 1)
        if axis.periodic:
            nodes, coefficients = np.append(nodes, nodes[0] + axis.length), np.r_[coefficients, coefficients[:1]]
        splines.append(make_interp_spline(nodes, coefficients, degree, bc_type="periodic" if axis.periodic else None))
        coefficients = splines[-1].c.T  # each axis comes first in its turn
    spline = NdBSpline(tuple(part.t for part in splines), coefficients, tuple(part.k for part in splines))

    def at(*points: Array) -> Array:
        inside = [
            axis.centres[0] + (x - axis.centres[0]) % axis.length if axis.periodic else x
            for axis, x in zip(grid.axes, points, strict=True)
        ]
        return spline(np.stack(np.broadcast_arrays(*inside), -1))

    return at


def _roughness(values: Array, weights: Array) -> float:
    total = 0.0
    for axis in range(values.ndim):
        differences = np.abs(np.diff(values.swapaxes(0, axis), DEGREE + 1, 0))
        total += float((differences * weights.swapaxes(0, axis)[DEGREE // 2 :][: len(differences)]).sum())
    return total
