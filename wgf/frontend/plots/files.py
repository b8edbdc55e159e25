"""Figures on disk."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from wgf.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".tif", ".tiff", ".webp")
SIGNATURE = {"Software": "wgf"}


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"cannot write a figure as {path}; end its name in one of {', '.join(FORMATS)}")


def save(figure: "Figure", path: Path) -> None:
    check_format(path)
    suffix = path.suffix.lower()
    # Drawn in memory first, so that a failure to draw leaves an earlier figure as it is.
    picture = io.BytesIO()
    figure.savefig(picture, format=suffix[1:], dpi=200, metadata=SIGNATURE if suffix == ".png" else None)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(picture.getvalue())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another name with -o") from error


def is_own(path: Path) -> bool:
    """Whether `save` wrote this PNG."""
    try:
        with Image.open(path) as picture:
            return SIGNATURE.items() <= picture.info.items()
    except OSError:
        return False
