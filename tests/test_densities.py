"""Each form of density against its exact values, mass and mean."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from wgf.errors import InputError
from wgf.problem.densities import Gaussian, Mixture, Point, Potential, Samples, as_density
from wgf.problem.formula import Formula
from wgf.problem.grid import Grid

LINE = Grid(x=(-10, 60), cells=700)
PLANE = Grid(x=(-9, 9), y=(-10, 11), cells=(90, 61))
TORUS = Grid(x=(0, 2), y=(0, 3), cells=(40, 45), boundary="periodic")


def cells(density, grid):
    values = np.exp(as_density(density).log_cells(grid))
    assert values.shape == grid.shape
    assert grid.integrate(values) == pytest.approx(1, rel=1e-14)
    return values


def mean(values, grid):
    return [grid.integrate(values * x) for x in grid.mesh]


def log_normal(grid, centre, cov):
    offset = np.stack(np.broadcast_arrays(*grid.mesh), -1) - centre
    return -((offset @ np.linalg.inv(cov)) * offset).sum(-1) / 2 - np.log(np.linalg.det(2 * np.pi * np.array(cov))) / 2


@pytest.mark.parametrize(
    "density",
    [
        Gaussian(0, 1),
        "exp(-x^2/2)",
        Formula("a*exp(-x^2/4)^2", {"a": 1e300}),
        Potential("x^2/2 - 1000"),
        Potential(lambda x: x**2 / 2),
        Potential(LINE.x**2 / 2),
        Mixture([(3, Gaussian(0, 1)), (0, "x"), (1, "exp(-x^2/2)")]),
    ],
    ids=repr,
)
def test_tails_far_below_underflow(density):
    assert_allclose(as_density(density).log_cells(LINE), log_normal(LINE, 0, [[1]]), rtol=1e-12)


@pytest.mark.parametrize(
    ("cov", "matrix"),
    [
        (0.5, np.eye(2) / 2),
        ([1, 0.3], np.diag([1, 0.3])),
        *(2 * [c] for c in ([[1, 0.6], [0.6, 1]], [[0.3, -0.3], [-0.3, 1.5]])),
    ],
)
def test_resolved_gaussian_is_sampled_at_the_centres(cov, matrix):
    assert_allclose(Gaussian([1, 0.5], cov).log_cells(PLANE), log_normal(PLANE, [1, 0.5], matrix), atol=1e-11)


def test_arrays_functions_and_formulas_agree():
    x, y = PLANE.mesh
    expected = cells("(x > 0)*(y + 10)", PLANE)
    assert_allclose(cells((x > 0) * (y + 10), PLANE), expected)
    assert_allclose(cells(lambda x, y: np.prod([x > 0, y + 10], axis=0), PLANE), expected)
    assert not expected[:45].any()
    for constant in ("Uniform", "3", lambda x, y: 3):
        assert_allclose(cells(constant, PLANE), 1 / (18 * 21))


@given(st.floats(-3, 3), st.floats(-30, 0), st.sampled_from([1e-9, 1, 1e9]))
def test_gaussian_of_any_width_keeps_its_mean(centre, log_deviation, unit):
    grid = Grid(x=(-12 * unit, 12 * unit), cells=47)
    values = cells(Gaussian(centre * unit, (math.exp(log_deviation) * unit) ** 2), grid)
    assert mean(values, grid)[0] / unit == pytest.approx(centre, abs=1e-7)


@given(st.floats(-1, 1), st.floats(-1, 1), st.floats(-12, 0), st.floats(-6, 0), st.floats(0, 3.2))
def test_thin_correlated_gaussian_keeps_its_mean_and_its_length(x, y, log_length, log_aspect, angle):
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    cov = turn @ np.diag(np.exp([2 * log_length, 2 * (log_length + log_aspect)])) @ turn.T
    values = cells(Gaussian([x, y], cov), PLANE)
    assert_allclose(mean(values, PLANE), [x, y], atol=1e-7)
    for i, axis in enumerate(PLANE.axes):
        variance = PLANE.integrate(values * (PLANE.mesh[i] - [x, y][i]) ** 2)
        assert abs(variance - cov[i, i]) <= 0.51 * axis.width**2


@pytest.mark.parametrize(
    "cov", [[[0.02, 0], [0, 0.5]], [[0.3, 0.35], [0.35, 0.5]], [[16, 0], [0, 1]], [[9, 1], [1, 1]]]
)
def test_gaussian_wraps(cov):
    images = [log_normal(TORUS, [0.1 + 2 * i, 5.9 + 3 * j], cov) for i in range(-16, 17) for j in range(-6, 4)]
    assert_allclose(cells(Gaussian([0.1, 5.9], cov), TORUS), np.exp(images).sum(0), rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize("density", [Point(-0.25), Point(7.75), Gaussian(7.75, 1e-12)], ids=repr)
def test_point_wraps(density):
    grid = Grid(x=(0, 4), cells=4, boundary="periodic")
    assert_allclose(cells(density, grid), [0.25, 0, 0, 0.75], atol=1e-10)


@given(st.floats(-8.9, 8.9), st.floats(-9.8, 10.8))
def test_point_keeps_its_mean(x, y):
    values = cells(Point([x, y]), PLANE)
    assert np.count_nonzero(values) <= 4
    assert_allclose(mean(values, PLANE), [x, y], atol=1e-13)


def test_point_on_a_wall_fills_the_cell_there():
    assert cells(Point(60), LINE)[-1] == pytest.approx(10)


def test_weights_of_a_mixture_are_its_masses():
    mixture = Mixture([(1, "1000*(x < 0)"), (3, Point(20))])
    assert LINE.integrate(cells(mixture, LINE)[LINE.x < 0]) == pytest.approx(0.25)
    assert mixture.describe() == {"mixture": [{"weight": 1, "density": "1000*(x < 0)"}, {"weight": 3, "point": 20}]}


def test_remark_on_a_gaussian_that_the_box_cuts():
    assert "15.9%" in Gaussian(-9, 1).remarks(LINE)[0]
    (remark,) = Mixture([(1, Gaussian(0, 1)), (1, Gaussian(60, 1))]).remarks(LINE)
    assert "part 2" in remark and "50%" in remark
    assert Gaussian(0, 1).remarks(LINE) == Gaussian([0, 0], 1).remarks(TORUS) == []


@pytest.mark.parametrize(("grid", "bound"), [(LINE, 0.03), (PLANE, 0.08)])
def test_samples_estimate_their_density(grid, bound):
    points = np.random.default_rng(1).normal(1, 1, (20_000, grid.ndim))
    values = cells(Samples(points), grid)
    assert grid.integrate(abs(values - cells(Gaussian([1] * grid.ndim, 1), grid))) < bound
    assert_allclose(mean(values, grid), points.mean(0), atol=1e-9)


def test_tails_of_samples_fall_without_vanishing():
    log = Samples(np.random.default_rng(1).normal(size=50)).log_cells(LINE)[LINE.x > 3]
    assert np.isfinite(log).all() and (np.diff(log) < 0).all()


def test_samples_do_not_thin_out_at_a_wall():
    assert_allclose(cells(Samples((np.arange(1000) + 0.5) / 1000), Grid(x=(0, 1), cells=50)), 1, rtol=1e-9)


def test_samples_wrap():
    grid, points = Grid(x=(0, 10), cells=200, boundary="periodic"), np.random.default_rng(1).normal(0, 0.3, 500)
    across, middle = (Samples(shifted).log_cells(grid) for shifted in (points % 10, points + 5))
    assert_allclose(across, np.roll(middle, 100), atol=1e-9)


def test_samples_outside_the_box_are_left_out_with_a_remark():
    samples = Samples([1, 2, 3, 100])
    assert_allclose(cells(samples, LINE), cells(Samples([1, 2, 3]), LINE))
    assert "1 of the 4" in samples.remarks(LINE)[0]


@pytest.mark.parametrize(
    ("make", "key", "clue"),
    [
        (lambda: "x", "", r"negative at x = -9.95 \(100 of 700 cells\)"),
        (lambda: "(50 - x)*exp(-x^2)", "", "negative at x = 50.05"),
        (lambda: "sqrt(x)", "", "not a number at x = -9.95"),
        (lambda: "1/(x < 5)", "", "infinite at x = 5.05"),
        (lambda: "x > 100", "", "no mass"),
        (lambda: np.ones(3), "", "shape"),
        (lambda: np.ones(700, complex), "", "real numbers"),
        (lambda: math.exp, "", "NumPy arrays of x"),
        (lambda: None, "", "expected a density"),
        (lambda: Potential("log(x)"), "potential", "not a number"),
        (lambda: Potential("log(x > 0)"), "potential", "-infinity"),
        (lambda: Gaussian(0, 0), "gaussian.cov", "above 0"),
        (lambda: Gaussian(0, [1, 1]), "gaussian.cov", "one variance"),
        (lambda: Gaussian([0, 0], [[1, 2], [2, 1]]), "gaussian.cov", "positive definite"),
        (lambda: Gaussian([0, 0], [[1e-20, 0], [5e-21, 1e-20]]), "gaussian.cov", "symmetric"),
        (lambda: Gaussian([0, 0], [[1, 0], [1]]), "gaussian.cov", "rows differ"),
        (lambda: Gaussian([0, 0], 1), "gaussian.mean", "domain is 1D"),
        (lambda: Gaussian(np.nan, 1), "gaussian.mean", "finite"),
        (lambda: Gaussian(1e200, 1), "", "no mass"),
        (lambda: Point(61), "point", "outside"),
        (lambda: Mixture([]), "mixture", "no mass"),
        (lambda: Mixture([(-1, "1")]), "mixture.0.weight", "negative"),
        (lambda: Mixture([(1, "1"), (1, Point(99))]), "mixture.1.point", "outside"),
        (lambda: Samples([100, 200]), "samples", "none of the 2"),
        (lambda: Samples([1, np.nan]), "samples", "point 2"),
        (lambda: Samples(np.ones((5, 2))), "samples", "2 columns"),
    ],
)
def test_message(make, key, clue):
    with pytest.raises(InputError, match=clue) as error:
        as_density(make()).log_cells(LINE)
    assert ".".join(map(str, error.value.key)) == key


@pytest.mark.filterwarnings("error")
def test_the_widest_gaussian_has_a_finite_remark():
    (remark,) = Gaussian(0, 1e308).remarks(Grid((0, 1), cells=8))
    assert "[-4.24e+154, 4.24e+154]" in remark
