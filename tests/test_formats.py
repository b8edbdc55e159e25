"""Results that earlier releases wrote open whole. Files in `stored` are never rewritten; a new format adds its own."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import wgf
from wgf.results.storage import FORMAT_VERSION

STORED = sorted((Path(__file__).parent / "stored").glob("*.h5"))


def test_every_format_has_files():
    assert {path.name.split("_")[1] for path in STORED} == {str(version + 1) for version in range(FORMAT_VERSION)}


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_a_stored_result_opens_whole_and_goes_on(path, tmp_path):
    result = wgf.load(path)
    with h5py.File(path) as file:
        rows = {name: item[()] for name, item in file.items() if getattr(item, "shape", ())[:1] == (3,)}
        assert np.array_equal(result.steps["t"], file["steps/t"])
    assert result.complete and result.series.keys() == rows.keys()
    assert all(np.array_equal(result.series[name], values) for name, values in rows.items())
    assert np.isfinite(result.velocity(-1)).all()
    if "absorbed" in rows:
        assert sum(result.first_passage().probabilities.values()) == pytest.approx(1)
    longer = wgf.run(result.config | {"time": [1]}, shutil.copy(path, tmp_path), resume=True)
    assert longer.t.tolist() == [0, 0.25, 0.5, 1] and np.array_equal(longer.density[:3], result.density)
