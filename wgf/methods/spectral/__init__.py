"""A spectral method: smooth problems to near round-off."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

import numpy as np

from wgf.errors import InputError
from wgf.methods.base import Event, Method, Snapshot
from wgf.numerics.arrays import Array
from wgf.numerics.threads import serial_blas
from wgf.problem.checks import between
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem
from wgf.problem.relaxation import Relaxation

FEWEST_MODES, MOST_MODES = 8, 4096


@dataclass(frozen=True)
class Spectral(Method):
    """Any smooth flow, by Fourier series on periodic axes and Chebyshev series between walls.

    The error falls geometrically with the number of modes. It is measured by a second run with fewer modes and
    longer steps, and both grow until it is within `tolerance`, in L1, at every snapshot. `modes`, one count or one
    for each axis, fixes them instead. A flow that is not smooth enough is refused.
    """

    name: ClassVar[str] = "spectral"
    lacks: ClassVar[frozenset[str]] = frozenset({"obstacle"})
    tolerance: float = 1e-8
    modes: int | Sequence[int] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "tolerance", between(self.tolerance, 1e-12, 1e-2, "tolerance"))
        if self.modes is not None:
            counts = np.ravel(np.array(self.modes, object)).tolist()
            if not counts or not all(isinstance(n, Integral) and FEWEST_MODES <= int(n) <= MOST_MODES for n in counts):
                raise InputError(
                    f"expected whole numbers from {FEWEST_MODES} to {MOST_MODES}, got {self.modes!r}", "modes"
                )
            object.__setattr__(self, "modes", [int(n) for n in counts] if np.ndim(self.modes) else int(counts[0]))

    def memory(self, grid: Grid) -> int:
        return 8 * (10 * grid.size + 150 * int(np.prod(self._shape(grid) or 0)))

    def relax(self, problem: Relaxation, times: Array, since: Snapshot | None = None) -> Iterator[Event]:
        from wgf.methods.spectral.relaxation.refinement import RelaxationRefinement

        refinement = RelaxationRefinement(problem, times, self.tolerance, self._shape(problem.grid))
        yield from _serially(refinement.events(since))

    def follow(self, problem: Problem, times: Array, since: Snapshot | None = None) -> Iterator[Event]:
        from wgf.methods.spectral.general.refinement import GeneralRefinement

        refinement = GeneralRefinement(problem, times, self.tolerance, self._shape(problem.grid))
        yield from _serially(refinement.events(since))

    def _shape(self, grid: Grid) -> tuple[int, ...] | None:
        if self.modes is None:
            return None
        shape = tuple(self.modes) if isinstance(self.modes, Sequence) else (self.modes,) * grid.ndim
        if len(shape) != grid.ndim:
            raise InputError(
                f"got {len(shape)} counts for a {grid.ndim}D domain; give one for each axis", "solver", "modes"
            )
        return shape


def _serially(events: Iterator[Event]) -> Iterator[Event]:
    while True:
        with serial_blas():  # which also makes results repeat bit for bit
            event = next(events, None)
        if event is None:
            return
        yield event
