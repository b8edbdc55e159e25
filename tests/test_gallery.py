"""The gallery keeps up with the shipped experiments."""

import runpy
from pathlib import Path

from wgf.frontend import examples

ROOT = Path(__file__).parents[1]
REMEDY = "run scripts/gallery.py"


def test_the_page_has_every_experiment_as_it_now_opens(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    page = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    assert page == runpy.run_path(str(ROOT / "scripts" / "gallery.py"))["page"](), REMEDY
    assert all(f"(images/gallery/{path.stem}.png)" in page for path in examples.paths())


def test_every_experiment_has_a_small_image():
    images = list((ROOT / "docs" / "images" / "gallery").iterdir())
    assert {image.stem for image in images} == {path.stem for path in examples.paths()}, REMEDY
    assert sum(image.stat().st_size for image in images) < 1.5e6
