"""The experiment file: what it builds, and where it says that a fault lies."""

import copy
import math
import random
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import wgf
from wgf.frontend.experiment import read
from wgf.methods import METHODS

LINES = {
    "parameters": "{a: 2}",
    "domain": "{x: [-6, 6], cells: 64}",
    "energy": "{target: {potential: x^2/a}}",
    "initial": "{gaussian: {mean: 1, cov: 0.5}}",
    "time": "{end: 0.1, snapshots: 3}",
    "solver": "{}",
}
PLAIN = {"domain": {"x": [0, 1], "cells": 8}, "energy": {"target": "uniform"}, "initial": "x", "time": {"end": 1}}


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Save `LINES`, with some changed, or else any content, as e.yaml in the working directory."""
    monkeypatch.chdir(tmp_path)

    def save(content=None, **changes):
        text = "".join(f"{key}: {value}\n" for key, value in (LINES | changes).items()) if content is None else content
        Path("e.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return "e.yaml"

    return save


def message(call, *arguments, **options):
    with pytest.raises(wgf.InputError) as error:
        call(*arguments, **options)
    return str(error.value)


def test_defaults_are_filled_in():
    config = read(PLAIN).config
    assert config["domain"] == {"x": [0, 1], "cells": [8], "boundary": {"x": "no-flux"}}
    assert config["energy"] == {"divergence": "reverse-kl", "target": "uniform", "weight": 1, "normalize": False}
    assert config["time"] == {"end": 1, "snapshots": 11}
    assert config["solver"] == {"method": "finite-volume", "tolerance": 1e-4}


def test_run_is_solve(write):
    energy, grid = wgf.FDivergence("reverse-kl", target=wgf.Potential("x^2/2")), wgf.Grid(x=(-6, 6), cells=64)
    expected = wgf.solve(energy, wgf.Gaussian(1, 0.5), grid, [0.05, 0.1])
    assert_array_equal(wgf.run(write()).density, expected.density)


def test_formulas_stand_for_numbers(write):
    experiment = read(
        write(
            parameters="{a: b^2/2, b: 2*c, c: 1, n: 16}",
            domain="{x: [-pi, 2*pi], y: [0, 1e-7], cells: [2*n, 1e1], boundary: {y: Periodic}}",
            energy="{target: 1, weight: 1/a, divergence: {alpha: a/4}}",
            initial="{gaussian: {mean: [c, 0], cov: [[b, 0], [0, 1/a]]}}",
            solver="{method: Finite Volume, tolerance: 10^-b}",
        )
    )
    assert experiment.problem.grid == wgf.Grid(
        (-math.pi, 2 * math.pi), (0, 1e-7), cells=(32, 10), boundary={"y": "periodic"}
    )
    assert_array_equal(experiment.problem.initial.cov, [[2, 0], [0, 0.5]])
    assert experiment.method == wgf.FiniteVolume(tolerance=0.01)
    assert experiment.config["energy"]["weight"] == experiment.config["energy"]["divergence"]["alpha"] == 0.5


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        ("{end: 1, snapshots: 3}", [0, 0.5, 1]),
        ("{end: 1, snapshots: [0.25, 1/a]}", [0, 0.25, 0.5, 1]),
        ("{end: 0.3, snapshots: [0, 3*0.1]}", [0, 0.3]),
        ("{snapshots: [1, 3]}", [0, 1, 3]),
        ("[0, 1, 3]", [0, 1, 3]),
    ],
)
def test_times(write, time, expected):
    assert_array_equal(read(write(time=time)).times, expected)


def test_recorded_experiment_runs_again_from_anywhere(write, tmp_path, monkeypatch):
    np.save("bump.npy", [0, 1, 3, 2])
    Path("points.csv").write_text("x\n-1\n0.5\n2\n")
    forms = ["file: bump.npy", "samples: points.csv", "point: a", "density: uniform", "density: exp(-a*x^2)"]
    source = write(
        energy="{target: {potential: x^2/a}, divergence: {f: (r - 1)^a/r}, normalize: yes}",
        initial="{mixture: [" + ", ".join(f"{{weight: {i + 1}, {form}}}" for i, form in enumerate(forms)) + "]}",
    )
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    first = wgf.run(tmp_path / source, "first.h5")
    again = wgf.run(wgf.load("first.h5").config)
    assert again.config == first.config
    assert_array_equal(again.density, first.density)


def test_start_from_an_earlier_run_on_another_grid(write):
    first = wgf.run(write(), "first.h5")
    same = wgf.run(write(initial="{file: first.h5}"))
    assert_allclose(same.density[0], first.density[-1], rtol=1e-12)
    wider = wgf.run(write(initial="{file: first.h5}", domain="{x: [-6, 12], cells: 288}"))
    assert wider.mean[0] == pytest.approx(first.mean[-1], abs=1e-9)
    assert not wider.density[0][wider.x > 6].any()


def test_dict_may_hold_python_objects():
    changes = {"energy": {"target": {"potential": lambda x: 0 * x}}, "time": np.array([0.5, 1])}
    expected = wgf.run(PLAIN, overrides={"time.snapshots": 3}).density
    for initial in (np.arange(8) + 0.5, lambda x: x, wgf.Potential("-log(x)")):
        assert_allclose(wgf.run(PLAIN | changes | {"initial": initial}).density, expected, rtol=1e-9)


def test_overrides():
    before = copy.deepcopy(PLAIN)
    settings = ["domain.x.1=2*b", "parameters.b=3", "initial=max(x, 1) == 1", "energy.divergence.alpha=2"]
    config = read(PLAIN, settings).config
    assert (config["domain"]["x"], config["initial"]) == ([0, 6], "max(x, 1) == 1")
    assert config["energy"]["divergence"] == {"alpha": 2}
    assert read(PLAIN, {"domain.cells": 5}).problem.grid.shape == (5,)
    assert read(PLAIN, {"mobility": np.int64(2)}).config == read(PLAIN, {"mobility": 2}).config
    assert before == PLAIN


def test_a_change_of_method_leaves_the_other_one_s_options_behind():
    source = PLAIN | {"solver": {"method": "particles", "count": 50, "step": 0.5}}
    solver = read(source, ["solver.method=JKO"]).config["solver"]
    assert (solver["method"], solver["step"], "count" in solver) == ("jko", 0.5, False)
    assert read(source, ["solver.method=particles"]).method.count == 50
    assert "option of particles" in message(read, source, ["solver.count=9", "solver.method=jko"])
    assert "not known" in message(read, PLAIN | {"solver": {"cont": 50}}, ["solver.method=jko"])


def test_an_override_keeps_the_rest_of_a_short_form():
    domain = {"x": [0, 1], "y": [0, 1], "cells": 8, "boundary": "periodic"}
    experiment = read(PLAIN | {"domain": domain, "time": [0.1, 1]}, ["domain.boundary.x=absorbing", "time.end=2"])
    assert experiment.config["domain"]["boundary"] == {"x": "absorbing", "y": "periodic"}
    assert experiment.times.tolist() == [0, 0.1, 1, 2]


def test_a_key_with_an_undecoded_byte():
    assert "not UTF-8" in message(read, PLAIN, ["domain.c\udce9lls=8"])


def test_counted_steps_to_the_largest_time():
    source = PLAIN | {"time": {"end": 1e308, "snapshots": 3}, "solver": {"method": "jko", "step": 1e306}}
    assert_allclose(read(source).times, [0, 5e307, 1e308])


def test_override_leaves_other_uses_of_an_alias_alone(write):
    source = write(energy="{target: {gaussian: &g {mean: 0, cov: 1}}}", initial="{gaussian: {<<: *g, mean: 2}}")
    config = read(source, ["energy.target.gaussian.cov=3"]).config
    assert config["initial"] == {"gaussian": {"mean": 2, "cov": 1}}
    assert config["energy"]["target"] == {"gaussian": {"mean": 0, "cov": 3}}


def test_options_of_a_new_method_come_from_its_fields(monkeypatch):
    @dataclass(frozen=True)
    class Sampler(wgf.FiniteVolume):
        name = "sampler"
        count: int = 10
        step: float | None = None

    monkeypatch.setitem(METHODS, "sampler", Sampler)
    experiment = read(PLAIN | {"solver": {"method": "sampler", "count": 1e3, "step": "1/4"}})
    assert experiment.method == Sampler(count=1000, step=0.25)
    assert "solver.count: expected a whole number" in message(read, experiment.config, ["solver.count=0.5"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_saved_on_windows(write, encoding):
    expected = read(write()).config
    text = ("# in µm\n" + Path("e.yaml").read_text()).replace("\n", "\r\n")
    assert read(write(text.encode(encoding))).config == expected


@pytest.mark.parametrize(
    ("change", "start", "clue"),
    [
        ({"domian": "{}"}, "7: domian", "Did you mean 'domain'"),
        ({"parameters": "{a: b, b: a}"}, "1: parameters.a", "a needs b needs a"),
        ({"parameters": "{a: 2, pi: 3}"}, "1: parameters.pi", "hide"),
        ({"parameters": "{a: x}"}, "1: parameters.a", "constant"),
        ({"parameters": "[1]"}, "1: parameters", "names with their values"),
        ({"domain": "\n  x: [-6, 6]\n  cell: 64"}, "4: domain.cell", "Did you mean 'cells'"),
        ({"domain": "{x: [-6, 6]}"}, "2: domain", "'cells' is missing"),
        ({"domain": "{x: [6, -6], cells: 8}"}, "2: domain.x", "below"),
        ({"domain": "{x: [0, .inf], cells: 8}"}, "2: domain.x.1", "finite"),
        ({"domain": "{x: [0, 1], cells: 8.5}"}, "2: domain.cells", "whole"),
        ({"domain": "\n  x: [0, 1]\n  cells: 1e12"}, "4: domain.cells", "memory"),
        ({"domain": "\n\tx: [0, 1]"}, "3", "tabs"),
        ({"energy": "{target: {potential: max(x, 0)}}"}, "3: energy.target", "quotes"),
        ({"energy": "\n  weight: 1\n  target: x"}, "5: energy.target", "negative"),
        ({"energy": "{target: 1, divergence: kl}"}, "3: energy.divergence", "reverse-kl"),
        ({"energy": "{target: 1, divergence: {f: log(r)}}"}, "3: energy.divergence", "convex"),
        ({"energy": "{target: 1, divergence: {alfa: 1}}"}, "3: energy.divergence.alfa", "'alpha'"),
        ({"energy": "{target: 1, divergence: }"}, "3: energy.divergence", "no value"),
        ({"solver": "{tolerance: }"}, "6: solver.tolerance", "no value"),
        ({"energy": "{target: 1, weight: true}"}, "3: energy.weight", "number"),
        ({"energy": "{target: 1, normalize: maybe}"}, "3: energy.normalize", "true or false"),
        ({"initial": "exp(-z^2)"}, "4: initial: ", "'z'"),
        ({"initial": "exp(-y^2)"}, "4: initial: ", "only x"),
        ({"initial": "unifrom"}, "4: initial: ", "Did you mean 'uniform'"),
        ({"initial": "start.csv"}, "4: initial: ", "{file: start.csv}"),
        ({"initial": "{file: start.csv}"}, "4: initial.file", "no file"),
        ({"initial": "{point: 1, potential: x}"}, "4: initial", "exactly one"),
        ({"initial": "{mixture: {point: 1}}"}, "4: initial.mixture", "a list"),
        ({"initial": "{mixture: [{weight: 1, point: 1}, {point: 2}]}"}, "4: initial.mixture.1", "'weight'"),
        ({"initial": "\n mixture:\n - point: 1\n - point: 9"}, "7: initial.mixture.1.point", "outside"),
        ({"initial": "!!python/object/apply:print [1]"}, "4: initial", "tag"),
        ({"initial": "&loop [*loop]"}, "4: initial", "nesting"),
        ({"time": "\n  end: 1\n  end: 2"}, "7: time.end", "already at e.yaml:6"),
        ({"time": "{end:2}"}, "5: time.end:2", "a space"),
        ({"time": "{end: 0,5}"}, "5: time.5", "decimals"),
        ({"time": "2"}, "5: time", "{end: 2"),
        ({"time": "{end: 0}"}, "5: time.end", "above 0"),
        ({"time": "{end: 1, snapshots: 1e12}"}, "5: time.snapshots", "1,000,000"),
        ({"time": "{end: 1, snapshots: [0.5, 2]}"}, "5: time.snapshots.1", "the end"),
        ({"time": "[2, 1]"}, "5: time", "increase"),
        ({"time": "{end: 1"}, "6", "from line 5"),
        ({"solver": "{method: finite-volumes}"}, "6: solver.method", "Did you mean 'finite-volume'"),
        ({"solver": "{tolerence: 1e-3}"}, "6: solver.tolerence", "Did you mean 'tolerance'"),
        ({"solver": "{tolerance: -1}"}, "6: solver.tolerance", "-1"),
    ],
    ids=str,
)
def test_fault_is_placed(write, change, start, clue):
    text = message(wgf.run, write(**change), "out.h5")
    assert text.startswith(f"e.yaml:{start}") and clue in text
    assert not Path("out.h5").exists()


ALIAS_BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))


@pytest.mark.parametrize(
    ("content", "clue"),
    [
        ("", "is empty"),
        ("x,q\n0,1\n", "no keys"),
        ("domain: {x: [0, 1], cells: 8}", "'initial' is missing"),
        ("a: 1\n---\na: 2", "one experiment"),
        (b"a: 1\n# \xb5m", "e.yaml:2: this is not UTF-8"),
        pytest.param(ALIAS_BOMB, "50,000 values", id="aliases"),
        pytest.param(f"a: [&a {'x' * 90_000}, *a, *a]", "250,000 characters", id="long aliases"),
        ("a: 1\nb:\n\xa0 c: 2", "e.yaml:3: this line has a no-break space"),
        ("a: 1\nb:\xa02", "e.yaml:2: this line has a no-break space"),
        ("```yaml\na: 1\n```", "pasted"),
        pytest.param("a:\n" + "- " * 5000, "nested", id="deep"),
        pytest.param("#" * 300_000, "250,000 bytes", id="large"),
    ],
)
def test_file_that_is_no_experiment(write, content, clue):
    text = message(read, write(content))
    assert text.startswith("e.yaml") and clue in text


@pytest.mark.parametrize(
    ("setting", "clue"),
    [
        ("domain.cells", "key.path=value"),
        ("domain.cells=2", "from 4 up"),
        ("domian.cells=20", "Did you mean 'domain'"),
        ("domain.x.2=1", "no such item"),
        ("domain.x=[0, 1", "not valid YAML"),
        ("initial=-1", "negative"),
        ("parameters.A=3", "Did you mean 'a'"),
        ("solver.count=9", "an option of particles, not of finite-volume"),
        ("initial=“x^2”", "straight quotes"),
        pytest.param("time" + ".a" * 2000 + "=1", "30 parts", id="deep"),
        pytest.param(f"domain.x.{'1' * 5000}=1", "no such item", id="long index"),
        ("domain.x.low=1", "count from 0"),
    ],
)
def test_fault_in_an_override_is_placed_there(write, setting, clue):
    text = message(wgf.run, write(), overrides=[setting])
    assert text.startswith(f"--set {setting}: ") and clue in text


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "x", "pi", "uniform", "\0"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["x", "f", "end", 1]), inner),
    max_leaves=4,
)
KEYS = {
    "parameters": ["a"],
    "domain": ["x", "cells", "boundary"],
    "energy": ["divergence", "divergence.alpha", "weight"],
    "initial": ["point", "file", "samples", "mixture", "gaussian"],
    "time": ["end", "snapshots"],
    "solver": ["method", "tolerance"],
}
paths = st.sampled_from([*KEYS, *(f"{section}.{key}" for section in KEYS for key in KEYS[section])])


@given(paths, junk)
def test_any_value_is_accepted_or_blamed(path, value):
    try:
        config = read(PLAIN, {path: value}).config
    except wgf.InputError as error:
        assert error.key[:1] == (path.split(".")[0],) or "missing" in error.message
    else:
        assert read(config).config == config


def test_damaged_text_is_accepted_or_refused(write):
    rng = random.Random(0)
    pieces = [*"[]{}(),:.-*&!|>#'\"\\ \n\t\0%", "&a ", "*a", "<<: ", "!!int ", '"\\ud800"', ".nan", "1e999", "1or "]
    whole = "".join(f"{key}: {value}\n" for key, value in LINES.items())
    outcomes = set()
    for _ in range(150):
        at = rng.randrange(len(whole))
        text = whole[:at] + rng.choice(pieces) * rng.choice([0, 1, 1, 2, 40]) + whole[at + rng.randrange(3) :]
        try:
            outcomes.add(read(write(text)).method.name)
        except wgf.InputError as error:
            outcomes.add(error.place.partition(":")[0])
    assert outcomes == {"finite-volume", "e.yaml"}


def test_the_example_in_the_manual_runs(write):
    manual = (Path(__file__).parents[1] / "docs" / "experiment.md").read_text(encoding="utf-8")
    result = wgf.run(write(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1]), overrides=["domain.cells=24"])
    assert result.status == "complete" and result.energy[-1] < result.energy[0]
