"""The Fisher-Rao flow, alone and beside the Wasserstein flow."""

import numpy as np
import pytest
from exact import DIVERGENCES, GENERATORS, assert_guarantees, gaussian, l1
from scipy.integrate import solve_ivp

import wgf
from wgf import FDivergence, Gaussian, Grid, Potential
from wgf.frontend import examples

MIXED = {"wasserstein": 1, "fisher-rao": 1}


def unit(values, grid):
    return values / grid.integrate(values)


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize("ndim", [1, 2])
def test_every_divergence_follows_its_replicator_equation(name, ndim):
    grid = Grid(*[(-2, 2)] * ndim, cells=60 if ndim == 1 else [8, 9])
    p, start = (unit(gaussian(grid.mesh, mean, cov), grid).ravel() for mean, cov in ((0, 1), (0.7, 0.6)))

    def rate(t, q):
        variation = GENERATORS[name][1](p / q)
        return -q * (variation - np.average(variation, weights=q))

    exact = solve_ivp(rate, (0, 1), start, "Radau", [1], rtol=1e-9, atol=1e-14).y.reshape(grid.shape)
    flow = (FDivergence(name, p.reshape(grid.shape)), start.reshape(grid.shape), grid, [1])
    for geometry in ("fisher-rao", {"wasserstein": 1e-9, "fisher-rao": 1}):
        result = wgf.solve(*flow, geometry=geometry)
        assert l1(result, exact) < 1e-4
        assert_guarantees(result)


def test_a_tail_below_double_precision_grows_to_be_the_peak():
    grid = Grid((-6, 6), cells=2000)
    result = wgf.solve(FDivergence(target=Gaussian(0, 1)), Gaussian(2, 1e-3), grid, [8], geometry="fisher-rao")
    precision = 1 + 999 * np.exp(-8)
    assert result.density[0, 1000] == 0
    assert l1(result, gaussian(grid.mesh, 2000 * np.exp(-8) / precision, 1 / precision)) < 1e-4


def test_forward_kl_fills_empty_cells_and_reverse_kl_says_that_it_cannot():
    grid = Grid((-5, 5), cells=100)
    forward, reverse = (
        wgf.solve(FDivergence(name, Gaussian(0, 1)), "abs(x - 1) < 1", grid, [1], geometry="fisher-rao")
        for name in ("forward-kl", "reverse-kl")
    )
    assert l1(forward, forward.target + (forward.density[0] - forward.target) / np.e) < 1e-4
    assert not reverse.density[-1, grid.x < 0].any() and "never fills" in reverse.remarks[0]


@pytest.mark.parametrize(("a", "mean"), [(1, 2), (0.01, 7)])
def test_the_mixed_flow_keeps_a_gaussian(a, mean):
    """From far out and with little diffusion, the answer hangs on tails of e^-100."""

    def rate(t, state):
        m, v = state
        return [-(a + v) * m, (2 * a + v) * (1 - v)]

    grid = Grid((-6, 11), cells=1200)
    exact = solve_ivp(rate, (0, 3), [mean, 0.25], t_eval=[3], rtol=1e-10).y[:, 0]
    geometry = {"wasserstein": a, "fisher-rao": 1}
    result = wgf.solve(FDivergence(target=Gaussian(0, 1)), Gaussian(mean, 0.25), grid, [3], geometry=geometry)
    assert l1(result, gaussian(grid.mesh, *exact)) < 1e-3


@pytest.mark.parametrize("name", DIVERGENCES)
def test_the_mixed_flow_keeps_the_guarantees_on_gaussian_tails(name):
    grid = Grid((-6, 6), (-6, 6), cells=(40, 33))
    result = wgf.solve(FDivergence(name, Gaussian([0, 0], 1)), Gaussian([2, 0], 0.5), grid, [1, 200], geometry=MIXED)
    assert_guarantees(result)
    assert result.l1_to_target[-1] < 1e-9 and result.target_energy == 0


def test_the_mixed_flow_crosses_a_barrier_that_stalls_the_wasserstein_flow(tmp_path):
    path = tmp_path / "barrier.yaml"
    path.write_text(examples.text("barrier"))
    assert wgf.run(path).l1_to_target[-1] < 0.01
    assert wgf.run(path, overrides={"geometry": "wasserstein"}).l1_to_target[-1] > 0.99


def test_the_time_of_a_crossing_does_not_depend_on_the_tolerance():
    flow = (FDivergence(target=Potential("30*(x^2 - 1)^2")), Gaussian(-1, 0.01), Grid((-2, 2), cells=100), [3, 4])
    result, fine = (wgf.solve(*flow, wgf.FiniteVolume(tolerance), geometry=MIXED) for tolerance in (1e-4, 3e-6))
    assert 0.2 < result.l1_to_target[1] < 0.9
    assert max(l1(result, fine.density[k], k) for k in (1, 2)) < 1e-4
