"""The gradient of a user's function, at any points of a space."""

import numpy as np

from wgf.methods.spectral.errors import refusal
from wgf.methods.spectral.space import Space
from wgf.numerics.arrays import Array
from wgf.problem.densities.base import LogFunction

LEAST_LOG_TARGET = -400.0  # in powers of p and in q/p, where anything smaller acts alike


def face_force(log_target: LogFunction, space: Space, index: int) -> tuple[Array, Array]:
    """V' and log p on the faces."""
    basis = space.bases[index]
    gaps = basis.gaps[: len(basis.faces)]
    force, level = force_at(log_target, space, index, basis.faces, gaps)
    if basis.periodic and not space.grid.axes[index].periodic:
        force[..., -1] = 0
    return force, level


def force_at(log_target: LogFunction, space: Space, index: int, points: Array, gaps: Array) -> tuple[Array, Array]:
    """V' and log p, by differences of sixth order over a small part of the points' `gaps`: V need not be resolved."""
    axis, step, positions = space.grid.axes[index], gaps / 32, list(space.positions)
    positions[index] = axis.low + axis.length * ((points + np.outer([-3, -2, -1, 1, 2, 3], step)) % 1).ravel()
    values = space.evaluate(log_target, positions).swapaxes(index, -1)
    values = values.reshape(*values.shape[:-1], 6, -1)
    with np.errstate(invalid="ignore"):
        force = np.array([1, -9, 45, -45, 9, -1]) @ values / (60 * step)
    return np.ascontiguousarray(force), values[..., 2, :].copy()


def check_target(log_target: Array, *forces: Array) -> None:
    if not all(np.isfinite(array).all() for array in (log_target, *forces)):
        raise refusal("the target is 0 somewhere in the box, so its potential is not smooth")
