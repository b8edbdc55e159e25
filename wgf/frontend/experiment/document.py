"""An experiment as plain data that remembers where each key was written."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from wgf.errors import InputError, Key, under
from wgf.frontend.experiment import yaml_text
from wgf.problem.files import RUNS


class Setting(NamedTuple):
    """A value for the key at a dotted path, and where the user gave it."""

    path: str
    value: Any
    place: str

    @classmethod
    def parse(cls, text: str, option: str = "--set") -> "Setting":
        """From `key.path=value`, whose value is YAML."""
        path, equals, value = text.partition("=")
        place = f"{option} {text}"
        if not equals:
            error = InputError("expected key.path=value, such as domain.cells=512")
            error.place = place
            raise error
        with under(*path.strip().split(".")):
            return cls(path.strip(), yaml_text.load(value, lambda _: place)[0], place)


@dataclass
class Document:
    data: Any
    folder: Path
    """The folder to which paths in the data are relative."""
    places: dict[Key, str] = field(default_factory=dict)

    @classmethod
    def from_file(cls, path: Path) -> "Document":
        if path.suffix.lower() in RUNS:
            raise InputError(f"{path} is a result; give the experiment file that it came from, or see it by `wgf info`")
        try:
            with path.open("rb") as stream:
                text = stream.read(yaml_text.MOST_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}; `wgf examples` lists experiments") from None
        data, places = _parsed(text, path)
        return cls(data, path.absolute().parent, {**places, (): str(path)})

    def assign(self, setting: str | Setting) -> Key:
        """Carry out a setting, or the text `key.path=value`."""
        return self.set(*(Setting.parse(setting) if isinstance(setting, str) else setting))

    def set(self, path: str, value: Any, place: str) -> Key:
        """Put `value` at a dotted path, in which numbers count the items of a list from 0."""
        key = tuple(int(part) if part.isdecimal() and len(part) < 10 else part for part in path.split("."))
        try:
            if len(key) > yaml_text.DEEPEST:
                raise InputError(f"a key may have {yaml_text.DEEPEST} parts, not {len(key):,}; check its dots")
            self.data = _replaced(_in_full(self.data, key), key, value)
        except InputError as error:
            error.place = place
            raise
        self.places = {other: where for other, where in self.places.items() if other[: len(key)] != key}
        for length in range(1, len(key) + 1):
            self.places.setdefault(key[:length], place)
        return key

    def place(self, key: Key) -> str:
        """Where `key` was written, or else the nearest key above it."""
        return next((self.places[key[:n]] for n in range(len(key), -1, -1) if key[:n] in self.places), "")


@lru_cache(1)
def _parsed(text: bytes, path: Path) -> tuple[Any, dict[Key, str]]:
    """A sweep reads one file for each of its runs. They may share the data, which is never changed in place."""
    return yaml_text.load(text, lambda line: f"{path}:{line}")


def _in_full(data: Any, key: Key) -> Any:
    """With the short form written out that `key` changes a part of, so that its other parts are kept."""
    match key, data:
        case ("time", str(), *_), {"time": list() | tuple() as times}:
            return _replaced(data, key[:1], {"snapshots": times})
        case ("domain", "boundary", str(), *_), {"domain": {"boundary": str() | list() | tuple() as walls} as domain}:
            return _replaced(data, key[:2], {axis: walls for axis in "xy" if domain.get(axis) is not None})
    return data


def _replaced(data: Any, key: Key, value: Any) -> Any:
    """A copy of `data` with `value` at `key`. What is not on the way there is shared."""
    if not key:
        return value
    first = key[0]
    with under(first):
        if not isinstance(first, int) and not isinstance(data, list | tuple):
            mapping = data if isinstance(data, Mapping) else {}
            return {**mapping, first: _replaced(mapping.get(first), key[1:], value)}
        if not (isinstance(first, int) and isinstance(data, list | tuple)) or first >= len(data):
            raise InputError("there is no such item; count from 0, or set the whole list")
        return [*data[:first], _replaced(data[first], key[1:], value), *data[first + 1 :]]
