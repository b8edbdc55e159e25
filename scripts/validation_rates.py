"""Measure how often `wgf validate` rejects a right solution, and the smallest error of speed that it catches.

python scripts/validation_rates.py [rejected] [caught]
"""

import sys
from collections import Counter
from itertools import count as counting
from typing import Any

import wgf
from wgf.problem.divergences import NAMED

LINE, CIRCLE = wgf.Grid(x=(-7, 7), cells=800), wgf.Grid(x=(0, 6.283185307179586), cells=400, boundary="periodic")
PLANE = wgf.Grid(x=(-6, 6), y=(-6, 6), cells=192)
# The target, the start and the grid.
PROBLEMS: dict[str, tuple[Any, Any, wgf.Grid]] = {
    "line": (wgf.Gaussian(0, 1), wgf.Gaussian(2, 0.25), LINE),
    "circle": ("exp(cos(2*x))", "exp(2*cos(x - 2))", CIRCLE),
    "plane": (wgf.Gaussian([0, 0], [[1, 0.6], [0.6, 1]]), wgf.Gaussian([1, -0.5], 0.25), PLANE),
}
TIMES = [0.1, 0.25, 0.5]
# The problem, the particles, and the seeds for each divergence.
TRIALS = [("line", 20_000, 20), ("circle", 20_000, 20), ("line", 100_000, 2), ("plane", 100_000, 1)]
EXCESSES = (0.02, 0.05, 0.1, 0.15, 0.25, 0.5)


def solution(problem: str, divergence: str, weight: float = 1) -> wgf.Result:
    target, start, grid = PROBLEMS[problem]
    return wgf.solve(wgf.FDivergence(divergence, target, weight), start, grid, TIMES)


def rejected() -> None:
    print("| Problem | Particles | Runs | Rejected | No verdict | Largest distance / threshold |\n" + "|---" * 6 + "|")
    seeds = counting()
    for problem, count, repeats in TRIALS:
        results = [solution(problem, divergence) for divergence in NAMED]
        outcomes = [wgf.validate(result, count=count, seed=next(seeds)) for result in results for _ in range(repeats)]
        verdicts = Counter(outcome.verdict for outcome in outcomes)
        closest = max((outcome.distance / outcome.threshold).max() for outcome in outcomes)
        tally = f"{len(outcomes)} | {verdicts['disagree']} | {verdicts['no verdict']}"
        print(f"| {problem} | {count:,} | {tally} | {closest:.2f} |", flush=True)


def caught() -> None:
    print("| Problem | Divergence | Too fast by | Distance | Threshold |\n" + "|---" * 5 + "|")
    for problem, divergence in [*(("line", name) for name in NAMED), ("plane", "reverse-kl"), ("plane", "hellinger")]:
        result, row = solution(problem, divergence), f"not caught at {EXCESSES[-1]:.0%} | |"
        for excess in EXCESSES:
            result.density[:] = solution(problem, divergence, 1 + excess).density
            outcome = wgf.validate(result, seed=0)
            if outcome.verdict == "disagree":
                row = f"{excess:.0%} | {outcome.distance[outcome.worst]:.3f} | {outcome.threshold[outcome.worst]:.3f}"
                break
        print(f"| {problem} | {divergence} | {row} |", flush=True)


if __name__ == "__main__":
    measures = {"rejected": rejected, "caught": caught}
    if not set(sys.argv[1:]) <= measures.keys():
        sys.exit(__doc__)
    for name in sys.argv[1:] or measures:
        measures[name]()
