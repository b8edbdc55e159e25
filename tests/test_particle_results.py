"""Particles in a result: in memory, in the file, in the summary and in figures."""

import tracemalloc

import h5py
import matplotlib.pyplot as plt
import netCDF4
import numpy as np
import pytest
import xarray

import wgf
from wgf.frontend import reports

LINE = wgf.Grid(x=(-5, 5), cells=40)
PLANE = wgf.Grid(x=(-5, 5), y=(-4, 4), cells=(40, 30))


def run(grid=PLANE, sampler=None, count=2000, times=(0.1, 0.3), **options):
    energy = wgf.FDivergence(target=wgf.Gaussian([0] * grid.ndim, 1))
    start = wgf.Gaussian([2] * grid.ndim, 0.25)
    return wgf.solve(energy, start, grid, times, wgf.Particles(sampler, count, seed=5), **options)


@pytest.mark.parametrize("grid", [LINE, PLANE])
def test_each_snapshot_keeps_its_own_particles(grid, tmp_path):
    held, stored = run(grid), run(grid, output=tmp_path / "a.h5")
    assert held.particles.shape == (3, 2000, grid.ndim)
    np.testing.assert_allclose(held.particles.mean(1), held.mean, rtol=1e-12)
    assert (np.diff(held.mean, axis=0) < 0).all()
    np.testing.assert_array_equal(stored.particles, held.particles)


def test_other_readers_open_them(tmp_path):
    path = tmp_path / "a.h5"
    particles = run(output=path).particles
    with h5py.File(path) as file:
        np.testing.assert_array_equal(file["particles"], particles)
    with netCDF4.Dataset(path) as file:
        np.testing.assert_array_equal(file["particles"][:], particles)
    with xarray.open_dataset(path) as data:
        assert data.particles.dims == ("t", "particle", "axis")
        np.testing.assert_array_equal(data.particles.sel(t=0.1), particles[1])


def test_a_file_is_written_and_read_without_holding_its_particles(tmp_path):
    def peak(snapshots):
        tracemalloc.start()
        result = run(count=50_000, times=np.linspace(0, 0.01, snapshots), output=tmp_path / f"{snapshots}.h5")
        assert wgf.load(result.path).particles.shape == (snapshots, 50_000, 2)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    run()
    assert peak(61) < peak(2) + 2 * 50_000 * 16


def test_too_many_particles_are_refused():
    with pytest.raises(wgf.InputError, match=r"solver\.count: .* particles need .* use fewer particles"):
        run(count=10**13)
    with pytest.raises(wgf.InputError, match="store fewer snapshots"):
        run(count=10**6, times=np.linspace(0, 1, 10**6))


def test_the_record_of_an_unseeded_experiment_runs_again(tmp_path):
    experiment = {"domain": LINE.describe(), "energy": {"target": "exp(-x^2)"}, "initial": "uniform", "time": [0.1]}
    first = wgf.run(experiment | {"solver": {"method": "particles", "count": 500}}, tmp_path / "a.h5")
    assert f"500 by langevin, seed {first.config['solver']['seed']}\n" in reports.details(first)
    np.testing.assert_array_equal(wgf.run(first.config).particles, first.particles)


def test_the_summary_gives_the_acceptance_rate_over_time():
    result = run(sampler="mala")
    assert "2,000 by mala, seed 5, acceptance rate " in reports.summary(result)
    result.steps = {"t": np.array([1.0, 4.0]), "acceptance": np.array([0.5, 0.9])}
    assert "acceptance rate 80.00%" in reports.summary(result)


def test_figures_show_the_particles():
    for grid in (PLANE, LINE):
        result = run(grid)
        figure, ax = plt.subplots()
        result.plot("density", ax=ax, snapshots=1)
        marks = ax.collections[0].get_offsets() if grid is PLANE else np.array(ax.collections[-1].get_segments())[:, 0]
        assert 100 <= len(marks) < 2000
        np.testing.assert_array_equal(marks[:, : grid.ndim], result.particles[1, : len(marks)])
        plt.close(figure)
