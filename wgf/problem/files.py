"""Numbers from users' files: values on a lattice, or a list of points."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from wgf.errors import InputError
from wgf.numerics.arrays import Array
from wgf.problem.columns import read_columns

TEXT = (".csv", ".tsv", ".txt", ".dat")
RUNS = (".h5", ".hdf5", ".nc")
PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp")


@dataclass(frozen=True)
class Table:
    """Values on a lattice, with axes x then y. Arrays and pictures have no coordinates of their own."""

    values: Array
    coordinates: tuple[Array, ...] = ()

    def locate(self, flat: int) -> str:
        index = [int(i) for i in np.unravel_index(flat, self.values.shape)]
        places = [f"{name} = {nodes[i]:g}" for name, nodes, i in zip("xy", self.coordinates, index, strict=False)]
        return ", ".join(places) or f"index {index}"


def existing(path: str | PathLike[str]) -> Path:
    with _reading(Path(path)):
        given = Path(path).expanduser()
        found = given.parent.resolve() / given.name  # the same from any folder; a link keeps its own suffix
        if not found.is_file():
            raise InputError(f"there is no file {found}")
    return found


def read_table(path: Path) -> Table:
    suffix = path.suffix.lower()
    with _reading(path):
        if suffix == ".npy":
            table = Table(_array(path))
        elif suffix in TEXT:
            table = as_lattice(read_columns(path), path)
        elif suffix in RUNS:
            table = _last_snapshot(path)
        elif suffix in PICTURES:
            table = Table(_darkness(path))
        else:
            raise InputError(f"cannot read {path.name}; give a .npy, a .csv, a run's .h5 or a picture such as .png")
    if min(table.values.shape, default=0) < 2:
        raise InputError(f"{path.name} has shape {table.values.shape}; give at least two values along each axis")
    return table


def read_points(path: Path) -> Array:
    suffix = path.suffix.lower()
    if suffix not in (".npy", *TEXT):
        raise InputError(f"cannot read points from {path.name}; give a .npy or a .csv")
    with _reading(path):
        return _array(path) if suffix == ".npy" else read_columns(path)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, EOFError, RuntimeError) as error:
        raise InputError(f"cannot read {path.name}: {error}") from error


def _array(path: Path) -> Array:
    array = np.lib.format.open_memmap(path, mode="r")  # reads no pickle, and checks the header against the size
    if array.dtype.kind not in "biuf":
        raise InputError(f"{path.name} holds {array.dtype} values; save an array of real numbers")
    return np.array(array, dtype=float)


def as_lattice(rows: Array, path: Path) -> Table:
    """Rows of coordinates and a value, in any order."""
    if rows.shape[1] not in (2, 3):
        raise InputError(
            f"{path.name} has numbers in {rows.shape[1]} column{'s' * (rows.shape[1] > 1)}; give x and the value, or "
            "x, y and the value, with no index column (a bare array of values goes in a .npy)"
        )
    coordinates, indices = zip(*(np.unique(column, return_inverse=True) for column in rows.T[:-1]), strict=True)
    shape = tuple(map(len, coordinates))
    if np.prod(shape) > len(rows):
        raise InputError(
            f"{path.name} has {shape[0]} values of x and {shape[-1]} of y, but only {len(rows)} rows; give a row for "
            "every pair, or only two columns in 1D (a density's scattered points go under `samples`)"
        )
    table, flat = Table(np.empty(shape), coordinates), np.ravel_multi_index(indices, shape)
    counts = np.bincount(flat)
    if counts.max() > 1:
        raise InputError(
            f"{path.name} has {counts.max()} rows for {table.locate(int(counts.argmax()))}; give each point once, "
            "with its value in the last column"
        )
    table.values.flat[flat] = rows[:, -1]
    return table


def _last_snapshot(path: Path) -> Table:
    import h5py

    with h5py.File(path, "r") as file:
        if not {"t", "x", "density"} <= file.keys():
            raise InputError(f"{path.name} is not the result of a run: it lacks /t, /x or /density")
        finished = np.flatnonzero(np.isfinite(file["t"][()]))
        if not len(finished):
            raise InputError(f"{path.name} holds no snapshot; run its experiment again")
        return Table(file["density"][finished[-1]], tuple(file[name][()] for name in "xy" if name in file))


def _darkness(path: Path) -> Array:
    """1 for black and 0 for white or transparent, with y upward."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as stored:
            picture = ImageOps.exif_transpose(stored)
    except Image.DecompressionBombError as error:
        raise InputError(f"{path.name} has too many pixels; scale it down") from error
    if picture.mode in ("I", "F"):
        raise InputError(f"{path.name} has 32-bit pixels, with no fixed white; save its values as a .npy")
    if picture.mode.startswith("I;16"):
        darkness = 1 - np.asarray(picture) / 65535
    else:
        grey, opacity = np.moveaxis(np.asarray(picture.convert("RGBA").convert("LA")) / 255, -1, 0)
        darkness = (1 - grey) * opacity
    return darkness[::-1].T
