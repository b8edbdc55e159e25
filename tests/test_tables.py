"""Functions given as tables: their accuracy, their range, and their place in an experiment."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wgf
from wgf.problem.field import Field
from wgf.problem.switches import switches

X = np.linspace(-3, 3, 25)
WELL = {"U": (X, X**2 / 2)}
EXPERIMENT = """\
tables: {U: pmf.csv}
parameters: {a: 2*U(1)}
domain: {x: [-3, 3], cells: 64}
energy: {target: {potential: a*U(x)}}
initial: {gaussian: {mean: U(1), cov: 0.2}}
time: {end: 0.2, snapshots: 2}
"""


def uneven(count):
    s = np.linspace(0, 1, count)
    return 2 * s + 2 * s**2 + np.pad(np.random.default_rng(count).uniform(-0.5, 0.5, count - 2) / count, 1)


@pytest.fixture
def experiment(tmp_path):
    np.savetxt(tmp_path / "pmf.csv", np.c_[X, X**2 / 2][::-1], delimiter=",", header="distance,energy")
    (tmp_path / "e.yaml").write_text(EXPERIMENT)
    return tmp_path / "e.yaml"


def test_values_are_of_fourth_order_and_slopes_of_third_on_uneven_nodes():
    x, errors = np.linspace(0, 4, 20001), []
    for nodes in (uneven(40), uneven(160)):
        error = wgf.Formula("U(x) - sin(2*x)", tables={"U": (nodes, np.sin(2 * nodes))})(x=x)
        errors.append([np.abs(error).max(), np.abs(np.gradient(error, x)).max()])
    assert (np.log2(np.divide(*errors)) / 2 > [3.7, 2.7]).all()


@pytest.mark.parametrize("count", [3, 4, 5, 12])
def test_a_well_between_nodes_is_not_flattened(count):
    nodes, x = uneven(count), np.linspace(0, 4, 101)
    assert_allclose(wgf.Formula("U(x)", tables={"U": (nodes, (nodes - 1.7) ** 2)})(x=x), (x - 1.7) ** 2, atol=1e-12)


def test_steps_and_walls_make_no_false_wells():
    x = np.linspace(-3, 3, 2001)
    step = wgf.Formula("U(x)", tables={"U": (X, X > 0)})(x=x)
    assert np.diff(step).min() > -1e-15
    wall = wgf.Formula("U(x)", tables={"U": (X, np.where(X > 2, 1e6, X))})(x=x)
    assert np.diff(wall).min() > -1e-9
    assert_allclose(wall[x < 1.5], x[x < 1.5], atol=1e-12)
    plateau = wgf.Formula("U(x, y)", tables={"U": (X, X, np.hypot(X[:, None], X) < 2)})(x=x[::10, None], y=x[::10])
    assert_allclose([plateau.min(), plateau.max()], [0, 1], atol=1e-12)


def test_a_2d_table_takes_any_arguments_and_its_rows_in_any_order():
    x, y = np.meshgrid(uneven(9), X, indexing="ij")
    rows = np.random.default_rng(0).permutation(np.c_[x.ravel(), y.ravel(), (x**2 * y + y**2).ravel()])
    a, t = np.linspace(-1, 1, 7)[:, None], np.linspace(0, 2, 5)
    assert_allclose(wgf.Formula("U(2*t, -x)", tables={"U": rows})(x=a, t=t), a**2 - 4 * t**2 * a, atol=1e-12)


def test_logarithms_of_a_tabulated_potential_do_not_underflow():
    assert_allclose(wgf.Formula("2*exp(-1000*U(x))", tables=WELL).signed_log(x=2.0)[1], np.log(2) - 2000)


def test_use_outside_is_an_error_unless_where_avoids_it():
    x = np.linspace(-2, 2, 9)
    with pytest.raises(wgf.InputError, match=r"table U has x from -3 to 3, but is needed at 4.5"):
        wgf.Formula("U(2*x + 0.5)", tables=WELL)(x=x)
    assert_allclose(wgf.Formula("where(abs(x) > 1, 2, U(2*x))", tables=WELL)(x=x), np.minimum(2 * x**2, 2), atol=1e-12)
    assert wgf.Formula("U(2*pi)", tables={"U": ([0, 6.283], [1, 1])})() == pytest.approx(1)


def test_the_turns_of_a_tabulated_protocol_are_found():
    t = np.linspace(0, 1, 101)
    pulse = Field(wgf.Formula("x*P(t)", tables={"P": (t, np.arange(101) == 37)}))
    assert np.abs(switches(pulse, wgf.Grid(x=(0, 1), cells=8), 1.0) - 0.37).min() < 1e-3


@pytest.mark.parametrize(
    ("text", "tables", "message"),
    [
        ("x", {"sin": WELL["U"]}, "tables.sin: .* hide the built-in"),
        ("x", {"a": WELL["U"]}, "tables.a: .* hide the parameter"),
        ("U", WELL, r"called as U\(x\)"),
        ("U(x, y)", WELL, "not with 2 arguments"),
        ("u(x)", WELL, "Did you mean 'U'"),
        ("x", "pmf.csv", "names with their files"),
        ("x", {"U": "missing.csv"}, "tables.U: there is no file"),
        ("x", {"U": __file__}, "cannot read a table"),
        ("x", {"U": 3}, "expected the path"),
        ("x", {"U": X}, "give rows"),
        ("x", {"U": (X, X[1:])}, "shapes"),
        ("x", {"U": ([1], [2])}, "two or more"),
        ("x", {"U": ([0, 1, 1], [0, 1, 2])}, "2 rows for x = 1"),
        ("x", {"U": ([0, 1], [0, np.inf])}, "finite"),
    ],
)
def test_faults_are_named(text, tables, message):
    with pytest.raises(wgf.InputError, match=message):
        wgf.Formula(text, {"a": 1}, tables)


def test_an_experiment_matches_its_formula_and_runs_again_from_its_record(experiment):
    result = wgf.run(experiment)
    assert Path(result.config["tables"]["U"]) == experiment.with_name("pmf.csv")
    assert_array_equal(wgf.run(result.config).density, result.density)
    assert_allclose(wgf.run(experiment, overrides=["energy.target.potential=x^2/2"]).density, result.density, atol=1e-9)


def test_a_fault_in_an_experiment_has_its_line(experiment):
    with pytest.raises(wgf.InputError, match=r"e.yaml:4: energy.target.*table U has x from -3 to 3"):
        wgf.run(experiment, overrides=["domain.x=[-3, 4]"])
    experiment.write_text(EXPERIMENT.replace("{a:", "{U: 1, a:"))
    with pytest.raises(wgf.InputError, match=r"e.yaml:1: tables.U: .* hide the parameter"):
        wgf.run(experiment)
