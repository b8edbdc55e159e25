"""`solve`: its checks, and what it keeps of a method's events."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scripted import LINE, PLANE, TIMES, assert_holds, raising, solve

import wgf
from wgf.driver import room


@pytest.fixture(params=["memory", "file"])
def output(request, tmp_path):
    return tmp_path / "new" / "out.h5" if request.param == "file" else None


@pytest.mark.parametrize("grid", [LINE, PLANE])
def test_events_become_the_result(grid, output):
    seen = []
    result = solve(grid=grid, output=output, progress=lambda t, end: seen.append((t, end)))
    assert_holds(result, TIMES)
    assert (result.status, result.path, result.grid) == ("complete", output, grid)
    assert result.remarks == ["a remark, with ‖signs‖"]
    assert result.energy[0] == np.inf
    assert result.covariance.shape == (5, grid.ndim, grid.ndim)
    assert result.steps["iterations"].tolist() == [1, 2] * 4
    assert seen == [(t, 4) for t in result.steps["t"]] == [(n / 2, 4) for n in range(1, 9)]
    assert hasattr(result, "y") == (grid.ndim == 2)
    assert_holds(pickle.loads(pickle.dumps(result)), TIMES)


@pytest.mark.parametrize("times", [2, [2], (0, 2), np.array([0.0, 2.0])])
def test_time_zero_is_always_stored_once(times):
    assert solve(times=times).t.tolist() == [0, 2]


@pytest.mark.parametrize("times", [[], [0], [-1, 1], [2, 1], [1, 1], [1, np.inf], [np.nan], [[1, 2]], "soon", None])
def test_bad_times_are_refused(times):
    with pytest.raises(wgf.InputError, match="time: expected"):
        solve(times=times)


def test_arguments_of_the_wrong_kind_are_refused():
    with pytest.raises(wgf.InputError, match=r"method: .*wgf\.FiniteVolume\(\)"):
        wgf.solve(wgf.FDivergence(target="uniform"), "uniform", LINE, [1], "finite-volume")
    with pytest.raises(wgf.InputError, match=r"energy: .*wgf\.FDivergence"):
        wgf.solve("hellinger", "uniform", LINE, [1])


def test_a_grid_too_large_for_memory_is_refused(output):
    with pytest.raises(wgf.InputError, match=r"memory.*fewer cells") as caught:
        solve(grid=wgf.Grid(x=(0, 1), y=(0, 1), cells=10**7), output=output)
    assert caught.value.key == ("domain", "cells")


def test_snapshots_count_against_a_containers_memory_only_without_a_file(tmp_path, monkeypatch):
    limits = tmp_path / "unlimited", tmp_path / "limited", tmp_path / "absent"
    limits[0].write_text("max\n")
    limits[1].write_text(f"{20 * LINE.size}\n")
    monkeypatch.setattr(room, "CONTAINER_LIMITS", limits)
    monkeypatch.setattr(room, "_memory_limit", room._memory_limit.__wrapped__)
    with pytest.raises(wgf.InputError, match="give an `output` file"):
        solve()
    assert solve(output=tmp_path / "out.h5").complete


def test_memory_does_not_grow_with_the_snapshots_of_a_file(tmp_path):
    grid = wgf.Grid(x=(0, 1), y=(0, 1), cells=200)
    tracemalloc.start()
    result = solve(grid=grid, times=range(60), output=tmp_path / "out.h5")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result.density.nbytes / 6


def test_late_bad_input_leaves_nothing_behind(tmp_path):
    with pytest.raises(wgf.InputError, match="negative"):
        solve(raising(wgf.InputError("negative")), at=0, output=tmp_path / "new" / "out.h5")
    assert not list(tmp_path.iterdir())


def test_a_solver_failure_keeps_the_snapshots_so_far(output):
    with pytest.raises(wgf.UnfinishedError, match=r"blow-up\nThe snapshots up to t = 2 are in") as caught:
        solve(raising(wgf.SolverError("blow-up")), output=output)
    result = wgf.load(output) if output else caught.value.result
    assert_holds(result, TIMES[:3])
    assert result.status == "failed: blow-up"
    assert result.steps["t"][-1] == 2.5


def test_remarks_on_the_problem_come_first():
    result = wgf.solve(wgf.FDivergence(target="uniform"), wgf.Gaussian(4, 1), LINE, [0.1])
    assert result.remarks[0].startswith("initial: ")


def test_the_recorded_config_runs_again():
    result = wgf.solve(wgf.FDivergence("hellinger", wgf.Gaussian(0, 1)), wgf.Gaussian(1, 0.5), LINE, [0.1, 0.3])
    np.testing.assert_array_equal(wgf.run(result.config).density, result.density)


def test_velocity_and_current_of_a_shifted_gaussian(output):
    """From N(m, 1) toward N(0, 1) the density moves rigidly, at velocity -m."""
    grid = wgf.Grid(x=(-6, 6), y=(-6, 6), cells=(120, 100))
    energy = wgf.FDivergence(target=lambda x, y: np.exp(-(x**2 + y**2) / 2), weight=2)
    result = wgf.solve(energy, wgf.Gaussian([0.5, -0.25], 1), grid, [0.01], output=output)
    np.testing.assert_allclose(result.velocity(0)[50:70, 40:60], np.broadcast_to([-1, 0.5], (20, 20, 2)), rtol=0.01)
    np.testing.assert_allclose(result.current(0).sum((0, 1)) * grid.cell_volume, [-1, 0.5], rtol=0.01)


def test_a_stored_python_generator_gives_the_named_velocity(tmp_path):
    def flow(divergence, **options):
        return wgf.solve(wgf.FDivergence(divergence, wgf.Gaussian(0, 2)), wgf.Gaussian(1, 2), LINE, [0.1], **options)

    flow(lambda r: (np.sqrt(r) - 1) ** 2, output=tmp_path / "out.h5")
    np.testing.assert_allclose(wgf.load(tmp_path / "out.h5").velocity(0), flow("hellinger").velocity(0), rtol=1e-4)


def test_every_public_name_is_there():
    assert all(getattr(wgf, name).__name__ == name for name in wgf.__all__)
    with pytest.raises(AttributeError, match="slove"):
        _ = wgf.slove


def test_numpy_scalars_and_extra_config_are_recorded(tmp_path):
    flow = (wgf.FDivergence(target=np.str_("1 + x")), "uniform", wgf.Grid((0, 1), cells=8), [1])
    wgf.solve(*flow, wgf.FiniteVolume(np.float64(1e-5)), output=tmp_path / "a.h5", config={"note": "mine"})
    config = wgf.load(tmp_path / "a.h5").config
    assert (config["note"], config["solver"]["tolerance"], config["energy"]["target"]) == ("mine", 1e-5, "1 + x")
