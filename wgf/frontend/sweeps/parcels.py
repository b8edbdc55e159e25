"""An experiment packed for another process, which may be on a machine that lacks the user's files."""

import io
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from wgf.errors import InputError, Key
from wgf.frontend.experiment import Experiment, read

FILE_KEYS = ("file", "samples")


@dataclass(frozen=True)
class Parcel:
    pickled: bytes
    """The experiment's data, in which each input file is only named."""
    files: tuple[str, ...]
    config: dict[str, Any]
    """The record for the result, with the user's own paths."""

    @classmethod
    def of(cls, experiment: Experiment) -> "Parcel":
        packer = _Packer(_with_paths(experiment.document.data, experiment.document.folder))
        return cls(packer.stream.getvalue(), tuple(packer.files), experiment.config)

    def unpack(self, copies: Mapping[str, Path]) -> Experiment:
        """The experiment, which reads those files that have `copies` from there."""

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, file: str) -> Path:
                return copies.get(file, Path(file))

        return read(Unpacker(io.BytesIO(self.pickled)).load())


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
