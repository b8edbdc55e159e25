"""Formulas that users write, such as `a*(x^2 - 1)^2`. They are data: nothing in them is executed."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike

from wgf.errors import InputError, under
from wgf.numerics.arrays import Array
from wgf.problem.checks import finite
from wgf.problem.formula import evaluation
from wgf.problem.formula.syntax import BUILT_IN, identifier, names_in, parse, quoted
from wgf.problem.formula.tree import variables_of
from wgf.problem.tables import TableLike, TabulatedFunction

Tables = Mapping[str, TableLike | TabulatedFunction]


class Formula:
    """A formula in x, y, r or t, with numbers for its other symbols: `Formula("a*x^2", {"a": 3})(x=points)`.

    `tables` names functions that it may call: `{"U": "pmf.csv"}`, an array of such rows, or `{"U": (x, values)}`.
    Values that are not finite are returned without a warning; what they mean is for the caller to judge.
    """

    def __init__(self, text: str, parameters: Mapping[str, float] | None = None, tables: Tables | None = None) -> None:
        if not isinstance(text, str):
            raise InputError(f"expected a formula as text, such as 'exp(-x^2)', got {text!r}")
        self.text = str(text)
        self.parameters = {symbol_of(name): finite(value, name) for name, value in (parameters or {}).items()}
        known = named_tables({} if tables is None else tables, self.parameters)
        self.tables = {name: known[name] for name in sorted(known.keys() & names_in(text))}
        self.tree = parse(text, self.parameters, known)
        self.variables = variables_of(self.tree)

    def __call__(self, **variables: ArrayLike) -> Array:
        """The values, as a new array of the shape to which the variables broadcast."""
        arrays = self._arrays(variables)
        with np.errstate(all="ignore"):
            return _filled(evaluation.value(self.tree, arrays), arrays)

    def signed_log(self, **variables: ArrayLike) -> tuple[Array, Array]:
        """The sign of the values and the logarithm of their size, which neither underflows nor overflows."""
        arrays = self._arrays(variables)
        with np.errstate(all="ignore"):
            sign, log = evaluation.signed_log(self.tree, arrays)
        return _filled(np.where(log == -np.inf, 0.0, sign), arrays), _filled(log, arrays)

    def _arrays(self, variables: Mapping[str, ArrayLike]) -> dict[str, Array]:
        if missing := sorted(self.variables - variables.keys()):
            allowed = f"only {' and '.join(variables)} may vary here" if variables else "a constant is needed here"
            raise InputError(f"the formula {quoted(self.text)} uses {missing[0]!r}, but {allowed}")
        arrays = {name: np.asarray(values, dtype=float) for name, values in variables.items()}
        if self.tables:
            with np.errstate(all="ignore"):
                evaluation.check_ranges(self.tree, arrays)
        return arrays

    def __repr__(self) -> str:
        return f"Formula({self.text!r}, {self.parameters!r})" if self.parameters else f"Formula({self.text!r})"


def named_tables(tables: Tables, parameters: Collection[str]) -> dict[str, TabulatedFunction]:
    """The tables, read, under the symbols by which formulas know them."""
    functions = {}
    with under("tables"):
        if not isinstance(tables, Mapping):
            raise InputError(f"expected names with their files, such as {{U: pmf.csv}}, got {tables!r:.60}")
        for name, source in tables.items():
            symbol = symbol_of(name, "table")
            if symbol in parameters:
                raise InputError(f"a table named {name!r} would hide the parameter; rename one of them", name)
            with under(name):
                functions[symbol] = source if isinstance(source, TabulatedFunction) else TabulatedFunction(source)
    return functions


def symbol_of(name: object, kind: str = "parameter") -> str:
    """The symbol by which formulas know a parameter or a table."""
    if not isinstance(name, str) or not name.isidentifier():
        raise InputError(f"{name!r} cannot name a {kind}; use letters, digits and _, with a letter first", str(name))
    if identifier(name) in BUILT_IN:
        raise InputError(f"a {kind} named {name!r} would hide the built-in name; call it '{name}_0'", name)
    return identifier(name)


def _filled(values: ArrayLike, arrays: Mapping[str, Array]) -> Array:
    return np.full(np.broadcast(0, *arrays.values()).shape, values, dtype=float)
