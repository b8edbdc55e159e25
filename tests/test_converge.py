"""Convergence studies: their estimates against true errors, their remarks and their command."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from exact import l1

import wgf
from wgf.frontend.cli import main
from wgf.frontend.convergence import orders
from wgf.frontend.convergence.transfer import transfer


def normal(mean, cov):
    return {"gaussian": {"mean": mean, "cov": cov}}


def relaxed(x, mean, variance):
    """A Gaussian on its way to N(0, 1), as a formula."""
    variance = f"(1 + ({variance} - 1)*exp(-2*t))"
    return f"exp(-({x} - {mean}*exp(-t))^2/(2*{variance}))/sqrt(2*pi*{variance})"


def flow(domain, energy, initial, end, **more):
    return {"domain": domain, "energy": energy, "initial": initial, "time": {"end": end}, **more}


LINE, HEAT = {"x": [-7, 7], "cells": 101}, {"entropy": 1}
GAUSSIAN, GAUSSIAN_EXACT = flow(LINE, {"target": normal(0, 1)}, normal(2, 0.25), 0.5), relaxed("x", 2, 0.25)
CIRCLE = flow(
    {"x": [0, "2*pi"], "cells": 97, "boundary": "periodic"},
    {"divergence": "forward-kl", "target": "uniform"},
    "1/(cosh(0.5) + cos(x))",
    0.5,
)
CIRCLE_EXACT = "sinh(0.5 + t)/(cosh(0.5 + t) + cos(x))/(2*pi)"
BOX = flow(LINE, HEAT, "abs(x - 0.3) < 1", 0.3), "(erf((x + 0.7)/sqrt(4*t)) - erf((x - 1.3)/sqrt(4*t)))/4"
STEADY = flow({"x": [0, 1], "cells": 41}, {"target": {"potential": "4*x"}}, "uniform", 1) | {"time": "steady"}

PROBLEMS = {
    "gaussian": (GAUSSIAN, GAUSSIAN_EXACT),
    "periodic": (CIRCLE, CIRCLE_EXACT),
    "time error dominates": (CIRCLE | {"solver": {"tolerance": 0.03}}, CIRCLE_EXACT),
    "point": (GAUSSIAN | {"initial": {"point": 1.2345}}, relaxed("x", 1.2345, 0)),
    "jump": BOX,
    "jump that feigns order 2": (BOX[0] | {"domain": {"x": [-7.005, 6.995], "cells": 140}}, BOX[1]),
    "front": (
        flow(LINE, {"power": {"m": 2}}, "max(1 - x^2/12, 0)", 2, mass="8/sqrt(3)"),
        "(1 + t)^(-1/3)*max(1 - x^2/(12*(1 + t)^(2/3)), 0)",
    ),
    "steady": (STEADY, "4*exp(-4*x)/(1 - exp(-4))"),
    "SI units": (
        flow(
            {"x": [0, 1e-9], "cells": 37, "boundary": "absorbing"},
            {"entropy": 1e-12},
            "sin(pi*x/1e-9)",
            1e-7,
            mass=2e-20,
        ),
        "pi*1e-11*sin(pi*x/1e-9)*exp(-pi^2*1e6*t)",
    ),
    "plane": (
        flow(
            {"x": [-7, 7], "y": [-6, 6], "cells": [61, 53]}, {"target": normal([0, 0], 1)}, normal([2, -1], 0.25), 0.5
        ),
        f"{GAUSSIAN_EXACT} * {relaxed('y', -1, 0.25)}",
    ),
    "obstacle": (
        flow(
            {"x": [0, 2], "y": [0, 2], "cells": 24, "obstacle": "x > 1 and y > 1"},
            HEAT,
            "1 + cos(pi*x)*cos(pi*y)",
            0.03,
        ),
        "(x < 1 or y < 1)*(1 + cos(pi*x)*cos(pi*y)*exp(-2*pi^2*t))/3",
    ),
    "jko": (GAUSSIAN | {"solver": {"method": "jko", "step": 0.025}}, GAUSSIAN_EXACT),
    "long jko steps": (GAUSSIAN | {"solver": {"method": "jko", "step": 0.25}}, GAUSSIAN_EXACT),
    "jko of order 2": (GAUSSIAN | {"solver": {"method": "jko", "step": 0.025, "order": 2}}, GAUSSIAN_EXACT),
    "spectral": (CIRCLE | {"solver": {"method": "spectral", "tolerance": 1e-4}}, CIRCLE_EXACT),
    "few modes": (CIRCLE | {"solver": {"method": "spectral", "modes": 20}}, CIRCLE_EXACT),
}


def true_error(experiment, exact):
    result = wgf.run(experiment)
    return l1(result, wgf.Formula(exact)(**result.grid.coordinates, t=result.t[-1]))


def said(study, clue):
    return any(clue in remark for remark in study.remarks)


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_estimate_is_the_true_error(name):
    study = wgf.converge(PROBLEMS[name][0], levels=5 if name == "obstacle" else None)
    assert study.error / true_error(*PROBLEMS[name]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("name", "refine", "option", "order"),
    [
        ("periodic", "step", "tolerance", 1),
        ("time error dominates", "cells", "cells", 2),
        ("long jko steps", "cells", "cells", 2),
        ("jko", "step", "step", 1),
        ("few modes", "step", "tolerance", 1),
    ],
)
def test_the_order_is_that_of_what_is_refined_and_the_error_is_the_whole(name, refine, option, order):
    experiment, exact = PROBLEMS[name]
    estimated, measured = wgf.converge(experiment, refine), wgf.converge(experiment, refine, exact)
    assert measured.error == pytest.approx(true_error(experiment, exact), rel=1e-9)
    assert estimated.error == pytest.approx(measured.error, rel=0.1)
    for study in (estimated, measured):
        assert study.refined == option and study.order == pytest.approx(order, abs=0.3)


def test_coarser_levels_alone_will_do_and_need_not_halve_evenly():
    experiment = GAUSSIAN | {"domain": LINE | {"cells": 203}}
    study = wgf.converge(experiment, levels=3)
    assert study.levels == [[51], [102], [203]] and study.asymptotic and not study.remarks
    assert study.errors == pytest.approx(wgf.converge(experiment, exact=GAUSSIAN_EXACT, levels=3).errors, rel=0.02)


def test_orders_from_changes_between_uneven_sizes():
    sizes = 1 / np.array([12, 25, 49, 98])
    assert orders.of_changes(sizes, np.r_[np.nan, -np.diff(sizes**1.5)])[2:] == pytest.approx(1.5)


def test_transfer_is_of_high_order_up_to_a_wall_a_jump_and_an_obstacle():
    fine = wgf.Grid((0, 1), (0, 1), cells=(64, 101), boundary={"y": "periodic"}, obstacle="x > 0.75")
    coarse = fine.changed(cells=(32, 37))

    def values(grid):
        x, y = grid.mesh
        return grid.free * (np.exp(x) * np.sin(2 * np.pi * y) + 5 * (x > 0.25))

    assert transfer(values(fine), fine, coarse) == pytest.approx(values(coarse), abs=1e-9)


@pytest.mark.parametrize(
    ("experiment", "options", "clue"),
    [
        (GAUSSIAN | {"domain": LINE | {"cells": 6}}, {"levels": 3}, "not yet in the asymptotic range"),
        (GAUSSIAN | {"time": {"end": 200}}, {}, "only by round-off"),
        (GAUSSIAN, {"exact": relaxed("x", 2.1, 0.25)}, "check that it solves this experiment"),
    ],
)
def test_an_order_that_means_nothing_draws_a_remark(experiment, options, clue):
    study = wgf.converge(experiment, **options)
    assert said(study, clue) and not study.asymptotic


def test_an_exact_solution_may_lack_its_factor():
    study = wgf.converge(STEADY, exact="exp(-4*x)")
    assert said(study, "scaled to the mass") and study.error == pytest.approx(true_error(*PROBLEMS["steady"]))


def test_a_coarse_level_that_cannot_run_is_left_out():
    study = wgf.converge(flow({"x": [0, 1], "cells": 100, "obstacle": "x > 0.99"}, HEAT, "1 + x", 0.01), levels=3)
    assert study.levels == [[100], [200], [400]] and said(study, "cells 50 is left out")


def test_memory_is_checked_before_any_run():
    with pytest.raises(wgf.InputError, match=r"of memory.*fewer levels"):
        wgf.converge(PROBLEMS["plane"][0], levels=12, overrides=["domain.cells=999"], progress=pytest.fail)


def test_plot():
    study = wgf.converge(GAUSSIAN)
    points, slope, own = study.plot().axes[0].lines
    assert points.get_ydata() == pytest.approx(study.errors) and own.get_ydata() == pytest.approx(study.error)
    assert np.polyfit(*np.log(slope.get_data()), 1)[0] == pytest.approx(study.order)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("e.yaml").write_text(json.dumps(GAUSSIAN | {"parameters": {"m": 2}}))

    def call(*words, status=0):
        done = CliRunner().invoke(main, ["converge", "e.yaml", *words])
        assert done.exit_code == status, done.output
        assert [path.name for path in Path().iterdir()] == ["e.yaml"]
        return done

    return call


def test_the_command_prints_a_table_or_strict_json(command):
    words = ["--exact", relaxed("x", "m", 0.25), "--set", "domain.cells=200", "--levels", "2"]
    report = json.loads(command(*words, "--json").stdout, parse_constant=pytest.fail)
    assert report["levels"] == [[100], [200]] and report["orders"] == [None, pytest.approx(2, abs=0.02)]
    assert report["order"] == report["orders"][1] and report["error"] == pytest.approx(report["errors"][1], rel=0.05)
    heading, _, own, *_ = command(*words).stdout.splitlines()
    assert dict(zip(heading.split(), own.split(), strict=False))["error"] == f"{report['errors'][1]:.3e}"
    steady = json.loads(command("--set", "time=steady", "--json").stdout, parse_constant=pytest.fail)
    assert steady["t"] is None and steady["order"] is None and steady["error"] < 1e-9


@pytest.mark.parametrize(
    ("words", "clue"),
    [
        ("--refine cell", "Did you mean 'cells'?"),
        ("--levels 2", "or 2 with an exact solution"),
        ("--exact exp(-z)", "exact: "),
        ("--exact log(x)", "exact: the value is not finite at x ="),
        ("--exact x*y", "uses 'y'"),
        ("--set solver.method=particles", "`wgf validate`"),
        ("--set time=steady --refine step", "no time step"),
        ("--set initial=x", "--set initial=x: initial: the density is negative"),
    ],
)
def test_bad_input_is_status_2(command, words, clue):
    done = command(*words.split(), status=2)
    assert clue in done.stderr and not done.stdout
