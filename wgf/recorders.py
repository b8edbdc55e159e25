"""Where a run puts its snapshots as they come: in memory, or in a file that outlives the run however it ends."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from wgf import storage
from wgf.errors import InputError, SolverError
from wgf.problem.arrays import Array
from wgf.result import COMPLETE, Header, Result
from wgf.storage import Row


class MemoryRecorder:
    def __init__(self, header: Header, first: Row, count: int) -> None:
        self.header = header
        self.series = {name: np.empty((count, *np.shape(value))) for name, value in first.items()}
        self.rows = 0
        self.add(first)

    def add(self, row: Row) -> None:
        for name, values in self.series.items():
            values[self.rows] = row[name]
        self.rows += 1

    def finish(self, steps: Mapping[str, Array], remarks: list[str], status: str) -> Result:
        series = {name: values[: self.rows] for name, values in self.series.items()}
        return Result(self.header, series, steps, remarks, status)


class FileRecorder:
    """Writes each row straight to its place in the file, so that no kill can spoil the rows before it.

    The file is laid out under a spare name. It takes the name `output` at once if that is free, and
    otherwise only when the run is complete. An old result is never written to, so its readers are safe.
    """

    def __init__(self, output: Path, force: bool, header: Header, first: Row, count: int, remarks: list[str]) -> None:
        self.output = output.resolve() if output.is_symlink() else output
        self.path = self.output.with_name(f"{self.output.stem}.partial-{secrets.token_hex(3)}{self.output.suffix}")
        self.rows = 1
        with _refusing(output):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.stream = self.path.open("x+b")
            try:
                self.offsets = storage.lay_out(self.stream, header, first, count, remarks)
                self.stream.flush()
                if not (force and self.output.exists()):
                    # Of two runs that were started with one output, the slower stops here.
                    self.output.touch(exist_ok=False)
                    self.path = self.path.replace(self.output)
            except BaseException:
                self._close()
                self.path.unlink()
                raise

    def add(self, row: Row) -> None:
        with self._writing():
            # The time goes last: it marks the row as whole.
            for name in sorted(row, key=lambda name: name == "t"):
                values = np.ascontiguousarray(row[name], dtype=np.float64)
                self.stream.seek(self.offsets[name] + self.rows * values.nbytes)
                self.stream.write(values.data)
            self.stream.flush()
        self.rows += 1

    def finish(self, steps: Mapping[str, Array], remarks: list[str], status: str) -> Result:
        try:
            # A run that has failed reports its own cause, even if the disk has no room to record it.
            with self._writing() if status == COMPLETE else suppress(OSError):
                storage.conclude(self.stream, steps, remarks, status)
                self.stream.flush()
                if status == COMPLETE and self.path != self.output:
                    os.fsync(self.stream.fileno())
                    self.path = self.path.replace(self.output)
            with open(self.stream.fileno(), "rb", closefd=False) as stream:
                return storage.read(stream, self.path)
        finally:
            self._close()

    def _close(self) -> None:
        # Closing tries once more any write that failed, and that failure has been reported.
        with suppress(OSError):
            self.stream.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SolverError(f"cannot write {self.path}: {error.strerror}; make room and run again") from error


def check_output(output: Path, force: bool, size: int) -> None:
    """Refuse an output that is taken, cannot be written or has no room for `size` bytes. Nothing is created."""
    with _refusing(output):
        if output.exists() and not output.is_file():
            raise InputError(f"the output {output} is not a file; name one, such as {output / 'result.h5'}")
        if output.exists() and not force:
            raise FileExistsError
        folder = next(parent for parent in output.resolve().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()
        free = shutil.disk_usage(folder).free
    if size > free:
        raise InputError(
            f"{output} would take {size / 1e9:.3g} GB, and its disk has {free / 1e9:.3g} GB free; "
            "store fewer snapshots, use fewer cells or particles, or choose another output"
        )


@contextmanager
def _refusing(output: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise InputError(f"{output} exists; choose another output, or replace it with --force (force=True)") from None
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}; choose another output") from error
