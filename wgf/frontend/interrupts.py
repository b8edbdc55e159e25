"""Ctrl-C and SIGTERM, put off until a time step ends.

An exception raised at any moment is not safe: while Numba loads or compiles a kernel, it may be swallowed or
crash the process.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from wgf.driver.journal import Progress

SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def between_steps(report: Progress) -> Iterator[Progress]:
    """`report`, but it raises `KeyboardInterrupt` once a signal has come. A second signal kills the process."""
    asked = False

    def ask(*_: object) -> None:
        nonlocal asked
        asked = True
        for number in SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        os.write(2, b"\nstopping after this time step; interrupt again to stop at once\n")

    def watch(t: float, end: float) -> None:
        report(t, end)
        if asked and t < end:
            raise KeyboardInterrupt

    before = {number: signal.signal(number, ask) for number in SIGNALS}
    try:
        yield watch
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
