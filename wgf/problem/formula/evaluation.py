"""The values of a formula on arrays, directly or as logarithms.

exp(-x^2/2) is 0 in double precision beyond x = 39, yet a flow that starts there needs its logarithm. Any part of a
formula that underflows or overflows is therefore evaluated again as a sign and the logarithm of its size. The other
parts keep ordinary arithmetic, which is faster and cancels exactly.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from wgf.errors import InputError
from wgf.problem.formula.tree import FOLDED, OPERATIONS, Lookup, Node, Number, Operation, Variable

Values = Any  # an array of floats, or one NumPy float
Variables = Mapping[str, Values]


class SignedLog(NamedTuple):
    """The number sign * exp(log). Zero has log = -inf, and what is not a number has log = nan."""

    sign: Values
    log: Values


def value(node: Node, variables: Variables) -> Values:
    """The value of a formula. Even log(exp(-1000) + exp(-2000)) is right."""
    if not isinstance(node, Operation):
        return _direct(node, variables)
    if node.name == "log":
        sign, log = signed_log(node.arguments[0], variables)
        return np.where(sign < 0, np.nan, log)
    return _apply(OPERATIONS, node, (value(argument, variables) for argument in node.arguments))


def signed_log(node: Node, variables: Variables) -> SignedLog:
    match node:
        case Operation("exp", (exponent,)):
            return SignedLog(np.float64(1), value(exponent, variables))
    try:
        with np.errstate(under="raise", over="raise"):
            return _split(_direct(node, variables))
    except FloatingPointError:
        pass
    match node:
        case Operation("^", (base, exponent)):
            return _power(signed_log(base, variables), value(exponent, variables))
        case Operation("cosh" | "sinh" as name, (argument,)):
            x = value(argument, variables)
            if name == "cosh":
                return SignedLog(np.float64(1), np.logaddexp(x, -x) - np.log(2))
            return SignedLog(np.sign(x), abs(x) + np.log(-np.expm1(-2 * abs(x)) / 2))
        case Operation(name, arguments) if name in _IN_LOGS:
            return _apply(_IN_LOGS, node, (signed_log(argument, variables) for argument in arguments))
    return _split(value(node, variables))


def check_ranges(node: Node, variables: Variables, used: Values = np.True_) -> None:
    """Refuse the use of a table beyond its range. The branch that `where` does not choose is no use."""
    if not isinstance(node, Operation):
        return
    masks = [used] * len(node.arguments)
    if node.name == "where":
        chosen = value(node.arguments[0], variables) != 0
        masks[1:] = used & chosen, used & ~chosen
    for argument, mask in zip(node.arguments, masks, strict=True):
        check_ranges(argument, variables, mask)
    if isinstance(node, Lookup):
        points = [value(argument, variables) for argument in node.arguments]
        for name, x, nodes, outside in zip("xy", points, node.table.nodes, node.table.outside(*points), strict=False):
            if (faulty := outside & used).any():
                asked = np.broadcast_to(x, faulty.shape)[faulty]
                raise InputError(
                    f"the table {node.symbol} has {name} from {nodes[0]:.6g} to {nodes[-1]:.6g}, but is needed at "
                    f"{asked[np.abs(asked - nodes.mean()).argmax()]:.6g}; extend the table, shrink the domain, or "
                    "bound the argument with min and max"
                )


def _direct(node: Node, variables: Variables) -> Values:
    if isinstance(node, Number):
        return np.float64(node.value)
    if isinstance(node, Variable):
        return variables[node.name]
    return _apply(OPERATIONS, node, (_direct(argument, variables) for argument in node.arguments))


def _apply(table: Mapping[str, Callable[..., Any]], node: Operation, arguments: Iterable[Any]) -> Any:
    """A long sum takes its terms one by one, so that they are never all in memory."""
    function = node.table if isinstance(node, Lookup) else table[node.name]
    return reduce(function, arguments) if node.name in FOLDED else function(*arguments)


def _split(values: Values) -> SignedLog:
    return SignedLog(np.sign(values), np.log(np.abs(values)))


def _add(a: SignedLog, b: SignedLog) -> SignedLog:
    top = np.maximum(a.log, b.log)
    top = np.where(np.isfinite(top), top, 0.0)
    sign, log = _split(a.sign * np.exp(a.log - top) + b.sign * np.exp(b.log - top))
    return SignedLog(sign, log + top)


def _negative(a: SignedLog) -> SignedLog:
    return SignedLog(-a.sign, a.log)


def _power(base: SignedLog, exponent: Values) -> SignedLog:
    sign = np.where(base.sign < 0, (-1.0) ** exponent, 1.0)
    return SignedLog(sign, np.where(exponent == 0, 0.0, exponent * base.log) + 0 * sign)


def _select(first: Values, a: SignedLog, b: SignedLog) -> SignedLog:
    return SignedLog(np.where(first, a.sign, b.sign), np.where(first, a.log, b.log))


def _maximum(a: SignedLog, b: SignedLog) -> SignedLog:
    return _select((_add(a, _negative(b)).sign > 0) | np.isnan(a.log), a, b)


_IN_LOGS: dict[str, Callable[..., SignedLog]] = {
    "+": _add,
    "negative": _negative,
    "*": lambda a, b: SignedLog(a.sign * b.sign, a.log + b.log),
    "/": lambda a, b: SignedLog(np.where(b.sign < 0, -a.sign, a.sign), a.log - b.log),
    "abs": lambda a: SignedLog(np.abs(a.sign), a.log),
    "sqrt": lambda a: _power(a, np.float64(0.5)),
    "max": _maximum,
    "min": lambda a, b: _negative(_maximum(_negative(a), _negative(b))),
    "where": lambda condition, a, b: _select(condition.log != -np.inf, a, b),
}
