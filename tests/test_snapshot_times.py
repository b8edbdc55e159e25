"""The times of an experiment whose method cannot shorten its step."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import wgf
from wgf.frontend.experiment import read

FLOW = {"domain": {"x": [0, 1], "cells": 16}, "energy": {"target": "uniform"}, "initial": "1 + x"}


def experiment(time, step):
    return FLOW | {"time": time, "solver": {"method": "jko", "step": step}}


@pytest.mark.parametrize(
    ("time", "step", "expected"),
    [
        ({"end": 1, "snapshots": 4}, 0.25, [0, 0.25, 0.75, 1]),
        ({"end": 1}, 0.5, [0, 0.5, 1]),
        ({"end": 0.3}, 0.1, [0, 0.1, 0.2, 0.3]),
        ({"end": 7e-12, "snapshots": 4}, 1e-12, [0, 2e-12, 5e-12, 7e-12]),
        ([0.3, 0.7], 0.1, [0, 0.3, 0.7]),
        ({"end": 1, "snapshots": 4}, None, [0, 1 / 3, 2 / 3, 1]),
    ],
)
def test_snapshots_fall_on_steps(time, step, expected):
    assert_allclose(read(experiment(time, step)).times, expected, rtol=1e-14)


@given(st.integers(1, 300), st.integers(2, 400), st.floats(1e-12, 1e6))
def test_counted_snapshots_move_least_and_are_recorded_as_they_fall(steps, count, step):
    first = read(experiment({"end": steps * step, "snapshots": count}, step))
    multiples = first.times / step
    assert_allclose(multiples, multiples.round(), rtol=1e-14)
    assert len(multiples) == min(count, steps + 1) and first.times[-1] == steps * step
    assert abs(np.linspace(0, steps, count)[:, None] - multiples.round()).min(1).max() <= 0.5
    assert_array_equal(read(first.config).times, first.times)


def test_the_record_runs_again_to_the_same_result(tmp_path):
    wgf.run(experiment({"end": 0.07, "snapshots": 5}, 0.01), tmp_path / "a.h5")
    first = wgf.load(tmp_path / "a.h5")
    again = wgf.run(first.config)
    assert len(first.steps["t"]) == 7 and again.config == first.config
    assert_array_equal(again.t, first.t)
    assert_array_equal(again.density, first.density)


@pytest.mark.parametrize(
    ("time", "fault", "remedy"),
    [
        ("end: 1", ":5: time.end: 1 is", "use 0.9 or 1.2,"),
        ("end: 0.1", ":5: time.end: 0.1 is", "use 0.3,"),
        ("end: 0.9000001", ":5: time.end: 0.9000001 is", "use 0.9 or 1.2,"),
        ("end: 0.9\n  snapshots:\n  - 0.3\n  - 0.5", ":8: time.snapshots.1: 0.5 is", "use 0.3 or 0.6,"),
        ("snapshots: [0.3, 1]", ":5: time.snapshots.1: 1 is", "use 0.9 or 1.2,"),
    ],
)
def test_a_given_time_between_steps_is_refused(time, fault, remedy, tmp_path):
    path = tmp_path / "e.yaml"
    flow = "".join(f"{key}: {value}\n" for key, value in FLOW.items())
    path.write_text(f"{flow}time:\n  {time}\nsolver: {{method: jko, step: 0.3}}\n")
    with pytest.raises(wgf.InputError, match=f"{re.escape(fault)} not a multiple of solver.step, 0.3.*{remedy}"):
        wgf.run(path)


def test_a_vanishing_step_is_refused():
    with pytest.raises(wgf.InputError, match=r"solver\.step"):
        wgf.run(experiment({"end": 1e10}, 1e-300))
