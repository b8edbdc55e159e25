"""On a grid a blow-up never overflows: the mass collects in one cell and stays. This watches for that."""

import math
from collections.abc import Sequence

import numpy as np

from wgf.errors import SolverError
from wgf.numerics.arrays import Array
from wgf.problem.problem import Problem
from wgf.problem.sde import SDE

SHARP = 0.03  # of the peak, two cells from it
SPECK = 1e-6  # of a cell
LASTING = 3  # times what the peak needs to draw in its neighbours


class BlowUp:
    """Only an attraction that is singular at 0 can bring a density to infinity in a finite time."""

    def __init__(self, problem: Problem, memo: Sequence[float] | None = None) -> None:
        self._problem, (self.onset, self._peak) = problem, memo or (math.inf, 0.0)
        convolution = None if isinstance(problem.law, SDE) else problem.free_energy.convolution
        self._depth = (
            problem.mass * convolution.depth if convolution and problem.wasserstein and convolution.collapses else 0
        )

    @property
    def memo(self) -> Sequence[float]:
        return self.onset, self._peak

    def watch(self, t: float, shares: Array) -> None:
        """Raise a `SolverError` once a peak has been held within a cell or two by its own attraction."""
        if not self._depth > 0:
            return
        grid, shares = self._problem.grid, shares.reshape(-1)
        top, peak = int(shares.argmax()), float(shares.max())
        place = np.unravel_index(top, grid.shape)
        if not self._collapsed(shares, top) or peak < 0.9 * self._peak:
            self.onset, self._peak = math.inf, 0.0
            return
        self.onset, self._peak = min(self.onset, t), max(self._peak, peak)
        pull = self._problem.wasserstein * self._depth * peak / max(axis.width for axis in grid.axes) ** 2
        if (t - self.onset) * pull > LASTING:
            where = ", ".join(f"{axis.name} = {axis.centres[i]:.4g}" for axis, i in zip(grid.axes, place, strict=True))
            if not self._possible():
                raise SolverError(
                    f"the grid is too coarse: at t = {self.onset:.4g} the density collapsed into the cells at {where}, "
                    "though diffusion would stop that at a smaller size. Use more cells, a smaller box or a wider start"
                )
            raise SolverError(
                f"blow-up at t = {self.onset:.4g}: the density has collapsed into the cells at {where}. End the run "
                "earlier, and confirm the time with more cells"
            )

    def _possible(self) -> bool:
        """In a clump far smaller than a cell, could the whole mass outweigh diffusion? That is the virial's sign."""
        problem, energy = self._problem, self._problem.free_energy
        assert energy.convolution
        sizes = SPECK * np.array([0.99, 1.01]) / math.sqrt(problem.grid.ndim)
        near, far = energy.convolution.kernel([sizes * axis.width for axis in problem.grid.axes])
        log_share = np.full(problem.grid.size, -problem.grid.ndim * math.log(SPECK))
        pressure = energy.linear + sum(
            term.scale * term.divergence.pressure(term.log_ratio(log_share)).ratio.min() for term in energy.nonlinear
        )
        return bool(problem.mass * (far - near) / math.log(1.01 / 0.99) / 2 > problem.grid.ndim * pressure * (1 - 1e-6))

    def _collapsed(self, shares: Array, top: int) -> bool:
        grid, energy, peak = self._problem.grid, self._problem.free_energy, float(shares[top])
        place, flanks = [int(i) for i in np.unravel_index(top, grid.shape)], []
        for index, axis in enumerate(grid.axes):
            line = np.moveaxis(shares.reshape(grid.shape), index, -1)[tuple(np.delete(place, index))]
            beside = [
                i % axis.cells for i in (place[index] - 2, place[index] + 2) if axis.periodic or 0 <= i < axis.cells
            ]
            flanks.append(line[beside].max())
        if min(flanks) >= SHARP * peak:
            return False
        diffusion = energy.local(np.log([peak + 1e-300]), slice(top, top + 1)).slope[0]
        return bool(self._depth * peak > 0.1 * diffusion)
