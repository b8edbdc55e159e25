"""`wgf validate`: it accepts right solutions, rejects wrong ones, and knows when it cannot tell."""

import logging
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy import special, stats

import wgf
from wgf.frontend.cli import main
from wgf.frontend.validation.half_spaces import HalfSpaces, cell_excess, noise_bound
from wgf.methods.base import Snapshot

LINE = wgf.Grid(x=(-7, 7), cells=400)
PLANE = wgf.Grid(x=(-5, 5), y=(-5, 5), cells=80)
NORMAL, START = wgf.Gaussian(0, 1), wgf.Gaussian(2, 0.25)


def flow(divergence="reverse-kl", weight=1, target=NORMAL, start=START, grid=LINE, times=(0.2, 0.5), **options):
    return wgf.solve(wgf.FDivergence(divergence, target, weight), start, grid, times, **options)


def check(result, count=30_000):
    return wgf.validate(result, count=count, seed=1)


@pytest.mark.parametrize("divergence", ["reverse-kl", "hellinger", "pearson"])
def test_a_right_solution_agrees_and_a_fast_one_does_not(divergence):
    result = flow(divergence)
    right = check(result, 60_000)
    result.density[:] = flow(divergence, 1.25).density
    wrong = check(result, 60_000)
    assert (right.verdict, wrong.verdict) == ("agree", "disagree")
    assert right and not wrong
    assert right.sampler == ("langevin" if divergence == "reverse-kl" else "blob")
    np.testing.assert_array_equal(right.bias, wrong.bias)


def test_every_snapshot_is_checked():
    for index in range(3):
        result = flow()
        result.density[index] = np.roll(result.density[index], 4)
        outcome = check(result)
        assert (outcome.verdict, outcome.worst) == ("disagree", index)


def test_lost_mass_is_caught():
    result = flow()
    result.density[-1] *= 0.95
    assert check(result).verdict == "disagree"


def test_a_wrong_correlation_with_right_marginals_is_caught():
    target = wgf.Gaussian([0, 0], [[1, 0.4], [0.4, 1]])
    result = flow(target=target, start=wgf.Gaussian([0, 0], 0.5), grid=PLANE, times=[1])
    assert check(result).agrees
    q = result.density[-1]
    q[:] = np.outer(q.sum(1), q.sum(0)) / q.sum()
    assert check(result).verdict == "disagree"


def test_the_distance_is_kolmogorov_smirnov_in_any_units():
    for unit in (1, 1e-9):
        grid = wgf.Grid(x=(-6, 6), y=(-6 * unit, 6 * unit), cells=(200, 150))
        x, y = grid.mesh
        a, b = (stats.norm.pdf(x, shift) * stats.norm.pdf(y, shift * unit, unit) for shift in (0, 0.2))
        assert HalfSpaces(a, grid).largest(a - b) == pytest.approx(2 * special.ndtr(0.1 * 2**0.5) - 1, rel=0.01)


def test_the_bound_on_the_noise_is_safe_and_close():
    assert 0.9e-3 < 5 * stats.kstwo.sf(noise_bound(10_000, 1, 5, 1e-3), 10_000) < 1e-3


def test_cell_excess_turns_centre_values_into_averages():
    grid = wgf.Grid(x=(0, 2), y=(0, 2 * np.pi), cells=(16, 24), boundary={"y": "periodic"})
    (x, y), (h, k) = grid.mesh, (axis.width for axis in grid.axes)
    exact = np.full_like(x, h**2 / 12) + np.cos(y) * (np.sinc(k / 2 / np.pi) - 1)
    np.testing.assert_allclose(cell_excess(x**2 + np.cos(y), grid), exact, atol=0.01 * abs(exact).max())


def test_a_spectral_result_is_not_blamed_for_its_output_grid():
    options = {"target": "uniform", "start": "exp(3*cos(x))", "times": [0.05], "method": wgf.Spectral()}
    fine, coarse = (
        check(flow(grid=wgf.Grid(x=(0, 2 * np.pi), cells=n, boundary="periodic"), **options)) for n in (64, 6)
    )
    assert fine.agrees
    assert coarse.verdict == "no verdict" and "cells are too wide" in coarse.reason


def test_a_coarse_grid_is_named():
    outcome = check(flow(grid=wgf.Grid(x=(-7, 7), cells=20), start=wgf.Gaussian(4, 1)))
    assert outcome.verdict == "disagree" and "too coarse" in outcome.reason


def test_jko_agrees_only_at_small_steps():
    assert check(flow(times=[0.5], method=wgf.JKO(0.01))).agrees
    outcome = check(flow(times=[0.5], method=wgf.JKO(0.5)))
    assert outcome.verdict == "disagree" and "smaller solver.step" in outcome.reason


def test_a_target_that_langevin_refuses_takes_another_sampler():
    outcome = check(
        flow(target="where(x < 0, 1, 3)", start="uniform", grid=wgf.Grid(x=(-1, 1), cells=200), times=[0.1])
    )
    assert outcome.agrees and outcome.sampler == "mala"


def test_a_point_mass_start():
    result = flow(start=wgf.Point(1.0))
    assert check(result).agrees
    result.density[0] = np.roll(result.density[0], 1)
    assert check(result).verdict == "disagree"


def test_stored_arrays_stand_in_for_what_the_record_lacks(tmp_path):
    start = np.exp(-2 * (LINE.x - 2) ** 2)
    flow(lambda r: (r - 1) * np.log(r), 0.5, lambda x: np.exp(-(x**2) / 2), start, output=tmp_path / "a.h5")
    outcome = check(tmp_path / "a.h5")
    assert outcome.agrees and outcome.stored == ["initial", "energy.target", "energy.divergence"]
    assert "stored input" in str(outcome)


def test_parameters_are_rebuilt_and_a_lost_file_is_replaced(tmp_path):
    np.save(tmp_path / "start.npy", np.exp(-2 * (LINE.x - 2) ** 2))
    energy = {"target": {"potential": "a*x^2"}}
    initial = {"file": str(tmp_path / "start.npy")}
    result = wgf.run(
        {"parameters": {"a": 0.7}, "domain": LINE.describe(), "energy": energy, "initial": initial, "time": [0.3]}
    )
    before = check(result)
    (tmp_path / "start.npy").unlink()
    after = check(result)
    assert before.agrees and after.agrees
    assert (before.stored, after.stored) == ([], ["initial"])


def test_a_drawn_seed_repeats_the_outcome():
    result = flow()
    first = wgf.validate(result, count=10_000)
    np.testing.assert_array_equal(wgf.validate(result, count=10_000, seed=first.seed).distance, first.distance)


def test_memory_does_not_grow_with_the_snapshots():
    result = flow(times=np.linspace(0, 0.1, 101))
    check(flow())
    tracemalloc.start()
    check(result, 100_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 101 * 100_000 * 8 / 4


def test_a_sampler_that_fails_gives_no_verdict(monkeypatch):
    evolve = wgf.Particles.relax

    def failing(self, problem, times):
        for event in evolve(self, problem, times):
            if isinstance(event, Snapshot) and event.t == times[-1]:
                raise wgf.SolverError("a step did not converge")
            yield event

    monkeypatch.setattr(wgf.Particles, "relax", failing)
    outcome = check(flow())
    assert outcome.verdict == "no verdict" and "after t = 0.2: a step did not converge" in outcome.reason


def test_a_start_of_infinite_energy_outside_the_target_gives_no_verdict():
    outcome = check(flow(target="max(1 - x^2/4, 0)"))
    assert outcome.verdict == "no verdict" and "where the target is 0" in outcome.reason


def test_an_sde_is_checked_in_its_own_convention():
    grid = wgf.Grid(x=(0, 1), cells=100)
    ito, other = (wgf.solve(wgf.SDE(0, "1 + 5*x", c), "uniform", grid, [0.05]) for c in ("ito", "stratonovich"))
    assert check(ito).agrees
    ito.density[:] = other.density
    assert check(ito).verdict == "disagree"


@pytest.mark.parametrize(
    "energy",
    [
        wgf.Power(2),
        wgf.Power(2) + wgf.Potential("x^2/2"),
        wgf.Entropy(0.5) + wgf.Interaction("r^2") + wgf.Potential("x"),
    ],
    ids=lambda energy: energy.label,
)
def test_energies_of_any_mass(energy):
    result, fast = (wgf.solve(energy, wgf.Gaussian(2, 0.25), LINE, [0.15], mass=3, mobility=m) for m in (1.5, 1.875))
    assert check(result).agrees
    result.density[:] = fast.density
    assert check(result).verdict == "disagree"


def test_mass_that_leaves_by_the_wrong_wall_is_caught():
    result = wgf.solve(wgf.SDE(1, 0.5), wgf.Point(0.3), wgf.Grid(x=(-1, 1), cells=100, boundary="absorbing"), [1])
    assert check(result).agrees
    result.absorbed[:] = result.absorbed[:, ::-1].copy()
    assert check(result).verdict == "disagree"


def test_a_stored_obstacle_and_parameters(tmp_path):
    domain = {"x": [-2, 2], "y": [-2, 2], "cells": 48, "obstacle": "x^2 + y^2 < a"}
    sde, initial = {"drift": ["2*a", 0], "diffusion": 0.5}, {"gaussian": {"mean": [-1, 0], "cov": 0.1}}
    wgf.run(
        {"parameters": {"a": 0.4}, "domain": domain, "sde": sde, "initial": initial, "time": [0.5]}, tmp_path / "a.h5"
    )
    assert check(tmp_path / "a.h5").agrees


def test_a_steady_state_must_last():
    grid = wgf.Grid(x=(0, 1), cells=100)
    result = wgf.solve(wgf.SDE(0, "1 + 3*x", "ito"), "uniform", grid, "steady")
    outcome = check(result)
    assert outcome.agrees and "steady" in outcome.reason and outcome.plot()
    result.density[0] = 1
    assert check(result).verdict == "disagree"


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (wgf.Potential("x^2"), "cannot follow an energy without diffusion"),
        (wgf.SDE(np.sin, 1), "does not bring back sde.drift"),
        (wgf.SDE(0, "1 + (x > 0)", "fick"), "no sampler can check this result: the diffusion jumps"),
    ],
)
def test_what_particles_cannot_check_is_refused(law, message):
    with pytest.raises(wgf.InputError, match=message):
        check(wgf.solve(law, START, LINE, [0.01]))


def test_bad_requests():
    result = flow()
    with pytest.raises(wgf.InputError, match="10,000 or more"):
        check(result, 500)
    with pytest.raises(wgf.InputError, match="expected a result"):
        check(result.density)
    with pytest.raises(wgf.InputError, match="no independent check"):
        check(flow(method=wgf.Particles(count=100)))
    result.density[1, 7] = np.nan
    with pytest.raises(wgf.InputError, match=r"t = 0\.2 is not finite"):
        check(result)


def test_the_command(tmp_path, monkeypatch, request):
    request.addfinalizer(lambda: logging.getLogger("wgf").setLevel(logging.NOTSET))
    monkeypatch.chdir(tmp_path)

    def command(line, status):
        done = CliRunner().invoke(main, f"validate {line} --count 30000 --seed 3", catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output

    flow(output="a.h5")
    said = command("a.h5 -o a.png", 0)
    assert all(text in said for text in ("langevin, 30,000 particles, seed 3", "distance", "threshold", "agree"))
    assert Image.open("a.png").width > 1000
    assert "end its name" in command("a.h5 -o a.h5", 2)
    assert "cannot read" in command("missing.h5", 2)
    with h5py.File("a.h5", "r+") as file:
        file["density"][...] = flow(weight=1.25).density
    assert "disagree" in command("a.h5", 1)

    circle = wgf.Grid(x=(0, 2 * np.pi), y=(0, 1), cells=(6, 4), boundary="periodic")
    flow(target="uniform", start="exp(3*cos(x))", grid=circle, times=[0.05], method=wgf.Spectral(), output="b.h5")
    assert "no verdict" in command("b.h5 --figure b.pdf", 3)
    assert Path("b.pdf").read_bytes().startswith(b"%PDF")
