"""The spectral method on sums of terms, SDEs, absorbing walls and steady states."""

from itertools import pairwise

import numpy as np
import pytest
from exact import l1
from scipy.integrate import quad
from scipy.linalg import expm
from scipy.optimize import brentq
from scipy.special import exp1, i0, i1

from wgf import SDE, Entropy, FDivergence, Gaussian, Grid, Interaction, Point, Potential, Power, Spectral, solve
from wgf.errors import InputError, SolverError
from wgf.methods.spectral.general.convolution import Convolution
from wgf.methods.spectral.general.kernel import separate
from wgf.methods.spectral.space import Space
from wgf.numerics.threads import serial_blas
from wgf.problem.field import Field

TOLERANCE = 1e-7
METHOD = Spectral(TOLERANCE)
CIRCLE = Grid((0, 2 * np.pi), cells=64, boundary="periodic")
LINE = Grid((-8, 9), cells=100)
PLANE = Grid((-8, 8), (-8, 8), cells=40)
UNIT = Grid((0, 1), cells=50)


def normal(x, mean, variance):
    return np.exp(-((x - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)


def convolved(kernel, grid, shape, periodic, density):
    """W * q and its gradient on the nodes, and the nodes."""
    space, volume = Space(grid, shape, periodic), np.prod([axis.length for axis in grid.axes])
    with serial_blas():
        convolution = Convolution(separate(Field(kernel), grid, 1e-9), space, volume)
        return *convolution(space.evaluate(density)), np.meshgrid(*space.positions, indexing="ij")


@pytest.mark.parametrize("kernel", ["log(r)", "r^-0.5", "r < 0.37", "min(r, 0.61)"])
def test_convolution_between_walls_with_singularities_jumps_and_corners(kernel):
    potential, _, (x,) = convolved(kernel, UNIT, [16], [False], np.exp)

    def exact(at):
        def term(d):
            return float(Field(kernel).values(np.array(d), r=abs(d))) * np.exp(at - d)

        cuts = np.unique(np.clip([-1, -0.61, -0.37, 0, 0.37, 0.61, 1], at - 1, at))
        return sum(quad(term, *ends, epsabs=1e-11)[0] for ends in pairwise(cuts))

    assert potential[::5] == pytest.approx(list(map(exact, x[::5])), abs=1e-9)


@pytest.mark.parametrize("periodic", [(True, True), (True, False), (False, False)])
def test_newtons_potential_of_a_gaussian_does_not_wrap_around(periodic):
    grid = Grid((-7, 7), (-7, 8), cells=16)
    potential, slopes, (x, y) = convolved(
        "log(r)", grid, (54, 60), periodic, lambda x, y: normal(x, 0, 1) * normal(y, 0, 1)
    )
    half = (x * x + y * y) / 2
    assert potential == pytest.approx((np.log(2 * half) + exp1(half)) / 2, abs=1e-7)
    assert slopes[1] == pytest.approx(-np.expm1(-half) * y / (2 * half), abs=1e-6)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-9])
def test_quadratic_attraction_and_its_diagnostics(tolerance):
    result = solve(Entropy(1) + Interaction("r^2/4"), Gaussian(1, 0.25), LINE, [1], Spectral(tolerance), mass=2)
    variance = 1 - 0.75 * np.exp(-2)
    exact = 2 * normal(LINE.x, 1, variance)
    assert l1(result, exact) < 2 * tolerance
    energy = 2 * np.log(2) - np.log(2 * np.pi * np.e * variance) + variance
    assert result.energy[-1] == pytest.approx(energy, abs=10 * tolerance)
    assert result.dissipation[-1] == pytest.approx(2 * (1 - variance) ** 2 / variance, abs=100 * tolerance)
    assert result.current(-1).ravel() == pytest.approx(exact * (LINE.x - 1) * (1 / variance - 1), abs=10 * tolerance)


def test_a_moving_trap():
    result = solve(Entropy(1) + Potential("(x - t)^2/2"), Gaussian(0, 1), LINE, [2], METHOD)
    assert l1(result, normal(LINE.x, 1 + np.exp(-2), 1)) < TOLERANCE


@pytest.mark.parametrize("drift", ["1000 * (t > 1) * (t < 1.001)", lambda x, t: (t > 0.75) * 0.8 + 0 * x])
def test_a_pulse_or_a_switch_is_not_missed(drift):
    result = solve(SDE(drift, 0.1), Gaussian(0, 0.4), LINE, [1, 2], METHOD)
    assert l1(result, normal(LINE.x, 1, 0.8)) < TOLERANCE


def test_kramers_equation():
    result = solve(SDE(["y", "-x - y"], [0, 1]), Gaussian([1, 0], 1), PLANE, [0.5], METHOD)
    (x, y), mean = PLANE.mesh, expm(0.5 * np.array([[0, 1], [-1, -1]]))[:, 0]
    assert l1(result, normal(x, mean[0], 1) * normal(y, mean[1], 1)) < TOLERANCE


@pytest.mark.parametrize(("geometry", "rate"), [("fisher-rao", 1), ({"wasserstein": 0.5, "fisher-rao": 2}, 2.5)])
def test_geometries(geometry, rate):
    result = solve(FDivergence(target=Gaussian(0, 1)), Gaussian(1, 1), LINE, [0.5], METHOD, geometry=geometry)
    mean = np.exp(-rate / 2)
    assert l1(result, normal(LINE.x, mean, 1)) < TOLERANCE
    assert [result.kl_to_target[-1], result.dissipation[-1]] == pytest.approx([mean**2 / 2, rate * mean**2], abs=1e-6)


@pytest.mark.parametrize("name", ["forward-kl", "hellinger", "pearson"])
def test_a_sum_with_a_level_potential_is_the_relaxation(name):
    energy, grid = FDivergence(name, Potential("x^2 - x")), Grid((-1, 1), cells=30)
    alone, summed = (
        solve(law, "2 + sin(2*x)", grid, [0.05], Spectral(1e-6)) for law in (energy, energy + Potential(3))
    )
    assert l1(summed, alone.density[-1]) < 1e-6
    assert summed.energy - 3 == pytest.approx(alone.energy, abs=1e-6)


def test_a_mobility_is_a_diffusion_in_ficks_sense():
    flow = ("2 + cos(x)", CIRCLE, [0.3], METHOD)
    sde = SDE("-(2 + sin(x)) * cos(x)", np.sin(CIRCLE.x) + 2, "fick")
    result = solve(Entropy(1) + Potential("sin(x)"), *flow, mobility="2 + sin(x)")
    assert l1(result, solve(sde, *flow).density[-1]) < TOLERANCE


def test_geometric_convergence_at_an_absorbing_wall():
    grid = Grid((0, 1), cells=30, boundary=["absorbing", "no-flux"])
    exact = 3 * np.pi / 8 * sum(np.sin(k * grid.x) * np.exp(-0.01 * k * k) for k in (np.pi / 2, 3 * np.pi / 2))
    start = "sin(pi*x/2) + sin(3*pi*x/2)"
    runs = [solve(SDE(0, 1), start, grid, [0.01], Spectral(1e-11, modes)) for modes in (8, 10, 12)]
    assert (-np.diff(np.log10([l1(run, exact) for run in runs])) > 1.5).all()


def test_exit_probabilities_and_mean_time_from_a_start_that_is_not_0_at_the_walls():
    result = solve(SDE(1, 1), "uniform", UNIT.changed(boundary="absorbing"), [0.1, 4], METHOD, mass=3)
    upper, passage = 1 / (np.e - 1), result.first_passage()
    assert result.absorbed.sum(1) + result.mass == pytest.approx(3, abs=1e-9)
    assert passage.probabilities["x-high"] == pytest.approx(upper, abs=TOLERANCE)
    assert passage.mean_time == pytest.approx(upper - 0.5, rel=TOLERANCE)


def test_absorbing_walls_by_side_in_2d():
    grid = Grid((0, 1), (0, 2), cells=12, boundary={"x": ["no-flux", "absorbing"], "y": "absorbing"})
    result = solve(SDE([0, 0], [1, 3]), "cos(pi*x/2) * sin(pi*y/2)", grid, [0.1], METHOD)
    left = np.exp(-0.1 * np.pi**2)
    assert l1(result, left * result.density[0]) < TOLERANCE
    assert result.absorbed[-1] == pytest.approx((1 - left) * np.array([0, 2, 3, 3]) / 8, abs=TOLERANCE)


def test_walls_absorb_where_the_diffusion_vanishes():
    """Under Wright and Fisher's equation a uniform density stays uniform."""
    result = solve(SDE(0, "x*(1 - x)", "ito"), "uniform", UNIT.changed(boundary="absorbing"), [1], METHOD)
    assert l1(result, np.exp(-2)) < TOLERANCE


@pytest.mark.parametrize(
    ("convention", "power", "total"), [("ito", 1, np.log(2)), ("stratonovich", 0.5, 8**0.5 - 2), ("fick", 0, 1)]
)
def test_steady_state_of_each_convention(convention, power, total):
    result = solve(SDE(0, "1 + x", convention), Point(0.3), UNIT, "steady", METHOD)
    assert result.t.tolist() == [np.inf]
    assert l1(result, (1 + UNIT.x) ** -power / total) < TOLERANCE


def test_steady_current_of_a_rotation():
    result = solve(SDE(["-x - 2*y", "2*x - y"], 1), "uniform", PLANE, "steady", METHOD)
    x, y = PLANE.mesh
    exact = normal(x, 0, 1) * normal(y, 0, 1)
    assert l1(result, exact) < TOLERANCE
    assert result.current(-1) == pytest.approx(np.stack([-2 * y * exact, 2 * x * exact], -1), abs=TOLERANCE)


def test_steady_state_of_a_sum_has_a_level_variation():
    q = solve(Entropy(0.3) + Power(2) + Potential("3*x^2"), "uniform", UNIT, "steady", METHOD, mass=2).density[-1]
    assert np.ptp(0.3 * np.log(q) + 2 * q + 3 * UNIT.x**2) < 10 * TOLERANCE


def test_kuramotos_steady_state_keeps_the_phase_of_a_faint_start():
    result = solve(Entropy(1) + Interaction("-4*cos(x)"), "1 + 0.001*cos(x - 1)", CIRCLE, "steady", METHOD, mass=1)
    strength = brentq(lambda k: 4 * i1(k) / i0(k) - k, 1, 4)
    assert l1(result, np.exp(strength * np.cos(CIRCLE.x - 1)) / (2 * np.pi * i0(strength))) < TOLERANCE


def test_a_loose_tolerance_does_not_smooth_away_the_seed_of_a_pattern():
    result = solve(Entropy(1) + Interaction("-4*cos(x)"), "1 + 1e-6*cos(x)", CIRCLE, [20], Spectral(1e-2), mass=1)
    assert CIRCLE.integrate(result.density[-1] * np.cos(CIRCLE.x)) == pytest.approx(0.831462, abs=1e-2)


def test_fisher_rao_raises_tails_that_are_far_below_the_tolerance():
    grid = Grid((-2.5, 2.5), cells=100)
    result = solve(
        FDivergence(target=Gaussian(-1, 0.04)), Gaussian(1, 0.04), grid, [1], Spectral(1e-2), geometry="fisher-rao"
    )
    assert l1(result, normal(grid.x, 2 / np.e - 1, 0.04)) < 1e-2


def test_fisher_rao_raises_tails_that_underflow():
    grid, left = Grid((-5, 5), cells=200), np.exp(-8)
    result = solve(FDivergence(target=Gaussian(0, 1)), Gaussian(3, 0.01), grid, [8], METHOD, geometry="fisher-rao")
    precision = 100 * left + 1 - left
    mean, variance = 300 * left / precision, 1 / precision
    assert l1(result, normal(grid.x, mean, variance) / quad(normal, -5, 5, (mean, variance))[0]) < TOLERANCE


def test_fisher_rao_fills_an_empty_tail_under_forward_kl():
    """The flow is dq/dt = p - q."""
    energy = FDivergence("forward-kl", Gaussian(0, 1))
    result = solve(energy, Gaussian(2, 0.05), LINE, [1], METHOD, geometry="fisher-rao")
    assert l1(result, normal(LINE.x, 0, 1) * (1 - 1 / np.e) + normal(LINE.x, 2, 0.05) / np.e) < TOLERANCE


def test_fisher_rao_with_an_attraction():
    """A Gaussian keeps its mean, and its precision s follows ds/dt = 2 - s."""
    result = solve(Entropy(1) + Interaction("r^2"), Gaussian(1, 1), LINE, [1], METHOD, mass=1, geometry="fisher-rao")
    assert l1(result, normal(LINE.x, 1, 1 / (2 - 1 / np.e))) < TOLERANCE


def test_many_turns_round_a_ring_take_one_step():
    result = solve(SDE(3, 1e-4), "1 + cos(x)", CIRCLE, [1e4, 1e30], METHOD)
    assert l1(result, (1 + np.cos(CIRCLE.x - 3e4) / np.e) / (2 * np.pi), 1) < TOLERANCE
    assert l1(result, 1 / (2 * np.pi)) < TOLERANCE and len(result.steps["t"]) == 2


def test_endless_forcing_is_refused():
    with pytest.raises(SolverError, match=r"steps lie ahead.*finite-volume"):
        solve(SDE("sin(t)", 0), "2 + cos(x)", CIRCLE, [1e7], Spectral(1e-5, modes=9))


def test_keller_segel_spreads_at_the_virial_rate_or_blows_up():
    flow = (Entropy(1) + Interaction("log(r)/(2*pi)"), Gaussian([0, 0], 0.25), Grid((-5, 5), (-5, 5), cells=32))
    result = solve(*flow, [0.1], Spectral(1e-5), mass=4 * np.pi)
    assert np.trace(result.covariance[-1]) == pytest.approx(0.7, abs=1e-5)
    with pytest.raises(SolverError, match=r"blow-up at about t = 0\.1[5-8].*finite-volume"):
        solve(*flow, [1], Spectral(1e-5), mass=12 * np.pi)


@pytest.mark.parametrize(
    ("law", "start", "times", "cause"),
    [
        (SDE("-x", 1), Point(0.3), [1], "start is not smooth"),
        (SDE("-sign(x)", 1), Gaussian(0, 0.1), [1], "equation is not smooth"),
        (Entropy(1) + Potential("(x > 0.3) + t"), Gaussian(0, 0.1), [1], "equation is not smooth"),
        (Power(2) + Potential("x^2"), "uniform", "steady", "front"),
        (SDE(1, 0), Gaussian(0, 0.05), [3], "reaches a wall"),
        (SDE("1 - 160*x*(x^2 - 1)", 1), "uniform", "steady", "barrier"),
    ],
)
def test_refusals(law, start, times, cause):
    with pytest.raises(SolverError, match=f"{cause}.*finite-volume"):
        solve(law, start, Grid((-2, 2), cells=64), times, Spectral())


def test_obstacles_are_refused_by_name():
    with pytest.raises(InputError, match="obstacle; use finite-volume"):
        solve(Entropy(1), "uniform", UNIT.changed(obstacle="x > 0.8"), [1], METHOD)
