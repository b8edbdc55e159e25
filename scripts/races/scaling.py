"""wgf alone: small problems, whole processes and large grids."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import wgf
from races.race import best_time
from wgf.problem.divergences import NAMED

Rows = Iterator[tuple[str, str]]

# A child's peak memory starts from its parent's, so a small process stands in between.
WATCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def gaussians(divergence: str, ndim: int, cells: int) -> dict[str, Any]:
    return {
        "domain": {**{name: [-7, 7] for name in "xy"[:ndim]}, "cells": cells},
        "energy": {"divergence": divergence, "target": {"gaussian": {"mean": [0] * ndim, "cov": 1}}},
        "initial": {"gaussian": {"mean": [2, 0][:ndim], "cov": 0.25}},
        "time": {"end": 0.5},
    }


def command(experiment: dict[str, Any], folder: str, **environment: str) -> tuple[float, float]:
    """The seconds and the peak gigabytes of one `wgf run`, whose result is run.h5 in `folder`."""
    source = Path(folder, "run.yaml")
    source.write_text(json.dumps(experiment))
    words = [Path(sys.executable).with_name("wgf"), "run", source, "-o", source.with_suffix(".h5"), "--force"]
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", WATCHER, *words], env=os.environ | environment)
    return time.perf_counter() - start, int(peak) * 1024 / 1e9


def small() -> Rows:
    for name in NAMED:
        seconds, _ = best_time(partial(wgf.run, gaussians(name, 1, 1000)))
        yield f"1,000 cells, 11 snapshots, `{name}`, warm", f"{1e3 * seconds:.1f} ms"


def process() -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        for ndim, cells, size in ((1, 1000, "1,000"), (2, 64, "64²")):
            cache = str(Path(folder, f"cache{ndim}"))
            first, *later = (
                command(gaussians("hellinger", ndim, cells), folder, NUMBA_CACHE_DIR=cache)[0] for _ in range(4)
            )
            yield f"`wgf run`, {size} cells, `hellinger`", f"{min(later):.2f} s; the first time {first:.1f} s"


def large() -> Rows:
    with tempfile.TemporaryDirectory() as folder:
        command(gaussians("hellinger", 2, 64), folder)
        idle, _ = command(gaussians("hellinger", 2, 16), folder)
        for cells in (512, 2048):
            seconds, memory = command(gaussians("hellinger", 2, cells), folder)
            each = (seconds - idle) / cells**2 / len(wgf.load(Path(folder, "run.h5")).steps["t"])
            yield (
                f"`wgf run`, {cells}² cells, `hellinger`",
                f"{seconds:.1f} s, {1e9 * each:.0f} ns a cell and step, {memory:.2f} GB",
            )


MEASURES = {measure.__name__: measure for measure in (small, process, large)}
