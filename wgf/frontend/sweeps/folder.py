"""The folder of a sweep: what it already holds, and how a new result gets in."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from wgf.errors import InputError
from wgf.frontend.sweeps.plan import Job
from wgf.frontend.sweeps.summary import FIGURE, TABLE, Run, is_figure, is_summary
from wgf.results.saved import Saved
from wgf.results.storage import load

UNDER_WAY = ".under-way"
FORCE = "choose another folder with -o, or replace it with --force (force=True)"

logger = logging.getLogger("wgf")


class Folder:
    """A result is made in a hidden folder and moved into place whole, so a kill at any moment spoils no file."""

    def __init__(self, path: Path, jobs: list[Job]) -> None:
        self.path, self.jobs = path, jobs
        self.scratch = path.absolute() / UNDER_WAY
        self.runs: dict[str, Run] = {}

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other sweeps out. A folder that was made here and is left empty is removed."""
        new = not os.path.lexists(self.path)
        with ExitStack() as stack:
            try:
                self.scratch.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(self.scratch / "lock", timeout=0))
            except Timeout:
                raise InputError(f"another sweep is writing to {self.path}; wait, or choose another with -o") from None
            except OSError as error:
                raise InputError(f"cannot write in {self.path}: {error.strerror}; choose a folder with -o") from None
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)
                with suppress(OSError):
                    if new:
                        self.path.rmdir()

    def missing(self, force: bool) -> list[Job]:
        """The jobs that have no complete result yet. Without `force`, a file of anything else in the way is refused."""
        for job in self.jobs:
            path = self._path(job)
            if path.is_dir():
                raise InputError(f"{path} is a folder; move it, or choose another folder with -o")
            if not path.exists():
                continue
            if objection := _objection(job, path):
                if not force:
                    raise InputError(f"{path} {objection}; {FORCE}")
            elif _is_complete(path):
                self.runs[job.combination.name] = Run.of(job.combination, path, kept=True)
        if not force:
            self._check_reports()
        return [job for job in self.jobs if job.combination.name not in self.runs]

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Where one run may write."""
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as own:
            yield Path(own, "result")

    def receive(self, job: Job, reason: str, draft: Path | None = None) -> None:
        """Take in a run that has ended, for this `reason` if it failed. A failure never displaces a complete result."""
        path = self._path(job)
        stored = None
        try:
            if draft and draft.exists() and not (reason and _is_complete(path)):
                with draft.open("r+b") as stream:
                    os.fsync(stream.fileno())
                draft.replace(path)
                stored = path
        except OSError as error:
            reason = f"cannot write {path}: {error.strerror}"
        self.runs[job.combination.name] = run = Run.of(job.combination, stored, reason)
        logger.info("%d of %d: %s %s", len(self.runs), len(self.jobs), job.combination, run.status)

    def outcome(self, reason: str) -> list[Run]:
        """Every run in order, with the `reason` for those that have not ended."""
        combinations = [job.combination for job in self.jobs]
        return [self.runs.get(each.name) or Run(each, "not run", reason) for each in combinations]

    def _path(self, job: Job) -> Path:
        return self.path / f"{job.combination.name}.h5"

    def _check_reports(self) -> None:
        for path, own in ((self.path / TABLE, is_summary), (self.path / FIGURE, is_figure)):
            if path.exists() and not own(path):
                raise InputError(f"{path} exists, and no sweep wrote it; {FORCE}")


def _is_complete(path: Path) -> bool:
    with suppress(InputError):
        return load(path).complete
    return False


def _objection(job: Job, path: Path) -> str:
    """Why the file is no result of this job, or "" if it is one."""
    try:
        saved = Saved(path)
    except InputError:
        return "is damaged, or no result of this version of wgf"
    difference = job.difference(saved)
    return difference and f"is the result of a different experiment: its {difference}"
