"""Arithmetic that is recorded instead of done, with its exact derivatives."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from wgf.problem.formula.tree import OPERATIONS

_ON_NUMBERS: dict[str, Any] = {**OPERATIONS, "-": np.subtract, "floor": np.floor, "frozen": float}


class Term:
    """An input or an operation. `slopes` holds its derivative along each axis, once that has been asked for."""

    __array_ufunc__ = None

    def __init__(self, name: str, arguments: tuple["Value", ...], tape: dict[Any, "Term"]) -> None:
        self.name, self.arguments, self.tape = name, arguments, tape
        self.slopes: dict[int, Value] = {}

    def __add__(self, other: "Value") -> "Value":
        return apply("+", self, other)

    def __sub__(self, other: "Value") -> "Value":
        return apply("-", self, other)

    def __rsub__(self, other: "Value") -> "Value":
        return apply("-", other, self)

    def __mul__(self, other: "Value") -> "Value":
        return apply("*", other, self)

    def __truediv__(self, other: "Value") -> "Value":
        return apply("/", self, other)

    def __rtruediv__(self, other: "Value") -> "Value":
        return apply("/", other, self)

    def __neg__(self) -> "Value":
        return apply("*", -1.0, self)

    __radd__, __rmul__ = __add__, __mul__


Value = Term | float


def apply(name: str, *arguments: Value) -> Value:
    """An operation of the interpreter, or `frozen`, which is its argument with no derivative. Equal terms are one."""
    terms = [argument for argument in arguments if isinstance(argument, Term)]
    if not terms:
        with np.errstate(all="ignore"):
            return float(_ON_NUMBERS[name](*np.array(arguments, float)))
    key: tuple[Any, ...] = (name, *arguments)
    match key:
        case ("+" | "*", Term() as a, float() | int() as number):
            return apply(name, number, a)
        case ("+", 0, a) | ("-", a, 0) | ("*", 1, a):
            return a
        case ("*", 0, _) | ("/", 0, _):
            return 0.0
        case ("-", a, b) if a is b:
            return 0.0
        case ("-", 0, a):
            return -a
        case ("/", a, float() | int() as number):
            return a * apply("/", 1.0, number)
        case ("*", float() | int() as number, Term(name="*", arguments=(float() | int() as factor, a))):
            return (number * factor) * a
        case ("where", float() | int() as condition, a, b):
            return a if condition else b
        case ("where", _, a, b) | ("max" | "min", a, b) if a == b:
            return a
    tape = terms[0].tape
    if key not in tape:
        tape[key] = Term(name, arguments, tape)
    return tape[key]


def power(base: Value, exponent: Value) -> Value:
    """By products and a square root where the exponent allows."""
    if isinstance(exponent, Term) or abs(exponent) > 64 or 2 * exponent % 1:
        return apply("^", base, exponent)
    if exponent < 0:
        return apply("/", 1.0, power(base, -exponent))
    if exponent < 1:
        return apply("sqrt", base) if exponent else 1.0
    if exponent % 1:
        return power(base, exponent - 0.5) * apply("sqrt", base)
    half = power(base, exponent // 2)
    return half * half * (base if exponent % 2 else 1.0)


def sign(a: Value) -> Value:
    return apply("<", 0.0, a) - apply("<", a, 0.0)


def gradient(value: Value, ndim: int) -> list[Value]:
    """The inputs must have their `slopes`. The tape is in order of creation, so arguments come before their uses."""
    for term in list(value.tape.values()) if isinstance(value, Term) else []:
        for axis in set(range(ndim)) - term.slopes.keys():
            slopes = [_known(argument, axis) for argument in term.arguments]
            term.slopes[axis] = _slope(term, slopes) if any(slopes) else 0.0
    return [_known(value, axis) for axis in range(ndim)]


def _known(value: Value, axis: int) -> Value:
    return value.slopes[axis] if isinstance(value, Term) else 0.0


def _slope(term: Term, slopes: Sequence[Value]) -> Value:
    a, b, da, db = term.arguments[0], term.arguments[-1], slopes[0], slopes[-1]
    match term.name:
        case "+" | "-":
            return apply(term.name, da, db)
        case "*":
            return 2.0 * _product(da, a) if a is b else _product(da, b) + _product(a, db)
        case "/":
            return apply("/", da - term * db, b)
        case "^":
            return apply("where", da, b * power(a, b - 1.0) * da, 0.0) + term * apply("log", a) * db
        case "where":
            return apply("where", a, slopes[1], db)
        case "min" | "max":
            return apply("where", apply("==", term, a), da, db)
        case "atan2":
            return (b * da - a * db) / (a * a + b * b)
        case "<" | "<=" | "==" | "floor" | "frozen":
            return 0.0
    return da * _DERIVATIVES[term.name](a, term)


def _product(a: Value, b: Value) -> Value:
    """With constant factors drawn to the front, where they merge."""
    match a, b:
        case (Term(name="*", arguments=(float() as factor, rest)), Term() as other) | (
            Term() as other,
            Term(name="*", arguments=(float() as factor, rest)),
        ):
            return factor * (rest * other)
    return a * b


_DERIVATIVES = {  # of f = f(a)
    "abs": lambda a, f: sign(a),
    "sqrt": lambda a, f: apply("where", f, 0.5 / f, 0.0),
    "exp": lambda a, f: f,
    "log": lambda a, f: 1.0 / a,
    "sin": lambda a, f: apply("cos", a),
    "cos": lambda a, f: -apply("sin", a),
    "erf": lambda a, f: 2 / math.sqrt(math.pi) * apply("exp", -(a * a)),
    "tanh": lambda a, f: 1.0 - f * f,
    "sinh": lambda a, f: apply("sqrt", 1.0 + f * f),
    "asinh": lambda a, f: power(1.0 + a * a, -0.5),
    "atanh": lambda a, f: 1.0 / (1.0 - a * a),
}
