"""wgf alone: small problems, whole processes and large grids."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import wgf
from races.race import best_time
from wgf.numerics.hops import Hops
from wgf.numerics.threads import by_strips
from wgf.problem.divergences import NAMED

Rows = Iterator[tuple[str, str]]

COMMAND = Path(sys.executable).with_name("wgf")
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
    words = [COMMAND, "run", source, "-o", source.with_suffix(".h5"), "--force"]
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


def start() -> Rows:
    for name, words in (("import wgf", [sys.executable, "-c", "import wgf"]), ("wgf --help", [COMMAND, "--help"])):
        yield f"`{name}`", f"{best_time(partial(subprocess.check_output, words))[0]:.2f} s"


def crowded() -> Rows:
    """What a run loses to another on the same cores."""
    flow = gaussians("hellinger", 2, 700)
    for method in ("finite-volume", "particles"):
        solver = {"method": method} | ({"count": 400_000} if method == "particles" else {})
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other, ThreadPoolExecutor() as pool:
            run = partial(command, flow | {"solver": solver})
            alone, together = min(run(one)[0] for _ in range(2)), max(pool.map(run, (one, other)))[0]
        yield (
            f"two `wgf run` at once, 700² cells, `{method}`",
            f"{together / alone:.1f}x the {alone:.1f} s of one alone",
        )


def stencil() -> Rows:
    """total += A s moves seven numbers a cell, and a += b three. Both use every thread, on arrays beyond the cache."""
    grid = wgf.Grid((0, 1), (0, 1), cells=3000)
    hops, (s, total) = Hops.scharfetter_gummel(np.zeros(grid.shape), grid.axes, 1), np.ones((2, *grid.shape))
    a, b = np.ones((2, 9000, 3000))
    reached = 56 * s.size / best_time(lambda: hops.add_to(total, s))[0]
    most = 24 * a.size / best_time(lambda: by_strips(lambda i, j: np.add(a[i:j], b[i:j], out=a[i:j]), a.shape))[0]
    yield (
        "the stencil, 3000² cells",
        f"{reached / 1e9:.0f} GB/s, {reached / most:.0%} of the {most / 1e9:.0f} GB/s of a += b",
    )


MEASURES = {measure.__name__: measure for measure in (small, start, process, large, crowded, stencil)}
