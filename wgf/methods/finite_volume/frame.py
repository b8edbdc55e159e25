"""A box of cells round the mass. Where the flow has fronts, only these cells need any work."""

from dataclasses import dataclass

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.hops import Hops


@dataclass(frozen=True)
class Frame:
    shape: tuple[int, ...]  # of the whole grid, with two axes
    box: tuple[slice, ...]

    @classmethod
    def of_all(cls, hops: Hops) -> "Frame":
        return cls(hops.shape, tuple(slice(0, cells) for cells in hops.shape))

    @classmethod
    def around(cls, occupied: Array, hops: Hops) -> "Frame":
        """The box of the cells that are not 0, with a margin for them to spread into."""
        box = []
        for axis, (cells, periodic) in enumerate(zip(hops.shape, hops.periodic, strict=True)):
            first, last = np.flatnonzero(occupied.reshape(hops.shape).any(1 - axis))[[0, -1]].tolist()
            margin = 6 + (last - first) // 40
            start, stop = max(first - margin, 0), min(last + 1 + margin, cells)
            box.append(slice(0, cells) if periodic and (start == 0 or stop == cells) else slice(start, stop))
        frame = cls(hops.shape, tuple(box))
        spared = hops.size - np.prod(frame._sides)
        return frame if spared > max(hops.size / 8, 2000) else cls.of_all(hops)

    @property
    def _sides(self) -> tuple[int, ...]:
        return tuple(part.stop - part.start for part in self.box)

    @property
    def whole(self) -> bool:
        return self._sides == self.shape

    def cut(self, values: Array) -> Array:
        """The flat part within the frame of an array on the whole grid."""
        return values.reshape(self.shape)[self.box].reshape(-1)

    def paste(self, values: Array) -> Array:
        """The inverse of `cut`, with 0 outside."""
        if self.whole:
            return values.reshape(self.shape)
        everywhere = np.zeros(self.shape)
        everywhere[self.box] = values.reshape(self._sides)
        return everywhere

    def touches(self, values: Array, depth: int = 0) -> bool:
        """Is anything within `depth` cells of a side of the frame beyond which the grid goes on?"""
        values = values.reshape(self._sides)
        return any(
            values.take(end, axis).any()
            for axis, (part, cells) in enumerate(zip(self.box, self.shape, strict=True))
            for end, is_open in ((depth, part.start > 0), (-1 - depth, part.stop < cells))
            if is_open
        )
