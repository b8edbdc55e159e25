"""When to stop following a flow that is fixed in time, since longer steps would follow round-off."""

import math

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.vectors import distance
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem
from wgf.problem.terms import Entropy, Interaction, Power

# Shares of the mass, moved in the time that mass takes to cross the box.
STILL, NEARLY_STILL, CREEPING = 1e-10, 1e-8, 1e-6
LATE = 1e3  # such crossings
WINDOW = 100  # steps
TRACE = 1e-15  # a share too small to push or pull
# By dimension, in units of the time that mass takes to leave a cell.
FOREVER = {1: 1e24, 2: 1e17}


def is_unique(problem: Problem) -> bool:
    """Does the mass in each room fix the steady state? Not with an interaction, or if a well can trap mass."""
    if not problem.wasserstein:
        return False
    if not (energy := problem.fluxes.energy):
        return True
    if energy.convolution or (energy.to_target and (energy.to_target.log_target[problem.grid.free] == -np.inf).any()):
        return False
    return bool(energy.linear) or any(not term.divergence.degenerate for term in energy.nonlinear)


def _same_everywhere(problem: Problem) -> bool:
    """Is the equation unchanged by a shift, so that only the walls can move the centre of mass?"""
    if problem.features - {"steady", "no diffusion"}:
        return False
    return all(isinstance(term, Entropy | Power | Interaction) for term in problem.energy.terms)


def _slides(grid: Grid, shares: Array, before: Array) -> bool:
    """Has one clump, with sharp edges and clear of the walls, hardly done more than shift?

    Any mass outside it may pull it, and for good reason.
    """
    q = shares.reshape(grid.shape)
    if any(q.take([0, -1], k).max() > TRACE for k in range(grid.ndim)):
        return False
    from scipy import ndimage

    clump, change = q > 0.01 * q.max(), shares - before
    if ndimage.label(clump)[1] > 1 or q[~ndimage.binary_dilation(clump, iterations=3)].sum() > TRACE:
        return False
    slopes = np.stack([(np.roll(q, 1, k) - np.roll(q, -1, k)).ravel() for k in range(grid.ndim)], 1)
    return bool(np.abs(change - slopes @ np.linalg.lstsq(slopes, change)[0]).sum() < 0.25 * np.abs(change).sum())


class Rest:
    """Where states of rest lie side by side nothing holds the density, so there it is put at rest once it is still.

    If it was still creeping then, `remark` says so. A lone clump that slides with nothing to push it is at rest too:
    the grid alone would draw it to where its edges fit the cells.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self._unique, self.remark = problem, is_unique(problem), ""
        # How often a share is renewed while mass crosses the box.
        diffusing = problem.wasserstein and "no diffusion" not in problem.features
        self._renewals = max(problem.grid.shape) ** 2 if diffusing else 10 * max(problem.grid.shape)
        self._steps, self._mark, self._drift = 0, (0.0, problem.shares), math.inf
        self._last = 0.0, math.inf  # a time, and the motion then
        self._may_slide, self._before = _same_everywhere(problem), problem.shares

    def reached(self, time: float, shares: Array, motion: float, speed: float) -> bool:
        """After each step, in which the shares moved at the rate `motion` and were renewed at the rate `speed`."""
        if time * speed > FOREVER[self._problem.grid.ndim] or time >= 1e280:
            return True
        crossing, self._steps = self._renewals / speed, self._steps + 1
        before, self._before = self._before, shares
        if self._unique or time < crossing:
            return False
        if motion * crossing < STILL or (self._may_slide and _slides(self._problem.grid, shares, before)):
            return True
        stalled = self._steps % WINDOW == 0 and self._stalled(time, shares, crossing)
        even, self._last = time > 1.2 * self._last[0] and motion > 0.9 * self._last[1], (time, motion)
        creeps = self._problem.steady and even and motion * crossing < NEARLY_STILL
        if time > LATE * crossing and (stalled or creeps):
            self.remark = (
                f"The flow was put at rest at t = {time:.3g}, when it still moved {min(motion, self._drift):.1g} of "
                "the mass in unit time. A clump may creep on for far longer, as when distant walls push it."
            )
        return bool(self.remark)

    def _stalled(self, time: float, shares: Array, crossing: float) -> bool:
        """Have the last steps stayed short, though nothing grew and little moved?"""
        (then, before), earlier = self._mark, self._drift
        self._mark, self._drift = (time, shares.copy()), distance(shares, before) / (time - then)
        return time < 1.5 * then and self._drift < min(CREEPING / crossing, 2 * earlier)
