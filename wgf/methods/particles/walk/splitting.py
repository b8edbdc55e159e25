"""Diffusion so fast where the density is thin that no noise can carry it, as that of forward KL or Neyman.

Such a term takes the implicit steps of `Blob`, between those of the walk and half a step out of phase (Strang).
"""

import math

import numpy as np

from wgf.errors import InputError
from wgf.methods.base import Snapshot
from wgf.methods.particles.binning import histogram
from wgf.methods.particles.blob import Blob
from wgf.methods.particles.smoothing import bandwidths
from wgf.methods.particles.walk.estimate import STIFF, thin_exponent
from wgf.numerics.arrays import Array
from wgf.problem.energy import FDivergence
from wgf.problem.problem import FEATURES, Problem
from wgf.problem.reduction import as_divergence
from wgf.problem.relaxation import Relaxation
from wgf.problem.terms import Power


def nonlinear_terms(problem: Problem) -> tuple[dict[str, FDivergence], list[FDivergence]]:
    """Those that the walk takes, by their keys, and those that are split off."""
    power, divergence = problem.energy.term(Power), problem.divergence
    terms = {"power": as_divergence(power, problem.grid, problem.mass)} if power else {}
    if divergence and not divergence.divergence.linear:
        terms["divergence"] = divergence
    if not (barred := sorted(problem.features & {"mobility", "obstacle", "absorbing"})):
        split = [terms.pop(key) for key in list(terms) if thin_exponent(terms[key]) < STIFF]
        return terms, [term.times(problem.wasserstein) for term in split]
    if divergence and thin_exponent(divergence) < -0.05:
        raise InputError(
            f"particles cannot follow diffusion as fast as that of {divergence.label} together with "
            f"{' or '.join(FEATURES[name] for name in barred)}; use finite-volume",
            "solver",
            "method",
        )
    return terms, []


class Split(Blob):
    """`longest` is the step of the walk at which the splitting errs by about `allowed`."""

    alone = False

    def __init__(self, term: FDivergence, problem: Problem, points: Array, seed: int, end: float, allowed: float):
        super().__init__(Relaxation(term, problem.initial, problem.grid), points, None, seed, end)
        self._t, self._patience = 0.0, 2 * math.sqrt(allowed) / (term.scale * term.divergence.curvature)

    @property
    def longest(self) -> float:
        return self._patience * float(bandwidths(histogram(self.points, self._mesh), self._mesh, 1).min()) ** 2

    def resume(self, since: Snapshot) -> None:
        super().resume(since)
        self._t = since.t

    def catch_up(self, t: float) -> None:
        self._widen()
        for _ in self.advance(self._t, t):
            pass
        self._t = t

    def _widen(self) -> None:
        """The other terms may lead particles out of the box in which this one would keep them."""
        bounds = {
            axis.name: np.clip([min(axis.low, x.min()), max(axis.high, x.max())], whole.low, whole.high)
            for x, axis, whole in zip(self.points.T, self._box.axes, self.problem.grid.axes, strict=True)
        }
        self._box = self._box.changed(**bounds)
