"""A sweep on local processes, against the same runs one after another in a process that is already warm."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import wgf

RUNS = 32
# About a second, on a grid that is too small for a single run to use threads.
EXPERIMENT = {
    "parameters": {"a": 3},
    "domain": {"x": [-2, 2], "y": [-1.75, 2.75], "cells": 256},
    "energy": {"divergence": "hellinger", "target": {"potential": "a*(x^2 - 1)^2 + 2*(y - x^2/2)^2"}},
    "initial": {"gaussian": {"mean": [-1, 1.5], "cov": 0.04}},
    "time": {"end": 18},
    "solver": {"tolerance": 1.3e-6},
}


def sweep() -> Iterator[tuple[str, str]]:
    """The sweep is timed with its checks, the start of its processes and its figure."""
    barriers = np.linspace(2.5, 3.5, RUNS).tolist()
    wgf.run(EXPERIMENT)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        for a in barriers:
            wgf.run(EXPERIMENT, Path(folder, f"{a}.h5"), overrides={"parameters.a": a})
        between = time.perf_counter()
        outcome = wgf.sweep(EXPERIMENT, {"parameters.a": barriers}, Path(folder, "sweep"))
        end = time.perf_counter()
    if not outcome.complete:
        raise RuntimeError(f"the sweep failed:\n{outcome}")
    in_turn, swept = between - start, end - between
    crowded = np.mean([run.numbers["seconds"] for run in outcome])
    each = f"a run takes {in_turn / RUNS:.2f} s alone and {crowded:.2f} s in the sweep"
    yield f"a sweep of {RUNS} runs", f"{in_turn / swept:.2f}x as fast as in turn; {each}"


MEASURES = {"sweep": sweep}
