"""Movies of results: a frame for each snapshot."""

import os
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np

from wgf.errors import InputError
from wgf.frontend.comparison import ROUNDING
from wgf.frontend.plots import named_curves
from wgf.frontend.plots.encoders import encoder_for
from wgf.frontend.plots.files import drafting
from wgf.frontend.plots.scene import Scene
from wgf.frontend.plots.style import STYLE
from wgf.numerics.arrays import Array
from wgf.problem.checks import between
from wgf.results.result import Result

MOST_FRAMES = 1000
SECONDS = 6  # that a movie lasts, if a watchable rate allows


def animate(
    results: Result | Sequence[Result],
    output: str | os.PathLike[str],
    *,
    fps: float | None = None,
    labels: Sequence[str] | None = None,
) -> Path:
    """Write a movie of one result, or of a list of them overlaid, and return its path.

    `output` is a .gif, or an .mp4 if ffmpeg is installed; a file of that name is replaced once the movie is whole.
    `fps` is the number of snapshots a second, and `labels` name the results in the legend.
    """
    results = results if isinstance(results, list | tuple) else [results]  # type: ignore[list-item]
    if not (results and all(isinstance(result, Result) for result in results)):
        raise InputError('expected a result or a list of them, as in animate([a, b], "a.gif"); `wgf.load` opens a file')
    if not isinstance(output, str | os.PathLike):
        raise InputError('expected the name of the movie, as in animate([a, b], "a.gif")', "output")
    if len({result.grid.ndim for result in results}) > 1:
        raise InputError("1D and 2D densities cannot be overlaid; make a movie of each")
    path = Path(output)
    encode = encoder_for(path)
    times = _frame_times(results)
    fps = float(np.clip(len(times) / SECONDS, 2, 25)) if fps is None else between(fps, 0.1, 50, "fps")
    curves = named_curves(results, labels)
    with drafting(path) as draft, matplotlib.rc_context(STYLE):
        encode(Scene(curves, times).picture, len(times), fps, draft)
    return path


def _frame_times(results: Sequence[Result]) -> Array:
    """Every time at which some result has a snapshot, thinned evenly if there are too many to watch."""
    times = np.unique(np.concatenate([result.t for result in results]))
    times = times[np.isfinite(times)]
    times = times[np.diff(times, prepend=-1) > ROUNDING * times]
    if len(times) < 2:
        first = results[0]
        what = "is a steady state" if first.t[-1] == np.inf else "has only its first snapshot"
        raise InputError(f"{first.path or 'the result'} {what}, so nothing moves; draw it with `wgf plot`")
    return times[np.linspace(0, len(times) - 1, min(len(times), MOST_FRAMES)).round().astype(int)]
