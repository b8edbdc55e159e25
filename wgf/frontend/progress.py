"""How far a run has come: a bar on a terminal, and plain lines in a log."""

import logging
import math
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from wgf.driver import Progress

QUIET_SECONDS = 2.0

logger = logging.getLogger("wgf")


def shown() -> AbstractContextManager[Progress]:
    """A `progress` for one run, which writes to standard error."""
    return _bar() if sys.stderr.isatty() else nullcontext(_lines())


def _reached(t: float, end: float) -> str:
    if end < math.inf:
        return f"t = {t:.4g} of {end:.4g}"
    return "steady" if t == end else f"seeking the steady state, at t = {t:.4g}" if t else "seeking the steady state"


def _lines() -> Progress:
    """Lines come ever more seldom, so that a run of a day logs about a hundred."""
    began, due = time.monotonic(), QUIET_SECONDS

    def report(t: float, end: float) -> None:
        nonlocal due
        elapsed = time.monotonic() - began
        if elapsed >= due or t >= end:
            share = f" ({int(100 * (t / end))}%)" if end < math.inf else ""
            logger.info("%s%s after %.1f s", _reached(t, end), share, elapsed)
            due = elapsed + max(QUIET_SECONDS, elapsed / 10)

    return report


@contextmanager
def _bar() -> Iterator[Progress]:
    from tqdm.contrib.logging import tqdm_logging_redirect

    # Steps grow by orders of magnitude during a run, so an estimate of the time left would mislead.
    layout = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}]"
    with tqdm_logging_redirect(total=1.0, desc="t = 0", bar_format=layout, leave=False, miniters=0) as bar:

        def report(t: float, end: float) -> None:
            bar.set_description_str(_reached(t, end), refresh=False)
            bar.n = t / end if end < math.inf else 0
            bar.bar_format = layout if end < math.inf else "{desc} [{elapsed}]"
            bar.update(0)

        yield report
