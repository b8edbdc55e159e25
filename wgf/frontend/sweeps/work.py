"""One run of a sweep, in the process that does it."""

import time
from collections.abc import Mapping
from pathlib import Path

import h5py

from wgf.driver import UnfinishedError, drive
from wgf.errors import WgfError
from wgf.frontend.sweeps.parcels import Parcel

SECONDS = "seconds"  # the root attribute that a sweep adds to a result


def perform(parcel: Parcel, copies: Mapping[str, Path], output: Path) -> str:
    """Write the result to `output`, and return why it is not complete, or "". It is there only if it is readable."""
    began = time.perf_counter()
    draft = output.with_suffix(".draft.h5")
    try:
        reason = _run(parcel, copies, draft)
        with h5py.File(draft, "r+", locking=False) as file:
            file.attrs[SECONDS] = time.perf_counter() - began
        draft.replace(output)
    except WgfError as error:
        reason = str(error)
    except MemoryError:
        reason = "out of memory; use fewer cells or fewer workers"
    except Exception as error:
        reason = f"unexpected {error!r}"
    for file, copy in copies.items():
        reason = reason.replace(str(copy), file)
    return reason


def _run(parcel: Parcel, copies: Mapping[str, Path], output: Path) -> str:
    experiment = parcel.unpack(copies)
    config = parcel.config | {"solver": experiment.config["solver"]}  # with the seed that was drawn here
    try:
        drive(experiment.problem, experiment.times, experiment.method, output=output, config=config)
    except UnfinishedError as error:
        return str(error.__cause__)
    return ""
