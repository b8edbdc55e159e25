"""A run of one nonlinear divergence."""

from collections.abc import Generator, Iterator

from wgf.methods.finite_volume.cells import Cells, Progress, State
from wgf.methods.finite_volume.explicit import Spreading, can_spread
from wgf.methods.finite_volume.implicit import Relaxing
from wgf.numerics.arrays import Array


def follow_nonlinear(cells: Cells, start: State, ticks: Array, tolerance: float) -> Iterator[Progress | None]:
    """What each step did, or None while that is still on trial. There is a state at each of `ticks`.

    Lenient early steps are taken again with less if their error turns out to last.
    """
    kind = Spreading if can_spread(cells.divergence, tolerance) else Relaxing

    def follow(lenience: float) -> Generator[Progress | None, None, bool]:
        first = float(ticks[0])
        stepper, early = kind(cells, start, tolerance, first / 4, lenience), []
        while lenience and stepper.time < first / 4:
            early.append(stepper.advance(first))
            yield None
        if stepper.error.norm > 0.55 * tolerance:
            return False
        yield from early
        yield from stepper.through(ticks.tolist())
        return True

    for lenience in (0.5, 0.25, 0):
        if (yield from follow(lenience)):
            return
