"""An experiment packed for another process, which may be on a machine that lacks the user's files."""

import hashlib
import inspect
import io
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from wgf.errors import InputError, Key
from wgf.frontend.experiment import Experiment

FILE_KEYS = ("file", "samples")


@dataclass(frozen=True)
class Parcel:
    pickled: bytes
    """The experiment's data, in which each input file is only named."""
    files: tuple[str, ...]
    config: dict[str, Any]
    """The record for the result, with the user's own paths."""
    fingerprint: str
    """A hash of the inputs that `config` only names: files, arrays and Python functions. Empty if there are none."""

    @classmethod
    def of(cls, experiment: Experiment, digest: Callable[[str], bytes]) -> "Parcel":
        """`digest` hashes a file."""
        data = _with_paths(experiment.document.data, experiment.document.folder)
        packer = _Packer(data)
        parts = [*map(digest, sorted(packer.files)), *_opaque(data)]
        fingerprint = hashlib.sha256(b"".join(parts)).hexdigest() if parts else ""
        return cls(packer.stream.getvalue(), tuple(sorted(packer.files)), experiment.config, fingerprint)

    def unpack(self, copies: Mapping[str, Path]) -> dict[str, Any]:
        """The experiment, which reads those files that have `copies` from there."""

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, file: str) -> Path:
                return copies.get(file, Path(file))

        return Unpacker(io.BytesIO(self.pickled)).load()


def file_digest(file: str) -> bytes:
    try:
        with Path(file).open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").digest()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None


class _Packer(cloudpickle.Pickler):
    """Pickles the data, and notes each file that a `Path` in it names, be it deep in an object."""

    def __init__(self, data: Any) -> None:
        self.stream = io.BytesIO()
        self.files: set[str] = set()
        super().__init__(self.stream)
        try:
            self.dump(data)
        except (pickle.PicklingError, TypeError) as error:
            remedy = "use a formula, or a function that holds only plain data"
            raise InputError(f"the experiment cannot be sent to another process ({error}); {remedy}") from None

    def persistent_id(self, item: Any) -> str | None:
        if not (isinstance(item, Path) and item.expanduser().is_file()):
            return None
        self.files.add(file := str(item.expanduser().absolute()))
        return file


def _with_paths(data: Any, folder: Path, key: Key = ()) -> Any:
    """A copy in which the name of each input file is a `Path` that holds in any working directory."""
    if isinstance(data, Mapping):
        return {name: _with_paths(value, folder, (*key, name)) for name, value in data.items()}
    if isinstance(data, list) or (isinstance(data, tuple) and key[-1] == "mixture"):
        return [_with_paths(item, folder, (*key, index)) for index, item in enumerate(data)]
    if isinstance(data, str | Path) and key[0] != "parameters" and (key[0] == "tables" or key[-1] in FILE_KEYS):
        return Path(data) if str(data).startswith("~/") else folder / data
    return data


def _opaque(data: Any) -> Iterator[bytes]:
    """What tells one array, function or object in the data from another."""
    if isinstance(data, Mapping):
        data = [data[name] for name in sorted(data, key=str)]
    if isinstance(data, list | tuple):
        for item in data:
            yield from _opaque(item)
    elif isinstance(data, np.ndarray):
        yield repr(data.shape).encode() + data.astype(float).tobytes()
    elif not (data is None or isinstance(data, str | int | float | range | Path | np.generic)):
        yield cloudpickle.dumps(data)
        with suppress(OSError, TypeError):  # a function in a module is pickled as its mere name
            yield inspect.getsource(data).encode()
