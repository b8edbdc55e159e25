"""An interval, cut into equal cells."""

from dataclasses import dataclass

import numpy as np

from wgf.numerics.arrays import Array


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    cells: int
    walls: tuple[str, str]  # at the low and the high end

    @property
    def boundary(self) -> str | list[str]:
        """As an experiment file gives it."""
        return self.walls[0] if self.walls[0] == self.walls[1] else list(self.walls)

    @property
    def periodic(self) -> bool:
        return self.walls[0] == "periodic"

    @property
    def length(self) -> float:
        return self.high - self.low

    @property
    def width(self) -> float:
        """The width of one cell."""
        return self.length / self.cells

    @property
    def centres(self) -> Array:
        return self.low + self.width * (np.arange(self.cells) + 0.5)

    def in_cells(self, x: Array) -> Array:
        """Positions in units of a cell, in which the centres are 0, 1, 2, ..."""
        return (x - self.low) / self.width - 0.5
