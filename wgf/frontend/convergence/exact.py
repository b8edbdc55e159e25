"""A known solution, to measure errors against."""

import math

import numpy as np

from wgf.errors import InputError, under
from wgf.frontend.experiment import Experiment
from wgf.frontend.experiment.values import Context
from wgf.numerics.arrays import Array
from wgf.problem.field import Field, FieldLike, refuse_at
from wgf.problem.formula import Formula
from wgf.problem.grid import Grid

QUADRATURE_CELLS = 2**18
UNSCALED = 0.05  # a mass that is off by more was not meant to be right


class Exact:
    """The solution at the experiment's end. It is tried on the experiment's grid at once, so a fault costs no run."""

    def __init__(self, source: FieldLike, experiment: Experiment) -> None:
        self._grid, self._t, self._scale = experiment.problem.grid, float(experiment.times[-1]), 1.0
        with under("exact"):
            if isinstance(source, str):
                context = Context.of(experiment.document.data, experiment.document.folder)
                source = Formula(source, context.parameters, context.tables)
            self._field = Field(source)
        self.on(self._grid)

    def on(self, grid: Grid) -> Array:
        free = grid.free
        with under("exact"):
            if self._field.tabulated and grid.shape != self._grid.shape:
                raise InputError("an array fits one grid only; give a formula or a function")
            values = np.where(free, self._field.values(*grid.mesh, t=self._t), 0.0)
            refuse_at(~np.isfinite(values), grid.mesh, "the value is not finite", "mend it with where", t=self._t)
        return self._scale * values

    def scale_to(self, mass: float) -> list[str]:
        """Like any density, it may be given up to a factor where the mass is known. Returns the remarks."""
        grid = self._grid
        if grid.absorbing or self._field.tabulated or abs(grid.integrate(self.on(grid)) / mass - 1) < UNSCALED:
            return []
        finer = math.ceil((QUADRATURE_CELLS / grid.size) ** (1 / grid.ndim))
        grid = grid.changed(cells=[finer * count for count in grid.shape])
        given = grid.integrate(self.on(grid))
        if given <= 0:
            raise InputError(f"this integrates to {given:.3g} over the domain; check its sign and its units", "exact")
        if abs(given / mass - 1) < UNSCALED:
            return []
        self._scale = mass / given
        return [f"The exact solution integrates to {given:.6g}, so it is scaled to the mass of the flow, {mass:.6g}."]
