"""Explicit steps for a porous medium, wherever they cost less than implicit ones.

A front keeps the steps short and their order low, so a few dozen cheap stages beat a Newton solve. Each step is taken
in two halves, and also whole. The whole steps form a rough solution with four times the error, and so show the global
error, as Richardson's method does. Either kind of step can follow the other.
"""

import numpy as np

from wgf.methods.finite_volume.cells import TRACE
from wgf.methods.finite_volume.implicit import Relaxing
from wgf.numerics.arrays import Array
from wgf.numerics.jit import reduction
from wgf.numerics.stabilised import Stages, stages_for
from wgf.numerics.threads import each_of
from wgf.problem.divergences import TINY, Alpha, Divergence

MOST_STAGES = 60  # of a half step
FIRST_STAGES = 11  # the most to begin with: steps grow, and a change of kind costs a dozen of them
MOST_SETBACKS = 8  # on a steep target the stages may overshoot again and again, and are then given up
FINEST = 1e-5  # tolerance, below which a high order wins even at a front
FULLEST = 1e20  # q/p, whose powers must not overflow


def can_spread(divergence: Divergence, tolerance: float) -> bool:
    """Is the pressure a power that needs no logarithm?"""
    return isinstance(divergence, Alpha) and divergence.a in np.arange(1.5, 8.5, 0.5) and tolerance >= FINEST


class Spreading(Relaxing):
    """The stages work on u = q/p."""

    _explicit = False  # is the step on trial?
    _setbacks = 0.0  # explicit steps that have lately failed

    def _attempt(self, goal: float) -> float | None:
        fine, rough, size = self._fine.start, self._rough.start, self._size
        _set_out(self._history.latest, self.error.vector, self._cells.target, fine, rough)
        # By the maximum principle no cell can grow more diffusive than the fullest is now.
        peak = min(float(max(fine.max(), rough.max())), FULLEST)
        self._radius = 2 * self._outflow * self._divergence.scale * peak ** (self._divergence.a - 1)
        stages = stages_for(self._radius * min(size.length, goal - self.time) / 2)
        affordable = stages <= (MOST_STAGES if self._explicit else FIRST_STAGES)
        self._explicit = affordable and peak < FULLEST and self._setbacks < MOST_SETBACKS
        size.order = 2 if self._explicit else min(size.order, max(len(self._history) - 1, 1))
        instead = super()._attempt(goal)
        if self._explicit:
            self._setbacks = self._setbacks + 1 if instead else max(self._setbacks - 0.2, 0)
        return instead

    def _propose(self, step: float, time: float, allowance: float) -> float | None:
        if not self._explicit:
            return super()._propose(step, time, allowance)
        length, local = step * self._divergence.scale / self._divergence.a, self.error.local
        stages = stages_for(self._radius * step / 2)

        def in_halves() -> Array:
            self._fine.advance(length / 2, stages)
            self._fine.blend(3, 2, -4, local)
            return self._fine.repeat(length / 2)

        def whole() -> Array:
            return self._rough.advance(length, stages_for(self._radius * step))

        fine, rough = each_of(lambda task: task(), [in_halves, whole], local.size * stages // 2)
        self._local_norm = _arrive(fine, rough, self._cells.target, self._history.trial, self._past, local)
        return self._confined(step) if self._local_norm < np.inf else step / 3

    def _local_errors(self, step: float) -> dict[int, float]:
        return {2: self._local_norm} if self._explicit else super()._local_errors(step)

    def _global_error(self, step: float) -> float:
        if not self._explicit:
            return super()._global_error(step)
        return _third_of_gap(self._past, self._history.trial, self.error.local)

    @property
    def _stride(self) -> int:
        return 2 if self._explicit else super()._stride

    def _reframe(self, masses: Array) -> None:
        super()._reframe(masses)
        assert isinstance(self._cells.divergence, Alpha)
        self._divergence, rates = self._cells.divergence, self._cells.hops.rates.astype(np.float32)
        self._outflow = float(rates.sum((0, 1)).max())
        self._fine, self._rough = (Stages(rates, self._divergence.a, TRACE) for _ in range(2))


@reduction
def _set_out(masses: Array, error: Array, target: Array, fine: Array, rough: Array) -> None:
    for i in range(len(masses)):
        per_mass = 1 / (target[i] + TINY)
        fine[i], rough[i] = masses[i] * per_mass, (masses[i] + 3 * error[i]) * per_mass


@reduction
def _arrive(fine: Array, rough: Array, target: Array, masses: Array, rough_masses: Array, local: Array) -> float:
    """Turn both ends into masses, and return the norm of the local error, which is no number if the step blew up.

    A half step errs by h³ u'''/15. With `local` at 3 u(0) + 2 h u'(0) - 4 u(h), adding u(2h) makes 2/3 h³ u'''.
    """
    norm = 0.0
    for i in range(len(masses)):
        masses[i], rough_masses[i] = fine[i] * target[i], rough[i] * target[i]
        local[i] = 0.2 * (local[i] + fine[i]) * target[i]
        norm += abs(local[i])
    return norm


@reduction
def _third_of_gap(rough: Array, masses: Array, error: Array) -> float:
    norm, scale = 0.0, 1 / rough.sum()
    for i in range(len(masses)):
        error[i] = (rough[i] * scale - masses[i]) * (1 / 3)
        norm += abs(error[i])
    return norm
