"""Runs on a Dask cluster, whose workers need no disk in common with this machine."""

import logging
import pickle
import pkgutil
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from wgf import __version__
from wgf.errors import InputError, SolverError
from wgf.frontend.sweeps.folder import Folder
from wgf.frontend.sweeps.plan import Job

CONNECTION_SECONDS = 5.0
POLL_SECONDS = 0.25
REMOTE = "wgf.frontend.sweeps.remote"

logger = logging.getLogger("wgf")


def run_on_cluster(jobs: list[Job], folder: Folder, scheduler: Any, workers: int | None, patience: float) -> None:
    """Dask gives the runs of a lost worker to another. A cluster that has no worker is given `patience` seconds.

    Raises `InputError` for a cluster that is unfit at the start, and `SolverError` for one that becomes so.
    """
    with _connected(scheduler, patience) as client:
        cluster = _Cluster(client, patience)
        try:
            threads = cluster.threads()
        except SolverError as error:
            raise InputError(str(error)) from None
        logger.info("running %d on %s, with room for %d at once", len(jobs), cluster.address, workers or threads)
        waiting, running = deque(jobs), dict[Future[tuple[str, bytes]], Job]()
        try:
            while waiting or running:
                # Runs carry their input files, so only a few more are sent than can start.
                threads = cluster.threads()
                while waiting and len(running) < (workers or 2 * threads):
                    job = waiting.popleft()
                    running[cluster.submit(job)] = job
                wait(running, POLL_SECONDS, FIRST_COMPLETED)
                _collect(running, folder)
        finally:
            _collect(running, folder)
            cluster.dismiss()


def _collect(running: dict[Future[tuple[str, bytes]], Job], folder: Folder) -> None:
    for future in [future for future in running if future.done()]:
        with folder.draft() as draft:
            folder.receive(running[future], _unload(future, draft), draft)
        del running[future]


def _unload(future: Future[tuple[str, bytes]], draft: Path) -> str:
    """Write the result that came back, if one did, and return why the run failed, or ""."""
    if future.cancelled():
        return "the scheduler cancelled it, or was lost"
    if error := future.exception():
        return f"the cluster could not run it: {error}"
    reason, contents = future.result()
    try:
        if contents:
            draft.write_bytes(contents)
    except OSError as error:
        draft.unlink(missing_ok=True)
        return f"cannot write its result: {error.strerror}"
    return reason


class _Cluster:
    def __init__(self, client: Any, patience: float) -> None:
        self.client, self.patience = client, patience
        self.address = client.scheduler.address
        self.executor = client.get_executor(pure=False)
        self.sweep = uuid.uuid4().hex
        self.checked: set[str] = set()

    def threads(self) -> int:
        """How many runs the workers can do at once. Waits for a first worker, and checks each new one."""
        deadline = time.monotonic() + self.patience
        if not (workers := self._workers()):
            logger.info("waiting up to %g s for a worker to join %s", self.patience, self.address)
        while not workers:
            if time.monotonic() > deadline:
                raise SolverError(
                    f"the cluster at {self.address} has no workers; start one with `dask worker {self.address}`, "
                    "or allow more time with --wait"
                )
            time.sleep(POLL_SECONDS)
            workers = self._workers()
        if new := workers.keys() - self.checked:
            self._check(new)
        return sum(workers.values())

    def submit(self, job: Job) -> Future[tuple[str, bytes]]:
        try:
            contents = {file: (Path(file).name, Path(file).read_bytes()) for file in job.parcel.files}
        except OSError as error:
            raise SolverError(f"cannot read {error.filename}: {error.strerror}") from None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.executor.submit(_remote("attend"), self.sweep, pickle.dumps((job.parcel, contents)))

    def dismiss(self) -> None:
        """Leave nothing running, as far as the cluster can still be reached."""
        with suppress(Exception):
            self.executor.shutdown(wait=False)
            self.client.run(_remote("dismiss"), self.sweep, on_error="ignore", callback_timeout=CONNECTION_SECONDS)

    def _workers(self) -> dict[str, int]:
        if self.client.status == "running":
            with suppress(OSError, AttributeError):  # a client that has just lost its scheduler has None for it
                return self.client.nthreads()
        raise SolverError(f"the scheduler at {self.address} was lost")

    def _check(self, workers: set[str]) -> None:
        versions = self.client.run(pkgutil.resolve_name, "wgf:__version__", workers=list(workers), on_error="return")
        for worker, version in versions.items():
            if isinstance(version, OSError):  # it has just left
                continue
            if version != __version__:
                found = f"has wgf {version}" if isinstance(version, str) else f"cannot import wgf ({version})"
                raise SolverError(f"the worker {worker} {found}; install wgf {__version__} there, and restart it")
            self.checked.add(worker)


def _remote(name: str) -> Callable[..., Any]:
    """A function of the remote module. It travels as its own code, so the scheduler needs no wgf."""
    version = __version__

    def wgf_sweep(*arguments: object) -> object:
        # A worker may join, and be given a run, before it has been checked.
        if (found := pkgutil.resolve_name("wgf:__version__")) != version:
            raise ImportError(f"a worker has wgf {found}, not {version}")
        return pkgutil.resolve_name(f"{REMOTE}:{name}")(*arguments)

    return wgf_sweep


@contextmanager
def _connected(scheduler: Any, patience: float) -> Iterator[Any]:
    """A client for an address or a cluster object. One that the user gave is left open."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a sweep on a cluster needs Dask; install it with: pip install 'wgf[dask]'") from None
    if isinstance(scheduler, Client):
        yield scheduler
        return
    remedy = "give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786"
    if isinstance(scheduler, str) and not scheduler.strip():  # to Dask, no address means a new cluster
        raise InputError(f"the scheduler's address is empty; {remedy}")
    try:
        client = Client(scheduler, timeout=min(CONNECTION_SECONDS, max(patience, 1)), set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler} ({error}); {remedy}") from None
    with client:
        yield client
