"""How many modes the start and the target need, and how many to try next."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.fft import next_fast_len

from wgf.methods.spectral.errors import refusal
from wgf.methods.spectral.space import Space
from wgf.problem.densities.base import Density
from wgf.problem.grid import Grid

Shape = tuple[int, ...]

FEWEST = 12
MOST_ON_AN_AXIS = 2500
MOST_IN_ALL = 400**2


def finest(ndim: int) -> Shape:
    return (min(MOST_ON_AN_AXIS, round(MOST_IN_ALL ** (1 / ndim))),) * ndim


def allowed(shape: Sequence[int], slack: float = 1) -> bool:
    return max(shape) <= slack * MOST_ON_AN_AXIS and math.prod(shape) <= slack ** len(shape) * MOST_IN_ALL


def scaled(shape: Sequence[int], factors: Sequence[float]) -> Shape:
    """Large counts are rounded up to lengths that transform fast."""
    counts = (math.ceil(size * factor) for size, factor in zip(shape, factors, strict=True))
    return tuple(next_fast_len(count, real=True) if count > 160 else count for count in counts)


def negligible_at_walls(density: Density, grid: Grid, index: int, tolerance: float) -> bool:
    space = Space(grid, (32,) * grid.ndim, (True,) * grid.ndim)
    positions = list(space.positions)
    positions[index] = np.array([grid.axes[index].low, grid.axes[index].high])
    with np.errstate(all="ignore"):
        return bool(np.exp(space.evaluate(space.normalised(density), positions)).mean() < tolerance / 10)


def needed(density: Density, name: str, grid: Grid, periodic: Sequence[bool], tolerance: float) -> Shape:
    """The fewest modes that hold a density to the tolerance, found on ever finer nodes."""
    shape: Shape = (256,) if grid.ndim == 1 else (80, 80)
    while allowed(shape, 2):
        space = Space(grid, shape, periodic)
        with np.errstate(all="ignore"):
            log = space.normalised(density)
            values = np.exp(space.evaluate(log))
            counts = [int((~(tail <= tolerance)).sum()) for tail in space.tails(values)]
            factors = [1 if count <= 0.85 * size else 2 for count, size in zip(counts, shape, strict=True)]
            # A narrow peak may hide between the nodes and yet show on the user's grid.
            if max(factors) == 1:
                if np.abs(space.on_grid(values) - np.exp(space.at_centres(log))).mean() < 10 * tolerance:
                    return tuple(max(count, FEWEST) for count in counts)
                factors = [2] * grid.ndim
        shape = scaled(shape, factors)
    seam = ", it does not join up across a periodic axis" if any(axis.periodic for axis in grid.axes) else ""
    raise refusal(f"the {name} is not smooth (it has a jump or a corner{seam}, or it is too narrow for the box)")
