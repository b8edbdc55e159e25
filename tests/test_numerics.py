"""The shared kernels against dense linear algebra and exact polynomials."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from wgf import Grid
from wgf.numerics import threads
from wgf.numerics.banded import Banded
from wgf.numerics.bdf import HIGHEST_ORDER, History
from wgf.numerics.coarsening import halve
from wgf.numerics.dissection import Dissection
from wgf.numerics.hops import Hops
from wgf.numerics.jumps import Jumps
from wgf.numerics.krylov import LARGEST, Krylov
from wgf.numerics.lines import Lines
from wgf.numerics.multigrid import Multigrid

WALLS = st.sampled_from(["no-flux", "periodic"])


def apply(hops, s):
    total = np.zeros(hops.shape)
    hops.add_to(total, np.ascontiguousarray(s).reshape(hops.shape))
    return total


def dense(hops):
    return np.array([apply(hops, unit).ravel() for unit in np.eye(np.prod(hops.shape))]).T


@st.composite
def small_operators(draw):
    cells = draw(st.lists(st.integers(4, 11), min_size=1, max_size=2))
    boundary = {name: draw(WALLS) for name in "xy"[: len(cells)]}
    grid = Grid(*[(0, 1), (0, 3)][: len(cells)], cells=cells, boundary=boundary)
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    log_p = 3 * rng.normal(size=cells)
    return Hops.scharfetter_gummel(log_p, grid.axes, 0.1), np.exp(log_p), rng


@given(small_operators())
def test_operator_conserves_mass_and_is_in_detailed_balance(drawn):
    hops, p, _ = drawn
    matrix = dense(hops)
    assert np.abs(matrix.sum(0)).max() < 1e-13 * np.abs(matrix).max()
    assert matrix * p.ravel() == pytest.approx((matrix * p.ravel()).T, rel=1e-12, abs=0)


@pytest.mark.parametrize("kind", [Banded, Dissection])
@given(small_operators())
def test_direct_solver_matches_a_dense_one(kind, drawn):
    hops, _, rng = drawn
    capacity, rhs, x = np.exp(rng.normal(size=hops.shape)), rng.normal(size=hops.shape), np.empty(hops.shape)
    solver = kind(hops)
    solver.factor(capacity)
    solver.solve(rhs, x)
    assert x.ravel() == pytest.approx(np.linalg.solve(np.diag(capacity.ravel()) - dense(hops), rhs.ravel()), abs=1e-11)


@pytest.mark.parametrize("kind", [Banded, Dissection])
@given(small_operators())
def test_direct_solver_survives_a_capacity_below_round_off(kind, drawn):
    hops, p, _ = drawn
    solver, x = kind(hops), np.empty(hops.shape)
    solver.factor(np.full(hops.shape, 1e-40))
    solver.solve(np.full(hops.shape, 1e-40), x)
    assert x.ravel() == pytest.approx(p.ravel() / p.mean(), rel=1e-11, abs=0)


@given(st.tuples(st.integers(4, 70), st.integers(4, 70)), WALLS, WALLS)
def test_dissection_matches_the_band_on_any_shape_and_one_way_rates(cells, first, second):
    grid, rng = Grid((0, 1), (0, 1), cells=cells, boundary={"x": first, "y": second}), np.random.default_rng(1)
    hops, found = Hops.scharfetter_gummel(np.zeros(cells), grid.axes, 1), np.empty((2, *cells))
    hops.rates[:] *= rng.normal(size=hops.rates.shape).clip(0)
    capacity, rhs = 10 ** rng.uniform(-30, 0, cells), rng.random(cells)
    for solver, x in zip((Banded(hops), Dissection(hops)), found, strict=True):
        solver.factor(capacity)
        solver.solve(rhs, x)
    assert np.abs(found[0] / found[1] - 1).max() < 1e-12


@given(small_operators().filter(lambda drawn: drawn[1].ndim == 2), st.integers(0, 1))
def test_lines_keep_their_tolerance_on_a_short_step(drawn, axis):
    hops, _, rng = drawn
    capacity, rhs = hops.rates.sum((0, 1)) * rng.uniform(2, 4, hops.shape), rng.normal(size=hops.shape)
    solver = Lines(hops, axis)
    solver.factor(capacity, [])
    exact = np.linalg.solve(np.diag(capacity.ravel()) - dense(hops), rhs.ravel()).reshape(hops.shape)
    assert np.abs(capacity * (solver.solve(rhs, 1e-9) - exact)).sum() < 1e-9


def test_lines_give_up_a_long_step_and_leave_the_source_as_it_was():
    grid = Grid((0, 1), (0, 1), cells=32)
    solver, rhs = Lines(Hops.scharfetter_gummel(np.zeros(grid.shape), grid.axes, 1), 1), np.ones(grid.shape)
    solver.factor(np.ones(grid.shape), [])
    assert solver.solve(rhs, 1e-6) is None
    assert (rhs == 1).all()


@pytest.mark.parametrize("force", [0, 3, 200])
def test_halving_a_constant_drift_gives_the_coarse_grids_own_rates(force):
    fine, coarse = (Grid((0, 1), cells=cells) for cells in (32, 16))
    halved = halve(Hops.scharfetter_gummel(-force * fine.x, fine.axes, 1), 1)[1]
    assert halved.rates == pytest.approx(Hops.scharfetter_gummel(-force * coarse.x, coarse.axes, 1).rates, rel=1e-12)


POTENTIALS = {
    "bowl": lambda x, y: x**2 + y**2 + x * y,
    "steep": lambda x, y: 40 * (x**2 + y**2 + x * y),
    "many wells": lambda x, y: 2 * np.cos(5 * x) + 2 * np.cos(4 * y + x),
    "thin barrier": lambda x, y: 30.0 * (np.abs(x - 0.3 * y - 0.4) < 0.15),
    "ring of nothing": lambda x, y: np.where(np.abs(np.hypot(x, y) - 2) < 0.2, np.inf, 0),
}


@pytest.mark.parametrize("potential", POTENTIALS)
@pytest.mark.parametrize("step", [0.1, 1e6])
@pytest.mark.parametrize(("cells", "boundary"), [((64, 64), "no-flux"), ((67, 45), "periodic"), ((200, 23), "no-flux")])
def test_multigrid_keeps_its_tolerance(potential, step, cells, boundary):
    grid = Grid((-4, 4), (-4, 4), cells=cells, boundary=boundary)
    x, y = grid.mesh
    hops = Hops.scharfetter_gummel(-POTENTIALS[potential](x, y), grid.axes, 1)
    capacity, rhs = np.exp(np.sin(x) + np.cos(y)) / step, np.exp(-((x - 1) ** 2) - y**2) / step
    exact, found = np.empty((2, *cells))
    direct, solver, tolerance = Banded(hops), Multigrid(hops), 1e-6 * rhs.sum()
    direct.factor(capacity)
    direct.solve(rhs, exact)
    solver.factor(capacity)
    solver.solve(rhs.copy(), found, tolerance, tolerance)
    assert np.abs(capacity * (found - exact)).sum() < 2 * tolerance


@pytest.mark.parametrize("cells", [(128, 128), (131, 77)])
def test_coarse_grids_see_an_absorbing_wall(cells):
    """A single cycle already gives the time that mass dwells between such walls."""
    grid = Grid((-4, 4), (-4, 4), cells=cells)
    hops, capacity = (
        Hops.scharfetter_gummel(-(grid.mesh[0] ** 2 + grid.mesh[1] ** 2) / 8, grid.axes, 1),
        np.zeros(cells),
    )
    exits = [np.full((2, cells[1 - index]), 2 / axis.width**2) for index, axis in enumerate(grid.axes)]
    direct, solver = Multigrid(hops, direct=hops.size), Multigrid(hops)
    for each in (direct, solver):
        each.factor(capacity, exits)
    exact = direct.cycle(np.ones(cells))
    assert np.abs(solver.cycle(np.ones(cells)) - exact).sum() < 0.05 * exact.sum()


@pytest.mark.parametrize("diffusion", [(1, 0.1), (1e-4, 1)])
def test_coarse_grids_follow_an_anisotropic_diffusion(diffusion):
    """A single cycle comes close to the solution, from a source that is rough across the weak axis."""
    grid, tau = Grid((0, 1), (0, 1), cells=96), 0.1
    hops, jumps = Hops.scharfetter_gummel(np.zeros(grid.shape), grid.axes, 1), Jumps(grid.axes, grid.free)
    hops.rates[:] *= np.reshape(diffusion, (2, 1, 1, 1))
    source, exact = np.cos(40 * grid.mesh[np.argmin(diffusion)]) * np.ones(grid.shape), np.empty(grid.shape)
    direct = Dissection(hops)
    direct.factor(np.full(grid.shape, 1 / tau))
    direct.solve(source, exact)
    jumps.set_rates(hops.rates.copy(), tau)
    jumps.factor(np.full(grid.size, 1 / tau))
    assert np.abs(jumps.estimate(source) - exact.ravel()).sum() < 0.1 * np.abs(exact).sum()


@pytest.mark.parametrize("cells", [6, 150])
def test_krylov_matches_the_matrix_exponential(cells):
    grid = Grid((-4, 4), cells=cells)
    matrix = dense(Hops.scharfetter_gummel(-(grid.x**2) / 2, grid.axes, 1))
    resolvent, basis = np.linalg.inv(np.eye(cells) - 0.1 * matrix), np.empty((LARGEST + 1, cells))
    basis[0] = start = np.sign(grid.x - 1) / cells
    space, found = Krylov(basis, 0.1), np.empty(cells)
    while not space.exhausted and space.error(1.0) > 1e-7:
        space.grow(lambda v, out, tolerance: np.dot(resolvent, v, out=out), 0)
    space.evaluate(1.0, found)
    assert np.abs(found - expm(matrix) @ start).sum() < 1e-7


@given(st.integers(1, HIGHEST_ORDER), st.lists(st.floats(0.2, 1), min_size=9, max_size=9))
def test_backward_differences_are_exact_on_polynomials(order, steps):
    times, past, error = np.cumsum([0, *steps]), np.empty(2), np.empty(2)
    history = History(np.zeros(2))
    for t, step in zip(times[1:-1], steps, strict=False):
        history.trial[:] = t**order, t ** (order + 1)
        history.accept(step)
    t, step = times[-1], steps[-1]
    history.predict(step, order)
    assert history.trial[0] == pytest.approx(t**order)
    history.trial[:] = t**order, t ** (order + 1)
    tau = history.formula(step, order, past)
    history.local_error(step, order, error)
    slopes = (history.trial - past) / tau + error / step
    assert slopes == pytest.approx([order * t ** (order - 1), (order + 1) * t**order])


def test_threads_do_not_change_a_result(monkeypatch):
    grid = Grid((-4, 4), (-4, 4), cells=(521, 300), boundary={"x": "periodic"})
    x, y = grid.mesh
    hops, found = Hops.scharfetter_gummel(np.cos(x) - y**2, grid.axes, 1), np.empty((2, *grid.shape))
    for count, out in zip((1, max(numba.config.NUMBA_NUM_THREADS, 2)), found, strict=True):
        monkeypatch.setattr(threads, "THREADS", count)
        solver = Multigrid(hops)
        solver.factor(np.ones(grid.shape))
        solver.solve(np.sin(x * y), out, 1e-3, 1e-3)
    assert np.array_equal(*found)
    assert np.abs(found[0] - apply(hops, found[0]) - np.sin(x * y)).mean() < 1e-4


def test_other_packages_can_still_compile():
    """The notice of compiling hears of every function, also of those that have no module."""

    def double(x):
        return 2 * x

    double.__module__ = None
    assert numba.njit(double)(2) == 4
