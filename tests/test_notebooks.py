"""Results in Jupyter, and the shipped notebooks, all in one real kernel."""

import pickle
import sys
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import numpy as np
import pytest
import xarray
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

import wgf
from wgf.frontend import notebook, progress

NOTEBOOKS = sorted((Path(__file__).parents[1] / "docs" / "notebooks").glob("*.ipynb"))
LINE = {
    "domain": {"x": [-4, 4], "cells": 24},
    "energy": {"target": {"potential": "x^2/2"}},
    "initial": {"point": 1},
    "time": {"end": 1, "snapshots": 4},
}
PLANE = LINE | {"domain": {"x": [-4, 4], "y": [-1, 1], "cells": [12, 8], "obstacle": "x < -3"}, "initial": "1 + y"}
KINDS = {
    "1D": LINE,
    "2D": PLANE,
    "steady": LINE | {"time": "steady"},
    "absorbed particles": {
        **{key: LINE[key] for key in ("initial", "time")},
        "domain": LINE["domain"] | {"boundary": "absorbing"},
        "sde": {"drift": 3, "diffusion": 1},
        "solver": {"method": "particles", "count": 50, "seed": 1},
    },
    "stored current": PLANE | {"energy": {"entropy": 1, "potential": "t*x"}},
}


@pytest.fixture(scope="module")
def execute(tmp_path_factory):
    """Runs cells, and returns the outputs of each."""
    folder = tmp_path_factory.mktemp("kernel")
    manager = AsyncKernelManager(ip="127.0.0.1")
    manager.kernel_spec.argv[0] = sys.executable
    client = NotebookClient(nbformat.v4.new_notebook(), km=manager, timeout=300)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder))
        patch.delenv("MPLBACKEND", raising=False)
        with client.setup_kernel(cwd=str(folder), cleanup_kc=True):

            def run(*sources):
                client.nb.cells = [nbformat.v4.new_code_cell(source) for source in ("%reset -f", *sources)]
                client.reset_execution_trackers()
                return [client.execute_cell(cell, i).outputs for i, cell in enumerate(client.nb.cells)][1:]

            yield run


def figures(outputs):
    return sum("image/png" in output.get("data", ()) for output in outputs)


def test_each_figure_is_shown_once(execute):
    """This comes first, as the first figure of a kernel is the one that loads Matplotlib's backend."""
    cells = {
        f"import wgf; result = wgf.run({LINE}); result.plot()": 1,
        "result.plot(); result.plot('energy');": 2,
        "import matplotlib.pyplot as plt; plt.plot([1, 2]);": 1,
        "figure, (a, b) = plt.subplots(1, 2); result.plot(ax=a); result.plot('energy', ax=b)": 1,
        "figure": 1,
        "figure = result.plot(); plt.close(figure); figure": 1,
        "with plt.ioff(): figure = result.plot()\nfigure": 1,
        f"wgf.converge({LINE}, levels=3).plot()": 1,
        "plt.close('all'); wgf.animate(result, 'movie.gif')": 0,
    }
    assert list(map(figures, execute(*cells))) == list(cells.values())


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_shipped_notebook_runs(path, execute):
    book = nbformat.read(path, 4)
    nbformat.validate(book)
    code = [cell for cell in book.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    outputs = execute(*(cell.source for cell in code))
    assert list(map(figures, outputs)) == [int("plot(" in cell.source or "subplots(" in cell.source) for cell in code]
    assert not [output.text for cell in outputs for output in cell if output.get("name") == "stderr"]


def test_the_manual_lists_the_three_notebooks():
    page = NOTEBOOKS[0].parent.with_suffix(".md").read_text(encoding="utf-8")
    assert [f"(notebooks/{path.name})" in page for path in NOTEBOOKS] == [True] * 3


def test_a_bar_appears_after_a_moment_and_goes_at_the_end(execute):
    *_, quick, during, after, _, own = execute(
        """
from unittest.mock import patch
from wgf.frontend import notebook, progress
now = 0
clock = patch.object(progress, "time", type("Clock", (), {"monotonic": lambda: now}))
clock.start()
""",
        f"notebook.run({LINE});",
        "bar = progress.in_notebook(); report = bar.__enter__()\nfor now in (1, 3, 3.01): report(now, 12)",
        "with progress.in_notebook() as report: now += 1; report(1, 2)",
        "clock.stop(); seen = []",
        f"notebook.run({LINE}, progress=lambda t, end: seen.append(t)); print(seen[-1])",
    )
    assert quick == []
    assert [output.data["text/html"] for output in during] == ['<progress value="0.250"></progress> t = 3 of 12 [3 s]']
    assert [output.data for output in after] == [{"text/plain": ""}]
    assert own[-1].text == "1.0\n"


@pytest.mark.parametrize("call", [f"run({LINE})", "solve(wgf.Entropy(1), '2 + x', wgf.Grid(x=(0, 1), cells=8), [1])"])
def test_a_run_has_a_bar_unasked(call, execute):
    _, outputs = execute(
        "import wgf; from unittest.mock import patch; from wgf.frontend import notebook, progress",
        f"with patch.object(progress, 'NOTEBOOK_DELAY', 0): notebook.{call}",
    )
    assert [output.output_type for output in outputs] == ["display_data"]


def test_outside_jupyter_there_is_no_bar():
    with progress.in_notebook() as report:
        assert report is None
    assert pickle.loads(pickle.dumps(notebook.run))(LINE).complete


@pytest.mark.parametrize("kind", KINDS)
def test_to_xarray_is_what_xarray_reads_from_the_file(kind, tmp_path):
    stored = wgf.run(KINDS[kind], tmp_path / "out.h5")
    with xarray.open_dataset(stored.path) as expected:
        for result in (stored, wgf.run(KINDS[kind])):
            data = result.to_xarray()
            xarray.testing.assert_equal(data, expected)
            assert data.attrs["config"] == expected.attrs["config"]
            assert np.shares_memory(data.density.values, result.density)


def test_to_xarray_says_how_to_get_xarray(monkeypatch):
    monkeypatch.setitem(sys.modules, "xarray", None)
    with pytest.raises(ImportError, match="pip install xarray"):
        wgf.run(LINE).to_xarray()


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_shows_its_summary_with_the_text_escaped(kind, tmp_path):
    result = wgf.run(KINDS[kind], tmp_path / "<b>&.h5")
    result.label, result.status, result.remarks = "<i>", "failed: <u>", ["<script>"]
    page = ElementTree.fromstring(result._repr_html_())
    text = "".join(page.itertext())
    assert all(part in text for part in (result.equation, "<b>&.h5", "<i>", "failed: <u>", "<script>", "mean x"))


def test_a_long_run_has_a_short_summary():
    page = wgf.run(LINE | {"time": {"end": 1, "snapshots": 2000}})._repr_html_()
    assert "21 of 2000 snapshots" in page and len(page) < 10_000
