"""Measure particles, and `wgf validate`, on one problem from each family of equations.

python scripts/particle_equations.py [accuracy] [validation]
"""

import sys
import time
from collections import Counter
from typing import Any

import numpy as np

import wgf
from wgf import SDE, Entropy, FDivergence, Gaussian, Grid, Interaction, Potential, Power
from wgf.frontend.validation.half_spaces import HalfSpaces

LINE, UNIT = Grid(x=(-7, 7), cells=700), Grid(x=(0, 1), cells=200)
PLANE, START = Grid(x=(-5, 5), y=(-5, 5), cells=160), Gaussian(2, 0.25)
DISC = Grid(x=(-3, 3), y=(-3, 3), cells=96, obstacle="x^2 + y^2 < 1")
# The law, the start, the grid and the end.
PROBLEMS: dict[str, tuple[Any, Any, Grid, float]] = {
    "rotation, 2D": (SDE(["-x - 2*y", "2*x - y"], 1), Gaussian([1, 0], 1), PLANE, 1),
    "Kramers, 2D": (SDE(["y", "-x - y/5"], [0, 0.2]), Gaussian([2, 0], 0.2), PLANE, 3),
    "D = 1 + 5x, Itô": (SDE(0, "1 + 5*x", "ito"), Gaussian(0.7, 0.01), UNIT, 0.03),
    "first passage": (SDE(2, 1), wgf.Point(0.3), UNIT.changed(boundary="absorbing"), 0.2),
    "drift past a disc, 2D": (SDE([2, 0], 0.5), Gaussian([-2, 0.2], 0.1), DISC, 2),
    "quadratic attraction": (Entropy(1) + Interaction("r^2/2"), Gaussian(0, 0.05), LINE, 0.5),
    "porous medium in a well": (Power(2) + Potential("x^2/2"), START, LINE, 1),
    "Neyman in a well": (FDivergence("neyman", Gaussian(0, 1)) + Potential("x^2/2"), START, LINE, 0.3),
}
SEEDS, FEW = 15, 30_000


def solution(name: str, speed: float = 1, method: wgf.Particles | None = None) -> wgf.Result:
    law, start, grid, end = PROBLEMS[name]
    return wgf.solve(law, start, grid, speed * np.linspace(0, end, 5), method)


def accuracy() -> None:
    print("| Problem | Steps | Time | Distance |\n" + "|---" * 4 + "|")
    for name in PROBLEMS:
        exact, began = solution(name), time.perf_counter()
        found, seconds = solution(name, method=wgf.Particles(seed=1)), time.perf_counter() - began
        pairs = zip(exact.density[1:], found.density[1:], strict=True)
        distance = max(HalfSpaces(a, exact.grid).largest(a - b) for a, b in pairs)
        print(f"| {name} | {len(found.steps['t'])} | {seconds:.1f} s | {distance:.4f} |", flush=True)


def validation() -> None:
    print("| Problem | Rejected | No verdict | Largest distance / threshold | 25% too fast |\n" + "|---" * 5 + "|")
    for index, name in enumerate(PROBLEMS):
        result = solution(name)
        outcomes = [wgf.validate(result, count=FEW, seed=index * SEEDS + k) for k in range(SEEDS)]
        verdicts = Counter(outcome.verdict for outcome in outcomes)
        closest = max((outcome.distance / outcome.threshold).max() for outcome in outcomes)
        fast = solution(name, 1.25)
        for series in {"density", "absorbed"} & result.series.keys():
            result.series[series][:] = fast.series[series]
        wrong = wgf.validate(result, seed=1).verdict
        print(f"| {name} | {verdicts['disagree']} | {verdicts['no verdict']} | {closest:.2f} | {wrong} |", flush=True)


if __name__ == "__main__":
    for table in sys.argv[1:] or ["accuracy", "validation"]:
        {"accuracy": accuracy, "validation": validation}[table]()
