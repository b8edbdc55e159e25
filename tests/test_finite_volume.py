"""The finite-volume method against exact solutions and observed orders."""

import numpy as np
import pytest
from exact import (
    DIVERGENCES,
    GENERATORS,
    assert_guarantees,
    barenblatt,
    circle_start,
    circle_target,
    gaussian,
    l1,
    on_circle,
    ornstein_uhlenbeck,
    poisson_kernel,
    pressed_on_wall,
)

from wgf import FDivergence, FiniteVolume, Gaussian, Grid, InputError, Point, converge, load, solve

TURN = (0, 2 * np.pi)
CORRELATED = [[1, 0.6], [0.6, 1]]
TIGHT = FiniteVolume(1e-8)


def assert_second_order(domain, energy, initial, end, exact, bound):
    """From half the cells to all of them."""
    experiment = {"domain": domain, "energy": energy, "initial": initial, "time": {"end": end}}
    study = converge(experiment, exact=exact, levels=2)
    assert study.order == pytest.approx(2, abs=0.1) and not study.remarks
    assert study.errors[-1] < bound


@pytest.mark.parametrize("name", DIVERGENCES)
def test_second_order_for_every_divergence(name):
    circle, energy = {"x": TURN, "cells": 200, "boundary": "periodic"}, {"divergence": name, "target": circle_target}
    assert_second_order(circle, energy, circle_start, 0.3, on_circle(GENERATORS[name][1], 0.3), 2e-4)


@pytest.mark.parametrize("name", DIVERGENCES)
def test_second_order_across_a_torus_of_oblong_cells(name):
    """Along x + y the flow is that on the circle, at twice the speed."""
    torus, exact = (
        {"x": TURN, "y": TURN, "cells": (74, 150), "boundary": "periodic"},
        on_circle(GENERATORS[name][1], 0.3),
    )
    energy = {"divergence": name, "target": lambda x, y: circle_target(x + y)}
    assert_second_order(
        torus, energy, lambda x, y: circle_start(x + y), 0.15, lambda x, y: exact(x + y) / (2 * np.pi), 1e-3
    )


def test_second_order_against_a_wall():
    domain, energy = {"x": (0, 1), "cells": 200}, {"target": {"potential": "4*x"}}
    assert_second_order(domain, energy, lambda x: pressed_on_wall(x, 0), 0.05, pressed_on_wall, 2e-5)


def test_correlated_gaussian_and_its_diagnostics():
    grid = Grid((-7, 7), (-7, 7), cells=(256, 251))
    result = solve(FDivergence(target=Gaussian([0, 0], CORRELATED)), Gaussian([2, -1], 0.25), grid, [0.5, 1])
    mean, cov = ornstein_uhlenbeck(CORRELATED, [2, -1], 0.25 * np.eye(2), 1)
    precision = np.linalg.inv(CORRELATED)
    kl = (mean @ precision @ mean + np.trace(precision @ cov) - 2 - np.log(np.linalg.det(precision @ cov))) / 2
    pull = precision - np.linalg.inv(cov)
    assert l1(result, gaussian(grid.mesh, mean, cov)) < 6e-4
    assert result.mean[-1] == pytest.approx(mean, abs=1e-3)
    assert result.covariance[-1] == pytest.approx(cov, abs=1e-3)
    assert result.energy[-1] == result.kl_to_target[-1] == pytest.approx(kl, rel=2e-3)
    assert result.dissipation[-1] == pytest.approx(np.sum((precision @ mean) ** 2) + np.trace(pull @ cov @ pull), 3e-3)
    assert result.l1_to_target[-1] == pytest.approx(l1(result, gaussian(grid.mesh, [0, 0], CORRELATED)), rel=1e-6)

    points = np.stack(np.broadcast_arrays(*grid.mesh), -1)
    velocity = -points @ precision + (points - mean) @ np.linalg.inv(cov)
    assert grid.integrate(np.abs(result.current(-1) - result.density[-1][..., None] * velocity)) < 3e-3
    assert np.abs(result.velocity(-1) - velocity)[result.density[-1] > 0.02].max() < 0.01


def test_logarithmic_diffusion():
    grid = Grid(TURN, cells=256, boundary="periodic")
    result = solve(FDivergence("forward-kl", "uniform"), poisson_kernel(grid.x, 0), grid, [0.5])
    assert l1(result, poisson_kernel(grid.x, 0.5)) < 1e-4


@pytest.mark.parametrize("boundary", ["no-flux", "periodic"])
def test_front_spreads_from_a_corner_of_the_grid(boundary):
    grid = Grid((-9, 30), (-20, 9), cells=(390, 290), boundary=boundary)
    start = barenblatt(grid.mesh, 1)
    mass = grid.integrate(start)
    result = solve(FDivergence("pearson", "uniform", weight=mass / (39 * 29)), start, grid, [7])
    assert_guarantees(result)
    assert l1(result, barenblatt(grid.mesh, 8) / mass) < 4e-4
    assert not result.density[-1][sum(x**2 for x in grid.mesh) > 7.5**2].any()
    outright = grid.integrate((result.density[-1] - result.target) ** 2 / result.target)
    assert result.energy[-1] == pytest.approx(mass / (39 * 29) * outright, rel=1e-10)


def test_front_under_a_vanishing_target():
    """With p = x², Pearson's flow is the radial porous-medium equation in three dimensions."""
    grid = Grid((0, 8), cells=800)
    start, later = (grid.x**2 * barenblatt(grid.mesh, t, dimension=3) for t in (1, 4))
    weight = grid.integrate(start) / (8**3 / 3)
    assert l1(solve(FDivergence("pearson", "x^2", weight), start, grid, [3]), later / grid.integrate(later)) < 1e-4


def test_start_where_the_target_underflows():
    grid = Grid((-10, 50), cells=6000)
    result = solve(FDivergence(target=Gaussian(0, 1)), Gaussian(42, 0.5), grid, [1, 3])
    assert_guarantees(result)
    assert result.mean[:, 0] == pytest.approx(42 * np.exp(-result.t), rel=2e-4)


def test_point_mass():
    grid = Grid((-5, 5), cells=1000)
    result = solve(FDivergence(target=Gaussian(0, 1)), Point(1.2345), grid, [0.3])
    assert l1(result, gaussian(grid.mesh, *ornstein_uhlenbeck(1, 1.2345, 0, 0.3))) < 2e-4


@pytest.mark.parametrize("name", ["reverse-kl", "forward-kl", "hellinger", "pearson", "neyman"])
@pytest.mark.parametrize("start", [Gaussian(2, 0.25), "abs(x - 1) < 0.7", "uniform"])
def test_tolerance_bounds_the_error_of_time_stepping(name, start):
    flow = (FDivergence(name, Gaussian(0, 1)), start, Grid((-6, 6), cells=120), [0.1, 0.2, 1, 3])
    exact = solve(*flow, TIGHT).density
    for tolerance in (1e-3, 1e-4, 1e-6):
        result = solve(*flow, FiniteVolume(tolerance))
        assert max(l1(result, exact[k], k) for k in range(5)) < tolerance


@pytest.mark.parametrize("name", DIVERGENCES)
def test_energy_decays_at_the_right_rate_far_below_the_tolerance(name):
    """Near the target every normalised flow is the heat equation, whose slowest mode here decays as exp(-t)."""
    grid = Grid(TURN, cells=256, boundary="periodic")
    result = solve(FDivergence(name, "uniform", normalize=True), "2 + cos(x)", grid, [5, 10, 15, 20])
    assert np.diff(np.log(result.energy[1:])) / 5 == pytest.approx(-2, rel=1e-2)  # three steps of ENERGY_ERROR
    assert result.dissipation[1:] == pytest.approx(2 * result.energy[1:], rel=1e-2, abs=0)


@pytest.mark.parametrize("name", DIVERGENCES)
def test_dissipation_is_the_fall_of_the_energy(name):
    grid = Grid((-7, 7), cells=1000)
    result = solve(FDivergence(name, Gaussian(0, 1), weight=2), Gaussian(2, 0.25), grid, [0.199, 0.2, 0.201])
    assert (result.energy[1] - result.energy[3]) / 0.002 == pytest.approx(result.dissipation[2], rel=5e-3)


@pytest.mark.parametrize("name", ["reverse-kl", "hellinger", "pearson"])
@pytest.mark.parametrize(("length", "weight"), [(1e-9, 1e-20), (1e12, 1e3)])
def test_units_change_nothing(name, length, weight):
    def scaled(length, weight):
        energy = FDivergence(name, Gaussian(0, length**2), weight)
        grid = Grid((-6 * length, 6 * length), cells=200)
        return length * solve(energy, Gaussian(length, length**2 / 2), grid, [0.3 * length**2 / weight]).density

    assert scaled(length, weight) == pytest.approx(scaled(1, 1), abs=1e-8)


@pytest.mark.parametrize("name", DIVERGENCES)
def test_own_generator_follows_the_named_flow_and_survives_the_file(name, tmp_path):
    flow = (Gaussian(2, 0.25), Grid((-7, 7), cells=200), [0.5], FiniteVolume(1e-6))
    named = solve(FDivergence(name, Gaussian(0, 1)), *flow)
    solve(FDivergence(GENERATORS[name][0], Gaussian(0, 1)), *flow, output=tmp_path / "own.h5")
    own = load(tmp_path / "own.h5")
    assert l1(own, named.density[-1]) < 3e-6
    assert own.energy[-1] == pytest.approx(named.energy[-1], rel=1e-4)
    assert own.current(-1) == pytest.approx(named.current(-1), abs=1e-4)


@pytest.mark.parametrize(
    ("target", "start", "clue"),
    [
        (Gaussian([0, 0], [1, 0.01]), Gaussian([0, 0], [1, 0.02]), "too coarse along y"),
        (Gaussian([0, 0], [0.3, 1]), Gaussian([4, 0], 0.2), "too coarse along x"),
        ("x^2 + y^2 < 4", Gaussian([0, 0], 1), "where the target is 0"),
    ],
)
def test_remarks(target, start, clue):
    result = solve(FDivergence(target=target), start, Grid((-6, 6), (-6, 6), cells=100), [0.01])
    assert any(clue in remark for remark in result.remarks)


def test_a_point_start_alone_draws_no_remark():
    assert not solve(FDivergence(target=Gaussian(0, 1)), Point(1), Grid((-6, 6), cells=200), [0.1]).remarks


@pytest.mark.parametrize("tolerance", [0, 1e-15, 2, "tight", np.nan])
def test_bad_tolerance(tolerance):
    with pytest.raises(InputError, match="tolerance"):
        FiniteVolume(tolerance)


@pytest.mark.parametrize("end", [1e-200, 1e200])
def test_times_beyond_any_units(end):
    with pytest.raises(InputError, match="check the units"):
        solve(FDivergence(target="uniform"), "x", Grid((0, 1), cells=10), [end])
