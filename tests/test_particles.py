"""Starts, and the samplers that take every divergence, against the grid and against exact laws."""

import numpy as np
import pytest
from exact import DIVERGENCES, GENERATORS, circle_start, circle_target, on_circle
from scipy import ndimage, stats

import wgf
from wgf import FDivergence, Gaussian, Grid, Mixture, Particles, Point, Potential, solve
from wgf.methods.particles.smoothing import smoothed
from wgf.methods.particles.start import draw

COUNT = 40_000
NOISE = 1.95 / np.sqrt(COUNT)  # which the Kolmogorov-Smirnov distance of a true sample passes once in a thousand
LINE = Grid((-7, 7), cells=700)


def distance(sample, faces, masses):
    return stats.ks_1samp(sample, lambda x: np.interp(x, faces, np.r_[0, np.cumsum(masses)] / masses.sum())).statistic


@pytest.mark.parametrize("boundary", ["no-flux", "periodic"])
@pytest.mark.parametrize(
    "density",
    [
        Gaussian(0.8, 0.1),
        Gaussian(4, 0.5),
        Potential("30*(x - 0.3)^2"),
        wgf.Uniform(),
        Mixture([(0.3, Gaussian(-0.5, 1e-3)), (0.7, "x > 0.123")]),
    ],
)
def test_starts_are_drawn_from_the_density_not_from_the_grid(density, boundary):
    points = draw(density, Grid((-1, 1), cells=4, boundary=boundary), COUNT, np.random.default_rng(1))
    masses = np.exp(density.log_cells(Grid((-1, 1), cells=4000, boundary=boundary)))
    assert distance(points[:, 0], np.linspace(-1, 1, 4001), masses) < NOISE
    assert distance(points[:2000, 0], np.linspace(-1, 1, 4001), masses) < 1.95 / np.sqrt(2000)


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize(("sampler", "cells"), [("probability-flow", 700), ("blob", 8)])
def test_every_divergence_between_gaussians(name, sampler, cells):
    """Eight cells could not resolve the flow, so blobs must ignore the grid."""
    flow = (FDivergence(name, Gaussian(0, 1)), Gaussian(2, 0.25))
    result = solve(*flow, Grid((-7, 7), cells=cells), [0.5], Particles(sampler, COUNT, seed=1))
    exact = solve(*flow, LINE, [0.5]).density[-1]
    assert distance(result.particles[-1, :, 0], np.linspace(-7, 7, 701), exact) < (1 + (sampler == "blob")) * NOISE


@pytest.mark.parametrize("name", ["forward-kl", "pearson"])
@pytest.mark.parametrize("sampler", ["probability-flow", "blob"])
def test_across_a_torus(name, sampler):
    grid, faces = (
        Grid((0, 2 * np.pi), (0, 2 * np.pi), cells=(64, 50), boundary="periodic"),
        np.linspace(0, 2 * np.pi, 501),
    )
    flow = (FDivergence(name, lambda x, y: circle_target(x + y)), lambda x, y: circle_start(x + y), grid, [0.15])
    points = solve(*flow, Particles(sampler, COUNT, seed=1)).particles[-1]
    exact = on_circle(GENERATORS[name][1], 0.3)((faces[1:] + faces[:-1]) / 2)
    assert points.min() >= 0 and points.max() <= 2 * np.pi
    assert distance(points.sum(1) % (2 * np.pi), faces, exact) < NOISE


def test_blobs_halt_at_close_snapshots_and_resume_between_steps(tmp_path):
    flow = (FDivergence("hellinger", Gaussian(0, 1)), Gaussian(2, 0.25), LINE, np.linspace(0, 0.5, 61))
    method, path = Particles("blob", 10_000, seed=1), tmp_path / "out.h5"
    result, exact = solve(*flow, method), solve(*flow)
    assert np.abs((result.density - exact.density).cumsum(1)).max() * LINE.cell_volume < 2 * NOISE
    # In the first interval the flow also smooths the noise of the sample.
    np.testing.assert_allclose(np.diff(result.mean[1:, 0]), np.diff(exact.mean[1:, 0]), rtol=0.15)

    def interrupt(t, end):
        if t > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        solve(*flow, method, output=path, progress=interrupt)
    np.testing.assert_array_equal(solve(*flow, method, output=path, resume=True).particles, result.particles)


@pytest.mark.parametrize("widths", [(2.0, 3.5), (7.3, 50.0)])
def test_smoothing_is_nearly_gaussian_at_walls_and_seams(widths):
    grid = Grid((0, 61), (0, 40), cells=(61, 40), boundary={"y": "periodic"})
    values = np.zeros(grid.shape)
    values[1, 38], values[30, 20] = 1, 2
    found, exact = (
        smoothed(values, grid, np.array(widths)),
        ndimage.gaussian_filter(values, widths, mode=["reflect", "wrap"]),
    )
    assert found.min() >= 0 and found.sum() == pytest.approx(3, rel=1e-12)
    assert np.abs(found - exact).sum() < 0.06 * 3


def test_probability_flow_follows_the_exact_paths():
    """Between Gaussians with the same axes, each path is an affine function of its start."""
    grid, variances = Grid((-6, 6), (-6, 6), cells=200), np.array([1, 0.5])
    flow = (FDivergence(target=Gaussian([0, 0], variances)), Gaussian([2, -1], 0.25), grid, [0.7])
    first, last = solve(*flow, Particles("probability-flow", 2000, seed=1)).particles
    decay = np.exp(-0.7 / variances)
    exact = decay * [2, -1] + (first - [2, -1]) * np.sqrt((variances + (0.25 - variances) * decay**2) / 0.25)
    assert np.abs(last - exact).mean() < 3e-3


@pytest.mark.parametrize("sampler", ["probability-flow", "blob"])
def test_a_point_mass_spreads_between_walls_in_si_units(sampler):
    grid = Grid((0, 1e-6), cells=500)
    flow = (FDivergence("hellinger", Potential("3e6*x"), weight=1e-12), Point(8e-7), grid, [0.05])
    result = solve(*flow, Particles(sampler, COUNT, seed=1))
    assert distance(result.particles[-1, :, 0], np.linspace(0, 1e-6, 501), solve(*flow).density[-1]) < 2 * NOISE
    assert result.particles.min() >= 0 and result.particles.max() <= 1e-6


def test_diagnostics_estimate_those_of_the_grid():
    flow = (FDivergence("hellinger", Gaussian(0, 1)), Gaussian(2, 0.25), LINE, [0.5])
    result, exact = solve(*flow, Particles(count=COUNT, seed=1)), solve(*flow)
    assert result.mass == pytest.approx(1) and LINE.integrate(result.density[-1]) == pytest.approx(1)
    assert result.mean[-1] == pytest.approx(result.particles[-1].mean(0))
    assert result.covariance[-1, 0, 0] == pytest.approx(result.particles[-1].var())
    for name, slack in (("energy", 0.03), ("l1_to_target", 0.03), ("dissipation", 0.15)):
        assert getattr(result, name)[-1] == pytest.approx(getattr(exact, name)[-1], rel=slack)


@pytest.mark.parametrize("sampler", ["probability-flow", "blob"])
def test_a_drawn_seed_is_recorded_and_repeats_the_run(sampler):
    flow = (FDivergence("pearson", Gaussian(0, 1)), Gaussian(0.5, 0.5), LINE, [0.1])
    first, second = (solve(*flow, Particles(sampler, 500)) for _ in range(2))
    assert not np.array_equal(first.particles, second.particles)
    assert np.array_equal(wgf.run(first.config).particles, first.particles)


@pytest.mark.parametrize(
    ("options", "clue"),
    [
        ({"sampler": "langevin"}, "probability-flow or blob"),
        ({"sampler": "MALA"}, "probability-flow or blob"),
        ({"sampler": "blobs"}, "Did you mean 'blob'"),
        ({"count": 0}, "count"),
        ({"seed": 1.5}, "seed"),
        ({"step": -1}, "step"),
    ],
)
def test_bad_options(options, clue):
    with pytest.raises(wgf.InputError, match=clue):
        solve(FDivergence("hellinger", "uniform"), "uniform", LINE, [1], Particles(**options))
