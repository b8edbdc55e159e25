"""The result file: its HDF5 layout, and how it is read back.

Every dataset with a row for each snapshot is contiguous and has its full size from the start. So a row
has a fixed place in the file, where it can be written, or mapped into memory, without HDF5's help.
Rows that are not yet written have NaN in `/t`.

`/checkpoint` holds the run's `plan`, and its checkpoints at the `start` and, once it has concluded, at the `end`.
Those in between are appended to a log, which lies in the same file beyond the end that HDF5 knows of. So it is
copied, renamed and replaced with the rows that it belongs to, and the conclusion writes over it.
"""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np
from ruamel.yaml import YAML, YAMLError

from wgf import __version__
from wgf.errors import InputError
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid
from wgf.results.checkpoints import Checkpoint, Plan, encode
from wgf.results.result import Header, Result

FORMAT_VERSION = 1
UNFINISHED = "unfinished: the run is still going, was killed, or ran out of disk space"
ENERGY_GROUP = "energy_arrays"
CHECKPOINT_GROUP = "checkpoint"
HEADER_ATTRIBUTES = ("equation", "label", "method", "target_energy")
# The names of a row's dimensions. xarray needs the two of a matrix to differ.
ROW_DIMENSIONS = {
    "mean": ("axis",),
    "covariance": ("axis", "other_axis"),
    "particles": ("particle", "axis"),
    "absorbed": ("wall",),
    "exit_times": ("particle",),
}
# The series that may not fit in memory.
LARGE = ("density", "current", "particles", "exit_times")

Row = Mapping[str, float | Array]


def dimensions(series: str, grid: Grid, ndim: int) -> tuple[str, ...]:
    space = tuple(axis.name for axis in grid.axes)
    known = {"density": space, "current": (*space, "axis"), **ROW_DIMENSIONS}
    return ("t", *known.get(series, _numbered(series, ndim - 1)))


def lay_out(stream: BinaryIO, header: Header, first: Row, plan: Plan, start: Checkpoint) -> tuple[dict[str, int], int]:
    """Write a result with room for every row, the first of them filled; return where each series and the log start."""
    with h5py.File(stream, "w") as file:
        file.attrs.update(
            format_version=FORMAT_VERSION,
            wgf_version=__version__,
            config=as_yaml(header.config),
            **{name: getattr(header, name) for name in HEADER_ATTRIBUTES},
            remarks="\n".join(start.remarks),
            status=UNFINISHED,
        )
        space = tuple(axis.name for axis in header.grid.axes)
        for axis in header.grid.axes:
            file.create_dataset(axis.name, data=axis.centres).make_scale(axis.name)

        group = file.create_group(ENERGY_GROUP)
        for name, values in header.energy_arrays.items():
            dataset = (file if name == "target" else group).create_dataset(name, data=values)
            _name_dimensions(dataset, space if values.shape == header.grid.shape else _numbered(name, values.ndim))

        for name, row in first.items():
            # To fill a large series would be to write it twice.
            fill = None if name in LARGE else np.nan
            file.create_dataset(name, (len(plan.times), *np.shape(row)), "f8", fillvalue=fill)[0] = row
        file["t"].make_scale("t")
        for name in sorted(first.keys() - {"t"}):
            _name_dimensions(file[name], dimensions(name, header.grid, file[name].ndim))

        group = file.create_group(CHECKPOINT_GROUP)
        _store(group, "plan", encode(vars(plan)))
        _store(group, "start", encode(vars(start)))
        group.create_group("end")
        group.attrs["log"] = 0
        file.create_group("steps")
        file.flush()
        group.attrs.modify("log", log := file.id.get_filesize())
        return {name: file[name].id.get_offset() for name in first}, log


def conclude(stream: BinaryIO, steps: Mapping[str, Array], remarks: list[str], status: str, end: bytes = b"") -> None:
    """Add the steps, the checkpoint at the `end` and the stop reason, in an order that keeps the snapshots safe."""
    # HDF5 spoils a file if the disk fills while it writes its own structures, so claim the room first.
    stream.seek(0, os.SEEK_END)
    stream.write(bytes((len(steps) + 2) * (steps["t"].nbytes + 2**13) + len(end) + len(f"{remarks}{status}".encode())))
    stream.flush()
    with h5py.File(stream, "r+") as file:
        group = file.create_group(None)
        index = group.create_dataset("step", data=np.arange(1, len(steps["t"]) + 1))
        index.make_scale("step")
        for name, values in steps.items():
            group.create_dataset(name, data=values).dims[0].attach_scale(index)
        _store(file[CHECKPOINT_GROUP]["end"], "record", end)
        file.flush()
        # To replace the link that was made last is one write. Any other change rewrites the root's names in two.
        del file["steps"]
        file["steps"] = group
        file.attrs.modify("remarks", "\n".join(remarks))
        file.flush()
        file.attrs.modify("status", status)


def load(path: str | os.PathLike[str]) -> Result:
    """Open a result file. Snapshots are read when they are used, and the file is not locked."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a result file, got {path!r:.80}")
    path = Path(path)
    try:
        stream = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; give a file that `wgf run` wrote") from None
    with stream:
        return read(stream, path)


def read(stream: BinaryIO, path: Path) -> Result:
    """The result in an open file, whose name is `path`."""
    try:
        with h5py.File(stream, "r") as file:
            version = file.attrs["format_version"]
            if version <= FORMAT_VERSION:
                return _result(file, stream, path)
    except (OSError, KeyError, TypeError, ValueError, YAMLError) as error:
        raise InputError(f"{path} is not a wgf result, or is damaged; give a file that `wgf run` wrote") from error
    raise InputError(f"{path} has format {version}, and wgf {__version__} reads up to {FORMAT_VERSION}; upgrade wgf")


def as_yaml(config: Mapping[str, Any]) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.representer.ignore_aliases = lambda _: True
    yaml.width = 120
    text = io.StringIO()
    yaml.dump(dict(config), text)
    return text.getvalue()


def as_stored(config: Mapping[str, Any]) -> dict[str, Any]:
    """The config as a result file gives it back."""
    return _from_yaml(as_yaml(config))


def _from_yaml(text: str) -> dict[str, Any]:
    return YAML(typ="safe", pure=True).load(text)


def header(file: h5py.File) -> Header:
    config = _from_yaml(file.attrs["config"])
    arrays = {**file[ENERGY_GROUP], **({"target": file["target"]} if "target" in file else {})}
    energy_arrays = {name: item[()] for name, item in arrays.items() if not item.is_scale}
    attributes = {name: file.attrs[name] for name in HEADER_ATTRIBUTES}
    grid = Grid(**config["domain"] | {"obstacle": energy_arrays.get("obstacle")})
    return Header(grid, config, energy_arrays=energy_arrays, **attributes)


def _result(file: h5py.File, stream: BinaryIO, path: Path) -> Result:
    finished = int((file["t"][()] >= 0).sum())
    series = {"t": file["t"][:finished]}
    for name, item in file.items():
        if isinstance(item, h5py.Dataset) and item.ndim and "t" in item.dims[0]:
            series[name] = _mapped(item, stream)[:finished] if name in LARGE else item[:finished]
    steps = {name: item[()] for name, item in file["steps"].items() if not item.is_scale}
    try:
        remarks, status = file.attrs["remarks"].splitlines(), file.attrs["status"]
    except OSError:
        # A kill fell between the two writes that change a text attribute.
        remarks, status = [], UNFINISHED
    return Result(header(file), series, steps, remarks, status, path)


def _mapped(dataset: h5py.Dataset, stream: BinaryIO) -> Array:
    """The dataset as a read-only array that is read on demand; whole, if another program has compressed it."""
    if dataset.chunks:
        return dataset[()]
    return np.asarray(np.memmap(stream, dataset.dtype, "r", dataset.id.get_offset(), dataset.shape))


def _store(group: h5py.Group, name: str, record: bytes) -> None:
    """As its own dimension, so that netCDF need not make one up."""
    group.create_dataset(name, data=np.frombuffer(record, np.uint8)).make_scale(name)


def _numbered(name: str, ndim: int) -> tuple[str, ...]:
    return tuple(f"{name}_{index}" for index in range(ndim))


def _name_dimensions(dataset: h5py.Dataset, names: tuple[str, ...]) -> None:
    """Attach the dimension scales `names`. One that the root does not have is made beside the dataset."""
    for dimension, name, size in zip(dataset.dims, names, dataset.shape, strict=True):
        home = dataset.file if name in dataset.file else dataset.parent
        if name not in home:
            home.create_dataset(name, data=np.arange(size)).make_scale(name)
        dimension.attach_scale(home[name])
