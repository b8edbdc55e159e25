"""Any flow as an Itô equation dX = b dt + √(2D) dW, whose coefficients the interpreter computes.

An `sde` has the flux (b - share grad D) q - D grad q, so Itô's drift is b + (1 - share) grad D.

An energy has the flux -M (q grad Φ + Σ p grad P(u)), with Φ = V + W * q, and a term for each kind of diffusion.
With R = P(u)/u, p grad P is grad(q R) - q R grad log p. So

    D = M Σ R,    b = M (Σ R grad log p - grad Φ) + Σ R grad M.
"""

from functools import lru_cache, partial

import numpy as np

from wgf.methods.particles.binning import subdivided
from wgf.methods.particles.target import formulas
from wgf.methods.particles.target.forms import Recording, tree_of
from wgf.methods.particles.target.program import Program
from wgf.methods.particles.target.table import Table
from wgf.methods.particles.target.terms import Value, apply, gradient
from wgf.methods.particles.walk.mean_field import MeanField
from wgf.methods.particles.walk.surveys import surveyed
from wgf.numerics.arrays import Array
from wgf.problem.field import Field
from wgf.problem.problem import Problem
from wgf.problem.sde import SDE
from wgf.problem.terms import Confinement, Entropy

TIMED_CELLS = {1: 2**12, 2: 2**7}  # on each axis, at least, of a table that is made anew at each step


class Coefficients(Recording):
    """Fills in a *state*, which has a column for each particle: its coordinates come first, and b and D last."""

    def __init__(self, problem: Problem, mean_field: MeanField | None) -> None:
        super().__init__(problem.grid)
        self.t = 0.0
        self._variables: dict[str, Value] = dict(zip("xy", self.position, strict=False))
        if "time" in problem.features:
            self._variables["t"] = self.looked_up(lambda _, rows: rows[0].fill(self.t))
            self.inputs[self.grid.ndim].slopes = dict.fromkeys(range(self.grid.ndim), 0.0)
        law = problem.law
        self._program = Program(
            self.inputs, self._of_sde(law) if isinstance(law, SDE) else self._of_energy(problem, mean_field)
        )

    def state(self, points: Array) -> Array:
        return self.update(self.rows(points, 2 * self.grid.ndim))

    def update(self, state: Array) -> Array:
        """Bring the other rows in line with the coordinates, at the time `t`."""
        self.look_up(state)
        self._program(state)
        return state

    def _of_sde(self, sde: SDE) -> list[Value]:
        ndim = self.grid.ndim
        drift, diffusion = list(map(self._field, sde.drift)), (list(map(self._field, sde.diffusion)) * ndim)[:ndim]
        return [b + (1 - sde.share) * gradient(diffusion[k], ndim)[k] for k, b in enumerate(drift)] + diffusion

    def _of_energy(self, problem: Problem, mean_field: MeanField | None) -> list[Value]:
        energy, divergence, ndim = problem.energy, problem.divergence, self.grid.ndim
        entropy, confinement = energy.term(Entropy), energy.term(Confinement)
        mobility = problem.wasserstein * (self._field(problem.mobility) if problem.mobility else 1.0)
        potential = self._field(confinement.field) if confinement else 0.0
        ratios: dict[str, Value] = {"entropy": entropy.diffusion if entropy else 0.0, "divergence": 0.0}
        if divergence and divergence.divergence.linear:
            ratios["divergence"] = divergence.scale * divergence.divergence.curvature
        if mean_field:
            ratios |= {key: apply("max", self.looked_up(mean_field.lookup(key)), 0.0) for key in mean_field.diffusions}
            potential += self.looked_up(mean_field.lookup("interaction")) if mean_field.kernel else 0.0
        log_target = self.translate(divergence.target).log if divergence else 0.0
        total = sum(ratios.values(), 0.0)
        slopes = zip(*(gradient(value, ndim) for value in (log_target, potential, mobility)), strict=True)
        drift = [mobility * (ratios["divergence"] * up - down) + total * looser for up, down, looser in slopes]
        return drift + [mobility * total] * ndim

    def _field(self, field: Field) -> Value:
        if (tree := tree_of(field)) is not None:
            return formulas.value(tree, self._variables)
        mesh = self.grid if field.tabulated else self.fine
        if field.timed:
            mesh = subdivided(self.grid, TIMED_CELLS[self.grid.ndim])
        values = partial(surveyed, field, mesh)
        table = lru_cache(3)(lambda t: Table(np.where(mesh.free, values(t), np.nan), mesh))
        return self.looked_up(lambda points, rows: table(self.t if field.timed else 0.0)(points, rows))
