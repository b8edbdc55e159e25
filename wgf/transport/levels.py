"""Coarser copies of a transport problem, whose solution starts the finer one."""

import math

import numpy as np

from wgf.numerics.arrays import Array
from wgf.transport.partition import Lattice

COARSEST = 32  # cells on an axis: on fewer, the calls cost more than they save


def coarser(lattice: Lattice) -> Lattice | None:
    """Fewer cells on the axes with the narrowest, or None if there are few already."""
    large = [price for size, price in zip(lattice.shape, lattice.prices, strict=True) if size > COARSEST]
    if not large:
        return None
    factor = 4 if lattice.shape[0] == 1 else 2
    axes = list(zip(lattice.shape, lattice.prices, strict=True))
    shape = tuple(
        max(-(-size // factor), 4) if size > COARSEST and price < 3 * min(large) else size for size, price in axes
    )
    prices = tuple(price * (size / new) ** 2 for (size, price), new in zip(axes, shape, strict=True))
    return Lattice(shape, prices, lattice.periodic)


def pooled(values: Array, shape: tuple[int, ...], add: np.ufunc = np.add) -> Array:
    """Each fine cell goes to the coarse one that holds its centre, and the sum is scaled to that cell's true size."""
    for axis, count in enumerate(shape):
        size = values.shape[axis]
        starts = np.ceil(np.arange(count) * size / count - 0.5).astype(int)
        scale = np.expand_dims(size / count / np.diff(starts, append=size), 1 - axis)
        values = add.reduceat(values, starts, axis)
        values = values * scale if add is np.add else values + np.log(scale)
    return values


def pooled_shares(shares: Array, shape: tuple[int, ...]) -> Array:
    rough = pooled(shares, shape)
    return rough / rough.sum()


def averaged(values: Array | float, shape: tuple[int, ...]) -> Array | float:
    """The means over coarse cells, of values that may be one number for all."""
    return pooled(values, shape) * (math.prod(shape) / values.size) if isinstance(values, np.ndarray) else values


def interpolated(values: Array, fine: Lattice) -> Array:
    """By cubics, as a potential's second derivatives are the sizes of its cells."""
    for axis, (count, wraps) in enumerate(zip(fine.shape, fine.periodic, strict=True)):
        size = values.shape[axis]
        if size == count:
            continue
        at = (np.arange(count) + 0.5) * size / count - 0.5
        first = np.floor(at).astype(int) - 1
        first = first if wraps else first.clip(0, size - 4)
        x = np.expand_dims(at - first, 1 - axis)
        weights = (
            -(x - 1) * (x - 2) * (x - 3) / 6,
            x * (x - 2) * (x - 3) / 2,
            -x * (x - 1) * (x - 3) / 2,
            x * (x - 1) * (x - 2) / 6,
        )
        values = np.sum([weight * values.take(first + k, axis, mode="wrap") for k, weight in enumerate(weights)], 0)
    return values
