"""How far a run has come: a bar on a terminal or in a notebook, and plain lines in a log."""

import logging
import math
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from wgf.driver.journal import Progress

QUIET_SECONDS = 2.0
NOTEBOOK_DELAY, NOTEBOOK_REFRESH = 0.5, 0.2  # seconds

logger = logging.getLogger("wgf")


def shown() -> AbstractContextManager[Progress]:
    """A `progress` for one run, which writes to standard error."""
    return _bar() if sys.stderr.isatty() else nullcontext(_lines())


@contextmanager
def in_notebook() -> Iterator[Progress | None]:
    """A `progress` for one run in a Jupyter kernel, and None elsewhere.

    The bar is plain HTML, so it needs no widgets. It appears only if the run lasts, and goes when it ends.
    """
    if not kernel():
        yield None
        return
    from IPython.display import display

    began, due, handle = time.monotonic(), NOTEBOOK_DELAY, None

    def report(t: float, end: float) -> None:
        nonlocal due, handle
        elapsed = time.monotonic() - began
        if elapsed < due:
            return
        due, text = elapsed + NOTEBOOK_REFRESH, f"{_reached(t, end)} [{elapsed:.0f} s]"
        share = f' value="{t / end:.3f}"' if end < math.inf else ""
        bar = {"text/html": f"<progress{share}></progress> {text}", "text/plain": text}
        if handle:
            handle.update(bar, raw=True)
        else:
            handle = display(bar, raw=True, display_id=True)

    try:
        yield report
    finally:
        if handle:
            handle.update({"text/plain": ""}, raw=True)


def kernel() -> Any:
    """The shell of the Jupyter kernel that this process is, or None. IPython is not imported for the question."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def _reached(t: float, end: float) -> str:
    if end < math.inf:
        return f"t = {t:.4g} of {end:.4g}"
    return "steady" if t == end else f"seeking the steady state, at t = {t:.4g}" if t else "seeking the steady state"


def _lines() -> Progress:
    """Lines come ever more seldom, so that a run of a day logs about a hundred."""
    began, due, last = time.monotonic(), QUIET_SECONDS, math.nan

    def report(t: float, end: float) -> None:
        nonlocal due, last
        elapsed = time.monotonic() - began
        if elapsed >= due or (t >= end and t != last):
            share = f" ({int(100 * (t / end))}%)" if end < math.inf else ""
            logger.info("%s%s after %.1f s", _reached(t, end), share, elapsed)
            due = elapsed + max(QUIET_SECONDS, elapsed / 10)
        last = t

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
