"""From the keys and values of a sweep to its combinations, each with a name."""

import hashlib
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from wgf.errors import InputError
from wgf.frontend.experiment.document import Setting

Over = Mapping[str, Iterable[Any]] | Iterable[str]

MOST_RUNS = 1000
LONGEST_VALUE, LONGEST_NAME = 40, 140  # characters in a file's name

# Quoted text, which starts where a YAML value may, or else one character.
_TOKEN = re.compile(r"""(?:^|(?<=[,:\[{]))\s*(?:"(?:\\.|[^"\\])*"|'(?:''|[^'])*')|.""", re.DOTALL)


@dataclass(frozen=True)
class Combination:
    """One value for each key, in the order in which the keys were given."""

    settings: tuple[Setting, ...]

    @property
    def texts(self) -> dict[str, str]:
        return {path: spelt(value) for path, value, _ in self.settings}

    @property
    def name(self) -> str:
        """A file name for any disk, which depends on neither the order of the keys nor the other combinations.

        Where it cannot hold the values exactly, or would rely on their letter case, it ends in a hash of them.
        """
        texts = sorted(self.texts.items())
        exact = "__".join(f"{path}={text}" for path, text in texts)
        name = "__".join(f"{_safe(path)}={_safe(text.lower())[:LONGEST_VALUE]}" for path, text in texts)
        if name == exact and len(name) <= LONGEST_NAME:
            return name
        return f"{name[:LONGEST_NAME]}__{hashlib.sha256(repr(texts).encode()).hexdigest()[:8]}"

    def __str__(self) -> str:
        return ", ".join(f"{path}={text}" for path, text in self.texts.items())


def combinations(over: Over) -> list[Combination]:
    """Every choice of one value for each key. The last key varies fastest."""
    if isinstance(over, Mapping):
        axes = [_listed(path, values) for path, values in over.items()]
    else:
        axes = [_parsed(text) for text in ([over] if isinstance(over, str) else over)]
    if not axes:
        raise InputError("there is nothing to sweep; give a key with its values, as in domain.cells=64,128")
    if (count := math.prod(map(len, axes))) > MOST_RUNS:
        sizes = " x ".join(str(len(axis)) for axis in axes)
        raise InputError(f"a sweep may have {MOST_RUNS:,} runs, and {sizes} values make {count:,}; split it")
    if path := _repeated(axis[0].path for axis in axes):
        raise InputError("this key is swept twice; give all of its values in one list", path)
    for axis in axes:
        if text := _repeated(spelt(setting.value) for setting in axis):
            remedy = "define each function under a name of its own" if "<lambda>" in text else "keep one"
            raise InputError(f"the value {text} is given twice; {remedy}", axis[0].path)
    return list(map(Combination, itertools.product(*axes)))


def spelt(value: Any) -> str:
    """A value as one would write it, in the same way for 2, 2.0 and their NumPy kin."""
    match value:
        case np.ndarray() if value.size > 8:
            return f"array {hashlib.sha256(value.tobytes()).hexdigest()[:8]}"
        case np.ndarray() | np.generic():
            return spelt(value.tolist())
        case None | bool():
            return "null" if value is None else str(value).lower()
        case Integral():
            return str(value)
        case Real():
            return f"{float(value):.15g}"
        case Mapping():
            return "{" + ", ".join(f"{key}: {spelt(value[key])}" for key in sorted(value, key=str)) + "}"
        case list() | tuple():
            return f"[{', '.join(map(spelt, value))}]"
    return spelt(value.describe()) if hasattr(value, "describe") else getattr(value, "__name__", str(value))


def _listed(path: str, values: Iterable[Any]) -> list[Setting]:
    single = isinstance(values, str | Mapping) or not np.iterable(values)
    given = [] if single else list(values)
    if not given:
        raise InputError(f"expected a list of the values to sweep, such as [64, 128], got {values!r:.60}", path)
    plain = [value.item() if isinstance(value, np.generic) else value for value in given]
    return [Setting(str(path), value, f"the sweep over {path}") for value in plain]


def _parsed(text: str) -> list[Setting]:
    path, _, values = str(text).partition("=")
    pieces = [piece.strip() for piece in _split(values)]
    if not path.strip() or not all(pieces):
        error = InputError("expected a key and its values, none of them empty, as in domain.cells=64,128")
        error.place = f"--over {text}"
        raise error
    return [Setting.parse(f"{path}={piece}", "--over") for piece in pieces]


def _split(values: str) -> Iterator[str]:
    """Cut at each comma that is outside all brackets and quotes."""
    depth = start = 0
    for token in _TOKEN.finditer(values):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "," and depth <= 0:
            yield values[start : token.start()]
            start = token.end()
    yield values[start:]


def _repeated(texts: Iterable[str]) -> str | None:
    return next((one for one, other in itertools.pairwise(sorted(texts)) if one == other), None)


def _safe(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.+-]+", "_", text).strip("_")
