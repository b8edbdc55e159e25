"""A process that does one run after another, so that a crash costs one run and no two runs share an interpreter.

It is a fresh Python that imports wgf and nothing of the caller's script. The pools of `multiprocessing` and loky
cannot stand in: they do not start inside a Dask worker, and theirs outlive a parent that is killed.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, TypeVar

from wgf.errors import SolverError

Answer = TypeVar("Answer")

IDLE_SECONDS = 30.0
START = f"""
import gc, signal
signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group, and is for the parent to act on
gc.disable()  # imports make no garbage, and to look for it takes a fifth of their time
from {__name__} import serve
gc.freeze()
gc.enable()
serve()
"""
BLAS_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Pool:
    """A process for each call that is under way, in any thread. An idle one is kept a while for the next call."""

    def __init__(self, threads: int) -> None:
        self.environment = {
            **os.environ,
            **dict.fromkeys(BLAS_THREADS, "1"),
            "NUMBA_NUM_THREADS": str(threads),
            "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        }
        self.lock = threading.RLock()
        self.processes: set[subprocess.Popen[bytes]] = set()
        self.idle: dict[subprocess.Popen[bytes], threading.Timer] = {}
        self.closed = False

    def call(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        """`function(*arguments)`, which must not raise. Raises `SolverError` if its process dies."""
        with self._borrowed() as process:
            assert process.stdin and process.stdout
            try:
                _send((function, arguments), process.stdin)
                return pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                raise SolverError(_cause_of_death(process.wait())) from None

    def close(self) -> None:
        """End every process at once. Calls that are under way fail."""
        with self.lock:
            self.closed = True
            for process in self.processes:
                process.kill()
            for process in list(self.idle):
                self._retire(process)

    @contextmanager
    def _borrowed(self) -> Iterator["subprocess.Popen[bytes]"]:
        with self.lock:
            if self.closed:
                raise SolverError("interrupted")
            for process in [process for process in self.idle if process.poll() is not None]:
                self._retire(process)
            if self.idle:
                process, timer = self.idle.popitem()
                timer.cancel()
            else:
                words = [sys.executable, "-P", "-c", START]
                process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self.environment)
                self.processes.add(process)
        try:
            yield process
        finally:
            with self.lock:
                self.idle[process] = timer = threading.Timer(IDLE_SECONDS, self._retire, [process])
                timer.daemon = True
                timer.start()
                if self.closed:
                    self._retire(process)

    def _retire(self, process: "subprocess.Popen[bytes]") -> None:
        """End a process, unless it has been put to work again."""
        with self.lock:
            if timer := self.idle.pop(process, None):
                timer.cancel()
                self.processes.remove(process)
                with suppress(OSError), process:
                    process.kill()


def serve() -> None:
    """The life of the process. It ends the moment that its parent does, even in the middle of a run."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a user's function prints must not pass for an answer
    calls: queue.SimpleQueue[tuple[Callable[..., Any], tuple[Any, ...]]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(requests))
        finally:
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, arguments = calls.get()
        _send(function(*arguments), answers)


def _send(message: object, stream: IO[bytes]) -> None:
    pickle.dump(message, stream)
    stream.flush()


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"its process ended with status {status}"
    hint = "; if memory ran out, use fewer workers" * (status == -signal.SIGKILL)
    return f"its process was killed by signal {-status} ({signal.strsignal(-status)}){hint}"
