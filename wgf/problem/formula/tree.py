"""What a formula is once it has been read: a tree of operations on numbers and variables."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from wgf.problem.tables import TabulatedFunction


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Operation:
    """`name` is a key of `OPERATIONS`. Those in `FOLDED` take two or more arguments, from left to right."""

    name: str
    arguments: tuple["Node", ...]


@dataclass(frozen=True)
class Lookup(Operation):
    """A call of the table that the user knows as `symbol`. Its `name` is "table", which `OPERATIONS` lacks."""

    symbol: str
    table: TabulatedFunction


Node = Number | Variable | Operation


def variables_of(node: Node) -> frozenset[str]:
    if isinstance(node, Operation):
        return frozenset().union(*map(variables_of, node.arguments))
    return frozenset([node.name] if isinstance(node, Variable) else [])


def _erf(x: Any) -> Any:
    from scipy.special import erf  # slow to import, and seldom needed

    return erf(x)


def _one_or_zero(test: np.ufunc) -> Callable[..., Any]:
    return lambda *arguments: test(*arguments).astype(float)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": np.where,
    "min": np.minimum,
    "max": np.maximum,
    "abs": np.abs,
    "sign": np.sign,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "erf": _erf,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
}

OPERATIONS: dict[str, Callable[..., Any]] = {
    **FUNCTIONS,
    "+": operator.add,
    "negative": operator.neg,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
    "<": _one_or_zero(np.less),
    "<=": _one_or_zero(np.less_equal),
    ">": _one_or_zero(np.greater),
    ">=": _one_or_zero(np.greater_equal),
    "==": _one_or_zero(np.equal),
    "!=": _one_or_zero(np.not_equal),
    "and": _one_or_zero(np.logical_and),
    "or": _one_or_zero(np.logical_or),
    "not": _one_or_zero(np.logical_not),
}

FOLDED = frozenset({"+", "*", "min", "max", "and", "or"})
