"""Figures and movies on disk."""

import os
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from wgf.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
SIGNATURE = "wgf"


def check_format(path: Path, formats: Collection[str] = FORMATS, thing: str = "figure") -> None:
    if path.suffix.lower() not in formats:
        raise InputError(f"cannot write a {thing} as {path}; end its name in one of {', '.join(formats)}")


def save(figure: "Figure", path: Path) -> None:
    check_format(path)
    with drafting(path) as draft:
        figure.savefig(draft, dpi=200, metadata={"Software": SIGNATURE} if path.suffix.lower() == ".png" else None)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A spare file to write, which takes the place of `path` once it is whole."""
    final = Path(os.path.realpath(path))  # a link keeps pointing at it
    if final.is_dir():
        raise InputError(f"{path} is a folder; choose another name with -o")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".wgf-", dir=final.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            draft.replace(final)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another name with -o") from error


def is_own(path: Path) -> bool:
    """Whether wgf wrote this PNG or GIF."""
    try:
        with Image.open(path) as picture:
            return picture.info.get("Software") == SIGNATURE or picture.info.get("comment") == SIGNATURE.encode()
    except OSError:
        return False
