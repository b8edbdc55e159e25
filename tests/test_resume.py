"""Going on with a run: after a kill at any moment, or to a later end."""

import io
import shutil
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scripted import LINE, TIMES, assert_holds, raising, solve

import wgf
from wgf.frontend.cli.running import run as command
from wgf.frontend.experiment import read
from wgf.results.storage import as_yaml

BASE = {
    "domain": {"x": [-5, 5], "cells": 48},
    "energy": {"divergence": "reverse-kl", "target": {"potential": "x^2/2"}},
    "initial": {"gaussian": {"mean": 1, "cov": 0.3}},
    "time": {"end": 1, "snapshots": 5},
}
FLOWS = {
    "linear": {},
    "nonlinear": {
        "domain": {"x": [-3, 3], "cells": 12},
        "energy": BASE["energy"] | {"divergence": "hellinger"},
        "initial": "2 + sin(x)",
    },
    "reduced": {"domain": {"x": [-5, 5], "cells": 12}, "energy": {"entropy": 0.5, "potential": "x^2/2"}, "mass": 3},
    "front": {"energy": {"power": {"m": 2}, "potential": "x^2/2"}},
    "interaction": {"energy": {"entropy": 0.5, "interaction": "r^2/2"}},
    "split": {"energy": BASE["energy"] | {"divergence": "forward-kl", "interaction": "r^2/4"}},
    "driven exit": {
        "domain": {"x": [-3, 3], "cells": 48, "boundary": "absorbing"},
        "energy": None,
        "sde": {"drift": "2*sin(3*t) - x", "diffusion": 1},
        "initial": {"gaussian": {"mean": 0, "cov": 0.15}},
    },
    # At the joint the density at the target's peak is below 1e-400.
    "faint tails": {
        "geometry": "fisher-rao",
        "initial": {"gaussian": {"mean": 4, "cov": 0.002}},
        "time": {"end": 12, "snapshots": [0.5, 1, 8]},
    },
}
SOLVERS = {
    "finite-volume": {"method": "finite-volume"},
    "spectral": {"method": "spectral"},
    "jko": {"method": "jko", "step": 0.125},
    "jko 2": {"method": "jko", "step": 0.125, "order": 2},
    **{
        sampler: {"method": "particles", "sampler": sampler, "count": 500, "seed": 1}
        for sampler in ("langevin", "mala", "blob", "probability-flow")
    },
}
# With the L1 distance that is allowed between a resumed run and a whole one.
GRID_CASES = [
    *(("finite-volume", flow, 1e-4) for flow in FLOWS),
    *(("spectral", flow, 1e-8) for flow in ("linear", "nonlinear", "reduced", "driven exit")),
    *((order, flow, 1e-10) for order in ("jko", "jko 2") for flow in ("nonlinear", "reduced", "interaction")),
]
PARTICLE_CASES = [
    *(("langevin", flow) for flow in ("linear", "interaction", "driven exit")),
    *(("blob", flow) for flow in ("nonlinear", "front", "split")),
    ("mala", "reduced"),
    ("probability-flow", "nonlinear"),
]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.h5"


def experiment(solver="finite-volume", flow="linear", **changes):
    return {key: value for key, value in (BASE | FLOWS[flow] | {"solver": SOLVERS[solver]} | changes).items() if value}


def whole_and_killed(config, path, rows=3):
    """A whole run. At `path` is what a kill would have left of it once it had so many rows."""
    source = path.with_stem("whole")

    def copy(t, end):
        if not path.exists() and source.exists() and t > times[rows - 1]:
            shutil.copy(source, path)

    times = read(config).times
    whole = wgf.run(config, source, progress=copy)
    assert len(wgf.load(path).t) == rows
    return whole


def resumed(config, path):
    """The result, once it is seen to have kept the old rows and not to have made them again."""
    old, seen = wgf.load(path), []
    result = wgf.run(config, path, resume=True, progress=lambda t, end: seen.append(t))
    assert result.complete and min(seen) >= old.t[-1]
    for name, values in old.series.items():
        assert_array_equal(result.series[name][: len(values)], values)
    assert (np.diff(result.steps["t"]) > 0).all() and np.isin(result.t[1:], result.steps["t"]).all()
    return result


def l1(a, b):
    return np.abs(a.density - b.density).sum(1).max() * a.grid.cell_volume


def assert_identical(a, b):
    assert (a.status, a.remarks, a.config) == (b.status, b.remarks, b.config)
    np.testing.assert_equal((a.series, a.steps), (b.series, b.steps))


@pytest.mark.parametrize(("solver", "flow", "tolerance"), GRID_CASES)
def test_a_killed_run_on_a_grid_ends_as_a_whole_one(solver, flow, tolerance, path):
    config = experiment(solver, flow)
    whole = whole_and_killed(config, path)
    result = resumed(config, path)
    assert l1(result, whole) < tolerance
    assert (result.remarks, result.config) == (whole.remarks, whole.config)
    if flow == "driven exit":
        assert_allclose(result.absorbed, whole.absorbed, atol=tolerance)
        assert_allclose(result.time_inside, whole.time_inside, atol=tolerance)
        assert (np.diff(result.first_passage().survival) < tolerance).all()
    else:
        assert_allclose(result.energy[1:], whole.energy[1:], atol=10 * tolerance)
        assert (np.diff(result.steps.get("energy", result.energy)) <= 0).all()


@pytest.mark.parametrize(("sampler", "flow"), PARTICLE_CASES)
def test_killed_particles_make_the_very_same_moves(sampler, flow, path):
    config = experiment(sampler, flow)
    whole = whole_and_killed(config, path)
    assert_identical(resumed(config, path), whole)


def test_particles_that_ride_a_general_flow_keep_their_paths(path):
    config = experiment("probability-flow", "interaction")
    whole = whole_and_killed(config, path)
    assert np.array_equal(resumed(config, path).particles, whole.particles)


@pytest.mark.parametrize(
    ("solver", "tolerance"), [("finite-volume", 1e-4), ("spectral", 1e-8), ("jko 2", 1e-10), ("langevin", 1e-10)]
)
def test_a_finished_run_is_extended_again_and_again(solver, tolerance, path):
    def until(end):
        config = experiment(solver, time={"end": end, "snapshots": 2 * end + 1})
        return config | {"solver": config["solver"] | ({"step": 0.05} if solver == "langevin" else {})}

    wgf.run(until(1), path)
    for end in range(2, 6):
        result = resumed(until(end), path)
    assert l1(result, wgf.run(until(5))) < tolerance
    assert result.config["time"] == {"end": 5, "snapshots": 11}


def test_an_extension_keeps_the_tolerance_where_old_errors_grow(path):
    ring = {"x": [0, "2*pi"], "cells": 32, "boundary": "periodic"}
    config = experiment(
        domain=ring, energy={"entropy": 0.2, "interaction": "-cos(x)"}, initial="1 + cos(x)/1e4", mass=1
    )
    wgf.run(config | {"time": {"end": 15, "snapshots": 2}}, path)
    config["time"] = {"end": 30, "snapshots": 3}
    exact = wgf.run(config | {"solver": {"tolerance": 1e-7}})
    assert l1(resumed(config, path), exact) < 1e-4


def test_an_extension_adds_its_own_times_after_the_old_ones(path):
    wgf.run(experiment(), path)
    later = experiment(time={"end": 3, "snapshots": 5})
    result = resumed(later, path)
    assert result.t.tolist() == result.config["time"]["snapshots"] == [0, 0.25, 0.5, 0.75, 1, 1.5, 2.25, 3]
    for same in (later, result.config):
        assert_identical(wgf.run(same, path, resume=True, progress=pytest.fail), result)
    with xarray.open_dataset(path) as data, netCDF4.Dataset(path) as other:
        assert_array_equal(data.density, result.density)
        assert_array_equal(other["steps/t"][:], result.steps["t"])
    assert list(path.parent.iterdir()) == [path]


def test_first_passage_counts_the_time_before_an_extension(path):
    """Brownian motion with D = 1 leaves (-3, 3) from x after (9 - x²)/2 on average."""
    config = experiment(flow="driven exit", sde={"drift": 0, "diffusion": 1})
    wgf.run(config, path)
    passage = resumed(config | {"time": {"end": 9}}, path).first_passage()
    assert passage.mean_time == pytest.approx((9 - 0.15) / 2, rel=1e-3)
    assert passage.t[1] < 0.01


def test_a_drawn_seed_is_taken_from_the_result(path):
    config = experiment() | {"solver": {"method": "particles", "count": 100}}
    whole = whole_and_killed(config, path)
    with pytest.raises(wgf.InputError, match=r"solver\.seed"):
        wgf.run(config, path, resume=True, overrides={"solver.seed": whole.config["solver"]["seed"] + 1})
    assert_identical(resumed(config, path), whole)


@pytest.mark.parametrize("end", [1, 2])
def test_lost_checkpoints_are_made_again(end, path):
    config = experiment("langevin", "driven exit")
    whole_and_killed(config, path, rows=4)
    damaged = shutil.copy(path, path.with_stem("damaged"))
    with h5py.File(damaged) as file:
        log = file["checkpoint"].attrs["log"]
    damaged.write_bytes(damaged.read_bytes()[:log])
    config["time"] = {"end": end, "snapshots": 5}
    assert_identical(wgf.run(config, damaged, resume=True), resumed(config, path))


def stages_of(run, folder, monkeypatch):
    """The files in the folder at each moment of a run: after any write, and halfway through one that appends."""
    stages, plain = [], Path.open

    def look():
        stage = {file.name: file.read_bytes() for file in folder.iterdir()}
        if stage not in stages[-1:]:
            stages.append(stage)

    class Watched(io.FileIO):
        def write(self, data):
            data = bytes(data)
            cut = len(data) // 2 if self.tell() == (folder / "out.h5").stat().st_size else 0
            for part in (data[:cut], data[cut:]):
                super().write(part)
                look()
            return len(data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda at, mode="r", **more: (Watched if "x" in mode else plain)(at, mode, **more))
        run()
    return stages


def test_a_kill_at_any_write_of_an_extension_loses_nothing(path, monkeypatch):
    """That is: while the old rows are copied, within a checkpoint or a row, and during the conclusion."""
    solve(times=TIMES[:3], output=path)
    stages = stages_of(lambda: solve(output=path, resume=True), path.parent, monkeypatch)
    whole = wgf.load(path)
    copying = [stage for stage in stages if len(stage) > 1]
    assert len({stage["out.h5"] for stage in copying}) == 1 and len(stages) - len(copying) > 20
    for number, stage in enumerate(copying[::20] + stages[len(copying) :]):
        (folder := path.parent / str(number)).mkdir()
        for name, content in stage.items():
            (folder / name).write_bytes(content)
        assert len(wgf.load(folder / path.name).t) >= 3
        assert_identical(solve(output=folder / path.name, resume=True), whole)
        assert [file.name for file in folder.iterdir()] == [path.name]
    assert whole.steps["t"].tolist() == [n / 2 for n in range(1, 9)]


def test_a_running_process_is_left_alone_until_it_is_killed(path):
    script = "import sys, scripted; scripted.solve(lambda: input('waiting\\n'), output=sys.argv[1])"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, path], cwd=Path(__file__).parent, **pipes) as process:
        process.stdout.readline()
        for force in (False, True):
            with pytest.raises(wgf.InputError, match=f"process {process.pid} is still writing"):
                solve(output=path, resume=True, force=force)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    assert_holds(solve(raising(AssertionError("it began again")), at=2, output=path, resume=True), TIMES)


@pytest.mark.parametrize("at", [1, 3, -1])
def test_an_interrupted_run_goes_on(at, path):
    with pytest.raises(KeyboardInterrupt) as caught:
        solve(raising(KeyboardInterrupt()), at=at, output=path)
    assert "--resume" in caught.value.__notes__[0]
    assert_identical(solve(output=path, resume=True), solve())


def test_an_extension_that_fails_at_once_leaves_the_result_complete(path):
    solve(times=TIMES[:3], output=path)
    before = path.read_bytes()
    with pytest.raises(wgf.UnfinishedError, match=r"stuck\nThe snapshots up to t = 2"):
        solve(raising(wgf.SolverError("stuck")), output=path, resume=True)
    assert path.read_bytes() == before


def test_a_blow_up_stays_one(path):
    config = experiment(energy={"entropy": 0.1, "interaction": "log(r)"}, time={"end": 2, "snapshots": 21})
    kept = []
    for resume in (False, True):
        with pytest.raises(wgf.UnfinishedError, match="blow-up at t = ") as caught:
            wgf.run(config, path, resume=resume)
        kept.append(caught.value.result.t.tolist())
    assert kept[0] == kept[1] and len(kept[0]) > 1


@pytest.mark.parametrize(
    ("change", "clue"),
    [
        ({"domain.cells": 50}, r"domain\.cells: .*with \[48\], and this experiment has \[50\]"),
        ({"energy.divergence": "pearson"}, r"energy\.divergence: .*'reverse-kl'.*'pearson'"),
        ({"mass": 2}, r"mass: .*no value.*2"),
        ({"solver.method": "spectral"}, r"solver\.method: .*'finite-volume'.*'spectral'"),
        ({"solver.tolerance": 1e-5, "time.end": 2}, r"solver\.tolerance: .*0\.0001.*1e-05"),
        ({"time.snapshots": 3}, r"time\.snapshots: .*5 at .*3 at"),
        ({"time.end": 0.5}, r"time\.end: .*with 1, .*earlier, at 0\.5"),
        ({"time": "steady"}, r"time: .*the end 1.*steady"),
    ],
)
def test_another_experiment_is_refused(change, clue, path):
    wgf.run(experiment(), path)
    before = path.read_bytes()
    with pytest.raises(wgf.InputError, match=f"{clue}.*--force"):
        wgf.run(experiment(), path, resume=True, overrides=change)
    assert path.read_bytes() == before


def test_a_parameter_may_set_the_end_but_not_change_the_flow(path):
    config = experiment(parameters={"T": 1, "a": 1}, time={"end": "T"}, energy={"entropy": 1, "potential": "a*x^2"})
    wgf.run(config, path)
    with pytest.raises(wgf.InputError, match=r"parameters\.a: "):
        wgf.run(config, path, resume=True, overrides={"parameters.a": 2})
    assert wgf.run(config, path, resume=True, overrides={"parameters.T": 2}).t[-1] == 2


def test_a_table_that_has_changed_is_refused(path):
    table, x = path.with_name("well.csv"), np.linspace(-5, 5, 21)
    config = experiment(tables={"U": str(table)}, energy={"entropy": 1, "potential": "U(x)"})
    np.savetxt(table, np.c_[x, x**2], delimiter=",")
    wgf.run(config, path)
    np.savetxt(table, np.c_[x, x**2 + 1e-3 * (x == 4)], delimiter=",")
    with pytest.raises(wgf.InputError, match=r"energy\.potential: .*has changed"):
        wgf.run(config, path, resume=True)


@pytest.mark.parametrize(
    ("key", "flow"),
    [
        ("initial", lambda a: (wgf.Entropy(1), np.linspace(1, a, LINE.size))),
        ("energy.target", lambda a: (wgf.FDivergence(target=lambda x: np.exp(-a * x**2)), "uniform")),
        ("energy.divergence", lambda a: (wgf.FDivergence(lambda r: a * (r - 1) ** 2, "2 + sin(x)"), "uniform")),
        ("energy.interaction", lambda a: (wgf.Entropy(1) + wgf.Interaction(lambda r: a * r**2 / 9), "uniform")),
        ("sde.drift", lambda a: (wgf.SDE(lambda x, t: -a * t * x, 1), "uniform")),
    ],
)
def test_an_array_or_a_function_that_has_changed_is_refused(key, flow, path):
    wgf.solve(*flow(2), LINE, [0.01], output=path)
    with pytest.raises(wgf.InputError, match=f"{key}: .*has changed"):
        wgf.solve(*flow(2.001), LINE, [0.02], output=path, resume=True)
    assert wgf.solve(*flow(2), LINE, [0.02], output=path, resume=True).t.tolist() == [0, 0.01, 0.02]


def test_without_a_result_the_run_starts_afresh(path):
    assert_holds(solve(output=path, resume=True), TIMES)
    path.with_stem("empty").touch()
    assert_holds(solve(output=path.with_stem("empty"), resume=True), TIMES)
    with pytest.raises(wgf.InputError, match="`output`"):
        solve(resume=True)


def test_a_foreign_file_is_replaced_only_by_force(path):
    path.write_text("mine")
    with pytest.raises(wgf.InputError, match=r"cannot be resumed.*--force"):
        solve(output=path, resume=True)
    assert path.read_text() == "mine"
    assert_holds(solve(output=path, resume=True, force=True), TIMES)


def test_a_forced_run_goes_on_from_its_partial_file(path):
    solve(times=[7], output=path)
    with pytest.raises(KeyboardInterrupt):
        solve(raising(KeyboardInterrupt()), output=path, force=True)
    with pytest.raises(wgf.InputError, match=r"both --resume and --force, the run in .*partial-"):
        solve(output=path, resume=True)
    assert_holds(wgf.load(path), [0, 7])
    assert_holds(solve(raising(AssertionError("it began again")), at=2, output=path, resume=True, force=True), TIMES)
    assert list(path.parent.iterdir()) == [path]


def test_a_forced_run_that_lacks_only_its_name_gets_it(path):
    solve(times=[7], output=path)
    solve(output=path.with_name("out.partial-abcdef.h5"))
    assert_holds(solve(output=path, resume=True, force=True, progress=pytest.fail), TIMES)
    assert list(path.parent.iterdir()) == [path]


def test_a_steady_state_is_left_as_it_is(path):
    first = wgf.run(experiment(time="steady"), path)
    assert_identical(wgf.run(experiment(time="steady"), path, resume=True, progress=pytest.fail), first)


def test_old_rows_are_copied_a_few_at_a_time(path):
    grid = wgf.Grid(x=(0, 1), y=(0, 1), cells=300)
    solve(grid=grid, times=range(80), output=path)
    tracemalloc.start()
    result = solve(grid=grid, times=range(81), output=path, resume=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result.density.nbytes / 4
    assert_holds(result, range(81))


def test_the_command_says_when_there_is_nothing_to_do(path):
    source = path.with_suffix(".yaml")
    source.write_text(as_yaml(experiment()))
    words = [str(source), "-o", str(path), "--resume"]
    said = [CliRunner().invoke(command, words + more).stdout for more in ([], [], ["--set", "time.end=2"])]
    assert ["Wrote" in text for text in said] == [True, False, True]
    assert "already complete" in said[1]
