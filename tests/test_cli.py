"""The `wgf` command, and the shipped experiments."""

import logging
import os
import pty
import signal
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import wgf
from wgf.frontend import examples, experiment, progress
from wgf.frontend.cli import main
from wgf.frontend.interrupts import between_steps

COMMAND = Path(sys.executable).with_name("wgf")
EXPERIMENT = """\
domain: {x: [-6, 6], cells: 120}
energy: {target: {gaussian: {mean: 0, cov: 1}}}
initial: {gaussian: {mean: 1, cov: 0.5}}
time: {end: 1, snapshots: 3}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("e.yaml").write_text(EXPERIMENT)
    yield
    logging.getLogger("wgf").setLevel(logging.NOTSET)


def command(line, status=0):
    done = CliRunner().invoke(main, line, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def test_run_info_and_plot():
    said = command("run e.yaml --plot --set initial.gaussian.mean=5")
    assert "dq/dt = " in said and "remark        initial: " in said
    assert wgf.load("outputs/e.h5").config["initial"]["gaussian"]["mean"] in (5, [5])
    assert Image.open("outputs/e.png").width > 1000

    *_, heading, _, middle, _ = command("info outputs/e.h5").splitlines()
    row = dict(zip(heading.split(), middle.split(), strict=False))
    assert float(row["energy"]) == pytest.approx(wgf.load("outputs/e.h5").energy[1], rel=1e-4)

    command("run e.yaml -o f.h5")
    command("plot outputs/e.h5 f.h5 -o figures/both.svg --what energy --label first --label second")
    assert "second" in Path("figures/both.svg").read_text()


def test_a_result_is_replaced_only_with_force():
    command("run e.yaml -o e.h5")
    before = Path("e.h5").read_bytes()
    assert "--force" in command("run e.yaml -o e.h5 --set domain.cells=50", 2)
    assert Path("e.h5").read_bytes() == before
    command("run e.yaml -o e.h5 --set domain.cells=50 --force")
    assert wgf.load("e.h5").grid.shape == (50,)


def test_only_an_earlier_figure_is_replaced_unasked():
    command("run e.yaml -o e.h5 --plot")
    command("plot e.h5 --what mass")
    Image.new("L", (4, 4)).save("e.png")
    assert "wgf did not draw it" in command("plot e.h5", 2)
    assert Image.open("e.png").size == (4, 4)
    assert ".png, .pdf" in command("plot e.h5 -o e.h5", 2)
    assert wgf.load("e.h5").complete


@pytest.mark.parametrize(
    ("line", "clue"),
    [
        ("run absent.yaml", "cannot read absent.yaml"),
        ("run e.yaml --set initial=x", "negative"),
        ("run e.yaml --set domain.cells=100000000000", "memory"),
        ("run e.yaml -o e.yaml --force", "name it e.h5"),
        ("run e.yaml -o data.csv --force", "name it data.h5"),
        ("run e.yaml -o .", "name it e.h5"),
        ("run e.h5", "is a result"),
        ("sweep e.nc --over domain.cells=8,16", "is a result"),
        ("run", "Missing argument"),
        ("info e.yaml", "not a wgf result"),
        ("plot absent.h5", "cannot read"),
        ("examples double_wel", "Did you mean"),
    ],
)
def test_bad_input_is_status_2_and_changes_nothing(line, clue):
    assert clue in command(line, 2)
    assert [file.read_text() for file in Path().iterdir()] == [EXPERIMENT]


@pytest.mark.parametrize("error", [wgf.SolverError("blow-up"), MemoryError(), KeyError("fault")])
def test_a_failure_is_status_1(error, monkeypatch):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(experiment, "run", fail)
    assert command("run e.yaml", 1).startswith("Error: ")
    with pytest.raises(type(error)):
        command("--traceback run e.yaml")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_run_cleanly(stop):
    endless = ["domain.cells=2000", "energy.divergence=pearson", "solver.tolerance=1e-10"]
    words = [COMMAND, "run", "e.yaml", *(f"--set={setting}" for setting in endless)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("following"))
        process.send_signal(stop)
        said = process.stderr.read()
    assert process.returncode == 1
    assert "interrupted" in said and "outputs/e.h5" in said and "Traceback" not in said
    assert wgf.load("outputs/e.h5").status == "interrupted"


def test_a_second_signal_would_not_wait():
    before = signal.getsignal(signal.SIGINT)
    with between_steps(lambda t, end: None) as watch:
        watch(0.1, 1)
        signal.raise_signal(signal.SIGTERM)
        assert signal.getsignal(signal.SIGINT) == signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
        with pytest.raises(KeyboardInterrupt):
            watch(0.2, 1)
    assert signal.getsignal(signal.SIGINT) == before


def test_a_terminal_gets_a_bar():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run([COMMAND, "run", "e.yaml"], stderr=theirs, check=True, timeout=120)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
        shown = b""
        while piece := terminal.read(4096):
            shown += piece
    assert b"%|" in shown and b"after" not in shown


def test_a_log_gets_ever_fewer_plain_lines(monkeypatch, caplog):
    clock = iter(range(3602))
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": clock.__next__}))
    with caplog.at_level(logging.INFO, "wgf"), progress.shown() as report:
        for second in range(1, 3601):
            report(second / 3600, 1.0)
        report(1.0, 1.0)
    assert 30 < len(caplog.messages) < 80
    assert caplog.messages[-1] == "t = 1 of 1 (100%) after 3600.0 s"


def test_output_is_utf8_in_any_locale():
    done = CliRunner(charset="latin-1").invoke(main, "examples obstacle")
    assert done.exit_code == 0 and "Δq" in done.stdout_bytes.decode()


def test_help_imports_nothing_heavy():
    script = "import sys, wgf.frontend.cli; print(*{'numpy', 'h5py', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
    assert wgf.__version__ in command("--version")
    assert "--set" in command("run --help")


@pytest.mark.parametrize("name", [path.stem for path in examples.paths()])
def test_a_shipped_experiment_runs_as_printed(name):
    assert f"\n{name} " in "\n" + command("examples")
    text = command(f"examples {name}")
    assert "dq/dt" in text.splitlines()[1] and f"wgf run {name}.yaml" in text.splitlines()[2]
    Path("e.yaml").write_text(text)
    command("run e.yaml")
    result = wgf.load("outputs/e.h5")
    assert result.remarks == []
    gone = result.absorbed.sum(1) if "absorbed" in result.series else 0
    np.testing.assert_allclose(result.mass + gone, result.config.get("mass", 1), rtol=1e-12)
    assert result.density.min() >= 0
    if "energy" in result.series and name != "optical_trap":  # whose trap moves
        assert (np.diff(result.energy) < 0).all()
    if "l1_to_target" in result.series:
        assert result.l1_to_target[-1] < result.l1_to_target[0] / 4
