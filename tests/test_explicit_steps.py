"""Stabilised explicit steps, and the porous media that take them."""

import numpy as np
import pytest
from exact import assert_guarantees, l1
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from wgf import FDivergence, FiniteVolume, Gaussian, Grid, Potential, Power, solve
from wgf.numerics.hops import Hops
from wgf.numerics.stabilised import Stages, stages_for

POWERS = [1.5, 2, 2.5, 3, 4]


def rough_rates(cells, boundary, rng):
    grid = Grid(*[(0, count) for count in cells], cells=cells, boundary=boundary)
    return Hops.scharfetter_gummel(rng.normal(size=cells) / 2, grid.axes, 1).rates.astype(np.float32)


@pytest.mark.parametrize("power", POWERS)
@pytest.mark.parametrize(("cells", "boundary"), [([9], "periodic"), ([4, 7], "periodic"), ([23, 5], "no-flux")])
def test_a_step_errs_by_its_cube(power, cells, boundary):
    rates = rough_rates(cells, boundary, rng := np.random.default_rng(0))
    start, stages = rng.uniform(0.5, 1, rates.shape[2:]), Stages(rates, power, 1e-20)

    def slope(_, u):
        p = u.reshape(start.shape) ** power
        return sum(rates[k, side] * (np.roll(p, 1 - 2 * side, k) - p) for k in (0, 1) for side in (0, 1)).ravel()

    def error(step):
        stages.start[:] = start.ravel()
        exact = solve_ivp(slope, (0, step), start.ravel(), "DOP853", rtol=1e-13, atol=1e-15).y[:, -1]
        return np.abs(stages.advance(step, 8) - exact).max()

    assert np.log2(error(2e-3) / error(1e-3)) == pytest.approx(3, abs=0.1)


@given(st.floats(0.1, 1e4))
def test_the_stages_suffice_for_the_stiffest_mode(stiffness):
    ring = Stages(np.ones((2, 2, 1, 8), np.float32), 2, 1e-20)
    ring.start[:] = 1 + 1e-7 * (-1) ** np.arange(8)  # which decays at the rate 8
    assert np.abs(ring.advance(stiffness / 8, stages_for(stiffness)) - 1).max() < 0.92e-7
    assert stages_for(stiffness) < 5 + 1.3 * stiffness**0.5


@pytest.mark.parametrize("m", POWERS)
def test_barenblatts_solution_for_any_power(m):
    grid, rate = Grid((-6, 6), cells=600), 1 / (m + 1)
    start, exact = (
        np.maximum(1 - rate * (m - 1) / (2 * m) * (grid.x / t**rate) ** 2, 0) ** (1 / (m - 1)) / t**rate
        for t in (0.1, 1.1)
    )
    result = solve(Power(m), start, grid, [1], mass="as-given")
    assert not result.steps["iterations"][1:].any()
    assert l1(result, exact) < 3e-5 * m**3 * result.mass[0]  # a steeper front is rougher


@pytest.mark.parametrize(
    ("target", "start", "grid", "end"),
    [
        ("uniform", Gaussian(0, 1e-3), Grid((-4, 4), cells=1500), 300),
        (Gaussian(0, 1), "uniform", Grid((-11, 11), cells=150), 1),
        ("exp(-(x^2 - 2)^2/4 - y^2/2)", "1 + 0.8*cos(x)*sin(y)", Grid((-4.2, 4.2), (-4, 4), cells=(40, 24)), 0.2),
    ],
    ids=["ever stiffer", "ever milder", "steep"],
)
def test_the_tolerance_holds_across_a_change_of_integrator(target, start, grid, end):
    flow = FDivergence("pearson", target), start, grid, end * np.array([0.003, 0.1, 1])
    result, exact = solve(*flow), solve(*flow, FiniteVolume(1e-6))
    assert_guarantees(result)
    assert 5 < (result.steps["iterations"] == 0).sum() < len(result.steps["t"]) - 5
    assert max(l1(result, exact.density[k], k) for k in range(4)) < 1e-4


def test_the_estimate_is_the_error():
    flow = FDivergence("pearson", Gaussian(0, 1)), "abs(x - 1) < 0.7", Grid((-6, 6), cells=120), [0.3]
    result = solve(*flow)
    assert result.steps["error"][-1] == pytest.approx(
        l1(result, solve(*flow, FiniteVolume(1e-8)).density[-1]), rel=0.25
    )


@pytest.mark.parametrize(
    ("target", "start", "grid", "end"),
    [
        (Potential("20*(x^2 - 1)^2"), Gaussian(-1, 0.05), Grid((-3, 3), cells=200), 1e3),
        ("abs(x) > 0.5", Gaussian([-0.5, 0.1], 0.3), Grid((-3, 3), (-0.3, 0.3), cells=(90, 12)), 1e6),
    ],
    ids=["deep wells", "islands"],
)
def test_mass_that_is_trapped_does_not_stall_the_steps(target, start, grid, end):
    result = solve(FDivergence({"alpha": 3}, target), start, grid, [end])
    assert_guarantees(result)
    assert len(result.steps["t"]) < 700
