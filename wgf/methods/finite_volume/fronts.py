"""Newton's method at a front.

Nothing diffuses in an empty cell, so an iteration piles up in the first one all the mass that should pass it, and the
front gains one cell. Here that pile is laid out as the wedge that it will become, so that a fine grid takes hardly
more iterations than a coarse one.
"""

from typing import NamedTuple

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import inline, kernel
from wgf.problem.discrete.faces import Indices

PATIENCE = 12  # iterations, after which Newton is left to itself
GENTLE = 0.5  # the most by which log p may change from cell to cell
SIDES = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
EAGERNESS = 1.4  # a wedge that is a little too long is mended sooner than one that is too short


class Piles(NamedTuple):
    """Cells, the masses piled in them, and the stiffness and the exponent of the pressure that those would have."""

    cells: Indices
    masses: Array
    stiffness: Array
    exponent: Array | float


def spread(q: Array, log_p: Array, piles: Piles) -> bool:
    """Raise q to a wedge round each pile. Was there any?

    If the pressure is like q^a, the stiffness along a wedge of k cells rises linearly to 2 (a - 1) k², and the mean
    height is (a - 1)/a of the greatest. With the mass, that fixes k. The pressure is a function of q/p, so a wedge
    falls with the target, and needs a gentle one. `log_p` has two axes, and is -inf where no mass may go.
    """
    cells, masses, stiffness, exponent = piles
    a = np.broadcast_to(np.maximum(exponent, 1.001), cells.shape)
    lengths = EAGERNESS * (stiffness / (2 * (a - 1)) * (a / (a - 1)) ** (a - 1)) ** (1 / (a + 1))
    if not (long := (lengths > 2) & (a > 1.05) & (masses > 1e-14)).any():
        return False
    place, level = np.array(np.unravel_index(cells, log_p.shape)), log_p.reshape(-1)
    beside = [np.ravel_multi_index(tuple(place + side[:, None]), log_p.shape, "clip") for side in SIDES]
    if not (long := long & (level[beside].max(0) < level[cells] + GENTLE)).any():
        return False
    reach, heights = np.zeros((2, q.size))
    reach[cells[long]], heights[cells[long]] = lengths[long], (masses * a / (a - 1) / lengths)[long]
    q[cells[long]] = 0
    _extend(reach.reshape(log_p.shape), heights.reshape(log_p.shape), log_p, 1 / (a[long].mean() - 1))
    np.maximum(q, heights, out=q)
    return True


@kernel
def _extend(reach: Array, heights: Array, log_p: Array, power: float) -> None:
    """Each cell takes the wedge that reaches farthest beyond it. Two sweeps find that, as for any distance."""
    rows, columns = log_p.shape
    for way in (1, -1):
        for row in range(rows):
            i = row if way > 0 else rows - 1 - row
            for column in range(columns):
                j = column if way > 0 else columns - 1 - column
                if row:
                    _lean(reach, heights, log_p, i, j, i - way, j, power)
                if column:
                    _lean(reach, heights, log_p, i, j, i, j - way, power)


@inline
def _lean(reach: Array, heights: Array, log_p: Array, i: int, j: int, k: int, m: int, power: float) -> None:
    rise = log_p[i, j] - log_p[k, m]
    if reach[k, m] - 1 > reach[i, j] and rise > -GENTLE:
        reach[i, j] = reach[k, m] - 1
        heights[i, j] = heights[k, m] * (1 - 1 / reach[k, m]) ** power * np.exp(min(rise, 0.0))
