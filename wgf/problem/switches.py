"""The times at which a function of t may do something sudden. A step that ends at each of them cannot miss it."""

from collections.abc import Iterator

import numpy as np

from wgf.numerics.arrays import Array
from wgf.problem.field import Field
from wgf.problem.formula import Formula, evaluation
from wgf.problem.formula.tree import Node, Operation, variables_of
from wgf.problem.grid import Grid

PROBES = 16  # points at which the values are watched
SAMPLES = 2**15  # times, for a formula; a Python function is called for a sixteenth of them


def switches(field: Field, grid: Grid, end: float) -> Array:
    """Where the values turn round, and where any part of a formula that has t alone changes sign; and in between."""
    formula = field.source if isinstance(field.source, Formula) else None
    times = np.linspace(0, end, 1 + (SAMPLES if formula else SAMPLES // 16))
    random = np.random.default_rng(0)
    points = [random.uniform(axis.low, axis.high, PROBES) for axis in grid.axes]
    values = (
        field.values(*points, t=times[:, None]) if formula else np.array([field.values(*points, t=t) for t in times])
    )
    signal = np.nan_to_num(values, posinf=0, neginf=0) @ random.uniform(1, 2, PROBES)
    changes = np.diff(signal)
    moving = np.flatnonzero(np.abs(changes) > 1e-12 * np.abs(signal).max())
    turns = times[moving[:-1][np.diff(np.sign(changes[moving])) != 0] + 1]
    roots = np.unique(
        np.concatenate([[], *(_roots(part, times) for part in (_timed(formula.tree) if formula else ()))])
    )
    found = np.unique(np.concatenate([turns, roots, (roots[1:] + roots[:-1]) / 2]))
    return found[(np.diff(found, prepend=0) > 1e-12 * end) & (found < end * (1 - 1e-12))]


def _timed(node: Node) -> Iterator[Node]:
    """The parts that depend on t alone, and the gaps between the arguments of such parts."""
    if isinstance(node, Operation) and "t" in (variables := variables_of(node)):
        if variables == {"t"}:
            yield node
            if node.name in ("<", "<=", ">", ">=", "min", "max"):
                yield Operation("+", (node.arguments[0], Operation("negative", node.arguments[1:2])))
        for argument in node.arguments:
            yield from _timed(argument)


def _roots(node: Node, times: Array) -> Array:
    """The last time before each change of sign, by bisection."""

    def positive(t: Array) -> np.ndarray:
        with np.errstate(all="ignore"):
            return evaluation.value(node, {"t": t}) > 0

    signs = positive(times)
    found = np.flatnonzero(signs[1:] != signs[:-1])
    low, high = times[found], times[found + 1]
    for _ in range(45 if len(found) else 0):
        middle = (low + high) / 2
        same = positive(middle) == signs[found]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return low
