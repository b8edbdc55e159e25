"""The manual's table of what each method takes, tried cell by cell."""

import re
from pathlib import Path

import pytest
from exact import l1

import wgf
from wgf.methods import METHODS

PAGE = Path(__file__).parents[1] / "docs" / "methods.md"
BOX = {"x": [-5, 5], "cells": 100}
WELL = {"entropy": 1, "potential": "x^2/2"}
PLAIN = {"domain": BOX, "energy": WELL, "initial": {"gaussian": {"mean": 0.5, "cov": 0.5}}, "time": [0.2]}
CHANGES = {
    "any divergence": {"energy": {"divergence": {"alpha": 0.7}, "target": "exp(-x^2)"}},
    "periodic axes": {"domain": BOX | {"boundary": "periodic"}, "energy": {"target": "2 + cos(pi*x/5)"}},
    "a sum of terms, at any mass": {"energy": WELL | {"power": {"m": 2}}, "mass": 2},
    "an interaction": {"energy": {"entropy": 1, "interaction": "r^2/2"}},
    "an energy without diffusion": {"energy": {"potential": "x^2/2"}},
    "a start with jumps, or a point mass": {"initial": "abs(x) < 1"},
    "`t` in a formula": {"energy": WELL | {"potential": "(x - 5*t)^2/2"}},
    "a mobility that varies": {"mobility": "2 + sin(x)"},
    "an `sde`": {"energy": None, "sde": {"drift": "sin(x)", "diffusion": 1}},
    "absorbing walls": {"domain": {"x": [-2, 2], "cells": 100, "boundary": "absorbing"}},
    "an obstacle": {"domain": BOX | {"obstacle": "x > 1"}},
    "the Fisher-Rao geometry": {"geometry": {"wasserstein": 1, "fisher-rao": 1}},
    "`time: steady`, for one divergence": {"energy": {"target": "exp(-x^2)"}, "time": "steady"},
    "`time: steady`, otherwise": {"energy": WELL | {"interaction": "r^2/2"}, "time": "steady"},
}


def table():
    lines = PAGE.read_text(encoding="utf-8").partition("| Feature |")[2].splitlines()
    methods = re.findall("`(.+?)`", lines[0])
    rows = [line.strip("| ").split(" | ") for line in lines[2:] if line.startswith("|")]
    return {feature: dict(zip(methods, answers, strict=True)) for feature, *answers in rows}


def test_the_table_has_every_feature_and_method():
    assert table().keys() == CHANGES.keys()
    assert all(row.keys() == METHODS.keys() for row in table().values())


@pytest.mark.parametrize("method", [name for name in METHODS if name != "finite-volume"])
@pytest.mark.parametrize("feature", CHANGES)
def test_a_method_agrees_with_finite_volumes_or_names_them(feature, method):
    row, experiment = table()[feature], {key: value for key, value in (PLAIN | CHANGES[feature]).items() if value}
    solver = {"method": method} | ({"seed": 1, "count": 40_000} if method == "particles" else {})
    expected = wgf.run(experiment).density[-1]
    assert row["finite-volume"] == "yes"
    if row[method] == "yes":
        assert l1(wgf.run(experiment | {"solver": solver}), expected) < (0.07 if method == "particles" else 0.005)
    else:
        with pytest.raises(wgf.WgfError, match="finite-volume"):
            wgf.run(experiment | {"solver": solver})
