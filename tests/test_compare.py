"""`wgf compare`, and the resampling under it."""

import json
import logging
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import scripted
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import erf

import wgf
from wgf.frontend.cli import main
from wgf.frontend.resampling import faces_of, masses_between
from wgf.problem.densities import as_density

LINE = wgf.Grid((-7, 7), cells=140)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    logging.getLogger("wgf").setLevel(logging.NOTSET)


def at_rest(density, grid, times=(1,), **options):
    """A result whose every snapshot is the density."""
    return wgf.solve(wgf.FDivergence(target=density), density, grid, times, **options)


def start(density, grid):
    """A result that was stopped with only its first snapshot."""
    stop = scripted.Scripted(scripted.raising(wgf.SolverError("stopped")), at=1)
    with pytest.raises(wgf.UnfinishedError) as error:
        wgf.solve(wgf.FDivergence(target="uniform"), "uniform", grid, [1], stop)
    error.value.result.density[0] = np.exp(as_density(density).log_cells(grid))
    return error.value.result


def distances(first, second):
    found = wgf.compare(start(*first), start(*second))
    return found.l1.item(), found.w2.item()


def relaxing(grid, times=(0.5, 1), **options):
    return wgf.solve(wgf.FDivergence(target=wgf.Gaussian(0, 1)), wgf.Gaussian(2, 0.25), grid, times, **options)


def command(line, status=0):
    done = CliRunner().invoke(main, line, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


@pytest.mark.parametrize("grid", [LINE, wgf.Grid((0, 3), (-1, 1), cells=(17, 12), boundary={"x": "periodic"})])
def test_identical_results_give_0(grid):
    result = wgf.solve(wgf.FDivergence(target="uniform"), "exp(-x^2)", grid, [0.1, 1], output="a.h5")
    found = wgf.compare(result, "a.h5")
    assert (found.t.tolist(), found.l1.tolist(), found.w2.tolist()) == ([0, 0.1, 1], [0, 0, 0], [0, 0, 0])


@pytest.mark.parametrize("unit", [1, 1e-9])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"x": (-7, 7), "cells": 200}, {"x": (-7, 7), "cells": 200}),
        ({"x": (-7, 7), "cells": 400}, {"x": (-6.1, 8.3), "cells": 131}),
        ({"x": (-7, 7), "cells": 200, "boundary": "periodic"}, {"x": (-30, 30), "cells": 500}),
        ({"x": (-6, 6), "y": (-6, 6), "cells": (64, 45)}, {"x": (-5, 7), "y": (-5.5, 6), "cells": (47, 60)}),
    ],
)
def test_gaussians_a_step_apart(first, second, unit):
    def gaussian(mean, domain):
        grid = wgf.Grid(**domain | {name: unit * np.array(domain[name]) for name in "xy" if name in domain})
        return wgf.Gaussian([mean * unit, 0][: grid.ndim], unit**2), grid

    pair = gaussian(0, first), gaussian(1, second)
    assert_allclose(distances(*pair), [2 * erf(8**-0.5), unit], rtol=3e-3)
    assert_allclose(distances(*pair), distances(*pair[::-1]), rtol=1e-6)


@pytest.mark.parametrize(
    ("density", "domain", "order"),
    [
        (wgf.Gaussian(0.3, 1), {"x": (-7, 7)}, 3),
        ("exp(sin(x))", {"x": (0, 2 * np.pi), "boundary": "periodic"}, 3),
        ("exp(2*x)", {"x": (0, 1)}, 2),
    ],
)
def test_the_order_of_resampling(density, domain, order):
    fine = density, wgf.Grid(**domain, cells=2003)
    coarse, finer = (np.array(distances((density, wgf.Grid(**domain, cells=cells)), fine)) for cells in (40, 160))
    l1_order, w2_order = np.log(coarse / finer) / np.log(4)
    assert l1_order > order - 0.2 and w2_order > 1.9


def test_a_coarse_run_beside_a_fine_one_shows_its_own_error():
    coarse, fine = (
        relaxing(wgf.Grid((-7, 7), cells=cells), [1], method=wgf.FiniteVolume(1e-7)) for cells in (100, 1500)
    )
    exact = np.exp(wgf.Gaussian(2 / np.e, 1 - 0.75 / np.e**2).log_cells(coarse.grid))
    error = coarse.grid.integrate(abs(coarse.density[-1] - exact))
    assert wgf.compare(coarse, fine).l1[-1] == pytest.approx(error, rel=0.1)


def test_a_jump_stays_sharp():
    l1, w2 = distances(*(("1 < x < 2", wgf.Grid((0, 4), cells=cells)) for cells in (20, 140)))
    assert l1 < 1e-12 and w2 < 1e-6


@pytest.mark.parametrize(
    ("box", "l1", "w2"),
    [
        ((0.333, 1.333), 0.666, 0.333),
        ((1, 2), 2, 1),
        ((0, 2), 1, 3**-0.5),
        ((-2, -1.5), 2, np.hypot(2.25, 0.5 / 12**0.5)),
        ((1e6, 1e6 + 1), 2, 1e6),
        ((0.5, 0.5 + 1e-9), 2, 12**-0.5),
    ],
)
def test_a_density_is_0_outside_its_box(box, l1, w2):
    found = distances(("uniform", wgf.Grid((0, 1), cells=200)), ("uniform", wgf.Grid(box, cells=151)))
    assert found[0] == pytest.approx(l1, rel=1e-6)
    assert found[1] == pytest.approx(w2, rel=3e-3)


def test_boxes_apart_along_one_axis():
    near, far = wgf.Grid((0, 1), (0, 1), cells=16), wgf.Grid((300, 301), (0.5, 1.5), cells=12)
    assert_allclose(distances(("uniform", near), ("uniform", far)), [2, np.hypot(300, 0.5)], rtol=1e-8)


@pytest.mark.parametrize(
    ("other", "w2"),
    [
        ({"x": (0, 1), "boundary": "periodic"}, 0.2),
        ({"x": (0, 1 + 2e-16), "boundary": "periodic"}, 0.2),
        ({"x": (0, 1)}, 0.8),
        ({"x": (0, 2), "boundary": "periodic"}, 0.8),
    ],
)
def test_mass_goes_round_only_a_circle_that_both_have(other, w2):
    circle = wgf.Grid((0, 1), cells=100, boundary="periodic")
    pair = ("0.05 < x < 0.15", circle), ("0.85 < x < 0.95", wgf.Grid(**other, cells=200))
    assert_allclose([distances(*pair), distances(*pair[::-1])], [[2, w2]] * 2, rtol=1e-4)


@given(st.integers(0, 2**32), st.integers(1, 2), st.sampled_from(["no-flux", "periodic"]))
def test_resampling_keeps_mass_and_sign(seed, ndim, boundary):
    random = np.random.default_rng(seed)
    grid = wgf.Grid(*[(0, 1)] * ndim, cells=random.integers(4, 20, ndim), boundary=boundary)
    other = wgf.Grid(*[(-random.random(), 1 + random.random())] * ndim, cells=random.integers(4, 90, ndim))
    density = random.lognormal(0, 3, grid.shape) * (random.random(grid.shape) < 0.7)
    masses = masses_between(density, grid, list(map(faces_of, other.axes)), [axis.width for axis in other.axes])
    assert masses.shape == other.shape and masses.min() >= 0
    assert masses.sum() == pytest.approx(grid.integrate(density), rel=1e-12)


@pytest.mark.parametrize("unit", [1, 1e-15])
def test_times_are_matched_to_round_off(unit):
    first, second = (unit * np.array(times) for times in ([0.1, 0.3, 0.5, 0.7], [3 * 0.1, 0.5 + 1e-9, 7 * 0.1, 2]))
    found = wgf.compare(relaxing(LINE, first), relaxing(LINE, second))
    assert_array_equal(found.t, [0, first[1], first[3]])
    assert found.l1.max() < 2e-4


def test_memory_does_not_grow_with_the_snapshots():
    def peak(count):
        path = f"{count}.h5"
        at_rest("1 + x", wgf.Grid((0, 1), cells=4000), np.arange(1, count), output=path)
        tracemalloc.start()
        wgf.compare(path, path)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(40) < peak(3) + 10 * 8 * 4000


def test_the_command_prints_a_table_or_json():
    found = wgf.compare(relaxing(LINE, output="a.h5"), relaxing(wgf.Grid((-6, 7), cells=57), output="b.h5"))
    expected = {"t": [0, 0.5, 1], "l1": found.l1.tolist(), "w2": found.w2.tolist()}
    assert json.loads(command("compare a.h5 b.h5 --json").stdout) == expected
    heading, *rows = command("compare a.h5 b.h5").stdout.splitlines()
    assert heading.split() == list(expected)
    assert_allclose(np.loadtxt(rows).T, list(expected.values()), rtol=1e-4)


def test_w2_may_fail_or_be_left_out_without_loss_of_l1(monkeypatch, caplog):
    results = relaxing(LINE, output="a.h5"), relaxing(wgf.Grid((-6, 7), cells=57), output="b.h5")
    reached = []
    whole = wgf.compare(*results, progress=lambda t, end: reached.append((t, end)))
    assert reached == [(0, 1), (0.5, 1)]

    def failing(*_):
        raise wgf.SolverError("it is stuck")

    monkeypatch.setattr("wgf.frontend.distances.w2", failing)
    assert json.loads(command("compare a.h5 b.h5 --no-w2 --json").stdout) == {"t": [0, 0.5, 1], "l1": list(whole.l1)}
    assert not caplog.messages
    found = wgf.compare(*results)
    assert_array_equal([found.l1, found.w2], [whole.l1, [np.nan] * 3])
    assert "no w2 at t = 0.5, as it is stuck" in caplog.text


def test_an_unfinished_result_is_compared_as_far_as_it_goes():
    scripted.solve(output="whole.h5")
    with pytest.raises(wgf.UnfinishedError):
        scripted.solve(scripted.raising(wgf.SolverError("stopped")), output="part.h5")
    done = command("compare whole.h5 part.h5 --json")
    assert json.loads(done.stdout)["t"] == [0, 1, 2]
    assert "part.h5 ends at t = 2" in done.stderr


@pytest.mark.parametrize(
    ("other", "clue"),
    [
        ("plane.h5", "a.h5 is 1D and plane.h5 is 2D; compare two"),
        ("early.h5", "a.h5 has t = 0, 1, 2, ..., 4 and early.h5 has t = 0, 0.5; run them with the same `time`"),
        ("absent.h5", "cannot read absent.h5"),
        ("e.yaml", "not a wgf result"),
    ],
)
def test_bad_input_is_status_2(other, clue):
    scripted.solve(output="a.h5")
    scripted.solve(grid=scripted.PLANE, output="plane.h5")
    scripted.solve(times=[0.5], output="early.h5")
    Path("e.yaml").write_text("time: {end: 1}")
    done = command(f"compare a.h5 {other} --json", 2)
    assert clue in done.stderr and not done.stdout


def test_an_array_is_not_a_result():
    with pytest.raises(wgf.InputError, match="takes two densities"):
        wgf.compare(np.ones(4), np.ones(4))


def test_l1_counts_a_difference_of_mass_and_w2_does_not(caplog):
    light, heavy = at_rest(wgf.Gaussian(0, 1), LINE), at_rest(wgf.Gaussian(0, 1), LINE, mass=3)
    assert_allclose(wgf.compare(light, heavy).l1, 2)
    assert "masses differ" in caplog.text
    moved = at_rest(wgf.Gaussian(0.5, 1), LINE, mass=1e-20)
    moved.density[-1] = 0
    assert_allclose(wgf.compare(moved, heavy).w2, [0.5, np.nan], rtol=1e-3)


def test_a_steady_state_is_compared_with_every_snapshot():
    flow = wgf.FDivergence(target=wgf.Gaussian(0, 1)), wgf.Gaussian(1, 1), LINE
    moving, steady = wgf.solve(*flow, [1, 2]), wgf.solve(*flow, "steady")
    for found in (wgf.compare(moving, steady), wgf.compare(steady, moving)):
        assert_array_equal(found.t, moving.t)
        assert_allclose(found.l1, moving.l1_to_target)
    assert wgf.compare(steady, steady).t.tolist() == [np.inf]


def test_json_has_null_for_a_steady_time_and_for_the_w2_of_no_mass():
    wgf.solve(wgf.FDivergence(target=wgf.Gaussian(0, 1)), "uniform", LINE, "steady", output="steady.h5")
    at_rest(wgf.Gaussian(0, 1), LINE, output="empty.h5")
    with h5py.File("empty.h5", "r+") as file:
        file["density"][-1] = 0
    assert json.loads(command("compare steady.h5 steady.h5 --json").stdout)["t"] == [None]
    assert json.loads(command("compare empty.h5 empty.h5 --json").stdout)["w2"] == [0, None]
