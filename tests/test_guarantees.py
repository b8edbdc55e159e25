"""Mass, sign, energy and tolerance of the finite-volume method, on hard and on random problems."""

import numpy as np
import pytest
from exact import DIVERGENCES, assert_guarantees, l1
from random_problems import random_problem

from wgf import FDivergence, FiniteVolume, Formula, Gaussian, Grid, Mixture, Point, Potential, solve

WELLS = Potential("3*(x^2 - 1)^2 + 2*(y - x^2/2)^2")


@pytest.mark.parametrize(("ndim", "most_cells", "seeds"), [(1, 400, 150), (2, 50, 50)])
def test_random_problems(ndim, most_cells, seeds):
    errors = []
    for seed in range(seeds):
        flow = random_problem(seed, ndim, most_cells)
        result, exact = solve(*flow), solve(*flow, FiniteVolume(3e-6))
        assert_guarantees(result)
        errors.append(max(l1(result, q, k) for k, q in enumerate(exact.density)))
    assert max(errors) < 1e-4


@pytest.mark.parametrize("name", DIVERGENCES)
def test_target_stays_at_rest(name):
    result = solve(FDivergence(name, WELLS), WELLS, Grid((-3, 3), (-3, 4), cells=(61, 47)), [1, 1e6])
    assert result.density[-1] == pytest.approx(result.target, rel=1e-14, abs=1e-300)


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize("start", [Point([0.5, 1]), "abs(x) + abs(y) < 1"])
def test_very_long_times_end_at_the_target(name, start):
    grid = Grid((-2, 2), (-2, 3), cells=(31, 24))
    result = solve(FDivergence(name, Gaussian([0, 0], 0.7)), start, grid, [1e-3, 1, 1e30])
    assert_guarantees(result)
    assert np.isfinite(result.energy[1:]).all() and result.l1_to_target[-1] < 1e-11


@pytest.mark.parametrize("name", ["reverse-kl", "hellinger", "pearson"])
def test_a_ring_where_the_target_vanishes_holds_the_mass_in(name):
    """The ring is thinner than a cell of any coarse grid."""
    grid = Grid((-2, 2), (-2, 2), cells=72)
    radius = np.hypot(*grid.mesh)
    result = solve(FDivergence(name, np.abs(radius - 1.2) > 0.06), radius < 0.5, grid, [1, 1e4])
    assert_guarantees(result)
    inside = radius <= 1.14
    assert l1(result, inside / grid.integrate(inside)) < FiniteVolume().tolerance
    assert np.isfinite(result.energy).all()


def test_escape_over_a_high_barrier_follows_kramers_rate():
    grid = Grid((-2, 2), (-1, 1), cells=(200, 40))
    result = solve(FDivergence(target=Potential("20*(x^2 - 1)^2 + y^2")), Gaussian([-1, 0], 0.01), grid, [1e7])
    x = np.linspace(-2, 2, 4001)
    potential = 20 * (x**2 - 1) ** 2
    rate = 4 / (np.trapezoid(np.exp(-potential), x) * np.trapezoid(np.exp(potential) * (abs(x) < 1), x))
    assert grid.integrate(result.density[-1, 100:]) == pytest.approx((1 - np.exp(-rate * 1e7)) / 2, rel=0.01)


@pytest.mark.parametrize("cells", [4, 5, 8, 13])
@pytest.mark.parametrize("boundary", ["no-flux", "periodic"])
def test_fewer_cells_than_krylov_vectors(cells, boundary):
    flow = (Point(0.3), Grid((-3, 3), cells=cells, boundary=boundary), np.linspace(0, 2, 11))
    almost_linear = solve(FDivergence({"alpha": 1 + 1e-10}, Gaussian(0, 1)), *flow, FiniteVolume(1e-8))
    linear = solve(FDivergence("reverse-kl", Gaussian(0, 1)), *flow, FiniteVolume(1e-8))
    assert linear.density == pytest.approx(almost_linear.density, abs=1e-7)


def test_linear_flow_comes_to_rest_in_few_windows():
    energy = FDivergence(target=Gaussian([0, 0], [8e-15, 6e-16]), weight=4e-13)
    grid = Grid((-4e-7, 4e-7), (-1e-7, 1e-7), cells=(128, 32))
    result = solve(energy, Point([2e-7, 3e-8]), grid, np.geomspace(1e-5, 10, 13))
    assert len(result.steps["t"]) < 30 and result.l1_to_target[-1] < 1e-11


def test_stiff_tails_stay_smooth():
    """Under Pearson's flow a tail drains at once, after which q/p varies slowly along it."""
    grid = Grid((-12, 12), cells=240)
    start = Mixture([(1, Gaussian(0, 1)), (1, Gaussian(1, 3))])
    result = solve(FDivergence("pearson", Gaussian(0, 1)), start, grid, [0.5])
    tail = (result.density[-1] / result.target)[grid.x > 8]
    assert (np.diff(tail) > 0).all() and np.abs(np.diff(tail, 2)).max() < 1e-3 * tail[0]


@pytest.mark.parametrize("divergence", ["forward-kl", "neyman", "jeffreys", {"alpha": -0.5}])
def test_energy_ignores_cells_where_both_densities_underflow(divergence):
    flow = (FDivergence(divergence, Gaussian(0, 0.01)), Gaussian(0.1, 0.0025))
    wide, narrow = (solve(*flow, Grid((-size, size), cells=200 * size), [0.001, 0.01]) for size in (6, 1))
    assert wide.energy[1:] == pytest.approx(narrow.energy[1:], rel=2e-3)
    assert wide.dissipation[1:] == pytest.approx(narrow.dissipation[1:], rel=2e-2)


@pytest.mark.parametrize("divergence", [*DIVERGENCES, {"alpha": -2.5}, {"alpha": 1.01}])
@pytest.mark.parametrize(
    ("target", "start"),
    [("abs(x) < 1", "abs(x - 3) < 1"), (Gaussian(0, 0.01), Gaussian(3, 0.01)), (Potential("exp(x^2)"), "uniform")],
)
def test_mass_that_starts_out_of_the_targets_reach(divergence, target, start):
    energy = FDivergence(divergence, target)
    result = solve(energy, start, Grid((-8, 8), cells=160), [1])
    assert_guarantees(result)
    if energy.divergence.limits[1] < np.inf and start != "uniform":
        assert l1(result, result.density[0]) < 1e-4
    elif isinstance(target, Gaussian):
        assert result.l1_to_target[-1] < 1e-4


@pytest.mark.parametrize("f", ["(r - 1)^2/(r + 1)", "exp(-r)", "exp(r)", "cosh(r - 1)", "r^20", "max(r - 1, 0)^2"])
def test_own_generators_of_many_shapes(f):
    energy, grid = FDivergence({"f": f}, Gaussian(0, 1)), Grid((-3, 3), cells=100)
    result = solve(energy, Gaussian(0.2, 1), grid, [0.499, 0.5, 0.501])
    assert_guarantees(result)
    outright = [grid.integrate(q * Formula(f)(r=result.target / q)) for q in result.density]
    assert result.energy == pytest.approx(outright, rel=1e-6, abs=1e-5 if "max" in f else 1e-7)  # a jump of f''
    assert (outright[1] - outright[3]) / 0.002 == pytest.approx(result.dissipation[2], rel=1e-2)
    assert np.abs(solve(energy, Gaussian(0, 1), grid, [1]).velocity(-1)).max() < 1e-10


@pytest.mark.parametrize("seed", [1458, 1934, 2466, 2516])
def test_inexact_solves_stay_within_the_tolerance(seed):
    energy, *rest = random_problem(seed, 2, 250)
    flow = FDivergence("reverse-kl", energy.target), *rest
    assert l1(solve(*flow), solve(*flow, FiniteVolume(1e-7)).density[-1]) < 6e-5


def test_random_linear_problems_on_the_multigrid():
    """Solves are only as exact as the Krylov space needs, for its earliest time as well as its last."""
    for seed in range(60):
        energy, start, grid, times = random_problem(seed, 2, 90)
        flow = (FDivergence(target=energy.target), start, grid, times[-1] * np.linspace(0, 1, 13))
        result, exact = solve(*flow), solve(*flow, FiniteVolume(1e-7))
        assert max(l1(result, q, k) for k, q in enumerate(exact.density)) < 1e-4


@pytest.mark.parametrize("seed", range(24))
def test_steps_that_pass_over_close_snapshots_keep_the_guarantees(seed):
    energy, start, grid, times = random_problem(seed, 1, 300)
    flow = (energy, start, grid, np.linspace(0, times[-1], 60))
    result, exact = solve(*flow), solve(*flow, FiniteVolume(3e-6))
    assert_guarantees(result)
    assert np.array_equal(result.t, flow[-1]) and (np.diff(result.steps["t"]) > 0).all()
    assert max(l1(result, q, k) for k, q in enumerate(exact.density)) < 1e-4


def test_close_snapshots_cost_few_solves():
    flow = (FDivergence("hellinger", Gaussian(0, 1)), Gaussian(1, 0.5), Grid((-6, 6), cells=200))
    assert solve(*flow, np.linspace(0, 1, 500)).steps["iterations"].sum() < 100


def test_a_flow_rests_where_round_off_keeps_it_from_the_target():
    result = solve(*random_problem(5189, 1, 2000))
    assert len(result.steps["t"]) < 1000 and result.l1_to_target[-1] < 1e-12
