"""Fields, and the log density of each form of target, as recorded arithmetic."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wgf.methods.particles.binning import subdivided
from wgf.methods.particles.target import formulas
from wgf.methods.particles.target.formulas import Scaled, combined, product
from wgf.methods.particles.target.interpreter import LANES
from wgf.methods.particles.target.program import Program
from wgf.methods.particles.target.table import Table
from wgf.methods.particles.target.terms import Term, Value, apply
from wgf.numerics.arrays import Array
from wgf.problem.densities import Density, Gaussian, Mixture
from wgf.problem.densities.fields import Potential, Proportional, Uniform
from wgf.problem.densities.gaussian import FLAT
from wgf.problem.field import Field
from wgf.problem.formula import Formula
from wgf.problem.formula.tree import Node
from wgf.problem.grid import Grid

TABLE_CELLS = {1: 2**14, 2: 2**9}  # on each axis, at least, for a Python function and for the masses in a mixture
MOST_IMAGES = 64  # of a wrapped Gaussian; one that needs more is wide, and a table serves it better

Feed = Callable[[Array, Array], None]  # from rows of coordinates, fills rows with a value and its gradient


def refined(grid: Grid, cells: int) -> Grid:
    return subdivided(grid, cells) if grid.obstacle else grid.changed(cells=[max(cells, own) for own in grid.shape])


def tree_of(field: Field) -> Node | None:
    """None unless the field is a formula that the interpreter can run."""
    return field.source.tree if isinstance(field.source, Formula) and formulas.known(field.source.tree) else None


class Recording:
    """Functions of position in terms of `inputs`: the coordinates, then the value and gradient of each table."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.fine = grid, refined(grid, TABLE_CELLS[grid.ndim])
        self.tape: dict[Any, Term] = {}
        self.inputs: list[Term] = []
        self.tables: list[Feed] = []
        self.smoothed = False  # whether a table stands for a function, whose jumps it hides
        self.position = [self._input(row) for row in np.eye(grid.ndim).tolist()]

    def rows(self, points: Array, results: int) -> Array:
        """Room for the inputs and results at points of shape (count, ndim), the last repeated to fill the lanes."""
        rows = np.empty((len(self.inputs) + results, -(-len(points) // LANES) * LANES))
        rows[: self.grid.ndim, : len(points)] = points.T
        rows[: self.grid.ndim, len(points) :] = points[-1:].T
        return rows

    def look_up(self, rows: Array) -> None:
        """Fill in the rows of the tables from those of the coordinates."""
        ndim = self.grid.ndim
        for k, table in enumerate(self.tables):
            table(rows[:ndim], rows[ndim + k * (ndim + 1) :])

    def evaluate(self, program: Program, *points: Array) -> Array:
        """The one result of a program of the inputs, at points of the box whose coordinates broadcast together."""
        shape = np.broadcast(*points)
        rows = np.zeros((len(self.inputs) + 1, -(-shape.size // LANES) * LANES))
        for row, x, axis in zip(rows, points, self.grid.axes, strict=False):
            row[: shape.size].reshape(shape.shape)[...], row[shape.size :] = x, axis.low
        self.look_up(rows)
        program(rows)
        return np.fmax(rows[-1, : shape.size], -np.inf).reshape(shape.shape)

    def looked_up(self, table: Feed) -> Term:
        self.tables.append(table)
        value = self._input([])
        value.slopes = {axis: self._input([0.0] * self.grid.ndim) for axis in range(self.grid.ndim)}
        return value

    def _input(self, slopes: Sequence[Value]) -> Term:
        self.inputs.append(Term("input", (), self.tape))
        self.inputs[-1].slopes = dict(enumerate(slopes))
        return self.inputs[-1]

    def translate(self, density: Density) -> Scaled:
        """The density, up to a constant factor."""
        if isinstance(density, Uniform):
            return Scaled(1.0, 0.0)
        if isinstance(density, Mixture):
            return combined("+", [self._part(weight, part) for weight, part in density.parts if weight])
        if isinstance(density, Gaussian):
            return self._gaussian(density)
        if not isinstance(density, Potential | Proportional) or density.field.tabulated:
            return self._table(density, self.grid)
        if (tree := tree_of(density.field)) is None:
            self.smoothed = True
            return self._table(density, self.fine)
        variables = dict(zip("xy", self.position, strict=False))
        if isinstance(density, Potential):
            return Scaled(1.0, formulas.value(tree, variables) * (-1 / density.temperature))
        return formulas.scaled(tree, variables)

    def _table(self, density: Density, grid: Grid) -> Scaled:
        return Scaled(1.0, self.looked_up(Table(density.log_cells(grid), grid)))

    def _part(self, weight: float, density: Density) -> Scaled:
        """A density scaled to mass `weight` in the box."""
        part = self.translate(density)
        if isinstance(density, Gaussian) and self._holds(density):
            log_mass = float(np.linalg.slogdet(2 * np.pi * density.cov)[1]) / 2
        else:
            log = np.where(self.fine.free, self.evaluate(Program(self.inputs, [part.log]), *self.fine.mesh), -np.inf)
            log_mass = float(log.max()) + math.log(self.fine.integrate(np.exp(np.maximum(log - log.max(), -100))))
        return Scaled(part.factor, part.exponent + (math.log(weight) - log_mass))

    def _holds(self, density: Gaussian) -> bool:
        """Whether the box has all but 1e-6 of a Gaussian, which may be too narrow for a quadrature."""
        return not self.grid.obstacle and all(
            reach < axis.length if axis.periodic else axis.low + reach < mean < axis.high - reach
            for axis, mean, reach in zip(self.grid.axes, density.mean, 5 * density.cov.diagonal() ** 0.5, strict=True)
        )

    def _gaussian(self, density: Gaussian) -> Scaled:
        """Summed over the periodic images that weigh more than e^-40 of the nearest."""
        factor = np.linalg.cholesky(density.cov)
        correlated, whiten = np.tril(factor, -1).any(), np.linalg.inv(factor).tolist()
        images: list[list[Value]] = []
        for x, axis, mean, variance in zip(
            self.position, self.grid.axes, density.mean.tolist(), density.cov.diagonal(), strict=True
        ):
            offset, turns = x + -mean, math.sqrt(variance) / axis.length
            if not axis.periodic:
                images.append([offset])
            elif turns > FLAT and not correlated:
                images.append([0.0])
            else:
                offset -= axis.length * apply("floor", offset / axis.length)
                reach = math.ceil(math.sqrt(80 * turns**2 + 0.25))
                images.append([offset + turn * axis.length for turn in range(-reach, reach)])
        if not correlated:
            return product([combined("+", [_bell([whiten[i][i] * d]) for d in each]) for i, each in enumerate(images)])
        if math.prod(map(len, images)) > MOST_IMAGES:
            return self._table(density, self.fine)
        (a, _), (b, c) = whiten
        return combined("+", [_bell([a * dx, b * dx + c * dy]) for dx, dy in itertools.product(*images)])


class LogDensity(Recording):
    def __init__(self, density: Density, grid: Grid) -> None:
        super().__init__(grid)
        self.log = self.translate(density).log


def _bell(offsets: Sequence[Value]) -> Scaled:
    return Scaled(1.0, -0.5 * sum((offset * offset for offset in offsets), 0.0))
