"""The part of a sweep that lives in a Dask worker.

Each of the worker's threads hands its run to a process of its own. So the threads share no state and no interpreter
lock, and a run that crashes takes neither the worker nor the other runs with it.
"""

import os
import pickle
import tempfile
from pathlib import Path

from distributed import get_worker

from wgf.errors import SolverError
from wgf.frontend.sweeps.processes import Pool
from wgf.frontend.sweeps.work import perform

_pools: dict[str, Pool] = {}


def attend(sweep: str, shipment: bytes) -> tuple[str, bytes]:
    """Do the run in `shipment`. Returns why it failed, or "", and the contents of its result, if there is one."""
    parcel, contents = pickle.loads(shipment)
    with tempfile.TemporaryDirectory(dir=get_worker().local_directory, ignore_cleanup_errors=True) as own:
        # A copy keeps its name, which tells its format and appears in messages.
        copies = {file: Path(own, str(index), name) for index, (file, (name, _)) in enumerate(contents.items())}
        for file, copy in copies.items():
            copy.parent.mkdir()
            copy.write_bytes(contents[file][1])
        output = Path(own, "result")
        try:
            reason = _pool(sweep).call(perform, parcel, copies, output)
        except SolverError as error:
            return str(error), b""
        return reason, output.read_bytes() if output.exists() else b""


def dismiss(sweep: str) -> None:
    """End the processes of a sweep that is over, and let it start no more."""
    _pool(sweep).close()


def _pool(sweep: str) -> Pool:
    return _pools.setdefault(sweep, Pool(threads=int(os.environ.get("NUMBA_NUM_THREADS", "1"))))
