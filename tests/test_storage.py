"""The result file: who can read it, and what is left of it when a run is cut short."""

import io
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
from ruamel.yaml import YAML
from scripted import LINE, PLANE, TIMES, assert_holds, raising, solve

import wgf
from wgf.results import storage


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.h5"


@contextmanager
def file_size_limit():
    """Gives a function that sets a limit on the size of files, which ends with the block."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        yield lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def assert_opens_unfinished(path, times):
    result = wgf.load(path)
    assert_holds(result, times)
    assert not result.complete
    with h5py.File(path) as file, xarray.open_dataset(path) as data:
        assert file.attrs["status"] == data.status == result.status
        np.testing.assert_array_equal(data.density[: len(times)], result.density)
        assert np.isnan(data.t[len(times) :]).all()


@pytest.mark.parametrize("grid", [LINE, PLANE])
def test_h5py_xarray_and_netcdf4_read_the_layout(grid, path):
    space = ("x", "y")[: grid.ndim]
    result = wgf.solve(wgf.FDivergence("hellinger", "exp(-x^2)"), "uniform", grid, [0.01, 0.02], output=path)
    with h5py.File(path) as file:
        assert (file.attrs["format_version"], file.attrs["status"]) == (1, "complete")
        assert file.attrs["wgf_version"] == wgf.__version__
        assert YAML(typ="safe").load(file.attrs["config"])["energy"]["divergence"] == "hellinger"
        assert [dimension[0].name for dimension in file["density"].dims] == [f"/{name}" for name in ("t", *space)]
        for name in ("t", *space, "density", "target", "mass", "mean", "covariance", "energy", "dissipation"):
            np.testing.assert_array_equal(file[name], getattr(result, name))
    with xarray.open_dataset(path) as data, xarray.open_dataset(path, group="steps") as steps:
        assert (data.density.dims, data.target.dims, data.kl_to_target.dims) == (("t", *space), space, ("t",))
        assert data.covariance.dims == ("t", "axis", "other_axis")
        np.testing.assert_array_equal(data.density.sel(t=0.02), result.density[-1])
        np.testing.assert_array_equal(steps.energy, result.steps["energy"])
    with netCDF4.Dataset(path) as data:
        np.testing.assert_array_equal(data["l1_to_target"][:], result.l1_to_target)
        assert data["steps/t"][-1] == 0.02


def test_a_run_can_be_read_while_it_goes(path):
    assert solve(lambda: assert_opens_unfinished(path, TIMES[:3]), output=path).complete


def test_an_interrupt_keeps_the_snapshots(path):
    with pytest.raises(KeyboardInterrupt) as caught:
        solve(raising(KeyboardInterrupt()), output=path)
    assert str(path) in caught.value.__notes__[0]
    assert wgf.load(path).status == "interrupted"
    assert_opens_unfinished(path, TIMES[:3])


def test_a_kill_keeps_the_snapshots(path):
    script = "import signal, sys, scripted; scripted.solve(lambda: signal.raise_signal(9), output=sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", script, path], cwd=Path(__file__).parent, timeout=120)
    assert done.returncode == -signal.SIGKILL
    assert_opens_unfinished(path, TIMES[:3])


@pytest.mark.parametrize("grid", [LINE, PLANE])
def test_a_kill_after_any_write_of_the_conclusion_keeps_the_snapshots(grid, path):
    stages = []

    class Watched(io.BytesIO):
        def write(self, data):
            count = super().write(data)
            stages.append(self.getvalue())
            return count

    unfinished = []
    flow = wgf.FDivergence(target="exp(-x^2)"), "uniform", grid, [0.1]
    whole = wgf.solve(*flow, output=path, progress=lambda *_: unfinished.append(path.read_bytes()))
    steps = {name: np.arange(900.0) for name in ("t", "energy", "error", "iterations")}
    storage.conclude(Watched(unfinished[0]), steps, ["a long remark" * 50] * 9, "interrupted")
    for number, stage in enumerate(stages):
        path.with_stem(str(number)).write_bytes(stage)
        np.testing.assert_array_equal(wgf.load(path.with_stem(str(number))).density, whole.density[:1])
    assert wgf.load(path.with_stem(str(number))).status == "interrupted"


def test_a_disk_that_fills_within_a_snapshot_keeps_those_before(path):
    def fill():
        with h5py.File(path) as file:
            limit(file["density"].id.get_offset() + int(3.5 * 8 * PLANE.size))

    with file_size_limit() as limit, pytest.raises(wgf.SolverError, match=r"cannot write .*\n.*up to t = \d"):
        solve(fill, grid=PLANE, output=path)
    assert_opens_unfinished(path, TIMES[:3])


def test_a_disk_that_fills_at_the_very_end_keeps_every_snapshot(path):
    with file_size_limit() as limit, pytest.raises(wgf.SolverError, match="cannot write"):
        solve(lambda: limit(path.stat().st_size + 100), at=-1, output=path)
    assert_opens_unfinished(path, TIMES)


@pytest.mark.parametrize("size", [0, 3000, 30_000, 70_000])
def test_a_disk_that_is_full_from_the_start_leaves_nothing(path, size):
    with file_size_limit() as limit, pytest.raises(wgf.InputError, match="cannot write"):
        limit(size)
        solve(grid=PLANE, output=path)
    assert not list(path.parent.iterdir())


def test_a_result_too_large_for_its_disk_is_refused(path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(wgf.InputError, match="GB free"):
        solve(output=path)


def test_unusable_outputs_are_refused_before_the_run(path):
    path.write_text("mine")
    (folder := path.with_name("folder.h5")).mkdir()
    for output, clue in (
        (path, "--force"),
        (folder, "not a file"),
        (path.parent, "name it .*result.h5"),
        (path / "below.h5", "cannot write"),
    ):
        with pytest.raises(wgf.InputError, match=clue):
            solve(raising(AssertionError("the run began")), at=0, output=output)
    assert path.read_text() == "mine"


def test_force_does_not_replace_a_file_of_another_kind(path):
    (table := path.with_suffix(".csv")).write_text("1,2")
    with pytest.raises(wgf.InputError, match=f"name it .*{path.name}"):
        wgf.solve(wgf.Entropy(), "uniform", wgf.Grid((0, 1), cells=8), [1], output=table, force=True)
    assert table.read_text() == "1,2"


def test_an_output_that_appears_meanwhile_is_kept(path):
    with pytest.raises(wgf.InputError, match="exists"):
        solve(lambda: path.write_text("mine"), at=0, output=path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["mine"]


def test_force_keeps_the_old_result_until_the_new_one_is_whole(path):
    solve(times=[7], output=path)
    with pytest.raises(wgf.UnfinishedError) as caught:
        solve(raising(wgf.SolverError("blow-up")), output=path, force=True)
    assert_holds(wgf.load(path), [0, 7])
    assert str(caught.value.result.path) in str(caught.value)
    assert_opens_unfinished(caught.value.result.path, TIMES[:3])


def test_a_rerun_neither_waits_for_readers_nor_spoils_them(path):
    old = solve(times=[7], output=path)
    with h5py.File(path) as held:
        new = solve(output=path, force=True)
        assert held["density"][-1, 0] == 8
    assert_holds(old, [0, 7])
    assert_holds(new, TIMES)
    assert list(path.parent.iterdir()) == [path]


def test_force_writes_through_a_link(path):
    solve(times=[7], output=path)
    path.with_stem("link").symlink_to(path)
    solve(output=path.with_stem("link"), force=True)
    assert_holds(wgf.load(path), TIMES)


def test_a_compressed_copy_loads(path):
    solve(output=path)
    with h5py.File(path, "r+") as file:
        values = file["density"][()]
        file["density"].dims[0].detach_scale(file["t"])
        del file["density"]
        file.create_dataset("density", data=values, compression="gzip").dims[0].attach_scale(file["t"])
    assert_holds(wgf.load(path), TIMES)


def test_other_files_are_refused(path):
    with pytest.raises(wgf.InputError, match="cannot read") as caught:
        wgf.load(path)
    assert str(path) in str(caught.value)
    solve(output=path)
    whole = path.read_bytes()
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(wgf.InputError, match=r"format 2.*upgrade"):
        wgf.load(path)
    h5py.File(path, "w").close()
    for content in (path.read_bytes(), b"", b"domain: {}", whole[: len(whole) // 2]):
        path.write_bytes(content)
        with pytest.raises(wgf.InputError, match="not a wgf result"):
            wgf.load(path)
