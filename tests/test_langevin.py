"""The Langevin samplers: exact gradients, sound noise, and laws that agree with the flow."""

import numpy as np
import pytest
from scipy import stats

import wgf
from wgf import Gaussian, Grid, Mixture, Potential
from wgf.methods.particles import noise
from wgf.methods.particles.target import Target
from wgf.numerics import threads
from wgf.problem.densities import as_density
from wgf.problem.formula.tree import FUNCTIONS

SQUARE = Grid((0.1, 0.9), (0.1, 0.9), cells=32)
TORUS = Grid((0, 1), (0, 1), cells=32, boundary="periodic")
CYLINDER = Grid((0, 1), (0, 1), cells=32, boundary={"y": "periodic"})
TILTED = [[0.05, 0.03], [0.03, 0.04]]


def run(target, start, grid, end, sampler="langevin", count=20_000, step=None, weight=1.0, seed=1):
    energy = wgf.FDivergence(target=target, weight=weight)
    return wgf.solve(energy, start, grid, times=[end], method=wgf.Particles(sampler, count, step, seed))


def assert_matches(density, grid, tolerance=1e-11):
    """The compiled log density against NumPy's, and its gradient against differences of that."""
    density = as_density(density)
    fine = Grid(**grid.describe() | {"cells": 512})
    exact = density.log_function(grid, lambda part: np.log(np.exp(part(*fine.mesh)).mean()))
    points = np.random.default_rng(0).uniform(0.11, 0.89, (256, grid.ndim))
    state = Target(density, grid).state(points)
    assert np.ptp(state[-2] - exact(*points.T)) < tolerance * (1 + abs(state[-2]).max())
    for slope, shift in zip(state[-grid.ndim - 2 : -2], 1e-6 * np.eye(grid.ndim), strict=True):
        difference = (exact(*(points + shift).T) - exact(*(points - shift).T)) / 2e-6
        assert abs(slope - difference).max() < max(1e-6, 10 * tolerance) * (1 + abs(difference).max())


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"where", "min", "max", "atan2", "acosh"}))
def test_every_function_is_differentiated(name):
    assert_matches(Potential(f"{name}(x*y + x/10)"), SQUARE)


@pytest.mark.parametrize(
    "density",
    [
        Potential("atan2(y, x - 0.5) + acosh(1 + x) + x^y + 2^x + y^-3 + x^2.5 + y^0.3 + sin(40*x)*cos(-70*y)"),
        Potential("min(x, y, 0.7) - max(x^2, y)/(1 + x) + abs(x - y) + x*x*y/y"),
        Potential("where(x > 0.5 and not y <= 0.3 or x >= 2, x^2, y) + (x != y) + (x == y) + (0.2 < x < 0.6)*y"),
        Potential("-log(exp(-4000*x) + exp(-5000*y))"),
        "exp(-9000*x^2)*(1 + y) - exp(-9001*x^2)/2",
        "sech(2000*x)^2/sqrt(exp(y) + 1)",
        "max(exp(-3000*x), 0) + where(y > 2, 1, 0)",
        "uniform",
    ],
)
def test_formulas_are_exact_even_where_they_underflow(density):
    assert_matches(density, SQUARE)


@pytest.mark.parametrize("grid", [SQUARE, TORUS, CYLINDER])
@pytest.mark.parametrize("cov", [0.002, [0.1, 9], TILTED])
def test_gaussians_are_exact_and_wrapped(grid, cov):
    assert_matches(Gaussian([0.2, 0.85], cov), grid)


def test_the_parts_of_a_mixture_keep_their_masses():
    parts = [(1, Gaussian([0.5, 0.5], 0.004)), (2, Gaussian([0, 0.4], TILTED)), (3, "1 + x"), (1, lambda x, y: 2 - x)]
    assert_matches(Mixture(parts), CYLINDER, 1e-5)


@pytest.mark.parametrize("grid", [Grid((0, 1), cells=64), Grid((0, 1), (0, 1), cells=(64, 80), boundary="periodic")])
def test_arrays_and_functions_are_tabulated_smoothly(grid):
    def potential(*points):
        return sum(np.cos(2 * np.pi * x + k) for k, x in enumerate(points))

    assert_matches(Potential(potential), grid, 1e-7)
    assert_matches(Potential(potential(*grid.mesh)), grid, 1e-4)


def test_the_noise_is_normal_and_independent():
    stream, (first, second, margin) = noise.streams(1, 1)[0], np.empty((3, 2**18), np.float32)
    noise.fill_normal(stream, first)
    noise.fill_normal(stream, second)
    noise.fill_exponential(stream, margin)
    assert stats.kstest(first, "norm").pvalue > 0.01
    assert stats.kstest(margin, "expon").pvalue > 0.01
    rows = np.array([*first.reshape(2, -1), *second.reshape(2, -1), np.roll(first, 1)[: 2**17]])
    distinct = np.tile(np.eye(5), (2, 2)) == 0  # a row and its own square are not independent
    assert abs(np.corrcoef([*rows, *rows**2])[distinct]).max() < 4 / 2**8.5


@pytest.mark.parametrize(
    ("sampler", "target", "start", "box", "boundary", "end"),
    [
        *(
            (sampler, *case)
            for sampler in ("langevin", "mala")
            for case in [
                (Gaussian(0, 1), Gaussian(2, 0.25), (-7, 7), "no-flux", 0.5),
                (Potential("4*x"), Gaussian(0.5, 0.01), (0, 1), "no-flux", 0.1),
                (Potential("2*sin(x)"), Gaussian(0.3, 0.1), (0, 2 * np.pi), "periodic", 0.5),
                ("x*exp(-x)", Gaussian(1, 0.02), (0, 15), "no-flux", 0.5),
            ]
        ),
        ("langevin", Potential("x^8"), Gaussian(3, 0.04), (-5, 5), "no-flux", 0.05),
        ("mala", "1 + 3*(x > 0)", Gaussian(-0.3, 0.04), (-1, 1), "no-flux", 0.2),
        ("mala", "max(1 - x^2, 0)", wgf.Point(0.5), (-2, 2), "no-flux", 0.2),
    ],
)
def test_default_steps_follow_the_flow(sampler, target, start, box, boundary, end):
    grid = Grid(box, cells=1000, boundary=boundary)
    exact = wgf.solve(wgf.FDivergence(target=target), start, grid, times=[end]).density[-1]
    found = run(target, start, grid, end, sampler).density[-1]
    assert abs(np.cumsum(found - exact)).max() * grid.cell_volume < 2 / 20_000**0.5


@pytest.mark.parametrize("boundary", ["no-flux", "periodic"])
@pytest.mark.parametrize("step", [0.05, 0.5])
def test_mala_is_exact_at_any_step_at_walls_and_seams(boundary, step):
    result = run(Potential("3*x"), "uniform", Grid((0, 1), cells=8, boundary=boundary), 100 * step, "mala", step=step)
    assert stats.kstest(result.particles[-1][:, 0], stats.truncexpon(3, scale=1 / 3).cdf).pvalue > 0.001
    assert 0.1 < result.steps["acceptance"][-1] < 0.99


@pytest.mark.parametrize("sampler", ["langevin", "mala"])
def test_a_steep_potential_neither_throws_nor_holds_particles(sampler):
    result = run(
        Potential("x^8 + cosh(y)"), wgf.Point([30, 60]), Grid((-99, 99), (-99, 99), cells=64), 9, sampler, 500, 0.02
    )
    assert (abs(result.particles[-1]).max(0) < [2, 5]).all()


@pytest.mark.parametrize("sampler", ["langevin", "mala"])
def test_units_do_not_matter(sampler):
    def cloud(metre, second):
        target, grid = Potential(f"(x/{metre})^4"), Grid((-3 * metre, 2 * metre), cells=16)
        start = Gaussian(metre, 0.01 * metre**2)
        return run(target, start, grid, second / 8, sampler, 1000, weight=metre**2 / second).particles[-1] / metre

    np.testing.assert_allclose(cloud(2.0**-30, 2.0**-10), cloud(1.0, 1.0), atol=1e-6)


@pytest.mark.parametrize(
    ("target", "grid"),
    [
        ("1 + (x > 0.3)/50", Grid((-1, 1), cells=8)),
        ("max(0.5 - x^2, 0)", Grid((-1, 1), cells=8)),
        ("(x - 0.3)^2", Grid((-1, 1), cells=8)),
        (Potential("x"), Grid((-1, 1), cells=8, boundary="periodic")),
        (Potential("9*y^2 + where(x^2 + y^2 < 0.3, 0, 1)"), Grid((-1, 1), (-1, 1), cells=8)),
        (lambda x: 1 + (x > 0.3), Grid((-1, 1), cells=8)),
        (np.array([0, 1, 1, 1, 1, 1, 1, 0]), Grid((-1, 1), cells=8)),
    ],
)
def test_langevin_refuses_what_a_gradient_cannot_see(target, grid):
    with pytest.raises(wgf.InputError, match=r"jumps or falls to 0 near x = .*mala"):
        run(target, wgf.Point([0] * grid.ndim), grid, 0.1, count=10)


@pytest.mark.parametrize(
    "target", [Potential("where(x > 0, x^2, -x)"), "exp(-x^2)*(x < 9)", lambda x: np.exp(-9 * x**2)]
)
def test_kinks_and_jumps_out_of_reach_are_accepted(target):
    assert run(target, wgf.Point(0), Grid((-10, 10), cells=64), 0.1, count=1000).particles[-1].std() < 0.5


def test_a_start_outside_the_support_is_refused():
    with pytest.raises(wgf.InputError, match=r"start where the target is 0.*finite-volume"):
        run("x > 0", "uniform", Grid((-1, 1), cells=8), 0.1, "mala", 100)


def test_a_given_step_is_shortened_only_to_land():
    for end, taken in [(0.3, 0.1), (0.35, 0.0875)]:
        steps = run("uniform", "uniform", SQUARE, end, count=1, step=0.1).steps
        assert steps["t"][-1] == end
        assert steps["dt"] == pytest.approx(taken)


@pytest.mark.parametrize("sampler", ["langevin", "mala"])
def test_a_seed_fixes_the_result_whatever_the_threads(sampler, monkeypatch):
    def cloud(seed):
        return run(Gaussian([0.5, 0.5], 1), wgf.Point([0.5, 0.5]), SQUARE, 0.001, sampler, seed=seed).particles[-1]

    first = cloud(1)
    monkeypatch.setattr(threads, "THREADS", 1)
    assert np.array_equal(first, cloud(1))
    assert len(np.unique(first, axis=0)) == len(first)
    assert not np.array_equal(first, cloud(2))
