"""Columns of numbers from a text file, as programs and spreadsheets save them."""

import csv
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wgf.errors import InputError
from wgf.problem.grid import Array

_NUMBER = re.compile(r"[-+]?[\d.,]*\d[.,]?([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


class _Row(NamedTuple):
    line: int
    fields: list[str]


def read_columns(path: Path) -> Array:
    """The finite numbers of a table, with one row for each line.

    Titles above the table, blank rows, empty columns and lines that start with # are passed over. Where a header
    names columns x and y, those come first.
    """
    lines = path.read_text(encoding="utf-8-sig", errors="replace").replace("−", "-").split("\n")
    rows = _split(lines, path)
    data = [row for row in rows if not row.fields[0].startswith("#")]
    start = next((i for i, row in enumerate(data) if _is_data(row)), None)
    if start is None:
        raise InputError(f"{path.name} holds no row of numbers; save it as UTF-8 text with commas between the columns")
    if start and _is_spoilt_data(data[start - 1], data[start]):
        start -= 1
    header = next((row.fields for row in reversed(rows) if row.line < data[start].line), [])
    data = data[start:]

    used = sorted({i for row in data for i, field in enumerate(row.fields) if field})
    names = {i: re.split(r"[ (\[]", header[i].lstrip("# ").lower())[0] for i in used if i < len(header)}
    used.sort(key=lambda i: {"x": 0, "y": 1}.get(names.get(i, ""), 2) if "x" in names.values() else 0)
    _check_decimal_mark(data, path)
    return np.array([[_number(row, i, path) for i in used] for row in data])


def _split(lines: list[str], path: Path) -> list[_Row]:
    """The rows that are not blank, cut at the separator of the middle line of numbers."""
    numeric = [line for line in lines if re.fullmatch(r"[-+\d\s.,;|\"eE]*", line) and re.search(r"\d", line)]
    sample = re.sub(r'"[^"]*"', "0", numeric[len(numeric) // 2]) if numeric else ","
    separator = next((mark for mark in ";|" if mark in sample), None)
    if separator is None and re.search(r"[\d.]\s+[-+.\d]", sample):
        separator = "\t" if "\t" in sample and not re.search(r"[\d.] +[-+.\d]", sample) else " "
    if separator == " ":
        lines = [" ".join(line.lstrip().removeprefix("# " * (" x " in f"{line} ")).split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator or ",", skipinitialspace=True)
    try:
        rows = [_Row(reader.line_num, [field.strip() for field in fields]) for fields in reader]
    except csv.Error as error:
        raise InputError(f"{path.name}, line {reader.line_num}: {error}; save it as plain CSV") from None
    return [row for row in rows if any(row.fields)]


def _is_data(row: _Row) -> bool:
    return all(_NUMBER.fullmatch(field) or field.lower() in ("", "nan", "inf", "-inf") for field in row.fields)


def _is_spoilt_data(row: _Row, following: _Row) -> bool:
    """A first row with a slip in it must not pass for a header."""
    alike = list(map(bool, row.fields)) == list(map(bool, following.fields))
    return alike and row.line + 1 == following.line and any(map(_NUMBER.fullmatch, row.fields))


def _check_decimal_mark(rows: list[_Row], path: Path) -> None:
    """A comma in a number is its decimal mark, unless the file leaves room for doubt."""
    commas = [(row.line, field) for row in rows for field in row.fields if "," in field and _NUMBER.fullmatch(field)]
    if commas and (
        all(_THOUSANDS.fullmatch(field) for _, field in commas) or any("." in "".join(row.fields) for row in rows)
    ):
        line, field = commas[0]
        raise InputError(
            f"{path.name}, line {line}: the comma in {field!r} may mark decimals or thousands; "
            "save the numbers with a decimal point and no thousands separator"
        )


def _number(row: _Row, column: int, path: Path) -> float:
    field = row.fields[column] if column < len(row.fields) else ""
    try:
        number = float(field.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        found = f"{field!r:.40} is not a finite number" if field else "a number is missing"
        raise InputError(f"{path.name}, line {row.line}, column {column + 1}: {found}; correct or remove the row")
    return number
