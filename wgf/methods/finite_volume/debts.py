"""Making masses non-negative without moving them far.

Behind a receding front a formula of high order asks for negative mass. To clip it, and to take the gain from all
cells, would move a clump's centre, and no flow forgets that. So the debt goes to the nearest cells that can pay.
"""

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.jit import kernel
from wgf.problem.discrete.faces import Indices


@kernel
def pay_off(masses: Array, wealth: Array, low: Indices, high: Indices) -> None:
    """Pass each negative mass through the faces toward more `wealth`. What is still owed at a peak is forgiven."""
    size = len(masses)
    richest, waiting = np.arange(size), np.zeros(size, np.int8)
    for k in range(len(low)):
        if max(low[k], high[k]) < size:
            for own, other in ((low[k], high[k]), (high[k], low[k])):
                richest[own] = other if wealth[other] > wealth[richest[own]] else richest[own]
    for cell in range(size):
        waiting[richest[cell]] += richest[cell] != cell
    for cell in range(size):
        while waiting[cell] == 0:  # for a poorer neighbour's debt
            debt = min(masses[cell], 0.0)
            masses[cell] -= debt
            waiting[cell], payer = -1, richest[cell]
            if payer != cell:
                masses[payer] += debt
                waiting[payer] -= 1
                cell = payer
