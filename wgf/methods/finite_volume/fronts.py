"""Newton's method at a front.

Nothing diffuses in an empty cell, so an iteration piles up in the first one all the mass that should pass it, and the
front gains one cell. Here that pile is laid out as the wedge that it will become, so that a fine grid takes hardly
more iterations than a coarse one.
"""

import numpy as np

from wgf.numerics.jit import inline, kernel
from wgf.problem.arrays import Array, Mask
from wgf.problem.faces import Indices

EAGERNESS = 1.4  # a wedge that is a little too long is mended sooner than one that is too short


def spread(q: Array, free: Mask, piles: Indices, masses: Array, stiffness: Array, exponent: Array | float) -> bool:
    """Raise q to a wedge round each of the cells `piles`, given how stiff its `masses` make it. Was there any?

    If the pressure is like q^a, the stiffness along a wedge of k cells rises linearly to 2 (a - 1) k², and the mean
    height is (a - 1)/a of the greatest. With the mass, that fixes k.
    """
    a = np.broadcast_to(np.maximum(exponent, 1.001), piles.shape)
    lengths = EAGERNESS * (stiffness / (2 * (a - 1)) * (a / (a - 1)) ** (a - 1)) ** (1 / (a + 1))
    if not (long := (lengths > 2) & (a > 1.05)).any():
        return False
    reach, heights = np.zeros((2, q.size))
    reach[piles[long]], heights[piles[long]] = lengths[long], (masses * a / (a - 1) / lengths)[long]
    q[piles[long]] = 0
    _extend(reach.reshape(free.shape), heights.reshape(free.shape), free, 1 / (a[long].mean() - 1))
    np.maximum(q, heights, out=q)
    return True


@kernel
def _extend(reach: Array, heights: Array, free: Mask, power: float) -> None:
    """Each free cell takes the wedge that reaches farthest beyond it. Two sweeps find that, as for any distance."""
    rows, columns = free.shape
    for way in (1, -1):
        for row in range(rows):
            i = row if way > 0 else rows - 1 - row
            for column in range(columns):
                j = column if way > 0 else columns - 1 - column
                if row and free[i, j]:
                    _lean(reach, heights, i, j, i - way, j, power)
                if column and free[i, j]:
                    _lean(reach, heights, i, j, i, j - way, power)


@inline
def _lean(reach: Array, heights: Array, i: int, j: int, k: int, m: int, power: float) -> None:
    if reach[k, m] - 1 > reach[i, j]:
        reach[i, j], heights[i, j] = reach[k, m] - 1, heights[k, m] * (1 - 1 / reach[k, m]) ** power
