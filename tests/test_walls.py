"""Absorbing walls and obstacles."""

import numpy as np
import pytest
import xarray
from exact import l1
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid

import wgf
from wgf import SDE, Entropy, FDivergence, FiniteVolume, Gaussian, Grid, Point, Potential, Power

CHANNEL = Grid((-1, 1), cells=200, boundary="absorbing")


@pytest.mark.parametrize("law", [SDE(1, 0.5), Entropy(0.5) + Potential("-x")])
@pytest.mark.parametrize("end", [0.05, 50])
def test_first_passage_of_a_drifting_particle_however_short_the_run(law, end, tmp_path):
    wgf.solve(law, Point(0.3), CHANNEL, [end], mass=3, output=tmp_path / "exit.h5")
    passage, upper = wgf.load(tmp_path / "exit.h5").first_passage(), np.expm1(-2.6) / np.expm1(-4)
    assert passage.probabilities == pytest.approx({"x-low": 1 - upper, "x-high": upper}, abs=2e-5)
    assert passage.mean_time == pytest.approx(2 * upper - 1.3, abs=5e-5)
    with xarray.open_dataset(tmp_path / "exit.h5") as data:
        assert_allclose(data.absorbed.sum("wall") + data.mass, 3, rtol=1e-13)


def test_the_survival_curve_is_the_sine_series_at_every_step():
    passage = wgf.solve(SDE(0, 1), Point(0), CHANNEL, [5]).first_passage()
    k, t = np.arange(1, 400, 2)[:, None], passage.t[passage.t > 1e-3]
    exact = (4 / (np.pi * k) * np.sin(np.pi * k / 2) * np.exp(-((np.pi * k / 2) ** 2) * t)).sum(0)
    assert len(t) > 30
    assert_allclose(passage.survival[-len(t) :], exact, rtol=0.03)
    assert_allclose(passage.survival[-len(t) :], exact, atol=3e-4)


def test_a_flow_that_changes_in_time_gives_a_mean_only_once_little_is_left():
    law = SDE(0, "2*t")  # so that t² is the clock of a plain diffusion
    early, late = (wgf.solve(law, Point(0), CHANNEL, [end]).first_passage() for end in (0.5, 1.9))
    k = np.arange(1, 20001, 2)
    assert np.isnan(early.mean_time) and early.unforeseen > 0.5 and "run longer" in str(early)
    assert late.mean_time == pytest.approx((4 / np.pi**1.5 * np.sin(np.pi * k / 2) / k**2).sum(), abs=2e-4)


def test_walls_by_side_in_two_dimensions_are_second_order():
    def error(cells):
        grid = Grid((0, 1), (0, 2), cells=cells, boundary={"x": ["no-flux", "absorbing"], "y": "absorbing"})
        mode = np.cos(np.pi * grid.mesh[0] / 2) * np.sin(np.pi * grid.mesh[1] / 2)
        result = wgf.solve(SDE([0, 0], [1, 3]), mode, grid, [0.1], FiniteVolume(1e-7), mass="as-given")
        assert_allclose(result.absorbed[-1] / result.absorbed[-1].sum(), [0, 0.25, 0.375, 0.375], atol=1e-3)
        return l1(result, mode * np.exp(-0.1 * np.pi**2))

    assert error(32) < 3e-4
    assert error(16) / error(32) == pytest.approx(4, rel=0.05)


def test_a_porous_medium_drains_at_its_separable_rate():
    """Between absorbing walls the mass of dq/dt = Δq² falls like 1/t."""
    result = wgf.solve(Power(2), "uniform", CHANNEL, [100, 200, 300])
    assert np.diff(1 / result.mass[1:], 2)[0] * result.mass[1] == pytest.approx(0, abs=0.01)
    assert result.mass[1] / result.mass[2] == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize("law", [Entropy(1), SDE([3, "x"], 0.3), FDivergence("forward-kl", "exp(x)"), Power(2)])
@pytest.mark.parametrize("times", [[0.1, 1e3], "steady"])
def test_no_mass_crosses_a_wall_one_cell_thick(law, times):
    grid = Grid((-1, 1), (-1, 1), cells=(41, 30), obstacle="abs(x) < 0.01 or abs(x - 0.58) < 0.02")
    start = ((grid.mesh[0] < 0.5) * (2.0 + np.sign(grid.mesh[0]))) * np.ones(grid.shape)
    result, left = wgf.solve(law, start, grid, times, mass=1), grid.x < 0
    assert not result.density[:, grid.x > 0.58].any() and not result.density[:, ~grid.free].any()
    expected = start[left].sum() / start[grid.free].sum()
    assert_allclose(result.density[:, left].sum((1, 2)) * grid.cell_volume, expected, rtol=1e-12)


def test_a_swirl_round_a_post_has_a_steady_state_that_the_flow_reaches(tmp_path):
    grid = Grid((-4, 4), (-4, 4), cells=64, obstacle=lambda x, y: (x - 1.5) ** 2 + y**2 < 0.3)
    flow = (SDE(["-x - 2*y", "-y + 2*x"], 1), Gaussian([0, 0], 1), grid)
    wgf.solve(*flow, "steady", output=tmp_path / "post.h5")
    steady = wgf.load(tmp_path / "post.h5")
    assert steady.grid == grid and steady.mass[0] == pytest.approx(1, rel=1e-13)
    assert l1(steady, wgf.solve(*flow, [1e20]).density[-1]) < 1e-5


@pytest.mark.parametrize(
    ("domain", "more", "message"),
    [
        ({"boundary": {"x": ["periodic", "absorbing"]}}, {}, "domain.boundary.x: .*both sides"),
        ({"y": [0, 1], "boundary": ["absorbing", "no-flux"]}, {}, "domain.boundary: .*name the axes"),
        ({"boundary": "absorbing"}, {"time": "steady"}, "time: there is no steady state with absorbing walls"),
        ({"boundary": "absorbing"}, {"energy": {"divergence": "neyman", "target": "1"}}, "absorb all mass at once"),
        ({"obstacle": "x^2 - 1"}, {}, "domain.obstacle: .*neither true nor false"),
        ({"obstacle": "x < 9"}, {}, "domain.obstacle: .*every cell"),
        ({"obstacle": "abs(x) < 0.001"}, {}, "domain.obstacle: .*no cell centre"),
        ({"obstacle": "x > 0"}, {"initial": {"point": 1}}, "initial: .*out of the obstacle"),
    ],
)
def test_bad_walls_name_the_key_and_the_remedy(domain, more, message):
    plain = {"domain": {"x": [-3, 3], "cells": 30, **domain}, "energy": {"entropy": 1}, "initial": "1", "time": [1]}
    with pytest.raises(wgf.InputError, match=message):
        wgf.run(plain | more)


def test_first_passage_needs_an_absorbing_wall():
    with pytest.raises(wgf.InputError, match="no wall of this run absorbs"):
        wgf.solve(Entropy(1), "uniform", Grid((0, 1), cells=8), [1]).first_passage()


WELL = Grid((-2, 1), cells=400, boundary={"x": ["no-flux", "absorbing"]})


def escape_time(barrier, start):
    """From the potential barrier (x² - 1)², by the double integral."""
    x = np.linspace(-2, 1, 60_001)
    potential = barrier * (x**2 - 1) ** 2
    behind = cumulative_trapezoid(np.exp(-potential), x, initial=0)
    return np.trapezoid(np.exp(potential[x >= start]) * behind[x >= start], x[x >= start])


@pytest.mark.parametrize("barrier", [20, 55, 70])
def test_the_mean_time_to_cross_any_barrier(barrier):
    grid = WELL.changed(y=(-1, 1), cells=(400, 12))
    law = Entropy(1) + Potential(f"{barrier}*(x^2 - 1)^2 + y^2")
    passage = wgf.solve(law, Gaussian([-1, 0], 0.01), grid, [0.01]).first_passage()
    assert passage.probabilities["x-high"] == pytest.approx(1, abs=1e-12)
    assert passage.mean_time == pytest.approx(escape_time(barrier, -1), rel=5e-3)


@pytest.mark.parametrize("end", [1, 1e7])
def test_a_trapped_remainder_counts_in_the_mean_of_a_flow_that_has_settled(end):
    passage = wgf.solve(Entropy(1) + Potential("15*(x^2 - 1)^2 + (t < 0.1)"), Point(0.5), WELL, [end]).first_passage()
    assert passage.mean_time == pytest.approx(escape_time(15, 0.5), rel=5e-3)


@pytest.mark.parametrize(("law", "end"), [(Entropy(1) + Potential("15*(x^2 - 1)^2 + x*sin(t)/9"), 1), (Power(2), 1e6)])
def test_no_mean_is_guessed_from_a_remainder_that_leaves_ever_more_slowly(law, end):
    passage = wgf.solve(law, Point(0.5), WELL.changed(cells=100), [end]).first_passage()
    assert np.isnan(passage.mean_time) and 0 < passage.unforeseen < 1e-3


def test_an_extended_run_foresees_the_exits_once_its_flow_has_settled(tmp_path):
    flow = (SDE("2*(t < 0.1)", 1), Point(0), CHANNEL)
    early, late = (
        wgf.solve(*flow, [end], output=tmp_path / "a.h5", resume=True).first_passage() for end in (0.05, 0.2)
    )
    assert early.unforeseen > 0.9
    assert late.mean_time == pytest.approx(wgf.solve(*flow, [20]).first_passage().mean_time, rel=2e-4)


def test_the_mean_foreseen_for_kramers_equation_is_that_of_the_whole_flow():
    law = SDE(["y", "-x - y/2"], [0, 0.5])
    grid = Grid((-3, 3), (-5, 5), cells=40, boundary={"x": "absorbing"})
    short, long = (wgf.solve(law, Gaussian([-1.5, 0.3], 0.2), grid, [end]) for end in (0.01, 1e5))
    assert long.mass[-1] < 1e-9
    assert short.first_passage().mean_time == pytest.approx(long.time_inside[-1], rel=1e-3)


def test_mass_that_is_sealed_off_from_the_walls_never_leaves():
    grid = Grid((-2, 2), (-2, 2), cells=24, boundary="absorbing", obstacle="abs(x^2 + y^2 - 1) < 0.5")
    passage = wgf.solve(SDE([0, 0], 1), Point([0, 0]), grid, [1]).first_passage()
    assert passage.mean_time == np.inf
    assert set(passage.probabilities.values()) == {0}
