"""From the text of a formula to its tree.

Python's parser reads the text, and only the kinds of node listed here are accepted. Nothing is compiled or executed.
"""

import ast
import keyword
import math
import re
import sys
import unicodedata
import warnings
from collections.abc import Mapping

from wgf.errors import InputError
from wgf.problem.checks import guess
from wgf.problem.formula.tree import FOLDED, FUNCTIONS, Lookup, Node, Number, Operation, Variable
from wgf.problem.tables import TabulatedFunction

LONGEST = 100_000
DEEPEST = 100

VARIABLES = ("x", "y", "r", "t")
CONSTANTS = {"pi": math.pi, "e": math.e}
SYNONYMS = {"ln": "log"} | {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")}
RECIPROCALS = {"sec": "cos", "csc": "sin", "cot": "tan", "sech": "cosh", "csch": "sinh", "coth": "tanh"}
CALLABLE = (*FUNCTIONS, *RECIPROCALS, *SYNONYMS)
BUILT_IN = frozenset({*VARIABLES, *CONSTANTS, *CALLABLE, *keyword.kwlist}) - {"lambda"}

_ARGUMENTS = {"where": 3, "atan2": 2}
_SYMBOLS: dict[type, str] = {
    ast.Div: "/",
    ast.Pow: "^",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
    ast.USub: "negative",
}

_FOREIGN = re.compile(r"[^\w .,+\-*/^()<>=!]|[⁰¹²³⁴⁵⁶⁷⁸⁹]|!(?!=)")
_INSTEAD = {
    "−–—": "write a plain minus sign, -",
    "×·⋅∗": "write * for a product",
    "÷": "write / for a quotient",
    "⁰¹²³⁴⁵⁶⁷⁸⁹": "write a power as x^2",
    "[]{}": "use round brackets",
    "&": "write 'and'",
    "|": "write abs(x) or 'or'",
    "!~": "write 'not'",
    "≤≥≠": "write <=, >= or !=",
    "√": "write sqrt(x)",
    "“”„‘’": "use straight quotes",
}

# Likely causes of a syntax error, with the most telling first.
_SLIPS = {
    r"(?<![<>=!])=(?!=)": "give only the right-hand side of an equation, and write == to compare",
    r"\b(if|else)\b": "write a choice as where(condition, a, b)",
    rf"\b({'|'.join(CALLABLE)}) [\w.]": "a function needs brackets, as in sin(x)",
    r"\b\d+\.?(?![eE][-+]?\d) ?(?!and\b|or\b)[^\W\d]|\)\w|(?<!\band)(?<!\bor)(?<!\bnot)(?<=[\w)]) (?!and\b|or\b)\w": (
        "a product needs *, as in 2*x"
    ),
    r"[-+*/^<>=,]$": "it ends in the middle",
}


def quoted(text: str) -> str:
    return repr(text if len(text) <= 80 else text[:77] + "...")


def identifier(name: str) -> str:
    """A name as the parser sees it, for which the micro sign and the Greek mu are one letter."""
    return unicodedata.normalize("NFKC", name)


def names_in(text: str) -> set[str]:
    """The words of a formula, which include every parameter that it needs."""
    return set(re.findall(r"\b[^\W\d]\w*", identifier(text)))


def parse(text: str, parameters: Mapping[str, float], tables: Mapping[str, TabulatedFunction]) -> Node:
    """The tree of a formula, with its parameters and constants replaced by their values."""
    try:
        return _Translator({**CONSTANTS, **parameters}, tables).translate(_python_tree(" ".join(text.split())), 0)
    except InputError as error:
        raise InputError(f"in the formula {quoted(text)}, {error.message}") from None


def _python_tree(text: str) -> ast.expr:
    if not text:
        raise InputError("there is nothing; write a formula such as exp(-x^2)")
    if len(text) > LONGEST:
        raise InputError(f"there are {len(text):,} characters, and the limit is {LONGEST:,}; use a file of values")
    if foreign := _FOREIGN.search(text):
        remedy = next((remedy for signs, remedy in _INSTEAD.items() if foreign[0] in signs), "remove it")
        raise InputError(f"the character {foreign[0]!r} has no meaning; {remedy}")
    if text.count("(") != text.count(")"):
        raise InputError(f"the brackets do not match: {text.count('(')} open and {text.count(')')} close")
    # With a full-width first letter, `lambda` is no keyword, and the parser folds it back into the plain name.
    python = re.sub(r"\blambda\b", "ｌambda", text).replace("^", "**")
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # as for x > 1or x < 0
            return ast.parse(python, mode="eval").body
    except SyntaxError as error:
        slip = next((remedy for pattern, remedy in _SLIPS.items() if re.search(pattern, text)), error.msg)
        near = identifier(python[max((error.offset or len(python)) - 6, 0) :][:14]).replace("**", "^")
        raise InputError(f"there is a mistake near {near!r}: {slip}") from None
    except (RecursionError, MemoryError):
        raise InputError("there are too many operations in a row; group the terms in brackets") from None


class _Translator:
    def __init__(self, numbers: Mapping[str, float], tables: Mapping[str, TabulatedFunction]) -> None:
        self.numbers, self.tables = numbers, tables

    def translate(self, node: ast.expr, depth: int) -> Node:
        if depth > DEEPEST:
            raise InputError(f"operations are nested more than {DEEPEST} deep; write it more simply")

        def operation(name: str, *arguments: ast.expr) -> Operation:
            return Operation(name, tuple(self.translate(argument, depth + 1) for argument in arguments))

        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                if value > sys.float_info.max:
                    raise InputError("a number is above 1.8e308, the largest in double precision")
                return Number(float(value))
            case ast.Name(id=name):
                return self.symbol(name)
            case ast.UnaryOp(op=ast.UAdd()):
                return self.translate(node.operand, depth + 1)
            case ast.UnaryOp(op=ast.USub() | ast.Not()):
                return operation(_SYMBOLS[type(node.op)], node.operand)
            case ast.BinOp(op=ast.Add() | ast.Sub()):
                return operation("+", *_chain(node, (ast.Add, ast.Sub)))
            case ast.BinOp(op=ast.Mult()):
                return operation("*", *_chain(node, (ast.Mult,)))
            case ast.BinOp(op=ast.Div() | ast.Pow()):
                return operation(_SYMBOLS[type(node.op)], node.left, node.right)
            case ast.BoolOp():
                return operation(_SYMBOLS[type(node.op)], *node.values)
            case ast.Compare() if all(type(test) in _SYMBOLS for test in node.ops):
                sides = [self.translate(side, depth + 1) for side in (node.left, *node.comparators)]
                tests = tuple(Operation(_SYMBOLS[type(op)], (sides[i], sides[i + 1])) for i, op in enumerate(node.ops))
                if any(isinstance(side, ast.Compare) for middle in node.comparators[:-1] for side in ast.walk(middle)):
                    # The middle of a chain is evaluated twice, so chains within chains would take exponential time.
                    raise InputError("the middle of a < b < c holds a comparison; write a < b and b < c")
                return tests[0] if len(tests) == 1 else Operation("and", tests)
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name in self.tables:
                if len(node.args) != len(self.tables[name].nodes):
                    raise InputError(
                        f"{self.usage(name)}, not with {len(node.args)} argument{'s' * (len(node.args) != 1)}"
                    )
                return Lookup("table", operation(name, *node.args).arguments, name, self.tables[name])
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                call = operation(self.function(name, len(node.args)), *node.args)
                return Operation("/", (Number(1.0), call)) if name in RECIPROCALS else call
            case ast.Call(keywords=[]) if not isinstance(node.func, ast.Attribute):
                raise InputError("a product needs *, as in 2*(x + 1)")
            case ast.IfExp():
                raise InputError("'if' is not known; write a choice as where(condition, a, b)")
            case ast.Tuple():
                raise InputError("a comma is out of place; write decimals with a point, as in 0.5")
        raise InputError("only numbers, symbols, + - * / ^, comparisons and calls such as sin(x) are allowed")

    def symbol(self, name: str) -> Node:
        if name in self.numbers:
            return Number(self.numbers[name])
        if name in VARIABLES:
            return Variable(name)
        if name in self.tables:
            raise InputError(self.usage(name))
        if name in CALLABLE:
            raise InputError(f"{name!r} is a function and needs brackets, as in {name}(x)")
        known = [*VARIABLES, *self.numbers]
        if len(name) == 2 and all(letter in known for letter in name):
            nearest = f"Did you mean '{name[0]}*{name[1]}'? "
        else:
            nearest = guess(name.replace("π", "pi"), [*known, "uniform"])
        raise InputError(f"the symbol {name!r} is not known. {nearest}Give it a value under `parameters`")

    def usage(self, table: str) -> str:
        return f"the table {table} is called as {table}({', '.join('xy'[: len(self.tables[table].nodes)])})"

    def function(self, name: str, count: int) -> str:
        """The tree's name for a function that is called with `count` arguments."""
        if name in self.numbers or name in VARIABLES:
            raise InputError(f"{name!r} is not a function; a product needs *, as in {name}*(x + 1)")
        if name not in CALLABLE:
            known = [*self.tables, *FUNCTIONS, *RECIPROCALS]
            raise InputError(f"the function {name!r} is not known. {guess(name, known)}There are {', '.join(known)}")
        own = SYNONYMS.get(name) or RECIPROCALS.get(name) or name
        if own in FOLDED and count < 2:
            raise InputError(f"{name} takes two or more arguments, got {count}")
        if own not in FOLDED and count != (expected := _ARGUMENTS.get(own, 1)):
            raise InputError(f"{name} takes {expected} argument{'s' * (expected > 1)}, got {count}")
        return own


def _chain(node: ast.expr, links: tuple[type, ...]) -> list[ast.expr]:
    """The terms of a + b - c, side by side, so that a long sum is not a deep tree."""
    terms = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, links):
        terms.append(ast.UnaryOp(ast.USub(), node.right) if isinstance(node.op, ast.Sub) else node.right)
        node = node.left
    return [node, *reversed(terms)]
