"""Stationary problems under the limited fluxes, by a solver that knows only fixed rates.

Above a cell Péclet number of 2 the plain rates are first order. Their smearing lowers every barrier, so an exit time or
the weight of a well could be out by orders of magnitude. The limited flux is theirs times a factor on each face.
"""

from collections.abc import Callable

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.vectors import distance
from wgf.problem.discrete import pushes
from wgf.problem.discrete.faces import WALLS, Faces

DAMPING = 0.6  # whole updates of the factors would swing
MOST_ITERATIONS = 100


def stationary(
    faces: Faces, up: Array, down: Array, solve: Callable[[Array, Array], Array], tolerance: float, beside: float = 0.0
) -> tuple[Array, float]:
    """What `solve(rates, leaks)` gives once the factors agree with it, and by how much in L1 that last changed.

    The change is brought within `tolerance` times the sum of the solution and what it is to be added to, `beside`.
    """
    drift, factors = up - down, np.ones(len(faces))
    with np.errstate(all="ignore"):
        diffusion = np.where(np.abs(drift) > 1e-9 * (up + down), drift / np.log(up / down), up)
    plain, (out, bends) = np.array([up, down, factors]), np.split(np.empty((7, len(faces))), [4])
    values, change = solve(*faces.by_cell(up, down)), 0.0
    for _ in range(MOST_ITERATIONS):
        padded = np.append(values.clip(0) / (values.max() or 1), np.zeros(WALLS))
        if not pushes.carry(faces.cells, padded, plain, diffusion, drift, out, bends):
            break
        flux = up * padded[faces.low] - down * padded[faces.high]
        factors += DAMPING * (np.divide(out[0], flux, out=np.ones_like(flux), where=flux != 0) - factors)
        values, before = solve(*faces.by_cell(factors * up, factors * down)), values
        if (change := distance(values, before)) <= tolerance * (values.sum() + beside):
            break
    return values, change
