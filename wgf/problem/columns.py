"""Columns of numbers from a text file, as programs and spreadsheets save them."""

import csv
import math
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wgf.errors import InputError
from wgf.problem.arrays import Array

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf|nan", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # #N/A and #DIV/0! are a spreadsheet's faults, not comments


class _Row(NamedTuple):
    line: int
    fields: list[str]

    def numeric(self) -> frozenset[int]:
        return frozenset([column for column, field in enumerate(self.fields) if _NUMBER.fullmatch(field)])


def read_columns(path: Path) -> Array:
    """The finite numbers of a table, with one row for each line.

    Titles above the table, blank rows, lines that start with # and columns without a number are passed over. Where a
    header names columns x and y, those come first.
    """
    rows = _split(path.read_text(encoding="utf-8-sig", errors="replace").replace("−", "-").split("\n"), path)
    body, columns = _body([row for row in rows if not _COMMENT.match(row.fields[0])], path)
    header = next((row.fields for row in reversed(rows) if row.line < body[0].line), [])
    names = [re.split(r"[ (\[]", name.lstrip("# ").lower())[0] for name in header if name != "#"]
    if "x" in names:
        rank = {names.index(name): i for i, name in enumerate("xy") if name in names}
        columns.sort(key=lambda column: rank.get(column, 2))
    _check_decimal_mark(body, columns, path)
    return np.array([_number(row, column, path) for row in body for column in columns]).reshape(len(body), -1)


def _split(lines: list[str], path: Path) -> list[_Row]:
    """The rows that are not blank, cut at the separator that a line in the middle of the numbers has."""
    numbered = [line for line in filter(re.compile(r"\d").search, lines) if not line.startswith("#")] or [""]
    sample = re.sub(r'"[^"]*"', "0", numbered[len(numbered) // 2])
    separators = {";": ";", "|": r"\|", " ": r"[\d.] +[-+.\d]", "\t": r"[\d.] *\t"}
    separator = next((mark for mark, sign in separators.items() if re.search(sign, sample)), ",")
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [_Row(reader.line_num, list(map(str.strip, fields))) for fields in reader]
    except csv.Error as error:
        raise InputError(f"{path.name}, line {reader.line_num}: {error}; save it as plain CSV") from None
    return [row for row in rows if any(row.fields)]


def _body(rows: list[_Row], path: Path) -> tuple[list[_Row], list[int]]:
    """The rows below any title and header, and the columns in which they have numbers."""
    numeric = [row.numeric() for row in rows]
    kinds = Counter(filter(None, numeric))
    if not kinds:
        raise InputError(f"{path.name} holds no row of numbers; save it as UTF-8 text with commas between the columns")
    usual = max(kinds, key=lambda kind: (kinds[kind], len(kind)))
    start = next(i for i, kind in enumerate(numeric) if kind >= usual)
    # A first row with a slip in it must not pass for a header.
    while start and numeric[start - 1] & usual and len(rows[start - 1].fields) == len(rows[start].fields):
        start -= 1
    # Nor must one below a header, though in a single column it holds no number at all.
    if len(usual) == 1:
        headers = [i for i in range(start) if rows[i].fields[0].lower() == "x" and len(rows[i].fields) == 1]
        start = headers[-1] + 1 if headers else start
    return rows[start:], sorted(frozenset().union(*numeric[start:]))


def _check_decimal_mark(rows: list[_Row], columns: list[int], path: Path) -> None:
    """A comma in a number is its decimal mark, unless the file leaves room for doubt."""
    numbers = [(row.line, row.fields[i]) for row in rows for i in columns if i < len(row.fields)]
    commas = [(line, field) for line, field in numbers if "," in field and _NUMBER.fullmatch(field)]
    if commas and (all(_THOUSANDS.fullmatch(field) for _, field in commas) or any("." in n for _, n in numbers)):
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
