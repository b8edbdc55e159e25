"""JKO steps against the exact minimisers, and against the flow that they approach."""

import numpy as np
import pytest
from exact import DIVERGENCES, GENERATORS, barenblatt, circle_start, circle_target, gaussian, l1, on_circle
from random_problems import random_problem
from scipy.optimize import brentq

import wgf
from wgf import JKO, FDivergence, Gaussian, Grid, Mixture, Potential, converge, jko_step, solve, w2
from wgf.methods.jko import minimiser

TURN = (0, 2 * np.pi)
ROTATION = np.array([[1, -1], [1, 1]]) / np.sqrt(2)
STANDARD = FDivergence(target=Gaussian(0, 1))


def gaussian_step(mean, deviation, target_variance, tau):
    """Reverse KL toward a centred Gaussian keeps Gaussians."""
    gain = 1 + tau / np.asarray(target_variance)
    return mean / gain, (deviation + np.sqrt(deviation**2 + 4 * tau * gain)) / (2 * gain)


@pytest.mark.parametrize("tau", [1e-4, 0.1, 10])
def test_a_gaussian_step_is_second_order_in_space(tau):
    mean, deviation = gaussian_step(2, 0.5, 1, tau)
    experiment = {
        "domain": {"x": (-7, 7), "cells": 1000},
        "energy": {"target": {"gaussian": {"mean": 0, "cov": 1}}},
        "initial": {"gaussian": {"mean": 2, "cov": 0.25}},
        "time": {"end": tau},
        "solver": {"method": "jko", "step": tau, "tolerance": 1e-8},
    }
    coarse, _, fine = converge(experiment, "cells", lambda x: gaussian([x], mean, deviation**2), levels=3).errors
    assert np.log(coarse / fine) / np.log(4) > 1.8 and fine < min(1e-3 * tau, 2e-5)

    grid = Grid((-7, 7), cells=1000)
    step = jko_step(STANDARD, Gaussian(2, 0.25), grid, tau, tolerance=1e-8)
    assert step.residual < 1e-8
    assert grid.integrate(np.abs(step.density - gaussian(grid.mesh, mean, deviation**2))) < min(1e-3 * tau, 2e-5)
    assert step.w2 == pytest.approx(np.hypot(2 - mean, deviation - 0.5), rel=1e-3)
    bulk = np.abs(grid.x - 2) < 1.5
    assert step.map[bulk, 0] == pytest.approx(mean + deviation / 0.5 * (grid.x[bulk] - 2), abs=1e-3 * min(tau, 1))


@pytest.mark.parametrize("tau", [0.01, 1])
def test_a_gaussian_step_across_the_grid(tau):
    grid, target, start = Grid((-6, 6), (-6, 6), cells=(128, 151)), np.array([1, 0.5]), np.array([0.25, 0.8])

    def turned(variances):
        return ROTATION @ np.diag(variances) @ ROTATION.T

    energy = FDivergence(target=Gaussian([0, 0], turned(target)))
    step = jko_step(energy, Gaussian(ROTATION @ [2, 0.5], turned(start)), grid, tau)
    mean, deviation = gaussian_step(np.array([2, 0.5]), np.sqrt(start), target, tau)
    assert grid.integrate(np.abs(step.density - gaussian(grid.mesh, ROTATION @ mean, turned(deviation**2)))) < 5e-4
    assert step.w2 == pytest.approx(np.linalg.norm([mean - [2, 0.5], deviation - np.sqrt(start)]), rel=3e-3)
    offsets = np.stack(np.broadcast_arrays(*grid.mesh), -1) - ROTATION @ [2, 0.5]
    exact = ROTATION @ mean + offsets @ turned(deviation / np.sqrt(start))
    assert np.abs(step.map - exact)[np.linalg.norm(offsets, axis=-1) < 1].max() < 3e-3


def test_the_map_crosses_a_periodic_seam():
    grid = Grid((-7, 7), cells=700, boundary="periodic")
    step = jko_step(FDivergence(target=Gaussian(-6, 1)), Gaussian(6, 0.25), grid, 2)
    mean, deviation = gaussian_step(-2, 0.5, 1, 2)
    bulk = np.abs(grid.x - 6) < 0.9
    assert step.map[bulk, 0] == pytest.approx(8 + mean + deviation / 0.5 * (grid.x[bulk] - 6), abs=1e-3)


def test_small_steps_neither_pin_nor_diffuse():
    """Each moves a hundredth of a cell."""
    grid, mean, deviation = Grid((-7, 7), cells=500), 2, 0.5
    for _ in range(400):
        mean, deviation = gaussian_step(mean, deviation, 1, 1e-4)
    result = solve(STANDARD, Gaussian(2, 0.25), grid, [0.04], JKO(1e-4))
    assert l1(result, gaussian(grid.mesh, mean, deviation**2)) < 1e-4


def test_steps_dilate_a_barenblatt_profile():
    grid, radius = Grid((-2, 2), (-2, 2), cells=128), 1.0
    result = solve(FDivergence("pearson", "uniform", 1 / 16), "max(1 - x^2 - y^2, 0)", grid, [0.2], JKO(0.05))
    for _ in range(4):
        radius *= brentq(lambda s, r=radius: s**3 * (s - 1) - 0.4 / (np.pi * r**4), 1, 3)
    exact = barenblatt(grid.mesh, (radius / 4) ** 4)
    assert l1(result, exact / grid.integrate(exact)) < 3e-4
    assert not result.density[-1][np.hypot(*grid.mesh) > radius + 0.1].any()


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize("order", [1, 2])
def test_order_in_time(name, order):
    experiment = {
        "domain": {"x": TURN, "cells": 3000, "boundary": "periodic"},
        "energy": {"divergence": name, "target": circle_target},
        "initial": circle_start,
        "time": {"end": 0.3},
        "solver": {"method": "jko", "step": 0.3 / 64, "order": order, "tolerance": 1e-7},
    }
    study = converge(experiment, "step", on_circle(GENERATORS[name][1], 0.3), levels=2)
    assert study.steps == [32, 64] and study.order == pytest.approx(order, abs=0.25)


def test_second_order_in_time_on_a_torus():
    grid, exact = Grid(TURN, TURN, cells=96, boundary="periodic"), on_circle(GENERATORS["hellinger"][1], 0.3)
    flow = (FDivergence("hellinger", lambda x, y: circle_target(x + y)), lambda x, y: circle_start(x + y), grid, [0.15])
    first, second = (l1(solve(*flow, JKO(0.025, order)), exact(sum(grid.mesh)) / (2 * np.pi)) for order in (1, 2))
    assert second < first / 3


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize("tau", [1e-3, 0.1, 10])
def test_a_step_lowers_its_objective_and_beats_its_neighbours(name, tau):
    grid = Grid((-6, 6), cells=600)
    target = Mixture([(0.4, Gaussian(-2, 0.3)), (0.6, Gaussian(2, 0.6))])
    energy, start = FDivergence(name, target), "max(1 - (x - 0.5)^2, 0)^2"
    result = solve(energy, start, grid, [tau], JKO(tau))

    def objective(q):
        value = solve(energy, q, grid, [1e-12]).energy[0]
        return value + w2(q, start, grid) ** 2 / (2 * tau)

    least = objective(result.density[-1])
    assert least == pytest.approx(result.energy[-1] + result.steps["w2"][0] ** 2 / (2 * tau), rel=1e-3)
    assert least < result.energy[0]
    for tilt in (np.sin(grid.x), np.cos(2 * grid.x)):
        assert least < min(objective(result.density[-1] * (1 + size * tilt)) for size in (-0.03, 0.03))


@pytest.mark.parametrize(("ndim", "most_cells", "seeds"), [(1, 300, 60), (2, 30, 20)])
@pytest.mark.parametrize("order", [1, 2])
def test_random_problems(ndim, most_cells, seeds, order):
    for seed in range(seeds):
        energy, start, grid, _ = random_problem(seed, ndim, most_cells)
        tau = (grid.axes[0].length / 10) ** 2 * 10 ** (seed % 6 - 4)
        result = solve(energy, start, grid, [3 * tau], JKO(tau, order))
        assert result.mass == pytest.approx(1, abs=1e-13) and result.density.min() >= 0
        assert (result.steps["residual"] < 1e-4).all()
        energies = np.r_[result.energy[0], result.steps["energy"]]
        assert order == 2 or (energies[1:] <= energies[:-1]).all()


def assert_descends(result):
    assert result.mass == pytest.approx(1, abs=1e-13) and result.density.min() >= 0
    for energies in (result.energy, np.r_[result.energy[0], result.steps["energy"]]):
        assert (energies[1:] <= energies[:-1]).all()


@pytest.mark.parametrize("seed", [44, 52, 80, 102, 104, 128, 174])
def test_the_energy_never_rises_at_rest(seed):
    """The seeds are those of scripts/stress.py."""
    assert_descends(solve(*random_problem(seed, *((2, 64) if seed % 4 == 2 else (1, 2000))), JKO()))


@pytest.mark.parametrize("seed", [34, 62, 174, 321, 412, 1139])
def test_very_short_steps_of_fast_diffusion_into_empty_tails(seed):
    energy, start, grid, _ = random_problem(seed, *((2, 40) if seed % 4 == 2 else (1, 2000)))
    tau = grid.axes[0].length ** 2 * 10.0 ** (-7 - seed % 7)
    assert_descends(solve(energy, start, grid, [10 * tau], JKO(tau)))


def test_very_fast_diffusion_toward_a_rough_target():
    energy, start, grid, times = random_problem(2344, 1, 2000)
    tau = times[-1] / (len(times) - 1) / np.ceil(100 / (len(times) - 1))
    assert jko_step(energy, start, grid, tau).residual < 1e-4


def test_steps_that_move_less_than_the_tolerance_keep_their_pace():
    energy = FDivergence("jensen-shannon", Potential("x^2/2 - log(cosh(x))"))
    result = solve(energy, Gaussian(0.8, 0.4), Grid((-5, 5), cells=3000), [2e-7], JKO(1e-8))
    assert -np.diff(result.steps["energy"]) == pytest.approx(1e-8 * result.dissipation[0], rel=0.01)


def test_a_smooth_flow_takes_about_one_iteration_a_step():
    assert solve(STANDARD, Gaussian(2, 0.5), Grid((-7, 7), cells=200), [1], JKO()).steps["iterations"].mean() < 1.3


@pytest.mark.parametrize(("ndim", "most_cells", "seed"), [(1, 300, 30), (1, 300, 207), (1, 300, 514), (2, 50, 65)])
def test_targets_with_holes_and_cliffs(ndim, most_cells, seed):
    energy, start, grid, _ = random_problem(seed, ndim, most_cells)
    tau = (grid.axes[0].length / 10) ** 2 * 10 ** (seed % 6 - 4)
    assert solve(energy, start, grid, [3 * tau], JKO(tau)).steps["residual"].max() < 1e-4


@pytest.mark.parametrize("name", ["reverse-kl", "jeffreys", "pearson"])
def test_the_shortest_step_carries_mass_out_of_a_forbidden_region(name):
    step = jko_step(FDivergence(name, "x < 2"), "abs(x - 2) < 1", Grid((0, 4), cells=400), 1e-5)
    assert step.w2**2 == pytest.approx(1 / 6, rel=0.03) and not step.density[200:].any()
    assert step.density[110:180] == pytest.approx(0.5, rel=1e-3)


def test_a_high_power_leaves_empty_cells_empty():
    grid = Grid((-1, 1), cells=500)
    step = jko_step(wgf.Power(40), "abs(x) < 0.4", grid, 0.01, mass=1)
    assert step.w2 > 0.01 and not step.density[np.abs(grid.x) > 0.7].any()


def test_target_stays_at_rest():
    wells = wgf.Potential("3*(x^2 - 1)^2 + 2*(y - x^2/2)^2")
    result = solve(FDivergence("hellinger", wells), wells, Grid((-3, 3), (-3, 4), cells=(31, 24)), [3], JKO(1))
    assert l1(result, result.target) < 1e-9


def test_default_steps_land_on_any_times():
    result = solve(STANDARD, Gaussian(2, 0.25), Grid((-7, 7), cells=400), [0.013, 0.5], JKO(order=2))
    assert result.mean[:, 0] == pytest.approx(2 * np.exp(-result.t), abs=2e-4) and len(result.steps["t"]) <= 102


def test_a_step_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(minimiser, "MOST_ITERATIONS", 0)
    with pytest.raises(wgf.SolverError, match="did not converge"):
        jko_step(STANDARD, Gaussian(2, 0.25), Grid((-7, 7), cells=400), 5)


@pytest.mark.parametrize(
    ("options", "clue"),
    [({"step": 0}, "step"), ({"order": 3}, "order"), ({"step": 0.3}, "not a multiple"), ({"step": 1e-9}, "longer")],
)
def test_bad_options(options, clue):
    with pytest.raises(wgf.InputError, match=clue):
        solve(STANDARD, "uniform", Grid((-7, 7), cells=40), [1], JKO(**options))
