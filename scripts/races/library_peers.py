"""py-pde and FiPy, with the fastest settings found that reach each race's accuracy."""

import numpy as np

from races.race import Work
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid


def py_pde(rate: str, start: Array, grid: Grid, stages: dict[float, int], force: Array | None = None) -> Work:
    """Compiled forward Euler, for each duration in `stages` with so many steps. Compiling is not timed."""
    import pde

    box = pde.CartesianGrid([(axis.low, axis.high) for axis in grid.axes], grid.shape)
    drift = (
        {}
        if force is None
        else {"consts": {"F": pde.VectorField(box, force)}, "bc_ops": {"q:divergence": {"value": 0}}}
    )
    equation, field = pde.PDE({"q": rate}, bc={"derivative": 0}, **drift), pde.ScalarField(box, start)
    steppers = {}
    for duration, steps in stages.items():
        euler = pde.solvers.SolverBase.from_name("euler", equation, backend="numba")
        steppers[duration] = euler.make_stepper(field, duration / steps)
        steppers[duration](field.copy(), 0.0, duration / steps)

    def work() -> Array:
        state = field.copy()
        for duration, stepper in steppers.items():
            stepper(state, 0.0, duration)
        return state.data

    return work


def fipy(start: Array, grid: Grid, times: Array, potential: Array | None = None) -> Work:
    """The implicit midpoint rule, as FiPy's own steps are first order. Without a potential, dq/dt = lap(q²)."""
    import fipy as fp

    def work() -> Array:
        (nx, ny), (dx, dy) = grid.shape, (axis.width for axis in grid.axes)
        mesh = fp.Grid2D(dx=dx, dy=dy, nx=nx, ny=ny)
        now, trend = start.ravel("F"), 0.0
        unknown, frozen = (fp.CellVariable(mesh=mesh, value=now.copy()) for _ in range(2))
        if potential is None:
            solver, spread = fp.LinearPCGSolver, fp.DiffusionTerm(2 * frozen.arithmeticFaceValue)
        else:
            slope = fp.CellVariable(mesh=mesh, value=potential.ravel("F")).faceGrad.value
            drift = fp.ExponentialConvectionTerm(fp.FaceVariable(mesh=mesh, rank=1, value=slope))
            solver, spread = fp.LinearBicgstabSolver, fp.DiffusionTerm(1.0) + drift
        equation = fp.TransientTerm() == spread
        for half in np.diff(times) / 2:
            unknown.value, frozen.value = now, (now + half * trend).clip(0)
            equation.solve(unknown, dt=half, solver=solver(tolerance=1e-6, iterations=5000))
            trend = (unknown.value - now) / half
            now = now + 2 * half * trend
        return now.reshape(grid.shape, order="F")

    return work
