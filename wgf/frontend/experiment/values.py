"""The kinds of single value in an experiment, and the parameters that they may use."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PlainValidator, ValidationInfo, WithJsonSchema

from wgf.errors import InputError, under
from wgf.problem.checks import canonical, finite
from wgf.problem.formula import Formula, named_tables, symbol_of
from wgf.problem.formula.syntax import identifier, names_in, quoted
from wgf.problem.grid import BOUNDARIES, FEWEST_CELLS
from wgf.problem.problem import GEOMETRIES
from wgf.problem.tables import TabulatedFunction

MOST_PARAMETERS = 1000


@dataclass(frozen=True)
class Context:
    """What a value may depend on."""

    parameters: Mapping[str, float]
    folder: Path
    tables: Mapping[str, TabulatedFunction] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Mapping[str, Any], folder: Path) -> "Context":
        """That of an experiment. The tables come first, as a parameter may use them."""
        parameters, tables = data.get("parameters") or {}, data.get("tables") or {}
        if isinstance(tables, Mapping):
            with under("tables"):
                tables = {name: _table(source, folder, str(name)) for name, source in tables.items()}
        taken = [identifier(str(name)) for name in parameters] if isinstance(parameters, Mapping) else []
        context = cls({}, folder, named_tables(tables, taken))
        with under("parameters"):
            return replace(context, parameters=resolve_parameters(parameters, context.tables))

    def describe(self) -> dict[str, Any]:
        tables = {name: table.describe() for name, table in self.tables.items()}
        return {key: given for key, given in {"parameters": self.parameters, "tables": tables}.items() if given}


def constant(value: Any, parameters: Mapping[str, float], tables: Mapping[str, TabulatedFunction]) -> float:
    """A number, or the value of a formula such as 2*pi/a."""
    if not isinstance(value, str):
        return finite(value)
    number = float(_formula(value, parameters, tables)())
    if not np.isfinite(number):
        raise InputError(f"expected a finite number, but {quoted(value)} is {number}")
    return number


def _formula(text: str, parameters: Mapping[str, float], tables: Mapping[str, TabulatedFunction]) -> Formula:
    """It gets only the names that it uses, so that many formulas with many parameters stay cheap."""
    names = names_in(text)
    numbers = {name: parameters[name] for name in sorted(names) if name in parameters}
    try:
        return Formula(text, numbers, {name: tables[name] for name in names if name in tables})
    except InputError:
        return Formula(text, parameters, tables)  # whose message suggests among all the names


def resolve_parameters(given: Any, tables: Mapping[str, TabulatedFunction]) -> dict[str, float]:
    """The parameters as numbers. Each may use the others, in any order."""
    if not isinstance(given, Mapping):
        raise InputError(f"expected names with their values, such as {{a: 3}}, got {given!r:.60}")
    if len(given) > MOST_PARAMETERS:
        raise InputError(f"there may be {MOST_PARAMETERS:,} parameters, not {len(given):,}; put data in a file")
    names = {symbol_of(name): name for name in given}
    needs = {
        symbol: sorted(names_in(given[name]) & names.keys()) if isinstance(given[name], str) else []
        for symbol, name in names.items()
    }
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise InputError(f"{' needs '.join(cycle)}; give one of them a number", names[cycle[0]]) from None
    numbers = dict.fromkeys(names, 0.0)  # the later names too, for the sake of suggestions
    for symbol in order:
        with under(names[symbol]):
            numbers[symbol] = constant(given[names[symbol]], numbers, tables)
    return numbers


def _context(info: ValidationInfo) -> Context:
    assert isinstance(info.context, Context)
    return info.context


def _real(value: Any, info: ValidationInfo) -> float:
    return constant(value, _context(info).parameters, _context(info).tables)


def _whole(value: Any, info: ValidationInfo) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    number = _real(value, info)
    if not number.is_integer():
        raise InputError(f"expected a whole number, got {number!r}")
    return int(number)


def _one_or_many(single: Any, depth: int) -> Any:
    """A validator for one value, or for lists of them to the given depth."""

    def validate(value: Any, info: ValidationInfo, levels: int = depth) -> Any:
        if isinstance(value, np.ndarray):
            value = value.tolist()
        if not levels or not isinstance(value, list | tuple | range):
            return single(value, info)
        items = []
        for i, item in enumerate(value):
            with under(i):
                items.append(validate(item, info, levels - 1))
        return items

    return validate


def _function(value: Any, info: ValidationInfo) -> Any:
    """A formula. From Python, a function or an array will also do."""
    if callable(value) or isinstance(value, np.ndarray):
        return value
    if isinstance(value, bool) or not isinstance(value, str | int | float | np.integer | np.floating):
        raise InputError(f"expected a formula, got {value!r:.60}")
    return _formula(str(value), _context(info).parameters, _context(info).tables)


def _functions(value: Any, info: ValidationInfo) -> Any:
    return _function(value, info) if isinstance(value, np.ndarray) else _one_or_many(_function, 1)(value, info)


def _mass(value: Any, info: ValidationInfo) -> Any:
    return "as-given" if isinstance(value, str) and canonical(value) == "as-given" else _real(value, info)


def _geometry(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, Mapping):
        return value
    weights = {}
    for name, weight in value.items():
        with under(name):
            weights[name] = _real(weight, info)
    return weights


def _table(source: Any, folder: Path, name: str) -> Any:
    with under(name):
        return source if isinstance(source, tuple) else _located(source, folder)


def _data(value: Any, info: ValidationInfo) -> Any:
    return _located(value, _context(info).folder)


def _located(value: Any, folder: Path) -> Any:
    """The path of a data file. From Python, the array itself will also do."""
    if isinstance(value, np.ndarray):
        return value
    if not isinstance(value, str | PathLike):
        raise InputError(f"expected the path of a file, got {value!r:.60}")
    return Path(value) if str(value).startswith("~/") else folder / value


def spellings(name: str) -> str:
    """A pattern for all that `canonical` takes to `name`. JSON Schema's patterns have no flag for letter case."""
    letters = re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", name)
    return r"^\s*" + letters.replace("-", r"[\s_-]+") + r"\s*$"


def words(names: Iterable[str]) -> dict[str, Any]:
    """The JSON Schema of a named choice. An editor offers the names, and accepts their other spellings."""
    names = list(names)
    other = {"pattern": "|".join(map(spellings, names)), "patternErrorMessage": f"Expected {', '.join(names)}."}
    return {"type": "string", "anyOf": [other, {"enum": names}]}


def offering(names: Iterable[str]) -> WithJsonSchema:
    """Marks a word as a named choice. The object that it goes to checks the name."""
    return WithJsonSchema(words(names))


def _by_name(names: Iterable[str], value: dict[str, Any]) -> dict[str, Any]:
    """The JSON Schema of a mapping whose keys are named choices."""
    return {
        "type": "object",
        "properties": dict.fromkeys(names, value),
        "patternProperties": dict.fromkeys(map(spellings, names), value),
        "additionalProperties": False,
    }


# What follows each validator is what a file may hold there, for the JSON Schema.
_Number = float | str
_Count = Annotated[int, Field(ge=FEWEST_CELLS)] | str
_Pair = Field(min_length=2, max_length=2)
_SIDES = [words(BOUNDARIES), {"type": "array", "items": words(BOUNDARIES), "minItems": 2, "maxItems": 2}]
_WALLS = {"anyOf": [*_SIDES, _by_name("xy", {"anyOf": _SIDES})]}
_GEOMETRY = {"anyOf": [words(GEOMETRIES), _by_name(GEOMETRIES, {"type": ["number", "string"], "minimum": 0})]}
_TRUTHS = "|".join(map(spellings, ["true", "false", "yes", "no", "on", "off", *"tfyn01"]))
_SWITCH = {"type": ["boolean", "integer", "string"], "minimum": 0, "maximum": 1, "pattern": _TRUTHS}

Real = Annotated[float, PlainValidator(_real, _Number)]
Whole = Annotated[int, PlainValidator(_whole, int | str)]
Reals = Annotated[Any, PlainValidator(_one_or_many(_real, 1), _Number | list[_Number])]
Wholes = Annotated[Any, PlainValidator(_one_or_many(_whole, 1), int | str | list[int | str])]
Ends = Annotated[Any, PlainValidator(_one_or_many(_real, 1), Annotated[list[_Number], _Pair])]
Cells = Annotated[Any, PlainValidator(_one_or_many(_whole, 1), _Count | list[_Count])]
Matrix = Annotated[Any, PlainValidator(_one_or_many(_real, 2), _Number | list[_Number | list[_Number]])]
Function = Annotated[Any, PlainValidator(_function, _Number)]
Functions = Annotated[Any, PlainValidator(_functions, _Number | list[_Number])]
Mass = Annotated[Any, PlainValidator(_mass, _Number | Literal["as-given"])]
Geometry = Annotated[Any, PlainValidator(_geometry), WithJsonSchema(_GEOMETRY)]
Data = Annotated[Any, PlainValidator(_data, str)]
Walls = Annotated[Any, WithJsonSchema(_WALLS)]
Switch = Annotated[bool, WithJsonSchema(_SWITCH)]
# These two are checked by `Context.of`, before any value that may use them.
Parameters = Annotated[Any, PlainValidator(lambda value: value, dict[str, _Number])]
Tables = Annotated[Any, PlainValidator(lambda value: value, dict[str, str])]
