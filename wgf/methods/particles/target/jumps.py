"""Finding where a log density jumps or falls to -inf, which its gradient does not show."""

import numpy as np

from wgf.numerics.arrays import Array
from wgf.problem.densities.base import LogFunction
from wgf.problem.grid import Grid

SMALLEST = 1e-3  # jump of the log that counts
HALVINGS = 24


@np.errstate(invalid="ignore", over="ignore")
def find_jump(function: LogFunction, log: Array, grid: Grid, floor: float) -> str | None:
    """In words, a place where `function`, which is `log` at the cell centres, jumps from a level above `floor`.

    A second difference shrinks with its spacing unless it spans a jump. Each that stands out from its neighbours
    is followed into the half of its span where it is largest, until it has faded or the span is next to nothing.
    """
    log = np.where(grid.free, log, np.nan)  # which casts no suspicion on its neighbours
    for i, axis in enumerate(grid.axes):
        before, after = np.roll(log, 1, i), np.roll(log, -1, i)
        second = before + after - 2 * log
        smooth = (abs(second) < SMALLEST) | (
            abs(np.roll(second, 1, i) + np.roll(second, -1, i) - 2 * second) < SMALLEST
        )
        suspect = ~smooth & (np.maximum(np.maximum(before, after), log) > floor)
        if not axis.periodic:
            suspect.swapaxes(0, i)[[0, -1]] = False
        places = np.array([each.centres[k] for each, k in zip(grid.axes, suspect.nonzero(), strict=True)])
        for halving in range(1, HALVINGS + 1):
            if not places.size:
                break
            spread = np.repeat(places[:, None], 5, 1)
            spread[i] += np.arange(-2, 3)[:, None] * axis.width / 2**halving
            if axis.periodic:
                spread[i] = axis.low + (spread[i] - axis.low) % axis.length
            values = np.fmax(function(*spread), -np.inf)
            bends = _bend(np.stack([values[:-2], values[1:-1], values[2:]]))
            (kept,) = np.nonzero(bends.max(0) > SMALLEST)
            places = spread[:, 1 + bends.argmax(0)[kept], kept]
        if places.size:
            return ", ".join(f"{each.name} = {x:.4g}" for each, x in zip(grid.axes, places[:, 0], strict=True))
    return None


def _bend(three: Array) -> Array:
    """The size of a second difference, less its round-off; 0 if it lies wholly where the density is 0."""
    highest = three.max(0)
    bend = np.fmin(abs(three[0] - 2 * three[1] + three[2]) - 1e-12 * abs(highest), np.inf)
    return np.where(highest > -np.inf, bend, 0.0)
