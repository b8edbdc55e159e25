"""A result file, with what it holds for a run that goes on from it. `storage` tells where that lies."""

import io
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any, BinaryIO

import h5py
import numpy as np

from wgf.errors import InputError
from wgf.results import storage
from wgf.results.checkpoints import Checkpoint, Plan, records

BLOCK = 2**20  # bytes that are copied at a time


class Saved:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._identity = path.stat()
            with self._open() as stream:
                self.result = storage.read(stream, path)
                with h5py.File(stream, "r") as file:
                    self.header, group = storage.header(file), file[storage.CHECKPOINT_GROUP]
                    self.plan, self._log = Plan(**_record(group["plan"])), int(group.attrs["log"])
                    self._start, self._end = _record(group["start"]), None
                    with suppress(OSError, KeyError, RuntimeError, ValueError):  # the run was never concluded
                        self._end = Checkpoint(**_record(group["end/record"]))
        except (InputError, OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{path} cannot be resumed: it is unreadable, damaged, or no result of this version of wgf; "
                "choose another output, or replace it with --force (force=True)"
            ) from error

    def checkpoint(self, rows: int) -> Checkpoint:
        """The latest with at most so many rows, and with all the steps up to it."""
        result = self.result
        if self._end and self._end.rows <= rows and result.steps:
            kept = result.steps["t"] <= result.t[self._end.rows - 1]
            return replace(self._end, steps={name: values[kept] for name, values in result.steps.items()})
        latest, steps = Checkpoint(), []
        series = (Checkpoint(**record) for record in chain([self._start], islice(self._logged(), 1, None)))
        for latest in takewhile(lambda checkpoint: checkpoint.rows <= rows, series):
            steps.append(latest.steps)
        columns = {name: np.concatenate([part.get(name, []) for part in steps]) for name in latest.steps}
        return replace(latest, steps=columns)

    def writer(self) -> int | None:
        """The other process that wrote the file, if it has not concluded."""
        writer = next(self._logged(), {}).get("writer")
        return writer if self.result.status == storage.UNFINISHED and writer != os.getpid() else None

    def blocks(self) -> Iterator[tuple[str, int, np.ndarray]]:
        """All whole rows, a few at a time: their series, the index of the first, and their values."""
        with self._open() as stream, h5py.File(stream, "r") as file:
            for name, values in self.result.series.items():
                count = max(BLOCK // values[0].nbytes, 1)
                for first in range(0, len(values), count):
                    yield name, first, file[name][first : min(first + count, len(values))]

    def check_unchanged(self) -> None:
        if not os.path.samestat(self._identity, self.path.stat()):
            raise InputError(f"another run has just replaced {self.path}; wait for it, and resume then")

    def _logged(self) -> Iterator[dict[str, Any]]:
        with self._open() as stream:
            yield from records(stream, self._log)

    def _open(self) -> BinaryIO:
        self.check_unchanged()
        return self.path.open("rb")


def _record(dataset: h5py.Dataset) -> dict[str, Any]:
    (record,) = records(io.BytesIO(dataset[()].tobytes()))
    return record
