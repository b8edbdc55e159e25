"""What a method says between its snapshots."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from wgf.methods.base import Busy, Event, Memo, Remark, Snapshot, Step, Target
from wgf.numerics.arrays import Array
from wgf.results.checkpoints import Checkpoint

Progress = Callable[[float, float], None]


class Journal:
    """Keeps the steps and the remarks, those `before` included, and reports the progress."""

    def __init__(self, progress: Progress | None, end: float, before: Checkpoint) -> None:
        self.progress, self.end = progress, end
        self.rows, self.remarks = before.rows, list(before.remarks)
        self.target: Target | None = None
        self._columns: defaultdict[str, array[float]] = defaultdict(lambda: array("d"), t=array("d"))
        for name, values in before.steps.items():
            self._columns[name].frombytes(values.tobytes())
        self._saved = 0  # steps that are in some checkpoint

    def snapshots(self, events: Iterator[Event]) -> Iterator[Snapshot]:
        times = self._columns["t"]
        for event in events:
            match event:
                case Step():
                    for name, value in event.record.items():
                        self._columns[name].append(value)
                    times.append(event.t)
                    if self.progress:
                        self.progress(event.t, self.end)
                case Busy() if self.progress:
                    self.progress(event.t or (times[-1] if times else 0.0), self.end)
                case Target():
                    self.target = event
                case Snapshot():
                    self.rows += 1
                    yield event
                case Remark() if event.text not in self.remarks:
                    self.remarks.append(event.text)
            del event

    def steps(self, first: int = 0) -> dict[str, Array]:
        # An interrupt may have come in the middle of a step's record, before its time.
        return {name: np.array(column[first : len(self._columns["t"])]) for name, column in self._columns.items()}

    def checkpoint(self, memo: Memo) -> Checkpoint:
        """At the latest snapshot, whose `memo` this is, with the steps that no earlier checkpoint has."""
        first, self._saved = self._saved, len(self._columns["t"])
        return Checkpoint(self.rows, self.steps(first), self.remarks, memo)
