"""`wgf sweep`, on local processes and on a Dask cluster."""

import csv
import logging
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import psutil
import pytest
from click.testing import CliRunner
from filelock import FileLock
from PIL import Image

import wgf
from wgf.frontend.cli import main
from wgf.frontend.sweeps import Run, Sweep
from wgf.frontend.sweeps.combinations import combinations

EXPERIMENT = """\
domain: {x: [-6, 6], cells: 60}
energy: {target: {gaussian: {mean: 0, cov: 1}}}
initial: {gaussian: {mean: 1, cov: 0.5}}
time: {end: 1, snapshots: 3}
"""
PATIENCE = 120  # seconds; only a test that fails waits so long


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("e.yaml").write_text(EXPERIMENT)
    yield
    logging.getLogger("wgf").setLevel(logging.NOTSET)
    plt.close("all")


def command(line, status=0):
    done = CliRunner().invoke(main, f"sweep e.yaml {line}", catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def summary(folder="outputs/e"):
    with Path(folder, "summary.csv").open() as stream:
        return list(csv.DictReader(stream))


def stamps(folder="outputs/e"):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in Path(folder).glob("*.h5")}


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("[64,32],[128, 64]", [[64, 32], [128, 64]]),
        ("pearson, {alpha: 0.5, b: [1,2]}", ["pearson", {"alpha": 0.5, "b": [1, 2]}]),
        ("max(x,0),where(x>=0,1,min(x,2))", ["max(x,0)", "where(x>=0,1,min(x,2))"]),
        ("""'a,(b', "c\\",d",{file: 'e},.csv'}""", ["a,(b", 'c",d', {"file": "e},.csv"}]),
        ("ann's.csv,bob's.csv", ["ann's.csv", "bob's.csv"]),
        ("-1,1e-3", [-1, 0.001]),
    ],
)
def test_values_are_cut_at_outer_commas(text, values):
    assert [each.settings[0].value for each in combinations(f"key={text}")] == values


def test_names_are_safe_and_distinct_whatever_the_order():
    values = ["T", "t", "x/2", "x*2", "x 2", "../up", "é", "a" * 300, "a" * 301, [1, 2], "1_2", 0.5]
    names = [each.name for each in combinations({"k": values, "domain.cells": [64]})]
    assert len({name.lower() for name in names}) == len(values)
    assert all(re.fullmatch(r"[\w.=+-]{1,150}", name, re.ASCII) for name in names)
    assert names[::-1] == [each.name for each in combinations({"domain.cells": [64.0], "k": values[::-1]})]
    assert names[-1] == combinations(["k=0.50", "domain.cells=64"])[0].name == "domain.cells=64__k=0.5"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--over domain.cells", "expected a key and its values"),
        ("--over domain.cells=8,,9", "none of them empty"),
        ("--over domain.cells=8,8.0", "the value 8 is given twice"),
        ("--over domain.cells=8 --over domain.cells=9", "swept twice"),
        ("--over domain.cells=8,9 --set domain.cells=10", "would replace this"),
        (" ".join(f"--over {key}=1,2,3,4" for key in "abcde"), "1,000 runs, and 4 x 4 x 4 x 4 x 4 values make 1,024"),
        ("--over domain.cels=8,9", "Did you mean 'cells'"),
        ("--over parameters.a=1,2", "no formula uses this parameter"),
        ("--over energy.divergence=pearson,helinger", "--over energy.divergence=helinger: energy.divergence: "),
        ("--over 'initial=max(x,0),log(x)'", "--over initial=log(x): initial: the density is not a number"),
        ("--over domain.x=[-6,6],[2,6] --set 'initial={point: 1}'", "in the run with domain.x=[2, 6]"),
        ("--over domain.cells=8,1e13", "GB of memory"),
        ("--over domain.cells=8 -o e.yaml", "cannot write in e.yaml"),
        ("--over domain.cells=8 --scheduler ''", "address is empty"),
    ],
)
def test_bad_input_runs_nothing(line, message):
    assert message in command(f"-o out {line}", 2)
    assert [path.name for path in Path().iterdir()] == ["e.yaml"]


def test_a_second_call_does_only_what_is_missing():
    command("--over energy.divergence=hellinger,pearson --over domain.cells=40 --set time.end=2 --workers 2")
    first = stamps()
    said = command("--over domain.cells=40 --over energy.divergence=pearson,jeffreys,hellinger --set time.end=2")
    assert "3 of 3 complete, 2 of them kept" in said and "jeffreys  complete" in said
    assert len(first) == 2 and first.items() < stamps().items()
    assert {path.name for path in Path("outputs/e").iterdir()} == {*stamps(), "summary.csv", "overlay.png"}
    assert [row["energy.divergence"] for row in summary()] == ["pearson", "jeffreys", "hellinger"]
    for row in summary():
        changes = {"energy.divergence": row["energy.divergence"], "domain.cells": 40, "time.end": 2}
        single, swept = wgf.run("e.yaml", overrides=changes), wgf.load(Path("outputs/e", row["file"]))
        assert np.array_equal(single.density, swept.density) and single.config == swept.config
        assert float(row["energy"]) == single.energy[-1]

    before = stamps()
    assert "time.end has 2.0, and this experiment has 1.0" in command(
        "--over energy.divergence=pearson --over domain.cells=40", 2
    )
    assert stamps() == before


def test_drawn_seeds_are_kept_and_changed_inputs_are_not():
    np.save("start.npy", np.arange(10.0))
    line = "--over solver.count=500 --set solver.method=particles --set 'initial={file: start.npy}'"
    command(line)
    before, (row,) = stamps(), summary()
    assert "1 of them kept" in command(line)
    assert "solver.seed has" in command(f"{line} --set solver.seed={int(row['seed']) + 1}", 2)
    np.save("start.npy", np.arange(10.0)[::-1])
    assert "initial has other values" in command(line, 2)
    assert stamps() == before
    command(f"{line} --force")
    assert wgf.load(Path("outputs/e", row["file"])).mean[0, 0] < -1


@pytest.mark.parametrize("name", ["domain.cells=8.h5", "summary.csv", "overlay.png"])
def test_other_files_are_not_overwritten(name):
    Path(name).write_text("mine")
    assert "--force" in command("--over domain.cells=8 -o .", 2)
    assert Path(name).read_text() == "mine"


def test_two_sweeps_do_not_share_a_folder():
    Path(".under-way").mkdir()
    with FileLock(".under-way/lock"):
        assert "another sweep" in command("--over domain.cells=8 -o .", 2)


def test_a_failure_or_a_crash_costs_one_run():
    home = os.getpid()

    def crash(x):
        if os.getpid() != home:
            os.kill(os.getpid(), signal.SIGKILL)
        return x**2

    def fault(x):
        print("a word on standard output")
        return x**2 + 1 // (os.getpid() == home)

    outcome = wgf.sweep("e.yaml", {"energy.target": [{"potential": v} for v in (crash, fault, "x^2")]}, workers=1)
    assert [row["status"] for row in summary()] == ["failed", "failed", "complete"] and not outcome.complete
    assert "killed by signal 9" in summary()[0]["reason"] and "by zero" in summary()[1]["reason"]
    assert len(stamps()) == len(outcome.results) == 1


def test_a_blow_up_keeps_its_snapshots_and_sets_the_status():
    Path("e.yaml").write_text(
        EXPERIMENT.replace("target: {gaussian: {mean: 0, cov: 1}}", "entropy: 1, interaction: log(r)")
    )
    said = command("--over mass=0.5,8 --workers 1", 1)
    mild, violent = summary()
    assert "failed: mass=8: blow-up at t =" in said and "1 of 2 complete" in said
    assert (mild["status"], violent["status"]) == ("complete", "failed") and "blow-up" in violent["reason"]
    assert wgf.load(Path("outputs/e", violent["file"])).t.tolist() == [0]


SCRIPT = """
import os, time, pathlib, wgf

home = os.getpid()

def endless(x):
    if os.getpid() != home:
        pathlib.Path("pid.part").write_text(str(os.getpid()))
        os.rename("pid.part", "pid")
        time.sleep(300)
    return x**2

wgf.sweep("e.yaml", {"initial": ["x^2", endless, "x^4"]}, workers=1)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_script_leaves_its_finished_runs_and_no_process(number):
    Path("unguarded.py").write_text(f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler){SCRIPT}")
    with subprocess.Popen([sys.executable, "unguarded.py"], stderr=subprocess.PIPE, start_new_session=True) as script:
        try:
            until(lambda: Path("pid").exists() or script.poll() is not None)
            (os.killpg if number == signal.SIGINT else os.kill)(script.pid, number)
            said = script.communicate(timeout=PATIENCE)[1].decode()
        finally:
            script.kill()
    until(lambda: is_gone(int(Path("pid").read_text())))
    (path,) = Path("outputs").rglob("*.h5")
    assert wgf.load(path).complete
    if number == signal.SIGINT:
        assert "The same call again does the rest" in said
        assert [row["status"] for row in summary()] == ["complete", "not run", "not run"]


@pytest.mark.parametrize(
    ("over", "plane", "panels", "keys"),
    [
        ({"a": ["u", "$v"]}, True, 2, 2),
        ({"a": range(8), "b": "uv"}, False, 4, 8),
        ({"a": range(100)}, True, 4, None),  # two marginals, the diagnostic and a colour bar
    ],
)
def test_the_figure_suits_the_number_of_runs(over, plane, panels, keys):
    flat = {"domain.y": [-6, 6], "domain.cells": 12, "initial": "exp(x)", "energy.target": "uniform"}
    path = wgf.run("e.yaml", "one.h5", overrides=flat if plane else {}).path
    runs = [Run(each, "complete", path=path) for each in combinations({k: list(v) for k, v in over.items()})]
    figure = Sweep(runs, Path()).plot()
    assert len(figure.axes) == panels
    assert [len(legend.texts) for legend in figure.legends] == ([keys] if keys else [])
    assert figure.get_suptitle() == ("" if keys else "64 of 100 runs")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install 'wgf[dask]'" in command("--over domain.cells=8 --scheduler tcp://127.0.0.1:0", 2)


def test_an_unreachable_scheduler_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        said = command(f"--over domain.cells=8 --scheduler {address} --wait 0.1", 2)
    assert f"cannot reach a Dask scheduler at {address}" in said


@pytest.fixture
def client():
    from distributed import Client, LocalCluster

    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False}}
    with LocalCluster(n_workers=0, host="127.0.0.1", **quiet) as cluster, Client(cluster) as client:
        yield client


def test_a_cluster_without_workers_is_named(client):
    said = command(f"--over domain.cells=8 --scheduler {client.scheduler.address} --wait 0.01", 2)
    assert "has no workers; start one with `dask worker tcp://127.0.0.1" in said


@pytest.fixture
def workers(client):
    Path("elsewhere").mkdir()
    words = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address, "--host=127.0.0.1"]
    words += ["--no-dashboard", "--dashboard-address=127.0.0.1:0", "--no-nanny", "--nthreads=1", "--local-directory=."]
    with ExitStack() as stack:
        started = [stack.enter_context(subprocess.Popen(words, cwd="elsewhere")) for _ in range(2)]
        for worker in started:
            stack.callback(worker.kill)
        client.wait_for_workers(2, PATIENCE)
        yield started


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs a path that workers cannot follow")
def test_a_cluster_needs_no_shared_disk_and_outlives_a_worker(client, workers):
    here = Path("/proc/self/cwd")  # which is another folder to the workers
    Path("u.csv").write_text("x,u\n" + "".join(f"{x},{x * x / 2}\n" for x in range(-6, 7)))
    np.save("points.npy", np.linspace(-1, 2, 50))
    np.save("start.npy", np.arange(10.0))
    parts = [{"file": str(here / "start.npy")}, {"density": wgf.Samples(here / "points.npy")}]
    changes = {"tables.U": str(here / "u.csv"), "initial": {"mixture": parts}}
    pids, once = [worker.pid for worker in workers], Path("killed").absolute()

    def fatal(x):
        if os.getppid() in pids and not once.exists():
            once.write_text(str(os.getpid()))
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(300)
        return x**2

    over = {"energy.target": [{"potential": v} for v in ("U(x)", fatal, "U(x)/2")]}
    outcome = wgf.sweep("e.yaml", over, overrides=changes, scheduler=client.scheduler.address)
    assert outcome.complete and len(stamps()) == 3, outcome
    for run in outcome:
        single = wgf.run("e.yaml", overrides=changes | run.values)
        assert np.array_equal(run.result.density, single.density) and run.result.config == single.config
    assert Image.open("outputs/e/overlay.png").width > 1000
    (survivor,) = [worker for worker in workers if worker.poll() is None]
    until(lambda: is_gone(int(once.read_text())) and not psutil.Process(survivor.pid).children())

    for damage, message in [
        ("import wgf; wgf.__version__ = '0.0.1'", "has wgf 0.0.1; install wgf"),
        ("import sys; sys.modules['wgf'] = None", "cannot import wgf"),
    ]:
        client.run(lambda code: exec(code, {}), damage)
        assert message in command(f"--over domain.cells=8 -o other --scheduler {client.scheduler.address}", 2)
