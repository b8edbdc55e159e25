"""The Wasserstein distance, against closed forms and POT's exact solver."""

import numpy as np
import ot
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import sqrtm

import wgf

LINE, PLANE = wgf.Grid((-8, 8), cells=800), wgf.Grid((-6, 6), (-6, 6), cells=(64, 57))
SEGMENT, SQUARE = wgf.Grid((0, 4), cells=400), wgf.Grid((0, 4), (0, 4), cells=(48, 40))
CIRCLE = wgf.Grid((0, 4), cells=400, boundary="periodic")
TORUS = wgf.Grid((0, 4), (0, 4), cells=40, boundary="periodic")
CHANNEL = wgf.Grid((0, 4), (0, 4), cells=40, boundary={"x": "periodic"})


def close(expected, rel):
    return pytest.approx(expected, rel=rel, abs=0)


def cell(grid):
    return max(axis.width for axis in grid.axes)


def between_gaussians(first, second):
    (mean, cov), (other_mean, other_cov) = ((np.ravel(m), np.atleast_2d(c)) for m, c in (first, second))
    cross = sqrtm(sqrtm(cov) @ other_cov @ sqrtm(cov))
    return np.sqrt(((mean - other_mean) ** 2).sum() + np.trace(cov + other_cov - 2 * cross))


def exact_between_points(a, b, grid, split):
    """POT's distance, with each cell's mass on `split` points along each axis."""
    fine = wgf.Grid(**grid.describe() | {"cells": [split * cells for cells in grid.shape]})
    cost = 0
    for axis, x in zip(fine.axes, np.broadcast_arrays(*fine.mesh), strict=True):
        apart = abs(x.ravel()[:, None] - x.ravel())
        cost = cost + (np.minimum(apart, axis.length - apart) if axis.periodic else apart) ** 2
    first, second = (np.kron(q, np.ones([split] * grid.ndim)).ravel() for q in (a, b))
    return np.sqrt(ot.emd2(first / first.sum(), second / second.sum(), cost, numItermax=10**7))


def bumps(random, grid):
    """A sum of Gaussians that the grid resolves."""
    parts = [wgf.Gaussian(random.uniform(0.5, 3.5, grid.ndim), random.uniform(0.1, 0.5)) for _ in range(2)]
    return np.exp(wgf.Mixture([(random.uniform(0.2, 1), part) for part in parts]).log_cells(grid))


def speckle(random, grid):
    """Values that change by orders of magnitude from cell to cell, about half of them 0."""
    values = random.lognormal(0, 2, grid.shape) * (random.random(grid.shape) < 0.5)
    values.flat[random.integers(grid.size)] = 1
    return values


def small_grid(random, ndim):
    cells = random.integers(9, 17, ndim) * (1 if ndim == 2 else 6)
    boundary = {name: str(random.choice(["no-flux", "periodic"])) for name in "xy"[:ndim]}
    return wgf.Grid(*[(0, 4)] * ndim, cells=cells, boundary=boundary)


@st.composite
def densities(draw, count):
    """A small grid, and some densities on it."""
    random, kind = np.random.default_rng(draw(st.integers(0, 2**32))), draw(st.sampled_from([bumps, speckle]))
    grid = small_grid(random, draw(st.integers(1, 2)))
    return grid, *(kind(random, grid) for _ in range(count))


@pytest.mark.parametrize(
    ("grid", "first", "second", "error"),
    [
        (LINE, (-1, 0.25), (2, 1), 1e-4),
        (LINE, (0, 0.25), (0, 1), 1e-3),
        (LINE, (-6, 0.04), (6, 0.09), 1e-4),
        (PLANE, ([-1, 0], np.eye(2) / 4), ([1, 1], np.diag([1, 0.49])), 1e-3),
        (PLANE, ([0, 0], [[1, 0.6], [0.6, 1]]), ([0, 0], [[1, -0.5], [-0.5, 0.7]]), 1e-2),
        (PLANE, ([-3.5, -3.5], np.eye(2) / 5), ([3.5, 3], np.eye(2) / 4), 1e-3),
    ],
)
def test_gaussians(grid, first, second, error):
    assert wgf.w2(wgf.Gaussian(*first), wgf.Gaussian(*second), grid) == close(between_gaussians(first, second), error)


@pytest.mark.parametrize(("ndim", "counts"), [(1, (50, 200)), (2, (48, 192))])
def test_the_error_is_second_order(ndim, counts):
    pair = ([-0.5] * ndim, np.eye(ndim) / 2), ([0.2] * ndim, np.eye(ndim))
    grids = (wgf.Grid(*[(-6, 6)] * ndim, cells=cells) for cells in counts)
    coarse, fine = (abs(wgf.w2(*(wgf.Gaussian(*g) for g in pair), grid) - between_gaussians(*pair)) for grid in grids)
    assert fine < coarse / 4**1.8


@pytest.mark.parametrize("grid", [LINE, wgf.Grid((-6, 6), (-6, 6), cells=(96, 85))], ids=["1D", "2D"])
@pytest.mark.parametrize("cells", [1e-3, 0.3, 1, 7.5])
def test_a_translation_by_any_share_of_a_cell(grid, cells):
    shift = cells * cell(grid) * np.array([0.8, -0.6] if grid.ndim == 2 else [1])
    assert wgf.w2(wgf.Gaussian(-shift / 2, 1), wgf.Gaussian(shift / 2, 1), grid) == close(cells * cell(grid), 1e-2)


@pytest.mark.parametrize(
    ("grid", "first", "second", "squared"),
    [
        (SEGMENT, "x < 1", "x > 3", 9),
        (SEGMENT, "x < 1", "x > 2", 19 / 3),
        (SEGMENT, "x < 1", "uniform", 3),
        (SEGMENT, "x < 1 or x > 3", "1 < x < 3", 1),
        (SEGMENT, "x < 1 or x > 3", "(x < 1) + 3*(x > 3)", 1.5),
        (SQUARE, "x < 1", "x > 2", 19 / 3),
        (SQUARE, "y < 1", "y > 2", 19 / 3),
        (SQUARE, "x < 1", "y < 1", 6),
        (SQUARE, "x < 1 and y < 1", "x > 3 and y > 2", 9 + 19 / 3),
        (SQUARE, "x < 1 or x > 3", "1 < x < 3", 1),
        (SQUARE, "(x < 1 and y < 1) or (x > 3 and y > 3)", "(1 < x < 2 and y < 1) or (2 < x < 3 and y > 3)", 1),
        (CIRCLE, "x < 0.5", "x > 3.5", 0.25),
        (CIRCLE, "x < 1", "uniform", 0.75),
        (CIRCLE, "x < 1", "2 < x < 3", 2.25),  # half goes each way round
        (TORUS, "x < 0.5 and y < 0.5", "x > 3.5 and y > 3.5", 0.5),
        (TORUS, "x < 1 and y < 1", "uniform", 1.5),
        (CHANNEL, "x < 0.5 and y < 0.5", "x > 3.5 and y > 3.5", 12.5),
    ],
)
def test_slabs_with_empty_cells_between(grid, first, second, squared):
    assert wgf.w2(first, second, grid) == close(np.sqrt(squared), (cell(grid) / 2) ** 2 + 1e-4)


@pytest.mark.parametrize("grid", [LINE, PLANE], ids=["1D", "2D"])
def test_a_point_mass_and_a_spread_density(grid):
    at = np.array([axis.centres[axis.cells // 3] for axis in grid.axes])
    point, spread = wgf.Point(at), wgf.Gaussian([0] * grid.ndim, 1)
    # The point fills its cell, whose deviation is 0.29 of a side.
    expected = pytest.approx(np.sqrt(at @ at + grid.ndim), abs=0.29 * cell(grid))
    assert wgf.w2(point, spread, grid) == expected and wgf.w2(spread, point, grid) == expected


@pytest.mark.parametrize("grid", [SEGMENT, SQUARE], ids=["1D", "2D"])
def test_two_point_masses(grid):
    first, second = (np.array([axis.centres[index] for axis in grid.axes]) for index in (2, -5))
    assert wgf.w2(wgf.Point(first), wgf.Point(second), grid) == close(np.linalg.norm(first - second), 1e-4)


@pytest.mark.parametrize("grid", [SEGMENT, SQUARE, TORUS], ids=["1D", "2D", "torus"])
@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (1e12, 0), (1, 1e6)])
def test_units_and_origin_do_not_matter(grid, unit, origin):
    a, b = (bumps(np.random.default_rng(seed), grid) for seed in (1, 2))
    other = wgf.Grid(**grid.describe() | {axis.name: (origin, origin + 4 * unit) for axis in grid.axes})
    assert wgf.w2(1e-30 * a, 1e30 * b, other) == close(unit * wgf.w2(a, b, grid), 1e-4)


@given(densities(1))
def test_a_density_is_at_0_from_itself(drawn):
    grid, a = drawn
    assert wgf.w2(a, a.copy(), grid) == 0


@given(densities(2))
def test_symmetry(drawn):
    grid, a, b = drawn
    assert wgf.w2(a, b, grid) == wgf.w2(b, a, grid) > 0


@settings(max_examples=20)
@given(densities(2))
def test_a_mirror_image_is_as_far(drawn):
    grid, a, b = drawn
    assert wgf.w2(np.flip(a), np.flip(b), grid) == close(wgf.w2(a, b, grid), 1e-3)


@settings(max_examples=20)
@given(densities(3))
def test_the_triangle_inequality(drawn):
    grid, a, b, c = drawn
    assert wgf.w2(a, c, grid) <= wgf.w2(a, b, grid) + wgf.w2(b, c, grid) + 0.1 * cell(grid)


@settings(max_examples=25)
@given(densities(2))
def test_against_the_exact_solver(drawn):
    """POT moves points, and wgf continuous densities. They differ by a share of a cell."""
    grid, a, b = drawn
    assert wgf.w2(a, b, grid) == pytest.approx(exact_between_points(a, b, grid, 2), abs=0.25 * cell(grid))


@pytest.mark.parametrize(
    ("kind", "ndim", "seed"),
    [(speckle, 1, 214), (speckle, 1, 446), (bumps, 2, 237), (bumps, 2, 377)]
    + [(speckle, 2, seed) for seed in (195, 403, 527, 539)],
)
def test_pairs_on_which_the_ascent_is_apt_to_stall(kind, ndim, seed):
    random = np.random.default_rng(seed)
    grid = small_grid(random, ndim)
    a, b = kind(random, grid), kind(random, grid)
    expected = pytest.approx(exact_between_points(a, b, grid, 2), abs=0.25 * cell(grid))
    assert wgf.w2(a, b, grid) == expected and wgf.w2(np.flip(a), np.flip(b), grid) == expected


@pytest.mark.parametrize(
    ("a", "grid", "clue"),
    [
        (np.zeros(400), SEGMENT, "zero"),
        (-np.ones(400), SEGMENT, "negative"),
        (np.full(400, np.nan), SEGMENT, "^a"),
        (np.ones(7), SEGMENT, "shape"),
        ("uniform", (0, 4), "wgf.Grid"),
    ],
)
def test_bad_input(a, grid, clue):
    with pytest.raises(wgf.InputError, match=clue):
        wgf.w2(a, "uniform", grid)


def test_the_way_is_straight_past_obstacles_and_absorbing_walls():
    grid = wgf.Grid((0, 4), cells=400, boundary="absorbing", obstacle="abs(x - 2) < 0.5")
    assert wgf.w2("x < 1", "x > 3", grid) == pytest.approx(3, rel=1e-4)


def test_faint_islands_in_the_tails_of_a_fine_line():
    grid = wgf.Grid((-5, 5), cells=100_000)
    a, b = (
        np.exp(-2 * (grid.x - mean) ** 2) + 1e-6 * np.maximum(np.sin(waves * grid.x), 0)
        for mean, waves in ((0, 7), (0.004, 9))
    )
    exact = np.sqrt(ot.wasserstein_1d(grid.x, grid.x, a / a.sum(), b / b.sum(), p=2))
    assert wgf.w2(a, b, grid) == pytest.approx(exact, rel=1e-4)
