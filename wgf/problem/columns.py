"""Columns of numbers from a text file, as programs and spreadsheets save them."""

import csv
import math
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wgf.errors import InputError
from wgf.numerics.arrays import Array

HEAD = 1000  # the lines that are always read one by one

_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([ed][-+]?\d+)?|[-+]?inf|nan", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # #N/A and #DIV/0! are a spreadsheet's faults, not comments
_REMARK = re.compile(r"(?<=[\d.])[ \t]+# .*")  # a comment after the numbers of a row
_SPOILT = re.compile(r"\W?\d*\W\d\S*|#.*|n/?a", re.IGNORECASE)  # a value gone wrong, which no heading looks like


class _Row(NamedTuple):
    line: int
    fields: list[str]

    def numeric(self) -> frozenset[int]:
        return frozenset([column for column, field in enumerate(self.fields) if _NUMBER.fullmatch(field)])


def read_columns(path: Path) -> Array:
    """The finite numbers of a table, with one row for each line.

    Titles above the table, blank rows, comments and columns without a number are passed over. Where a header names
    columns x and y, those come first.
    """
    lines = path.read_text(encoding="utf-8-sig", errors="replace").replace("−", "-").split("\n")
    separator = _separator(lines)
    rest = _plain(lines[HEAD:], separator)
    # The first plain line is read with the head too, which shows that the two parts have the same columns.
    rows = _split(lines if rest is None else lines[: HEAD + 1], separator, path)
    body, columns = _body([row for row in rows if not _COMMENT.match(row.fields[0])], path)
    columns = _arranged(columns, [row for row in rows if row.line < body[0].line], body, separator)
    _check_decimal_mark(body, columns, path)
    numbers = np.array([_number(row, column, path) for row in body for column in columns]).reshape(len(body), -1)
    return numbers if rest is None else np.vstack([numbers, rest[1:, columns]])


def _separator(lines: list[str]) -> str:
    """The one that a line in the middle of the numbers has."""
    numbered = [line for line in filter(re.compile(r"\d").search, lines) if not line.startswith("#")] or [""]
    sample = re.sub(r'"[^"]*"', "0", _REMARK.sub("", numbered[len(numbered) // 2]))
    # The space between a date and a time of day separates nothing.
    separators = {";": ";", "|": r"\|", " ": r"[\d.] +(?!\d+:)[-+.\d]", "\t": r"[\d.] *\t"}
    return next((mark for mark, sign in separators.items() if re.search(sign, sample)), ",")


def _plain(lines: list[str], separator: str) -> Array | None:
    """The rows, if they hold finite numbers and nothing else. NumPy reads such lines ten times as fast."""
    if lines and lines[0].strip():
        with suppress(ValueError):
            numbers = np.loadtxt(lines, delimiter=None if separator == " " else separator, comments=None, ndmin=2)
            return numbers if np.isfinite(numbers).all() else None
    return None


def _split(lines: list[str], separator: str, path: Path) -> list[_Row]:
    """The rows that are not blank."""
    lines = [_REMARK.sub("", line) for line in lines]
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [_Row(reader.line_num, list(map(str.strip, fields))) for fields in reader]
    except csv.Error as error:
        raise InputError(f"{path.name}, line {reader.line_num}: {error}; save it as plain CSV") from None
    return [row for row in rows if any(row.fields)]


def _arranged(columns: list[int], above: list[_Row], body: list[_Row], separator: str) -> list[int]:
    """With those headed x and y first, and without the unnamed index that pandas and R put before them."""
    headings = [_names(row, separator) for row in above[-2:] if row is above[-1] or len(row.fields) > 1]
    if separator == " ":  # a title, or names of several words, would not line up with the columns
        headings = [names for names in headings if len(names) == len(body[0].fields)]
    elif len(headings) == 2 and (len(headings[0]) != len(headings[1]) or above[-2].fields[0].startswith("#")):
        del headings[0]  # it is no header above a row of units
    names = next((names for names in reversed(headings) if "x" in names), headings[-1] if headings else [])
    if names[:1] == [""] and ("x" in names or len(columns) > 2):
        indices = [row.fields[0] for row in body]
        if all(map(str.isdecimal, indices)) and len(set(indices)) == len(indices):
            columns = columns[1:] or columns
    rank = {names.index(name): i for i, name in enumerate("xy") if name in names and "x" in names}
    return sorted(columns, key=lambda column: rank.get(column, 2))


def _names(header: _Row, separator: str) -> list[str]:
    """In lower case, and without their units."""
    names = [name.lstrip("# ").lower() for name in header.fields]
    if separator == " ":
        names = re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", " ".join(names)).split()
    return [re.split(r"[ (\[/]", name)[0] for name in names]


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
        while start and len(rows[start - 1].fields) == 1 and _SPOILT.fullmatch(rows[start - 1].fields[0]):
            start -= 1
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
        number = float(field.replace(",", ".").lower().replace("d", "e"))  # Fortran writes 1.5D+03
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        found = f"{field!r:.40} is not a finite number" if field else "a number is missing"
        raise InputError(f"{path.name}, line {row.line}, column {column + 1}: {found}; correct or remove the row")
    return number
