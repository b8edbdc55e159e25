"""From recorded arithmetic to the instructions of the interpreter."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from wgf.methods.particles.target.interpreter import CODES, interpret
from wgf.methods.particles.target.terms import Term, Value
from wgf.problem.grid import Array

Instruction = tuple[str, tuple[Value, ...]]


class Program:
    """Called with one row for each of the `inputs` and then one for each of the `results`, which it fills."""

    def __init__(self, inputs: Sequence[Term], results: Sequence[Value]) -> None:
        results = [_thawed(result) for result in results]
        needed = _fused(_needed(inputs[0], results), results)
        uses = Counter([*results, *(argument for _, arguments in needed.values() for argument in arguments)])
        numbers = [value for value in uses if not isinstance(value, Term)]
        register = {value: k for k, value in enumerate([*inputs, *numbers])}
        constants, instructions = [0.0] * len(inputs) + numbers, []
        free: list[int] = []
        for term, (name, arguments) in needed.items():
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
        self.constants = np.array(constants, float)
        self.results = np.array([register[result] for result in results], np.int64)

    def __call__(self, rows: Array) -> None:
        interpret(self.instructions, self.constants, self.results, rows)


def _thawed(value: Value) -> Value:
    while isinstance(value, Term) and value.name == "frozen":
        value = value.arguments[0]
    return value


def _needed(source: Term, results: Sequence[Value]) -> dict[Term, Instruction]:
    """The operations on which the results depend, in order."""
    wanted, found = set(results), {}
    for term in reversed(source.tape.values()):
        if term in wanted:
            arguments = tuple(map(_thawed, term.arguments))
            found[term] = term.name, arguments
            wanted.update(arguments)
    return dict(reversed(found.items()))


def _fused(needed: dict[Term, Instruction], results: Sequence[Value]) -> dict[Term, Instruction]:
    """A product that serves only one sum joins it in one instruction."""
    uses = Counter([*results, *(argument for _, arguments in needed.values() for argument in arguments)])
    for term, (name, arguments) in list(needed.items()):
        for product, other in (arguments, arguments[::-1]) if name == "+" else ():
            if isinstance(product, Term) and product.name == "*" and uses[product] == 1:
                needed[term] = "fma", (*needed.pop(product)[1], other)
                break
    return needed
