"""The spectral method: geometric convergence, a tolerance that holds, and refusals."""

import numpy as np
import pytest
from exact import (
    DIVERGENCES,
    GENERATORS,
    circle_start,
    circle_target,
    gaussian,
    l1,
    on_circle,
    ornstein_uhlenbeck,
    poisson_kernel,
    pressed_on_wall,
)
from hypothesis import given
from hypothesis import strategies as st

import wgf
from wgf import FDivergence, FiniteVolume, Gaussian, Grid, Mixture, Point, Potential, Spectral, solve
from wgf.methods.spectral.bases import basis

TURN = (0, 2 * np.pi)
CORRELATED = [[1, 0.6], [0.6, 1]]
CIRCLE = Grid(TURN, cells=50, boundary="periodic")
LINE = Grid((-7, 7), cells=400)


def assert_geometric(error_with, counts, least_gain):
    """Each few more modes gain the same factor or more, which no algebraic order does."""
    gains = -np.diff(np.log10([error_with(Spectral(1e-12, modes)) for modes in counts]))
    assert (gains > least_gain).all() and gains[-1] > 0.75 * gains[0]


@given(st.booleans(), st.sampled_from([24, 25, 161, 324]))
def test_bases_differentiate_interpolate_and_integrate(periodic, size):
    series, turn = basis(periodic, size), 2 * np.pi
    slope, value = series.to_faces(np.cos(turn * series.nodes + 1))
    assert value == pytest.approx(np.cos(turn * series.faces + 1), abs=1e-12)
    assert slope == pytest.approx(-turn * np.sin(turn * series.faces + 1), abs=1e-9)
    wave = np.sin(turn * series.faces)
    expected = turn * np.cos(turn * series.nodes) + 2 * np.sin(turn * series.nodes)
    assert series.to_nodes(wave, 2 * wave) == pytest.approx(expected, abs=1e-9)
    assert series.weights @ np.cos(turn * series.nodes) ** 2 == pytest.approx(0.5, abs=1e-11)
    assert series.sample(np.sin(turn * series.nodes), np.array([0.25, 0.75])) == pytest.approx([1, -1])


def test_geometric_convergence_on_a_circle():
    flow = (FDivergence("forward-kl", "uniform"), lambda x: poisson_kernel(x, 0), CIRCLE, [0.1])
    assert_geometric(lambda method: l1(solve(*flow, method), poisson_kernel(CIRCLE.x, 0.1)), [16, 28, 40, 52], 1)


def test_geometric_convergence_between_walls():
    grid = Grid((0, 1), cells=30)
    flow = (FDivergence(target=Potential("4*x")), lambda x: pressed_on_wall(x, 0), grid, [0.05])
    assert_geometric(lambda method: l1(solve(*flow, method), pressed_on_wall(grid.x, 0.05)), [8, 10, 12, 14], 1)


def test_geometric_convergence_with_one_of_each():
    """The flow is a product: the heat equation round the circle, and a constant force between the walls."""
    grid, waves = Grid(TURN, (0, 1), cells=(20, 15), boundary={"x": "periodic"}), np.arange(1, 80)

    def exact(x, y, t):
        heat = 1 + 2 * np.cos(np.multiply.outer(x, waves)) @ (0.2**waves * np.exp(-t * waves**2))
        return heat * pressed_on_wall(y, t) / (2 * np.pi)

    flow = (FDivergence(target=Potential("4*y")), lambda x, y: exact(x, y, 0), grid, [0.01])
    counts = [(10, 8), (14, 10), (18, 12), (22, 14)]
    assert_geometric(lambda method: l1(solve(*flow, method), exact(*grid.mesh, 0.01)), counts, 1)


@pytest.mark.parametrize("name", DIVERGENCES)
def test_every_divergence_on_a_circle_and_a_torus(name):
    exact = on_circle(GENERATORS[name][1], 0.3)
    assert l1(solve(FDivergence(name, circle_target), circle_start, CIRCLE, [0.3], Spectral()), exact(CIRCLE.x)) < 1e-8
    torus = Grid(TURN, TURN, cells=(9, 14), boundary="periodic")
    energy = FDivergence(name, lambda x, y: circle_target(x + y))
    result = solve(energy, lambda x, y: circle_start(x + y), torus, [0.15], Spectral())
    assert l1(result, exact(sum(torus.mesh)) / (2 * np.pi)) < 1e-8


def test_a_torus_with_many_modes():
    exact, torus = on_circle(GENERATORS["hellinger"][1], 0.1), Grid(TURN, TURN, cells=(9, 14), boundary="periodic")
    energy = FDivergence("hellinger", lambda x, y: circle_target(x + y))
    result = solve(energy, lambda x, y: circle_start(x + y), torus, [0.05], Spectral(modes=[162, 175]))
    assert l1(result, exact(sum(torus.mesh)) / (2 * np.pi)) < 1e-8
    assert result.steps["iterations"].mean() < 4


@pytest.mark.parametrize("name", DIVERGENCES)
def test_every_divergence_between_walls_is_half_of_a_flow_on_the_circle(name):
    half, whole = Grid((0, np.pi), (0, 1), cells=(20, 4)), Grid(TURN, cells=40, boundary="periodic")
    flow = (FDivergence(name, "exp(cos(x))"), "2 + cos(2*x)")
    mirrored = solve(*flow, whole, [0.2], Spectral(1e-10)).density[-1]
    assert l1(solve(*flow, half, [0.2], Spectral()), 2 * mirrored[:20, None]) < 1e-8


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize(
    ("target", "start", "box"),
    [(Gaussian(0, 1), Gaussian(0.5, 0.8), (-7, 7)), (Potential("2*x + x^2"), "uniform", (-1, 1))],
)
def test_finite_volumes_converge_to_it_at_second_order(name, target, start, box):
    def apart(cells):
        flow = (FDivergence(name, target), start, Grid(box, cells=cells), [0.2])
        return solve(*flow, Spectral()), solve(*flow, FiniteVolume(1e-9))

    pairs = [apart(200), apart(400)]
    coarse, fine = (l1(spectral, volumes.density[-1]) for spectral, volumes in pairs)
    assert np.log2(coarse / fine) == pytest.approx(2, abs=0.05)
    for diagnostic in ("mean", "covariance", "energy", "dissipation", "l1_to_target", "kl_to_target"):
        assert getattr(pairs[1][0], diagnostic)[-1] == pytest.approx(getattr(pairs[1][1], diagnostic)[-1], rel=3e-3)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-8, 1e-10])
def test_tolerance_bounds_the_whole_error(tolerance):
    grid = Grid((-8, 8), (-8, 8), cells=(57, 40))
    energy = FDivergence(target=Gaussian([0, 0], CORRELATED))
    result = solve(energy, Gaussian([2, -1], 0.25), grid, [0.001, 0.3, 1], Spectral(tolerance))
    for k, t in enumerate(result.t):
        mean, cov = ornstein_uhlenbeck(CORRELATED, [2, -1], 0.25 * np.eye(2), t)
        assert l1(result, gaussian(grid.mesh, mean, cov), k) < tolerance
        assert result.covariance[k] == pytest.approx(cov, abs=30 * tolerance)
    assert result.mass == pytest.approx(1, abs=1e-13) and result.density.min() >= 0
    assert (np.diff(result.steps["t"]) > 0).all()


def test_start_where_the_target_underflows():
    grid = Grid((-10, 50), cells=300)
    result = solve(FDivergence(target=Gaussian(0, 1)), Gaussian(42, 0.5), grid, [3], Spectral())
    assert l1(result, gaussian(grid.mesh, *ornstein_uhlenbeck(1, 42, 0.5, 3))) < 1e-8


def test_mass_that_visits_a_wall_between_snapshots():
    """Start and target are both negligible at the walls, so a Fourier series is tried first."""
    flow = (FDivergence(target=Potential("30*exp(-(x - 1.2)^2) + 0.5*x^2 - 1e-9*x")), Gaussian(5.5, 0.02))
    grid = Grid((-7, 7), cells=4000)
    assert l1(solve(*flow, grid, [2], Spectral()), solve(*flow, grid, [2], FiniteVolume(1e-7)).density[-1]) < 3e-5


@pytest.mark.parametrize("name", ["reverse-kl", "hellinger"])
def test_slow_escape_and_rest(name):
    energy, grid = FDivergence(name, Potential("10*(x^2 - 1)^2")), Grid((-1.7, 1.7), cells=4000)
    flow = (energy, Potential("10*(x^2 - 1)^2 + 2*x"), grid, [1e3, 1e9])
    result = solve(*flow, Spectral())
    assert l1(result, solve(*flow, FiniteVolume(1e-8)).density[1], 1) < 1e-5 < 0.1 < result.l1_to_target[1]
    assert l1(result, result.target) < 1e-8


def test_arrays_mixtures_units_and_own_generators():
    exact = on_circle(GENERATORS["jeffreys"][1], 0.3)
    grid = Grid((0, 2e-6 * np.pi), cells=96, boundary="periodic")
    energy = FDivergence(GENERATORS["jeffreys"][0], circle_target(1e6 * grid.x), weight=1e-9)
    start = Mixture([(1, circle_start(1e6 * grid.x)), (2, "exp(0.5*sin(1e6*x))")])
    assert l1(solve(energy, start, grid, [3e-4], Spectral()), 1e6 * exact(1e6 * grid.x)) < 1e-8


def test_results_repeat_bit_for_bit_and_rerun_from_their_record(tmp_path):
    grid = Grid(TURN, (0, 1), cells=12, boundary={"x": "periodic"})
    flow = (FDivergence("hellinger", "exp(cos(x) - y)"), "2 + sin(x)*cos(pi*y)", grid, [0.1])
    first = solve(*flow, Spectral(modes=np.array([180, 16])), output=tmp_path / "first.h5")
    assert np.array_equal(wgf.run(first.config).density, first.density)


@pytest.mark.parametrize(
    ("name", "target", "start", "cause"),
    [
        ("reverse-kl", Gaussian(0, 1), "abs(x) < 1", "start is not smooth"),
        ("reverse-kl", Gaussian(0, 1), Point(0.3), "start is not smooth"),
        ("reverse-kl", Gaussian(0, 1), "exp(-x^2) + 100*exp(-((x - 0.0175)/1e-4)^2)", "start is not smooth"),
        ("hellinger", Potential("abs(x)"), Gaussian(0, 1), "target is not smooth"),
        ("reverse-kl", "exp(-x^2)*(abs(x) < 6.5)", Gaussian(0, 1), "target is 0 somewhere"),
        ("pearson", Gaussian(0, 1), Gaussian(2, 0.25), "front"),
        ("neyman", Gaussian(0, 1), Gaussian(3, 0.05), "ratio q/p"),
    ],
)
def test_refusals_give_the_cause_and_name_finite_volumes(name, target, start, cause):
    with pytest.raises(wgf.SolverError, match=f"{cause}.*finite-volume"):
        solve(FDivergence(name, target), start, LINE, [0.5], Spectral())


def test_a_front_in_a_plane_is_refused():
    flow = (FDivergence("pearson", Gaussian([0, 0], 1)), Gaussian([1, 0], 0.4), Grid((-5, 5), (-5, 5), cells=8), [1])
    with pytest.raises(wgf.SolverError, match=r"front.*finite-volume"):
        solve(*flow, Spectral())


def test_an_extreme_ratio_is_refused_with_remedies_that_work():
    def run(edge, method):
        energy = FDivergence("hellinger", Potential("3*(x^2 - 1)^2"))
        return solve(energy, Gaussian(-1, 0.1), Grid((-edge, edge), cells=4000), [2], method)

    with pytest.raises(wgf.SolverError, match=r"by t = .*smaller box or a looser tolerance"):
        run(2.5, Spectral())
    for edge, tolerance in [(2, 1e-8), (2.5, 1e-4)]:
        assert l1(run(edge, Spectral(tolerance)), run(edge, FiniteVolume(1e-7)).density[-1]) < 1e-5 + tolerance


@pytest.mark.parametrize(
    ("feature", "start", "method"),
    [
        ("5*(x < 7)", 9, Spectral()),
        ("1e-4*(x < 7)", 9, Spectral()),
        ("5*(x < 7)*(x > 6.9)", 9, Spectral()),
        ("5*(x < 7)*(x > 6.99)", 9, Spectral()),
        ("-2*tanh((x - 7)/1e-4)", 9, Spectral()),
        ("0.01*(x < 8.32)", 9, Spectral(1e-5)),
        ("2*(x > 4.5)", 6, Spectral(1e-5)),
        ("5*(x < 7)", 9, Spectral(modes=300)),
    ],
)
def test_a_step_that_mass_passes_is_refused_though_the_target_is_tiny_there(feature, start, method):
    energy = FDivergence(target=Potential(f"x^2/2 + {feature}"))
    with pytest.raises(wgf.SolverError, match="target is not smooth"):
        solve(energy, Gaussian(start, 0.1), Grid((-8, 13), cells=8000), [1], method)


@pytest.mark.parametrize("feature", ["5*(y < 7)", "5*(y < 7)*(y > 6.98)*(abs(x) < 0.2)"])
def test_a_step_that_mass_passes_is_refused_in_a_plane(feature):
    energy, grid = FDivergence(target=Potential(f"y^2/2 + {feature}")), Grid((-1, 1), (-8, 13), cells=(8, 2000))
    with pytest.raises(wgf.SolverError, match="target is not smooth"):
        solve(energy, "exp(-5*(y - 9)^2)", grid, [1], Spectral(1e-5))


def test_a_step_that_mass_never_meets_does_no_harm():
    grid = Grid((-8, 13), cells=800)
    result = solve(FDivergence(target=Potential("x^2/2 + 5*(x < -7.5)")), Gaussian(9, 0.1), grid, [1], Spectral())
    assert l1(result, gaussian(grid.mesh, *ornstein_uhlenbeck(1, 9, 0.1, 1))) < 1e-8


@pytest.mark.parametrize(
    ("target", "start"),
    [
        (Potential("x^2/2 - tanh((x - 7)/0.1)"), Gaussian(9, 0.1)),
        (Mixture([(1, Gaussian(-4, 0.2)), (1, Gaussian(3, 0.5))]), Gaussian(0, 1)),
        (Mixture([(1, Gaussian(-5, 0.1)), (1, Gaussian(5, 0.1))]), Gaussian(4, 0.2)),
    ],
)
def test_smooth_steps_and_sharp_bends_are_solved(target, start):
    flow = (FDivergence(target=target), start, Grid((-8, 13), cells=16000), [1])
    assert l1(solve(*flow, Spectral()), solve(*flow, FiniteVolume(1e-7)).density[-1]) < 3e-5


@pytest.mark.parametrize(("mean", "variance"), [(2, 0.25), (0, 2.5), (4, 0.05)])
def test_dissipation_at_every_snapshot(mean, variance):
    times, grid = [1e-6, 0.01, 0.3, 2, 8, 15, 40], Grid((-14, 14), cells=400)
    result = solve(FDivergence(target=Gaussian(0, 1)), Gaussian(mean, variance), grid, times, Spectral())
    m, v = mean * np.exp(-result.t), 1 + (variance - 1) * np.exp(-2 * result.t)
    assert result.dissipation == pytest.approx(m**2 + (v - 1) ** 2 / v, rel=1e-6, abs=1e-9)
    assert (np.diff(result.dissipation) <= 0).all()


@pytest.mark.parametrize("name", ["reverse-kl", "hellinger", "jensen-shannon"])
def test_first_dissipation_with_gaussian_tails(name):
    fine = Grid((-8, 8), cells=4000)
    q, p = gaussian(fine.mesh, [2], [[0.25]]), gaussian(fine.mesh, [0], [[1]])
    diffusivity = {"reverse-kl": 1, "hellinger": np.sqrt(p / q) / 2, "jensen-shannon": p / (p + q) / 2}[name]
    result = solve(FDivergence(name, Gaussian(0, 1)), Gaussian(2, 0.25), fine, [1e-9], Spectral(1e-6))
    assert result.dissipation[0] == pytest.approx(fine.integrate(q * (diffusivity * (8 - 3 * fine.x)) ** 2), rel=1e-6)


def test_first_dissipation_in_a_plane_and_with_a_weight():
    energy, grid = FDivergence(target=Gaussian([0, 0], 1), weight=3), Grid((-8, 8), (-9, 9), cells=20)
    result = solve(energy, Gaussian([2, -1], 0.25), grid, [0.01], Spectral())
    assert result.dissipation[0] == pytest.approx(3**2 * (6.25 + 3.25), rel=1e-8)


@pytest.mark.parametrize("modes", [80, 81])
def test_first_dissipation_with_a_zero_between_nodes_or_on_one(modes):
    """q = x² p, so the dissipation is ∫ q (2/x)² = 4."""
    flow = (FDivergence(target=Gaussian(0, 1)), "x^2*exp(-x^2/2)", Grid((-8, 8), cells=100), [0.1])
    assert solve(*flow, Spectral(modes=modes)).dissipation[0] == pytest.approx(4, rel=1e-7)


def test_first_dissipation_is_infinite_at_a_zero_that_fills_at_once():
    flow = (FDivergence("hellinger", "uniform"), "1 + cos(x)", CIRCLE, [0.1])
    assert solve(*flow, Spectral(1e-4, modes=81)).dissipation[0] == np.inf


def test_a_flow_at_rest_runs_to_any_time():
    grid = Grid((-9, 9), cells=200)
    result = solve(FDivergence(target=Gaussian(0, 1)), Gaussian(1, 0.5), grid, [1e3, 1e30], Spectral())
    assert l1(result, gaussian(grid.mesh, [0], [[1]])) < 1e-8


def over_a_barrier(height, time):
    potential = f"{height}*(x^2 - 1)^2"
    return (
        FDivergence(target=Potential(potential)),
        Potential(f"{potential} + 2*x"),
        Grid((-1.6, 1.6), cells=4000),
        [time],
    )


def test_escape_over_a_high_barrier():
    flow = over_a_barrier(20, 2e7)
    result = solve(*flow, Spectral())
    assert l1(result, solve(*flow, FiniteVolume(1e-8)).density[-1]) < 1e-5 < 0.1 < result.l1_to_target[-1]


def test_escape_too_slow_for_round_off_is_refused():
    with pytest.raises(wgf.SolverError, match=r"high barrier.*round-off"):
        solve(*over_a_barrier(30, 1e11), Spectral())


def test_far_too_few_modes_are_refused_with_a_choice():
    with pytest.raises(wgf.SolverError, match="Leave `modes` out to let it choose, or use method: finite-volume"):
        solve(FDivergence("neyman", Gaussian(0, 1)), Gaussian(3, 0.05), LINE, [0.5], Spectral(modes=16))


def test_too_few_modes_draw_a_remark():
    flow = (FDivergence("hellinger", Gaussian(0, 1)), Gaussian(0.5, 0.8), LINE, [0.5])
    assert "Give more modes" in solve(*flow, Spectral(modes=24)).remarks[0]
    assert not solve(*flow, Spectral(modes=96)).remarks


@pytest.mark.parametrize(
    "options", [{"modes": 2}, {"modes": 32.5}, {"modes": []}, {"modes": [32, 32]}, {"tolerance": 1}]
)
def test_bad_options(options):
    with pytest.raises(wgf.InputError, match=next(iter(options))):
        solve(FDivergence(target="uniform"), "uniform", LINE, [1], Spectral(**options))
