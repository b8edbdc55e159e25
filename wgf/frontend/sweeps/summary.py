"""What became of a sweep: its runs, as objects, as a table and as a CSV file."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py

from wgf.frontend.sweeps.combinations import Combination
from wgf.frontend.sweeps.work import SECONDS
from wgf.results.result import COMPLETE, Result
from wgf.results.storage import load

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLE, FIGURE = "summary.csv", "overlay.png"
LAST_COLUMNS = ("file", "reason", "remarks")
PRINTED = ("status", "energy", "l1_to_target", "mean_exit_time", "mean_x", "mean_y", "seconds")
WIDEST = 40  # characters of a value in the printed table


@dataclass(frozen=True)
class Run:
    """One run of a sweep.

    `status` is "complete", "failed" or "not run", and `reason` says why. `kept` is true of a result that an earlier
    call made. `numbers` describe the last snapshot.
    """

    combination: Combination
    status: str
    reason: str = ""
    path: Path | None = None
    kept: bool = False
    numbers: dict[str, float] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(cls, combination: Combination, path: Path | None, reason: str = "", kept: bool = False) -> "Run":
        status, reason = "failed" if reason else COMPLETE, " ".join(reason.split())
        if path is None:
            return cls(combination, status, reason)
        result = load(path)
        return cls(combination, status, reason, path.absolute(), kept, dict(_numbers(result, path)), (*result.remarks,))

    @property
    def values(self) -> dict[str, Any]:
        """The value of each swept key."""
        return {path: value for path, value, _ in self.combination.settings}

    @property
    def complete(self) -> bool:
        return self.status == COMPLETE

    @property
    def result(self) -> Result | None:
        """Opened anew at each use. A failed run has its finished snapshots, or None."""
        return load(self.path) if self.path else None


@dataclass(frozen=True)
class Sweep:
    """The `runs` of a sweep, with the last key varying fastest, and the `folder` that holds their files."""

    runs: list[Run]
    folder: Path

    @property
    def complete(self) -> bool:
        return all(run.complete for run in self.runs)

    @property
    def results(self) -> list[Result]:
        """Those of the complete runs."""
        return [load(run.path) for run in self.runs if run.complete and run.path]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """The summary, as `pandas.DataFrame` takes it. What a run lacks is None."""
        numbers = dict.fromkeys(name for run in self.runs for name in run.numbers)
        return [
            {**run.values, "status": run.status, **numbers, **run.numbers}
            | dict(zip(LAST_COLUMNS, (run.path and run.path.name, run.reason, "; ".join(run.remarks)), strict=True))
            for run in self.runs
        ]

    def plot(self) -> "Figure":
        """Overlay the complete runs."""
        from wgf.frontend.plots.sweeps import draw

        return draw(self.runs)

    def write_table(self, path: Path) -> None:
        rows = self._written_rows()
        with path.open("w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)

    def __len__(self) -> int:
        return len(self.runs)

    def __iter__(self) -> Iterator[Run]:
        return iter(self.runs)

    def __repr__(self) -> str:
        return "\n".join([*self._table(), "", *self._notes(), self._tally()])

    def _written_rows(self) -> list[dict[str, Any]]:
        return [row | run.combination.texts for row, run in zip(self.rows, self.runs, strict=True)]

    def _table(self) -> list[str]:
        rows = self._written_rows()
        names = [*self.runs[0].values, *(name for name in PRINTED if name in rows[0])]
        columns = [[name, *(_cell(row[name]) for row in rows)] for name in names]
        aligned = [[text.rjust(width) for text in column] for column in columns for width in [max(map(len, column))]]
        return ["  ".join(line).rstrip() for line in zip(*aligned, strict=True)]

    def _notes(self) -> Iterator[str]:
        """Each distinct reason once, and where the remarks are."""
        alike: dict[tuple[str, str], list[Run]] = {}
        for run in self.runs:
            if not run.complete:
                alike.setdefault((run.status, run.reason), []).append(run)
        for (status, reason), (first, *others) in alike.items():
            yield f"{status}: {first.combination}{f' and {len(others)} more' if others else ''}: {reason}"
        if remarked := [run for run in self.runs if run.remarks]:
            first = remarked[0]
            yield f"remarks on {len(remarked)}, all in {TABLE}; on {first.combination}: {first.remarks[0]}"

    def _tally(self) -> str:
        complete, kept = sum(run.complete for run in self.runs), sum(run.kept for run in self.runs)
        return f"{complete} of {len(self.runs)} complete{f', {kept} of them kept from before' if kept else ''}"


def is_summary(path: Path) -> bool:
    """Whether a sweep wrote this CSV file."""
    with suppress(OSError), path.open("rb") as stream:
        return stream.readline().rstrip().endswith(",".join(LAST_COLUMNS).encode())
    return False


def is_figure(path: Path) -> bool:
    """Whether wgf drew this figure. Matplotlib is imported only if there is one to ask about."""
    from wgf.frontend.plots.files import is_own

    return is_own(path)


def _cell(value: str | float | None) -> str:
    text = "" if value is None else value if isinstance(value, str) else f"{value:.5g}"
    return text if len(text) <= WIDEST else f"{text[: WIDEST - 3]}..."


def _numbers(result: Result, path: Path) -> Iterator[tuple[str, float]]:
    yield from ((name, float(values[-1])) for name, values in result.series.items() if values.ndim == 1)
    for index, axis in enumerate(result.grid.axes):
        yield f"mean_{axis.name}", float(result.mean[-1, index])
        yield f"variance_{axis.name}", float(result.covariance[-1, index, index])
    if "absorbed" in result.series and result.complete:
        yield "mean_exit_time", float(result.first_passage().mean_time)
    yield "steps", len(result.steps.get("t", ()))
    if "seed" in result.config["solver"]:
        yield "seed", result.config["solver"]["seed"]
    with path.open("rb") as stream, h5py.File(stream) as file:
        if SECONDS in file.attrs:
            yield "seconds", round(float(file.attrs[SECONDS]), 2)
