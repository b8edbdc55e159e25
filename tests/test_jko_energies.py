"""JKO steps of sums of terms, against exact minimisers, flows and steady states."""

import numpy as np
import pytest
from exact import gaussian, l1
from random_problems import random_problem
from scipy.optimize import brentq
from scipy.special import i0, i1

import wgf
from wgf import JKO, Entropy, FDivergence, Gaussian, Grid, Interaction, Potential, Power, jko_step, solve, w2
from wgf.methods.jko import coupling
from wgf.problem.terms import Energy

LINE = Grid((-6, 6), cells=600)
LOG_GAS = Interaction("r^2/2 - log(r)")
KELLER_SEGEL = Entropy(1) + Interaction("log(r)/(2*pi)")


def distance(grid, a, b):
    return grid.integrate(np.abs(a - b))


def semicircle(x, variance):
    return np.sqrt(np.maximum(4 * variance - x**2, 0)) / (2 * np.pi * variance)


@pytest.mark.parametrize("tau", [1e-3, 0.3, 10])
@pytest.mark.parametrize("diffusion", [0, 1])
def test_a_quadratic_energy_keeps_gaussians(diffusion, tau):
    """The potential draws in the mean, and with the interaction, which scales with the mass, the deviation."""
    energy, mass = Entropy(diffusion) + Potential("x^2/20") + Interaction("r^2/40"), 3
    gain = 1 + tau * (0.1 + mass / 20)
    mean, deviation = 1 / (1 + 0.1 * tau), (0.6 + np.sqrt(0.36 + 4 * tau * diffusion * gain)) / (2 * gain)
    experiment = {
        "domain": {"x": (-12, 12), "cells": 2000},
        "energy": {"entropy": diffusion, "potential": "x^2/20", "interaction": "r^2/40"},
        "initial": {"gaussian": {"mean": 1, "cov": 0.36}},
        "mass": mass,
        "time": {"end": tau},
        "solver": {"method": "jko", "step": tau, "tolerance": 1e-7},
    }
    study = wgf.converge(experiment, "cells", lambda x: mass * gaussian([x], mean, deviation**2), levels=3)
    coarse, _, fine = study.errors / mass
    assert np.log(coarse / fine) / np.log(4) > 1.7 and fine < 2e-4
    for cells in (500, 2000):
        step = jko_step(energy, Gaussian(1, 0.36), Grid((-12, 12), cells=cells), tau, 1e-7, mass)
        assert step.w2**2 == pytest.approx(mass * ((1 - mean) ** 2 + (deviation - 0.6) ** 2), rel=0.02)
        assert step.density.mean() * 24 == pytest.approx(mass)


def test_a_potential_alone_on_stretched_cells_at_twice_the_speed():
    grid, gain = Grid((-5, 5), (-4, 4), cells=(200, 81)), np.array([1.2, 1.4])
    result = solve(Potential("x^2/2 + y^2"), Gaussian([1, 0], 0.5), grid, [0.1], JKO(0.1), mobility=2)
    assert l1(result, gaussian(grid.mesh, [1, 0] / gain, np.diag(0.5 / gain**2))) < 2e-3


def test_terms_that_add_up_to_one_divergence():
    split = FDivergence(target=Gaussian(2, 1), weight=0.5) + Entropy(0.5) + Potential("x^2/4")
    whole = FDivergence(target=Gaussian(1, 1))
    assert distance(LINE, *(jko_step(each, "abs(x) < 1", LINE, 0.5).density for each in (split, whole))) < 1e-5


@pytest.mark.parametrize("order", [1, 2])
def test_order_in_time_of_a_spreading_semicircle(order):
    experiment = {
        "domain": {"x": (-2, 2), "cells": 800},
        "energy": {"interaction": "r^2/2 - log(r)"},
        "initial": lambda x: semicircle(x, 0.2),
        "mass": 1,
        "time": {"end": 0.4},
        "solver": {"method": "jko", "step": 0.4 / 16, "order": order},
    }
    study = wgf.converge(experiment, "step", lambda x, t: semicircle(x, 0.5 - 0.3 * np.exp(-2 * t)), levels=2)
    assert study.steps == [8, 16] and study.order == pytest.approx(order, abs=0.15)


def test_long_steps_of_a_stiff_repulsion_from_a_sharp_edge():
    grid = Grid((-2, 2), cells=400)
    assert l1(solve(LOG_GAS, "abs(x) < 0.4", grid, [40], JKO(10), mass=1), semicircle(grid.x, 0.5)) < 3e-4


def test_repulsion_fills_a_disc():
    grid = Grid((-1.5, 1.5), (-1.5, 1.5), cells=64)
    result = solve(LOG_GAS, Gaussian([0, 0], 0.1), grid, [8], JKO(0.5))
    assert result.density[-1][np.hypot(*grid.mesh) < 0.85] == pytest.approx(1 / np.pi, rel=5e-3)


@pytest.mark.parametrize("order", [1, 2])
def test_a_free_boundary_comes_to_rest(order):
    grid = Grid((-2, 2), cells=400)
    result = solve(Power(2) + Potential("x^2"), "uniform", grid, [10], JKO(0.2, order))
    assert l1(result, np.maximum(1.5 ** (2 / 3) - grid.x**2, 0) / 2) < 1e-4


def test_a_long_step_finds_the_minimum_and_not_the_saddle():
    """The nearly uniform density also satisfies the optimality condition."""
    grid = Grid((0, 2 * np.pi), cells=128, boundary="periodic")
    step = jko_step(Entropy(1) + Interaction("-4*cos(x)"), "1 + 0.01*cos(x)", grid, 1e4, mass=1)
    synchrony = brentq(lambda s: i1(4 * s) / i0(4 * s) - s, 0.1, 1)
    assert grid.integrate(step.density * np.cos(grid.x)) == pytest.approx(synchrony, abs=2e-4)


def test_an_instability_grows_while_the_energy_is_too_coarse_to_show_it():
    """Each step multiplies the ripple by 1/(1 - τ (1/2 - 0.1))."""
    grid = Grid((0, 2 * np.pi), cells=128, boundary="periodic")
    result = solve(Entropy(0.1) + Interaction("-cos(x)"), "(1 + 1e-9*cos(x))/(2*pi)", grid, [5], JKO(0.1))
    assert np.ptp(result.density[-1]) / np.ptp(result.density[0]) == pytest.approx(0.96**-50, rel=0.01)
    assert (np.diff(result.steps["energy"]) <= 0).all()


def test_keller_segel_spreads_below_the_critical_mass_and_blows_up_above_it():
    flow = (KELLER_SEGEL, Gaussian([0, 0], 0.25), Grid((-4, 4), (-4, 4), cells=64))
    result = solve(*flow, [0.2], JKO(0.02, 2), mass=4 * np.pi)
    assert np.trace(result.covariance[-1] - result.covariance[0]) / 0.2 == pytest.approx(2, rel=0.02)
    with pytest.raises(wgf.SolverError, match=r"blow-up at t = 0\.[12]"):
        solve(*flow, [1], JKO(), mass=12 * np.pi)


def test_one_step_may_blow_up():
    with pytest.raises(wgf.SolverError, match="blow-up"):
        jko_step(Interaction("r"), Gaussian(0, 0.1), LINE, 5)


@pytest.mark.parametrize(("ndim", "most_cells", "seeds"), [(1, 200, 20), (2, 24, 8)])
def test_random_sums_keep_their_mass_and_descend(ndim, most_cells, seeds):
    for seed in range(seeds):
        divergence, start, grid, _ = random_problem(seed, ndim, most_cells)
        rng, size = np.random.default_rng(seed), grid.axes[0].high
        mass, tau, m = rng.uniform(0.2, 5), size**2 * 10.0 ** (seed % 3 - 3), rng.choice([0.5, 2, 3])
        kernel = rng.choice([f"-log(r/{size})", f"-exp(-9*(r/{size})^2)", f"(r/{size})^4"])
        others = [divergence, Entropy(0.1), Power(m, (grid.free_volume / mass) ** (m - 1)), Potential(f"x/{size}")]
        energy = Energy([Interaction(f"{kernel}/{mass}"), *(term for term in others if rng.random() < 0.5)])
        result = solve(energy, start, grid, [2 * tau], JKO(tau), mass=mass)
        assert result.mass == pytest.approx(mass, rel=1e-13) and result.density.min() >= 0
        assert result.steps["energy"][1] <= result.steps["energy"][0] <= result.energy[0]


def test_a_step_lowers_its_objective_and_beats_its_neighbours():
    energy = FDivergence("hellinger", Gaussian(1, 1)) + Power(3) + Potential("cos(2*x)") + Interaction("-exp(-r^2)")
    start, tau, mass = "max(1 - x^2, 0)", 0.5, 2

    def objective(q):
        return solve(energy, q, LINE, [1e-6], JKO(1e-6), mass=mass).energy[0] + mass * w2(q, start, LINE) ** 2 / (
            2 * tau
        )

    q = jko_step(energy, start, LINE, tau, mass=mass).density
    rivals = [q * (1 + size * tilt) for size in (-0.03, 0.03) for tilt in (np.sin(LINE.x), np.cos(2 * LINE.x))]
    assert objective(q) < min(map(objective, [start, *rivals]))


def test_an_interaction_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(coupling, "MOST_ITERATIONS", 1)
    with pytest.raises(wgf.SolverError, match="did not converge"):
        jko_step(LOG_GAS, Gaussian(0, 0.1), LINE, 1)


@pytest.mark.parametrize(
    ("energy", "grid", "clue"),
    [
        (Entropy(1), LINE.changed(boundary="absorbing"), "absorbing walls"),
        (Entropy(1), LINE.changed(obstacle="x > 5"), "an obstacle"),
        (Potential("x*t"), LINE, "dependence on t"),
        (wgf.SDE("-x", 1), LINE, "an sde"),
    ],
)
def test_refusals(energy, grid, clue):
    with pytest.raises(wgf.InputError, match=clue):
        jko_step(energy, "uniform", grid, 0.1)
    with pytest.raises(wgf.InputError, match=clue):
        solve(energy, "uniform", grid, [0.1], JKO())
