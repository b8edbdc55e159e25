"""The outcome of a run, whether it is held in memory or read from a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wgf.numerics.arrays import Array
from wgf.problem.discrete.grid_energy import GridEnergy
from wgf.problem.divergences import TINY
from wgf.problem.grid import Grid
from wgf.results.first_passage import FirstPassage, first_passage

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from xarray import Dataset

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
    `absorbed`, `time_inside`: the mass gone by each wall, and ∫ mass dt over the first mass, with absorbing walls.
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
        vars(self).update({name: values for name, values in series.items() if name != "current"})
        vars(self).update({axis.name: axis.centres for axis in self.grid.axes})
        if "target" in header.energy_arrays:
            self.target = header.energy_arrays["target"]

    if TYPE_CHECKING:

        def __getattr__(self, dataset: str) -> Array: ...

    @property
    def complete(self) -> bool:
        return self.status == COMPLETE

    def velocity(self, snapshot: int = -1) -> Array:
        """The current over the density, shaped (x[, y], axis); 0 in empty cells."""
        current, q = self.current(snapshot), self.density[snapshot][..., None]
        with np.errstate(over="ignore"):
            return np.divide(current, q, out=np.zeros_like(current), where=q > TINY)

    def current(self, snapshot: int = -1) -> Array:
        """The flux of mass, density times velocity, at the cell centres, shaped (x[, y], axis)."""
        if "current" in self.series:
            return np.array(self.series["current"][snapshot])
        mass = self._energy_arrays["mass"][0]
        return mass * self.grid_energy.current(self.density[snapshot] / mass)

    def first_passage(self) -> FirstPassage:
        """Exit probabilities, the survival curve and the mean exit time of a run with absorbing walls."""
        return first_passage(self.grid, self.series, self.steps, self._energy_arrays)

    def plot(
        self, what: str = "overview", *, ax: "Axes | None" = None, snapshots: int | Sequence[int] | None = None
    ) -> "Figure":
        """Draw the "overview", the "density" or one diagnostic such as "energy"; see `wgf.plot`."""
        from wgf.frontend.plots import plot

        return plot(self, what=what, ax=ax, snapshots=snapshots)

    def to_xarray(self) -> "Dataset":
        """The finished snapshots, with the names and dimensions of the result file. The arrays are not copied."""
        from wgf.frontend.labelled import dataset

        return dataset(self)

    @cached_property
    def grid_energy(self) -> GridEnergy:
        """The divergence that the flow comes down to, as it was stored. A run that stores its current has none."""
        return GridEnergy.restore(self.grid, self.config["energy"], self._energy_arrays)

    def __repr__(self) -> str:
        cells = " x ".join(map(str, self.grid.shape))
        return f"<Result: {self.label}, {cells} cells, {len(self.t)} snapshots to t = {self.t[-1]:g}, {self.status}>"

    def _repr_html_(self) -> str:
        from wgf.frontend.display import as_html

        return as_html(self)
