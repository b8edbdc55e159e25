#!/usr/bin/env python3
"""Remake docs/gallery.md and its images from the shipped experiments and their opening comments."""

import argparse
from itertools import takewhile
from pathlib import Path

import matplotlib.pyplot as plt
from figures import save_small

import wgf
from wgf.frontend import examples

DOCS = Path(__file__).parents[1] / "docs"
IMAGES = DOCS / "images" / "gallery"
OPENING = """\
# Gallery

Each figure is what `wgf run NAME.yaml --plot` draws for a shipped experiment, which `wgf examples NAME > NAME.yaml`
saves. `python scripts/gallery.py` makes this page from the files in `configs/`.
"""


def entry(config: Path) -> str:
    """An opening comment has a line on what the experiment shows, and then its equation and commands."""
    lines = takewhile(lambda line: line.startswith("#"), config.read_text(encoding="utf-8").splitlines())
    shows, *rest = (line.removeprefix("#").strip() for line in lines)
    name, block = config.stem, "\n".join(rest)
    return (
        f"## [{name}](../configs/{config.name})\n\n{shows}\n\n```text\n{block}\n```\n\n"
        f"![Snapshots and diagnostics of {name}](images/gallery/{name}.png)\n"
    )


def page() -> str:
    return "\n".join([OPENING, *map(entry, examples.paths())])


def main() -> None:
    configs = {path.stem: path for path in examples.paths()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the images to remake; default all")
    names = parser.parse_args().names or configs
    if unknown := set(names) - set(configs):
        parser.error(f"no experiment is called {', '.join(unknown)}; see `wgf examples`")
    plt.switch_backend("agg")
    IMAGES.mkdir(exist_ok=True)
    for name in names:
        save_small(wgf.run(configs[name]).plot(), IMAGES / f"{name}.png", dpi=120)
    for image in IMAGES.glob("*.png"):
        if image.stem not in configs:
            image.unlink()
    (DOCS / "gallery.md").write_text(page(), encoding="utf-8")


if __name__ == "__main__":
    main()
