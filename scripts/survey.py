#!/usr/bin/env python3
"""Time one method on every kind of equation, at sizes that nothing was tuned to.

    python scripts/survey.py finite-volume [--cells 50 331x197] [--cases pearson sde] [--snapshots 500] [--end 1e6]

Each entry has the seconds of a warm run, its steps, and the nanoseconds for each cell and step.
"""

import argparse
import math
import time
from typing import Any

import wgf
from wgf.problem.divergences import NAMED

SIZES = ["50", "100000", "40x40", "331x197"]


class TooSlowError(Exception):
    pass


def cases(ndim: int) -> dict[str, dict[str, Any]]:
    """What each case changes in a flow from one Gaussian toward two."""
    square = " + ".join(["x^2", "y^2"][:ndim])
    well = {"entropy": 1, "potential": f"({square})/2 - log(cosh(x))"}
    target = {"potential": well["potential"]}
    drift = ["-x - y", "x - y"] if ndim == 2 else "-x - sin(2*x)"
    ripples = " * ".join(["(2 + cos(pi*x/2.5))", "(2 + sin(pi*y/5))"][:ndim])
    return {
        **{name: {"energy": {"divergence": name, "target": target}} for name in NAMED},
        "own f": {"energy": {"divergence": {"f": "r*log(r) + (sqrt(r) - 1)^2"}, "target": target}},
        "periodic": {"energy": {"divergence": "hellinger", "target": ripples}, "domain": {"boundary": "periodic"}},
        "absorbing": {"energy": well, "domain": {"boundary": "absorbing"}},
        "obstacle": {"energy": well, "domain": {"obstacle": f"{square.replace('x', '(x + 2)')} < 0.5"}},
        "power": {"energy": {"power": {"m": 2}}},
        "sum": {"energy": well | {"power": {"m": 2}}},
        "moving": {"energy": well | {"potential": f"({square})/2 - x*sin(t)"}},
        "interaction": {"energy": well | {"interaction": "-exp(-r^2)"}},
        "mobility": {"energy": well, "mobility": "2 + sin(x)"},
        "sde": {"sde": {"drift": drift, "diffusion": 1}},
        "anisotropic": {"sde": {"drift": drift, "diffusion": [0.1, 1][:ndim]}},
        "kramers": {"sde": {"drift": ["y", "-x - y"] if ndim == 2 else "-x", "diffusion": [0, 1][:ndim]}},
        "fisher-rao": {"energy": well, "geometry": "fisher-rao"},
        "mixed": {"energy": well, "geometry": {"wasserstein": 1, "fisher-rao": 1}},
        "steady sum": {"energy": well | {"power": {"m": 2}}, "time": "steady"},
        "steady sde": {"sde": {"drift": drift, "diffusion": 1}, "time": "steady"},
    }


def experiment(case: str, cells: list[int], options: argparse.Namespace) -> dict[str, Any]:
    ndim, changes = len(cells), cases(len(cells))[case]
    return {
        "initial": {"gaussian": {"mean": [0.8, -0.4][:ndim], "cov": 0.4}},
        "time": {"end": options.end, "snapshots": options.snapshots},
        "solver": {"method": options.method},
        **changes,
        "domain": {**{axis: [-5, 5] for axis in "xy"[:ndim]}, "cells": cells, **changes.get("domain", {})},
    }


def timed(source: dict[str, Any], cap: float) -> tuple[float, wgf.Result]:
    def watch(t: float, end: float) -> None:
        if time.perf_counter() - start > cap:
            raise TooSlowError(f"over {cap:g} s, at t = {t:.2g}")

    start = time.perf_counter()
    result = wgf.run(source, progress=watch)
    return time.perf_counter() - start, result


def entry(case: str, cells: list[int], options: argparse.Namespace) -> str:
    source = experiment(case, cells, options)
    try:
        seconds, result = timed(source, options.cap)
        for _ in range(2 * (seconds < 0.3) + (seconds < 4)):
            seconds = min(seconds, timed(source, options.cap)[0])
    except TooSlowError as error:
        return str(error)
    except wgf.WgfError:
        return "refused"
    steps = len(result.steps["t"])
    return f"{seconds:.3g} s" + (f", {steps}, {1e9 * seconds / steps / math.prod(cells):.0f} ns" if steps else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("method")
    parser.add_argument("--cells", nargs="+", default=SIZES)
    parser.add_argument("--cases", nargs="+", default=list(cases(1)), choices=list(cases(1)), metavar="CASE")
    parser.add_argument("--snapshots", type=int, default=3)
    parser.add_argument("--end", type=float, default=1.0)
    parser.add_argument("--cap", type=float, default=60.0, help="seconds after which a run is given up")
    options = parser.parse_args()
    print(f"| Case | {' | '.join(options.cells)} |\n{'|---' * (len(options.cells) + 1)}|")
    for case in options.cases:
        entries = [entry(case, list(map(int, size.split("x"))), options) for size in options.cells]
        print(f"| {case} | {' | '.join(entries)} |", flush=True)


if __name__ == "__main__":
    main()
