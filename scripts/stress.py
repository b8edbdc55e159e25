#!/usr/bin/env python3
"""Run seeded random problems on default settings, and name each that breaks a guarantee, fails or is slow.

    python scripts/stress.py finite-volume 0 3000

Of every four seeds two are 1D relaxations, one is a 2D relaxation, and one mixes terms, walls and geometries.
"""

import argparse
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

import wgf
from wgf.methods import METHODS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from random_equations import random_equation
from random_problems import random_problem


class TooSlowError(Exception):
    pass


def solve(method: str, seed: int, finer: int, progress: Callable[[float, float], None]) -> wgf.Result:
    if seed % 4 == 3:
        experiment = random_equation(seed) | {"solver": {"method": method}}
        cells = experiment["domain"]["cells"]
        cells[:] = [count * finer ** (2 // len(cells)) for count in cells]
        return wgf.run(experiment, progress=progress)
    flow = random_problem(seed, 2, 64 * finer) if seed % 4 == 2 else random_problem(seed, 1, 2000 * finer**2)
    return wgf.solve(*flow, METHODS[method](), progress=progress)


def broken(result: wgf.Result) -> str | None:
    gone = result.absorbed.sum(1) if "absorbed" in result.series else 0
    mass = result.density.reshape(len(result.t), -1).sum(1) * result.grid.cell_volume + gone
    if not np.abs(mass / mass[0] - 1).max() < 1e-12:
        return "lost mass"
    if not result.density.min() >= 0:
        return "went negative"
    if "energy" in result.series and "absorbed" not in result.series:
        before, after = result.energy[:-1], result.energy[1:]
        if not (after <= before + 1e-12 * np.abs(after)).all():
            return "gained energy"
    return None


def outcome(method: str, seed: int, finer: int, cap: float) -> tuple[str, str]:
    def watch(t: float, end: float) -> None:
        if time.process_time() - start > cap:
            raise TooSlowError(f"at t = {t:.3g} of {end:.3g}")

    start = time.process_time()
    try:
        return broken(solve(method, seed, finer, watch)) or "held", ""
    except wgf.InputError as error:
        return "refused", str(error)
    except TooSlowError as error:
        return "slow", str(error)
    except Exception as error:
        return "blew up" if "blow-up" in str(error) else "failed", repr(error)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("method", choices=["finite-volume", "jko"])
    parser.add_argument("first", type=int)
    parser.add_argument("stop", type=int)
    parser.add_argument("--finer", type=int, default=1, help="the grids have up to the square of this times the cells")
    parser.add_argument("--cap", type=float, default=30.0, help="CPU seconds after which a run counts as slow")
    options, counts, sound = parser.parse_args(), Counter[str](), {"held", "refused", "blew up"}
    warnings.simplefilter("error", RuntimeWarning)
    for seed in range(options.first, options.stop):
        verdict, detail = outcome(options.method, seed, options.finer, options.cap)
        counts[verdict] += 1
        if verdict not in sound:
            print(f"seed {seed}: {verdict} {detail}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    return int(not counts.keys() <= sound)


if __name__ == "__main__":
    raise SystemExit(main())
