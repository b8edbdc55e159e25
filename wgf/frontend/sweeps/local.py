"""Runs on the processes of this machine."""

import logging
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path

import numba
import psutil

from wgf.errors import SolverError
from wgf.frontend.sweeps.folder import Folder
from wgf.frontend.sweeps.plan import Job, check_fit
from wgf.frontend.sweeps.processes import Pool
from wgf.frontend.sweeps.work import perform
from wgf.numerics.threads import THREADS

PROCESS_BYTES = 200e6  # Python with wgf's imports
CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")

logger = logging.getLogger("wgf")


def run_locally(jobs: list[Job], folder: Folder, workers: int | None) -> None:
    """By default there is a process for each core, as far as memory allows. Cores to spare become threads."""
    check_fit(jobs)
    cores = _cores()
    room = psutil.virtual_memory().available // (PROCESS_BYTES + max(job.memory for job in jobs))
    workers = min(len(jobs), workers or max(1, min(cores, int(room))))
    logger.info("running %d on %d local process%s", len(jobs), workers, "es" * (workers > 1))
    pool = Pool(threads=min(THREADS, max(1, cores // workers)))

    def attend(job: Job) -> None:
        if pool.closed:
            return
        with folder.draft() as draft:
            try:
                folder.receive(job, pool.call(perform, job.parcel, {}, draft), draft)
            except SolverError as error:
                if not pool.closed:
                    folder.receive(job, str(error))

    with ThreadPoolExecutor(workers) as attendants, closing(pool):
        ends = attendants.map(attend, jobs)
        import_module("wgf.frontend.plots.sweeps")  # now, and not while every other core waits for the figure
        list(ends)


def _cores() -> int:
    """Those that this process may use, within the container's share."""
    cores: int = numba.config.NUMBA_DEFAULT_NUM_THREADS  # type: ignore[attr-defined]
    with suppress(OSError, ValueError):  # no container, or no quota
        quota, period = map(int, CONTAINER_QUOTA.read_text().split())
        return min(cores, math.ceil(quota / period))
    return cores
