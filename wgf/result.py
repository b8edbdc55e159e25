"""The outcome of a run, whether it is held in memory or read from a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wgf.problem.grid import Array, Grid

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from wgf.problem.energy import GridEnergy

COMPLETE = "complete"


@dataclass(frozen=True)
class Header:
    """What is known of a run before its first step."""

    grid: Grid
    config: Mapping[str, Any]
    equation: str
    label: str
    method: str
    target_energy: float
    energy_arrays: Mapping[str, Array]


class Result:
    """Snapshots of a flow and their diagnostics. Each dataset of the result file is an attribute.

    `t`, `x`, `y`: the snapshot times and the cell centres.
    `density`, `target`: shaped (t, x[, y]) and (x[, y]).
    `mass`, `mean`, `covariance`, `energy`, `dissipation`, `l1_to_target`, `kl_to_target`: one row for each snapshot.
    `particles`: shaped (t, particle, axis), from the particle method only.
    `steps`: one array for each quantity that the method recorded at its time steps, `t` among them.
    `status`: "complete", or why not. An unfinished result holds its finished snapshots only.
    `remarks`: what you should know before you trust the numbers.
    `config`: the resolved experiment. `path`: the file, if there is one.
    """

    def __init__(
        self,
        header: Header,
        series: Mapping[str, Array],
        steps: Mapping[str, Array],
        remarks: list[str],
        status: str,
        path: Path | None = None,
    ) -> None:
        self.grid, self.config, self.equation, self.label = header.grid, header.config, header.equation, header.label
        self.method, self.target_energy = header.method, header.target_energy
        self.steps, self.remarks, self.status, self.path = steps, remarks, status, path
        self.series = series
        self._energy_arrays = header.energy_arrays
        vars(self).update(series)
        vars(self).update({axis.name: axis.centres for axis in self.grid.axes})
        if "target" in header.energy_arrays:
            self.target = header.energy_arrays["target"]

    if TYPE_CHECKING:

        def __getattr__(self, dataset: str) -> Array: ...

    @property
    def complete(self) -> bool:
        return self.status == COMPLETE

    def velocity(self, snapshot: int = -1) -> Array:
        """The velocity -grad(δF/δq) at the cell centres, shaped (x[, y], axis)."""
        return self.grid_energy.velocity(np.array(self.density[snapshot]))

    def current(self, snapshot: int = -1) -> Array:
        """The flux of mass, density times velocity, at the cell centres, shaped (x[, y], axis)."""
        return self.grid_energy.current(np.array(self.density[snapshot]))

    def plot(
        self, what: str = "overview", *, ax: "Axes | None" = None, snapshots: int | Sequence[int] | None = None
    ) -> "Figure":
        """Draw the "overview", the "density" or one diagnostic such as "energy"; see `wgf.plot`."""
        from wgf.frontend.plots import plot

        return plot(self, what=what, ax=ax, snapshots=snapshots)

    @cached_property
    def grid_energy(self) -> "GridEnergy":
        """The energy on the grid as it was stored, which needs none of the run's files or functions."""
        from wgf.problem.energy import GridEnergy

        return GridEnergy.restore(self.grid, self.config["energy"], self._energy_arrays)

    def __repr__(self) -> str:
        cells = " x ".join(map(str, self.grid.shape))
        return f"<Result: {self.label}, {cells} cells, {len(self.t)} snapshots to t = {self.t[-1]:g}, {self.status}>"
