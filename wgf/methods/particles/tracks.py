"""Carrying particles from one density on a mesh to the next, with no time step of their own.

The flux is that of the gradient field which turns the one density into the other. Within a cell each component
is linear in its own coordinate and the density is linear in time, so a path is known in closed form from face
to face (Pollock's method). Particles that sample the first density then sample the second exactly.
"""

import math

import numpy as np

from wgf.methods.particles.binning import layout
from wgf.numerics.arrays import Array
from wgf.numerics.gmres import gmres
from wgf.numerics.hops import Hops
from wgf.numerics.jit import inline, kernel
from wgf.numerics.multigrid import Multigrid
from wgf.numerics.threads import blockwise
from wgf.problem.grid import Grid


def carry(points: Array, before: Array, after: Array, grid: Grid) -> None:
    """Move `points`, in place, as the density goes from `before` to `after`."""
    # A trace of mass everywhere joins up the supports.
    old, new = (density / density.sum() + 1e-9 / grid.size for density in (before, after))
    fluxes = _fluxes(old, new, grid)
    shape, mesh = fluxes.shape[1:], layout(grid)
    blockwise(lambda part: _track(points[part], old.reshape(shape), new.reshape(shape), fluxes, mesh), len(points))


def _fluxes(old: Array, new: Array, grid: Grid) -> Array:
    """The mass through the upper face of each cell, on two axes of which the second is idle in 1D."""
    middle = (old + new) / 2
    hops = Hops.scharfetter_gummel(np.log(middle), grid.axes, min(axis.width for axis in grid.axes))
    solver, scale, capacity = Multigrid(hops), np.sqrt(middle).reshape(hops.shape), 1e-12 / max(grid.shape) ** 2
    solver.factor(np.full(hops.shape, capacity))

    def operator(scaled: Array) -> Array:
        x = scaled.reshape(hops.shape) * scale
        gained = -capacity * x
        hops.add_to(gained, x)
        return -balanced(gained)

    def balanced(gains: Array) -> Array:
        x = solver.cycle(gains - gains.sum() * scale**2)
        return ((x - x.sum() * scale**2) / scale).ravel()

    x = gmres(operator, balanced((old - new).reshape(hops.shape)), 1e-3, 30)[0].reshape(hops.shape) * scale
    fluxes = np.zeros((2, grid.shape[0], grid.size // grid.shape[0]))
    for axis in range(grid.ndim):
        fluxes[axis] = hops.flux(x, axis + 2 - grid.ndim).reshape(fluxes.shape[1:])
    return fluxes


@inline
def _grown(rate: float, span: float) -> float:
    """(e^(rate span) - 1)/rate."""
    return span * (1 + rate * span / 2) if abs(rate * span) < 1e-3 else math.expm1(rate * span) / rate


@inline
def _span(start: float, end: float, distance: float) -> float:
    """∫ 1/v over `distance`, for a v that goes linearly from `start` to `end`, both above 0."""
    return (
        2 * distance / (start + end)
        if abs(end - start) < 0.02 * start
        else distance * math.log(end / start) / (end - start)
    )


@inline
def _exit(place: float, lower: float, upper: float) -> tuple[float, float]:
    """The flux at a place in [0, 1], and the span of ∫ dt/q after which the particle leaves the cell."""
    flux = lower + (upper - lower) * place
    if flux > 0 and upper > 0:
        return flux, _span(flux, upper, 1 - place)
    return flux, _span(-flux, -lower, place) if flux < 0 and lower < 0 else np.inf


@kernel
def _track(points: Array, old: Array, new: Array, fluxes: Array, mesh: Array) -> None:
    cell, place = np.zeros(2, np.int64), np.zeros(2)
    for point in points:
        for axis in range(len(point)):
            at = (point[axis] - mesh[axis, 0]) / mesh[axis, 1]
            cell[axis] = min(max(int(at), 0), old.shape[axis] - 1)
            place[axis] = min(max(at - cell[axis], 0.0), 1.0)
        time = 0.0
        for _ in range(4 * (old.shape[0] + old.shape[1])):
            i, j = cell[0], cell[1]
            faces = (fluxes[0, i - 1, j], fluxes[0, i, j]), (fluxes[1, i, j - 1], fluxes[1, i, j])
            exits = _exit(place[0], *faces[0]), _exit(place[1], *faces[1])
            gain, crossing = new[i, j] - old[i, j], int(exits[1][1] < exits[0][1])
            mass = old[i, j] + gain * time
            left = _span(mass, new[i, j], 1 - time)
            span = min(left, exits[crossing][1])
            for axis in range(len(point)):
                moved = exits[axis][0] * _grown(faces[axis][1] - faces[axis][0], span) if exits[axis][0] else 0.0
                place[axis] = min(max(place[axis] + moved, 0.0), 1.0)
            if span == left:
                break
            upward = exits[crossing][0] > 0
            cell[crossing], place[crossing] = (cell[crossing] + 2 * upward - 1) % old.shape[crossing], 1.0 - upward
            time = min(time + mass * _grown(gain, span), 1.0)
        for axis in range(len(point)):
            point[axis] = mesh[axis, 0] + mesh[axis, 1] * (cell[axis] + place[axis])
