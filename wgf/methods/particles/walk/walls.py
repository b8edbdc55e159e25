"""A step among walls and obstacles, one axis after the other.

With the coefficients frozen, a path between its two ends is a Brownian bridge. If these lie a and c from a wall, then
the bridge comes within (a + c - √((a - c)² + 4 D h E))/2 of it, with E exponential. Where that is negative an absorbing
wall takes the particle, and a reflecting one pushes it back by as much (Skorokhod's map). Both are exact for constant
coefficients, so neither has the √h bias of a test at the ends alone.
"""

import numpy as np

from wgf.methods.particles.binning import layout
from wgf.methods.particles.noise import Noise
from wgf.numerics.arrays import Array
from wgf.numerics.axis import Axis
from wgf.numerics.jit import inline, kernel
from wgf.problem.grid import Grid

SKIN = 1e-7  # of a cell, by which particles keep off an obstacle, lest round-off put them in it


class Walls:
    """`rooms` has, for each axis and cell, the two ends of the cell's run of free cells, then whether each absorbs."""

    def __init__(self, grid: Grid) -> None:
        self.mesh = layout(grid)
        free = grid.free if grid.obstacle else np.ones((1,) * grid.ndim, bool)
        rooms = [_rooms(free.swapaxes(0, k), axis).swapaxes(0, k) for k, axis in enumerate(grid.axes)]
        self.rooms = np.ascontiguousarray(np.reshape(rooms, (grid.ndim, len(free), -1, 4)))

    def move(
        self, state: Array, ahead: Array, noise: Noise, margin: Noise, step: float, reach: Array, first: int
    ) -> tuple[Array, Array]:
        """The ends of steps from `state`, with the mean of its drift and that `ahead`, each at most `reach`/`step`.

        `noise` is normal, `margin` exponential, and `first` the axis to begin with. Also returns the exits, whose rows
        are the number of the wall, or -1, and then a, |c| and 2 D h.
        """
        ends, exits = np.empty_like(state), np.empty((4, state.shape[1]))
        ends[: len(noise)], exits[0] = state[: len(noise)], -1
        for axis in (first, 1 - first)[: len(noise)]:
            drift, diffusion = axis - 2 * len(noise), axis - len(noise)
            coefficients = state[drift], ahead[drift], state[diffusion]
            _move(ends, exits, axis, *coefficients, noise[axis], margin[axis], step, reach[axis], self.rooms, self.mesh)
        return ends, exits


def exit_fractions(exits: Array, rng: np.random.Generator) -> Array:
    """When, as a share s of the step, bridges first touched the wall: s/(1 - s) is inverse Gaussian."""
    _, before, after, variance = exits
    ratio = (before / (after + 1e-300)).clip(1e-12, 1e6)
    odds = rng.wald(ratio, (before**2 / (variance + 1e-200)).clip(1e-6 * ratio, 1e12 * ratio))
    return odds / (1 + odds)


def _rooms(free: np.ndarray, axis: Axis) -> Array:
    """Along the first axis of `free`. A periodic one is unrolled to a turn either way."""
    turns = 3 if axis.periodic else 1
    blocked = np.concatenate([~free] * turns).T
    faces = axis.low + axis.width * (np.arange(turns * len(free)) - axis.periodic * len(free))
    low = np.maximum.accumulate(np.where(blocked, faces + (1 + SKIN) * axis.width, -np.inf), -1)
    high = np.minimum.accumulate(np.where(blocked, faces - SKIN * axis.width, np.inf)[..., ::-1], -1)[..., ::-1]
    absorbs = [np.isinf(end) & (wall == "absorbing") for end, wall in zip((low, high), axis.walls, strict=True)]
    if not axis.periodic:
        low, high = np.maximum(low, axis.low), np.minimum(high, axis.high)
    return np.stack([each.T for each in (low, high, *absorbs)], -1)[axis.periodic * len(free) :][: len(free)]


@inline
def _limited(shift: float, reach: float) -> float:
    limited = min(max(shift, -reach), reach)
    return limited if shift == shift else 0.0


@inline
def _mirrored(x: float, low: float, high: float) -> float:
    period = 2 * (high - low)
    return max(high - abs((x - low) % period - period / 2), low)


@kernel
def _move(
    ends: Array,
    exits: Array,
    axis: int,
    drift: Array,
    drift_ahead: Array,
    diffusion: Array,
    noise: Noise,
    margin: Noise,
    step: float,
    reach: float,
    rooms: Array,
    mesh: Array,
) -> None:
    line, rows, columns = ends[axis], rooms.shape[1], rooms.shape[2]
    origin, period = mesh[axis, 0], mesh[axis, 1] * mesh[axis, 2] * mesh[axis, 3]
    # The free moves and the cells come first, in loops that have no branch.
    free, variances, cells = np.empty(len(line)), np.empty(len(line)), np.zeros(len(line), np.uint32)
    for n in range(len(line)):
        variance = 2 * step * diffusion[n]
        variances[n] = variance = variance if (variance > 0) & (variance < np.inf) else 0.0
        shift = (_limited(drift[n] * step, reach) + _limited(drift_ahead[n] * step, reach)) / 2
        free[n] = line[n] + shift + np.sqrt(variance) * noise[n]
    for k, count in enumerate((rows, columns)):
        if count > 1:
            place, corner, width = ends[k], mesh[k, 0], mesh[k, 1]
            for n in range(len(line)):
                cells[n] = cells[n] * count + np.int32(min(max((place[n] - corner) / width, 0.0), count - 1.0))
    runs = rooms[axis].reshape(-1, 4)
    for n in range(len(line)):
        x, y, variance, cell = line[n], free[n], variances[n], cells[n]
        low, high = runs[cell, 0], runs[cell, 1]
        room = variance * margin[n] / 2
        if (x - low) * (y - low) <= room or (high - x) * (high - y) <= room:
            side = int(x + y > low + high)  # the nearer wall
            wall, inward = (high, -1.0) if side else (low, 1.0)
            a, c = inward * (x - wall), inward * (y - wall)
            if runs[cell, 2 + side]:
                if exits[0, n] < 0:
                    exits[0, n], exits[1, n], exits[2, n], exits[3, n] = 2 * axis + side, a, abs(c), variance
                y = wall
            elif (high - low) ** 2 > 16 * variance:  # or else both walls act, and mirrors serve better
                y -= inward * min(a + c - np.sqrt((a - c) ** 2 + 4 * room), 0.0) / 2
            y = y if low <= y <= high else _mirrored(y, low, high)
        if period and not origin <= y < origin + period:
            y = origin + (y - origin) % period
        line[n] = y
