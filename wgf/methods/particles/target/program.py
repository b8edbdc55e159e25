"""From recorded arithmetic to the instructions of the interpreter."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from wgf.methods.particles.target.interpreter import CODES, interpret
from wgf.methods.particles.target.terms import Term, Value
from wgf.numerics.arrays import Array


class Instruction(NamedTuple):
    name: str
    arguments: tuple[Value, ...]
    factors: tuple[Value, Value] = (1.0, 0.0)


class Program:
    """Called with one row for each of the `inputs` and then one for each of the `results`, which it fills."""

    def __init__(self, inputs: Sequence[Term], results: Sequence[Value]) -> None:
        results, terms = list(map(_thawed, results)), list(inputs[0].tape.values())
        needed = _needed(terms, results, partial(_fused, _uses(_needed(terms, results, _plain), results)))
        uses = _uses(needed, results)
        numbers = [value for value in uses if not isinstance(value, Term)]
        register = {value: k for k, value in enumerate([*inputs, *numbers])}
        constants, instructions = [0.0] * len(inputs) + numbers, []
        free: list[int] = []
        for term, (name, arguments, _) in needed.items():
            if not free:
                free.append(len(constants))
                constants.append(0.0)
            register[term] = free.pop()  # never that of an argument, which would keep the loop from being vectorised
            instructions.append([CODES.index(name), *(register[each] for each in (term, *arguments * 3)[:4])])
            for argument in arguments:
                uses[argument] -= 1
                if not uses[argument] and argument in needed:
                    free.append(register[argument])
        self.instructions = np.array(instructions, np.int64).reshape(-1, 5)
        self.factors = np.array([instruction.factors for instruction in needed.values()], float).reshape(-1, 2)
        self.constants = np.array(constants, float)
        self.results = np.array([register[result] for result in results], np.int64)

    def __call__(self, rows: Array) -> None:
        interpret(self.instructions, self.factors, self.constants, self.results, rows)


def _needed(terms: list[Term], results: Sequence[Value], how: Callable[[Term], Instruction]) -> dict[Term, Instruction]:
    """The instructions on which the results depend, in order."""
    wanted, found = set(results), {}
    for term in reversed(terms):
        if term in wanted:
            found[term] = how(term)
            wanted.update(found[term].arguments)
    return dict(reversed(found.items()))


def _uses(needed: dict[Term, Instruction], results: Sequence[Value]) -> Counter[Value]:
    return Counter([*results, *(argument for instruction in needed.values() for argument in instruction.arguments)])


def _thawed(value: Value) -> Value:
    return _thawed(value.arguments[0]) if isinstance(value, Term) and value.name == "frozen" else value


def _plain(term: Term) -> Instruction:
    return Instruction(term.name, tuple(map(_thawed, term.arguments)))


def _fused(uses: Counter[Value], term: Term) -> Instruction:
    """Constant factors ride along for nothing, and a product that serves only one sum joins it."""
    if term.name == "*":
        k, factors = _monomial(term, True)
        return Instruction("ka+m" if len(factors) == 1 else "kab+m", factors, (k, 0.0))
    if term.name not in ("+", "-"):
        return _plain(term)
    sides = list(zip(_plain(term).arguments, (1.0, 1.0 if term.name == "+" else -1.0), strict=True))
    sides.sort(key=lambda side: -len(_monomial(side[0], uses[side[0]] == 1)[1]))
    (first, sign), (second, other_sign) = sides
    (k, factors), (m, rest) = _monomial(first, uses[first] == 1), _monomial(second, False)
    name = "k" + "ab"[: len(factors)] + "+m" + "abc"[len(factors)] * len(rest)
    return Instruction(name, factors + rest, (sign * k, other_sign * m))


def _monomial(value: Value, split: bool) -> tuple[Value, tuple[Value, ...]]:
    """A value as a number times at most one term, or two if it may be `split`."""
    match _thawed(value):
        case Term(name="*", arguments=(float() as number, rest)):
            k, factors = _monomial(rest, split)
            return number * k, factors
        case Term(name="*", arguments=(a, b)) if split:
            (k, first), (m, second) = _monomial(a, False), _monomial(b, False)
            return k * m, first + second
        case Term() as term:
            return 1.0, (term,)
    return value, ()
