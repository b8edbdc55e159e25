"""Where a run puts its snapshots as they come: in memory, or in a file that outlives the run however it ends."""

import glob
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from wgf.driver.journal import Journal
from wgf.errors import InputError, SolverError
from wgf.methods.base import Snapshot
from wgf.numerics.arrays import Array
from wgf.problem.files import RUNS
from wgf.results import storage
from wgf.results.checkpoints import Checkpoint, Plan, encode
from wgf.results.result import COMPLETE, Header, Result
from wgf.results.saved import Saved
from wgf.results.storage import Row


def row_of(snapshot: Snapshot) -> Row:
    """The time comes last: in a file it marks the row as whole."""
    return {"density": snapshot.density, **snapshot.diagnostics, "t": snapshot.t}


class MemoryRecorder:
    def __init__(self, journal: Journal, header: Header, first: Snapshot, count: int) -> None:
        self.journal, self.header = journal, header
        self.series = {name: np.empty((count, *np.shape(value))) for name, value in row_of(first).items()}
        self.rows = 0
        self.add(first)

    def add(self, snapshot: Snapshot) -> None:
        for name, value in row_of(snapshot).items():
            self.series[name][self.rows] = value
        self.rows += 1

    def finish(self, status: str) -> Result:
        series = {name: values[: self.rows] for name, values in self.series.items()}
        return Result(self.header, series, self.journal.steps(), self.journal.remarks, status)


class FileRecorder:
    """Writes each row straight to its place in the file, so that no kill can spoil the rows before it.

    The file is laid out under a spare name. A new run takes the name `output` at once if that is free, and
    otherwise a `partial_name` until it is complete. A resumed run takes the name of the old file once it holds all
    that the old one does. An old result is never written to, so its readers are safe.
    """

    path: Path

    def __init__(self, journal: Journal, output: Path, header: Header, plan: Plan) -> None:
        self.journal, self.header, self.plan = journal, header, plan
        self.output = _followed(output)

    def begin(self, first: Snapshot, force: bool) -> None:
        with self._laid_out(row_of(first), self.journal.checkpoint(first.memo)):
            if force and self.output.exists():
                self.path = self.path.replace(partial_name(self.output, secrets.token_hex(3)))
            else:
                # Of two runs that were started with one output, the slower stops here.
                self.output.touch(exist_ok=False)
                self._take(self.output)

    def take_over(self, saved: Saved, checkpoint: Checkpoint) -> None:
        """Begin with the rows of a saved run, and the checkpoint at the last of them."""
        with self._laid_out({name: values[0] for name, values in saved.result.series.items()}, checkpoint):
            for name, row, values in saved.blocks():
                self._write(self.offsets[name] + row * values[0].nbytes, values)
            self.stream.flush()
            os.fsync(self.stream.fileno())
            saved.check_unchanged()
            shutil.copymode(saved.path, self.path)
            self._take(_followed(saved.path))

    def _take(self, name: Path) -> None:
        """Give the file its name, and remove the spare ones that kills have left."""
        self.path = self.path.replace(name)
        with suppress(OSError):
            for leftover in name.parent.glob(f"{glob.escape(self.output.name)}.spare-??????"):
                leftover.unlink()

    @contextmanager
    def _laid_out(self, first: Row, checkpoint: Checkpoint) -> Iterator[None]:
        """Make the file, which is removed if the block fails while it has the spare name."""
        self.path = spare = self.output.with_name(f"{self.output.name}.spare-{secrets.token_hex(3)}")
        self.rows, self._latest = checkpoint.rows, encode(vars(replace(checkpoint, steps={})))
        with _refusing(self.output):
            spare.parent.mkdir(parents=True, exist_ok=True)
            self.stream = spare.open("x+b")
            try:
                self.offsets, self._log = storage.lay_out(self.stream, self.header, first, self.plan, checkpoint)
                self._append(encode({"writer": os.getpid()}))
                self.stream.flush()
                yield
            except BaseException:
                self._close()
                spare.unlink(missing_ok=True)
                raise

    def add(self, snapshot: Snapshot) -> None:
        record = encode(vars(self.journal.checkpoint(snapshot.memo)))
        with self._writing():
            self._append(record)
            for name, value in row_of(snapshot).items():
                values = np.asarray(value)
                self._write(self.offsets[name] + self.rows * 8 * values.size, values)
            self.stream.flush()
        self.rows, self._latest = self.rows + 1, record

    def _write(self, offset: int, values: Array) -> None:
        self.stream.seek(offset)
        self.stream.write(np.ascontiguousarray(values, dtype=np.float64).data)

    def _append(self, record: bytes) -> None:
        self.stream.seek(self._log)
        self._log += self.stream.write(record)

    def finish(self, status: str) -> Result:
        with os.fdopen(os.dup(self.stream.fileno()), "rb", buffering=0) as reader:
            self._conclude(status)
            return storage.read(reader, self.path)

    def _conclude(self, status: str) -> None:
        """It closes the stream, which shares its position with the reader, and may still hold a write that failed."""
        try:
            # A run that has failed reports its own cause, even if the disk has no room to record it.
            with self._writing() if status == COMPLETE else suppress(OSError):
                storage.conclude(self.stream, self.journal.steps(), self.journal.remarks, status, self._latest)
                self.stream.flush()
                if status == COMPLETE and self.path != self.output:
                    os.fsync(self.stream.fileno())
                    self.path = self.path.replace(self.output)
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
            raise SolverError(
                f"cannot write {self.path}: {error.strerror}; make room and go on with --resume (resume=True)"
            ) from error


def put_in_place(result: Result, output: Path) -> Result:
    """A complete run has another name only if it was killed just before it took this one."""
    if result.path and result.path != output:
        with _refusing(output):
            result.path = result.path.replace(_followed(output))
    return result


def partial_name(output: Path, tag: str) -> Path:
    """Where a run is kept until it may replace the output."""
    return output.with_name(f"{output.stem}.partial-{tag}{output.suffix}")


def _followed(path: Path) -> Path:
    return path.resolve() if path.is_symlink() else path


def output_path(output: str | os.PathLike[str], stem: str = "result") -> Path:
    """A name of another kind is a slip, which with `force` would cost the experiment or a table."""
    path = Path(output)
    if path.suffix.lower() not in RUNS:
        name = path / f"{stem}.h5" if path.is_dir() else path.with_suffix(".h5")
        raise InputError(f"the output is an HDF5 file, not {path}; name it {name}")
    return path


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
        raise InputError(
            f"{output} exists; choose another output, go on with it by --resume (resume=True), "
            "or replace it with --force (force=True)"
        ) from None
    except OSError as error:
        raise InputError(f"cannot write {output}: {error.strerror}; choose another output") from error
