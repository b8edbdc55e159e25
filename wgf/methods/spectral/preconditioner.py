"""An approximate inverse of c - L: the Scharfetter-Gummel operator on the same nodes (Orszag's idea).

Its eigenvalues are within a factor of π²/4 of those of the series, whatever the number of modes.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from wgf.methods.spectral.flow import LEAST_LOG_TARGET, Flow
from wgf.numerics.banded import bandwidth
from wgf.numerics.hops import Hops
from wgf.numerics.multigrid import Multigrid
from wgf.problem.arrays import Array
from wgf.problem.grid import Grid


class Preconditioner:
    """Multigrid needs cells of one shape, so the clustered nodes of a 2D Chebyshev grid get a sparse factorisation."""

    def __init__(self, flow: Flow) -> None:
        self._hops = hops = _hops(flow)
        self._to_mass = flow.space.weights * flow.lift
        self.outflow = hops.rates.sum((0, 1)).reshape(flow.space.shape)
        self._multigrid = Multigrid(hops) if all(flow.space.periodic) or bandwidth(hops) <= 8 else None
        self._matrix = None if self._multigrid else _matrix(hops)

    @property
    def cheap(self) -> bool:
        """Does `factor` cost less than an iteration?"""
        return self._multigrid is not None

    def factor(self, capacity: Array) -> None:
        if self._multigrid:
            self._multigrid.factor(capacity.reshape(self._hops.shape))
        else:
            self._solve = factored(capacity.ravel() + self.outflow.ravel() * (1 + 1e-14), self._matrix)

    def solve(self, residual: Array) -> Array:
        masses = residual * self._to_mass
        if self._multigrid:
            return self._multigrid.cycle(masses.reshape(self._hops.shape)).reshape(masses.shape) / self._to_mass
        return self._solve(masses.ravel()).reshape(masses.shape) / self._to_mass


def factored(diagonal: Array, rates: sparse.csc_array) -> Callable[[Array], Array]:
    """The inverse of diagonal - rates. Its columns are diagonally dominant, so no pivoting is needed."""
    matrix = (sparse.diags_array(diagonal.ravel()) - rates).tocsc()
    return splu(matrix, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve


def _hops(flow: Flow) -> Hops:
    space, padding = flow.space, 2 - len(flow.scales)
    boundary = {name: "periodic" if wraps else "no-flux" for name, wraps in zip("xy", space.periodic, strict=False)}
    cells = Grid(*((0, size) for size in space.shape), cells=space.shape, boundary=boundary)
    rates = Hops.scharfetter_gummel(np.maximum(flow.log_target, LEAST_LOG_TARGET), cells, 1).rates
    for index, (basis, scale) in enumerate(zip(space.bases, flow.scales, strict=True), padding):
        gaps = np.diff(basis.nodes, append=basis.nodes[0] + 1)
        for side, gap in enumerate((np.roll(gaps, 1), gaps)):
            rates[index, side].swapaxes(index, -1)[...] *= scale / (gap * basis.weights)
    widths = [1 / (basis.size * np.sqrt(scale)) for basis, scale in zip(space.bases, flow.scales, strict=True)]
    return Hops(rates, (np.inf,) * padding + tuple(widths), (False,) * padding + space.periodic)


def _matrix(hops: Hops) -> sparse.csc_array:
    """The rates off the diagonal."""
    cells = np.arange(np.prod(hops.shape)).reshape(hops.shape)
    neighbours = np.array([[np.roll(cells, shift, axis) for shift in (1, -1)] for axis in range(2)])
    used = hops.rates > 0
    sources = np.broadcast_to(cells, used.shape)
    return sparse.csc_array((hops.rates[used], (neighbours[used], sources[used])), (cells.size, cells.size))
