"""The validated tree of a formula, as recorded arithmetic.

A density such as exp(-x²/2) underflows where its logarithm is still needed. Whatever goes under a logarithm is
therefore kept as a factor times an exponential, and a sum takes out the largest exponent of its terms.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

from wgf.methods.particles.target.interpreter import CODES
from wgf.methods.particles.target.terms import Value, apply, power, sign
from wgf.problem.formula.tree import FOLDED, Node, Number, Operation, Variable


class Scaled(NamedTuple):
    """The number factor * exp(exponent)."""

    factor: Value
    exponent: Value

    @property
    def log(self) -> Value:
        return apply("log", self.factor) + self.exponent


def combined(name: str, parts: Sequence[Scaled]) -> Scaled:
    """The sum, least or greatest of the parts. It does not depend on the exponent taken out, so that has no slope."""
    if all(part.exponent == parts[0].exponent for part in parts):
        return Scaled(reduce(partial(apply, name), (part.factor for part in parts)), parts[0].exponent)
    exponents = [apply("where", part.factor, part.exponent, -1e300) for part in parts]  # a zero sets no scale
    top = apply("frozen", reduce(partial(apply, "max"), exponents))
    terms = (part.factor * apply("exp", exponent - top) for part, exponent in zip(parts, exponents, strict=True))
    return Scaled(reduce(partial(apply, name), terms), top)


def product(parts: Sequence[Scaled]) -> Scaled:
    return reduce(lambda a, b: Scaled(a.factor * b.factor, a.exponent + b.exponent), parts)


def scaled(node: Node, variables: Mapping[str, Value]) -> Scaled:
    inner = partial(scaled, variables=variables)
    match node:
        case Operation("exp", (a,)):
            return Scaled(1.0, value(a, variables))
        case Operation("cosh", (a,)):
            x = value(a, variables)
            return combined("+", [Scaled(0.5, x), Scaled(0.5, -x)])
        case Operation("+" | "min" | "max" as name, arguments):
            return combined(name, list(map(inner, arguments)))
        case Operation("*", arguments):
            return product(list(map(inner, arguments)))
        case Operation("negative", (a,)):
            return product([Scaled(-1.0, 0.0), inner(a)])
        case Operation("/", (a, b)):
            above, below = inner(a), inner(b)
            return Scaled(apply("/", above.factor, below.factor), above.exponent - below.exponent)
        case Operation("sqrt", (a,)):
            return inner(Operation("^", (a, Number(0.5))))
        case Operation("^", (a, b)):
            base, exponent = inner(a), value(b, variables)
            if isinstance(base.factor, float) and base.factor > 0:
                return Scaled(1.0, exponent * base.log)
            return Scaled(power(base.factor, exponent), exponent * base.exponent)
        case Operation("where", (condition, a, b)):
            return Scaled(*map(partial(apply, "where", value(condition, variables)), inner(a), inner(b)))
    return Scaled(value(node, variables), 0.0)


def value(node: Node, variables: Mapping[str, Value]) -> Value:
    if isinstance(node, Number):
        return node.value
    if isinstance(node, Variable):
        return variables[node.name]
    if node.name == "log":
        return scaled(node.arguments[0], variables).log
    operation = _DERIVED.get(node.name, partial(apply, node.name))
    arguments = [value(argument, variables) for argument in node.arguments]
    return reduce(operation, arguments) if node.name in FOLDED else operation(*arguments)


def known(node: Node) -> bool:
    """Can every part of it be translated?"""
    if isinstance(node, Operation):
        return node.name in ("+", "*", *CODES, *_DERIVED) and all(map(known, node.arguments))
    return isinstance(node, Number | Variable)


def _not(a: Value) -> Value:
    return apply("==", a, 0.0)


_DERIVED: dict[str, Callable[..., Value]] = {
    "negative": lambda a: -a,
    "^": power,
    "sign": sign,
    ">": lambda a, b: apply("<", b, a),
    ">=": lambda a, b: apply("<=", b, a),
    "!=": lambda a, b: _not(apply("==", a, b)),
    "not": _not,
    "and": lambda a, b: _not(_not(a) + _not(b)),
    "or": lambda a, b: _not(_not(a) * _not(b)),
    "tan": lambda a: apply("sin", a) / apply("cos", a),
    "atan": lambda a: apply("atan2", a, 1.0),
    "asin": lambda a: apply("atan2", a, apply("sqrt", 1.0 - a * a)),
    "acos": lambda a: apply("atan2", apply("sqrt", 1.0 - a * a), a),
    "cosh": lambda a: 0.5 * (apply("exp", a) + apply("exp", -a)),
    "acosh": lambda a: apply("log", a + apply("sqrt", a * a - 1.0)),
}
