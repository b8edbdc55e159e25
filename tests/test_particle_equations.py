"""Particles for SDEs and sums of terms, against exact solutions."""

import numpy as np
import pytest
from scipy import linalg, special, stats

import wgf
from wgf import SDE, Entropy, FDivergence, Gaussian, Grid, Interaction, Point, Potential, Power
from wgf.numerics import threads

COUNT = 20_000
NOISE = COUNT**-0.5
LINE, COARSE = Grid(x=(-8, 8), cells=200), Grid(x=(-8, 8), cells=16)
PLANE = Grid(x=(-6, 6), y=(-6, 6), cells=48)


def run(law, start, grid, times, count=COUNT, sampler=None, step=None, **options):
    return wgf.solve(law, start, grid, times, wgf.Particles(sampler, count, step, seed=1), **options)


def assert_law(samples, cdf):
    """Independent samples pass 1.95/√count once in 1,000 times, and the step may add a half."""
    assert stats.ks_1samp(samples, cdf, method="asymp").statistic < 2.45 / np.sqrt(len(samples))


def assert_normal(samples, mean, variance):
    assert_law(samples, stats.norm(mean, np.sqrt(variance)).cdf)


@pytest.mark.parametrize(
    ("drift", "matrix", "diffusion"),
    [(["-x - 2*y", "2*x - y"], [[-1, -2], [2, -1]], [1, 1]), (["y", "-x - y/2"], [[0, 1], [-1, -0.5]], [0, 0.5])],
    ids=["rotation", "Kramers"],
)
def test_linear_sdes_keep_a_gaussian(drift, matrix, diffusion):
    points = run(SDE(drift, diffusion), Gaussian([2, 0], 0.1), PLANE, [2]).particles[-1]
    flow = linalg.expm(2 * np.array(matrix))
    settled = linalg.solve_continuous_lyapunov(matrix, -2 * np.diag(diffusion))
    covariance = settled + flow @ (0.1 * np.eye(2) - settled) @ flow.T
    for direction in np.array([[1, 0], [0, 1], [1, 1]]):
        assert_normal(points @ direction, direction @ flow @ [2, 0], direction @ covariance @ direction)


@pytest.mark.parametrize(("convention", "rate"), [("ito", -0.125), ("stratonovich", 0), ("fick", 0.125)])
def test_geometric_brownian_motion_in_each_convention(convention, rate):
    result = run(SDE(0, "x^2/8", convention), Point(1), Grid(x=(0, 30), cells=60), [1])
    assert_normal(np.log(result.particles[-1, :, 0]), rate, 0.25)


def test_a_short_pulse_is_not_missed():
    result = run(SDE("1000*(t > 1 and t < 1.001)", "0.05*t"), Gaussian(0, 0.1), LINE, [3])
    assert_normal(result.particles[-1, :, 0], 1, 0.55)


@pytest.mark.parametrize("potential", ["(x - t)^2/2", lambda x, t: (x - t) ** 2 / 2], ids=["formula", "function"])
def test_a_moving_trap(potential):
    result = run(Entropy(1) + Potential(potential), Gaussian(0, 1), COARSE, [2])
    assert_normal(result.particles[-1, :, 0], 1 + np.exp(-2), 1)


@pytest.mark.parametrize("potential", ["U(x)", "U(x) + t"])
def test_a_formula_with_a_table(potential):
    x = np.linspace(-8, 8, 33)
    config = {"domain": LINE.describe(), "tables": {"U": (x, x**2 / 2)}, "initial": {"point": 2}, "time": [1]}
    solver = {"method": "particles", "count": COUNT, "seed": 1}
    result = wgf.run(config | {"energy": {"entropy": 1, "potential": potential}, "solver": solver})
    assert_normal(result.particles[-1, :, 0], 2 / np.e, 1 - np.exp(-2))


def test_a_mobility_changes_the_way_but_not_the_end():
    result = run(FDivergence(target="exp(-x)"), "uniform", Grid(x=(0, 1), cells=8), [0.3], mobility="1 + 2*x")
    assert_law(result.particles[-1, :, 0], stats.truncexpon(1).cdf)


def test_attraction_grows_with_the_mass_and_needs_no_grid():
    result = run(Entropy(1) + Interaction("r^2/2"), Gaussian(1, 2), COARSE, [0.5], mass=2)
    assert_normal(result.particles[-1, :, 0], 1, 0.5 + 1.5 * np.exp(-2))
    assert result.mass == pytest.approx(2) and COARSE.integrate(result.density[-1]) == pytest.approx(2)


def test_keller_segel_spreads_below_the_critical_mass_and_blows_up_above():
    flow = Entropy(1) + Interaction("log(r)/(2*pi)"), Gaussian([0, 0], 0.25), PLANE
    moments = np.trace(run(*flow, [0.2], mass=4 * np.pi).covariance, axis1=1, axis2=2)
    assert moments[1] - moments[0] == pytest.approx(0.4, abs=4 * NOISE)
    with pytest.raises(wgf.SolverError, match="blow-up"):
        run(*flow, [1], 2000, mass=24 * np.pi)


def test_a_porous_medium_settles_in_a_potential():
    result = run(Power(2) + Potential("x^2"), "uniform", Grid(x=(-2, 2), cells=8), [1.2])
    edge = 1.5 ** (1 / 3)
    assert result.config["solver"]["sampler"] == "blob"
    assert_law(result.particles[-1, :, 0], stats.beta(2, 2, -edge, 2 * edge).cdf)


@pytest.mark.parametrize("divergence", ["hellinger", "forward-kl", "neyman"])
def test_a_divergence_in_a_sum_follows_the_grid(divergence):
    flow = FDivergence(divergence, Gaussian(0, 1)) + Potential("x^2/2"), Gaussian(2, 0.25), LINE, [0.3]
    difference = run(*flow).density[-1] - wgf.solve(*flow).density[-1]
    assert abs(difference.cumsum()).max() * LINE.cell_volume < 2.45 * NOISE


def test_probability_flow_has_the_paths_of_a_moving_trap():
    result = run(Entropy(1) + Potential("(x - t)^2/2"), Gaussian(0, 1), LINE, [1], 500, "probability-flow")
    assert np.median(abs(result.particles[1] - result.particles[0] - np.exp(-1))) < 0.01


def test_a_wall_that_a_force_presses_on_is_exact_at_long_steps():
    result = run(SDE(-10, 1), Point(0.1), Grid(x=(0, 4), cells=8), [0.5], step=0.1)
    assert_law(result.particles[-1, :, 0], stats.expon(0, 0.1).cdf)


def test_exit_times_are_exact_at_long_steps():
    grid = Grid(x=(0, 40), cells=80, boundary={"x": ["absorbing", "no-flux"]})
    result = run(SDE(-1, 0.5), Point(1), grid, [1, 30], step=1)
    assert_law(result.exit_times[-1], stats.invgauss(1).cdf)
    np.testing.assert_array_equal(np.isnan(result.particles[1, :, 0]), result.exit_times[-1] <= 1)
    assert result.mass[-1] == 0 and result.time_inside[-1] == pytest.approx(result.exit_times[-1].mean())


def test_first_passage_and_its_file(tmp_path):
    grid = Grid(x=(-1, 1), cells=50, boundary="absorbing")
    run(SDE(1, 0.5), Point(0.3), grid, [0.5, 20], mass=3, output=tmp_path / "a.h5")
    result = wgf.load(tmp_path / "a.h5")
    passage, upper = result.first_passage(), np.expm1(-2.6) / np.expm1(-4)
    assert passage.probabilities["x-high"] == pytest.approx(upper, abs=NOISE)
    assert passage.mean_time == pytest.approx(2 * upper - 1.3, abs=2 * NOISE)
    np.testing.assert_allclose(result.absorbed.sum(1) + result.mass, 3)
    assert result.exit_times.shape == (3, COUNT)


def test_survival_in_a_square():
    result = run(Entropy(1), Point([1, 1]), Grid(x=(0, 2), y=(0, 2), cells=8, boundary="absorbing"), [0.3])
    odd = 2 * np.arange(9) + 1
    survival = (4 / np.pi * (-1) ** np.arange(9) / odd * np.exp(-0.3 * (np.pi * odd / 2) ** 2)).sum() ** 2
    assert result.mass[-1] == pytest.approx(survival, abs=2 * NOISE)
    assert result.absorbed[-1] == pytest.approx((1 - survival) / 4, abs=2 * NOISE)


def test_exit_where_the_diffusion_vanishes():
    """Feller's branching diffusion, D = x, has died out by the time t with probability exp(-x/t)."""
    grid = Grid(x=(0, 12), cells=48, boundary={"x": ["absorbing", "no-flux"]})
    result = run(SDE(0, "x", "ito"), Point(0.3), grid, [0.3])
    assert result.absorbed[-1, 0] == pytest.approx(np.exp(-1), abs=2 * NOISE)


@pytest.mark.parametrize("law", [SDE([30, 10], 1), Power(2) + Potential("-x")], ids=["sde", "porous"])
def test_nothing_passes_a_staircase_one_cell_thick(law):
    grid = Grid(x=(0, 1), y=(0, 1), cells=20, obstacle="abs(x + y - 1) < 0.01")
    result = run(law, "x + y < 0.9", grid, [0.5], 2000, step=0.02, mass=1)
    x, y = grid.mesh
    assert not result.density[:, x + y > 0.99].any()


def test_an_obstacle_on_a_periodic_seam_keeps_the_uniform_law():
    grid = Grid(x=(0, 1), y=(0, 1), cells=8, boundary="periodic", obstacle="x < 0.25 and y > 0.4")
    counts = run(Entropy(1), "uniform", grid, [0.1]).density[-1] * grid.cell_volume * COUNT
    assert not counts[~grid.free].any() and stats.chisquare(counts[grid.free]).pvalue > 1e-3


def test_a_gaussian_start_is_cut_by_the_obstacle():
    result = run(Entropy(1), Gaussian(0, 1), LINE.changed(obstacle="x < 0"), [1])
    assert_law(result.particles[-1, :, 0], lambda x: special.erf(x / np.sqrt(6)))


def test_threads_do_not_change_the_result(monkeypatch):
    flow = Entropy(1) + Interaction("r^2"), "uniform", Grid(x=(0, 1), cells=8, boundary="absorbing"), [0.02], 40_000
    shared = run(*flow)
    monkeypatch.setattr(threads, "THREADS", 1)
    alone = run(*flow)
    np.testing.assert_array_equal(shared.particles, alone.particles)
    np.testing.assert_array_equal(shared.exit_times, alone.exit_times)


def test_one_particle_is_enough():
    result = run(Power(2) + Interaction("r^2"), Point(0.5), Grid(x=(0, 1), cells=8, boundary="absorbing"), [0.01], 1)
    assert result.complete


@pytest.mark.parametrize(
    ("law", "options", "message"),
    [
        (SDE("-x", 1), {"sampler": "mala"}, "use langevin or probability-flow"),
        (SDE("-x", 1), {"sampler": "blob"}, "use langevin or probability-flow"),
        (Power(2) + Potential("x"), {"sampler": "langevin"}, "use probability-flow or blob"),
        (Potential("x^2"), {}, "without diffusion"),
        (Entropy(1), {"geometry": "fisher-rao"}, "fisher-rao"),
        (SDE(0, "1 + (x > 1)", "fick"), {}, "diffusion jumps near x = 1"),
        (Entropy(1) + Potential("t*(x > 1)"), {}, "potential jumps near x = 1"),
        (FDivergence("neyman", "uniform"), {"mobility": "2 + sin(x)"}, "use finite-volume"),
        (SDE(0, "x", "ito"), {}, "negative"),
    ],
)
def test_refusals(law, options, message):
    with pytest.raises(wgf.InputError, match=message):
        run(law, "uniform", LINE, [1], 100, **options)
