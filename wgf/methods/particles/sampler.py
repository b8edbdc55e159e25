"""What a sampler is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from wgf.methods.base import Memo, Step
from wgf.problem.arrays import Array
from wgf.problem.relaxation import Relaxation


class Sampler(ABC):
    """Moves `points`, of shape (count, ndim), in place, so that their law follows the flow up to time `end`."""

    def __init__(self, problem: Relaxation, points: Array, step: float | None, seed: int, end: float) -> None:
        self.problem, self.points, self.step, self.seed, self.end = problem, points, step, seed, end

    @abstractmethod
    def advance(self, start: float, stop: float) -> Iterator[Step]:
        """The last `Step` ends at exactly `stop`. One may stand for a batch of steps."""

    @abstractmethod
    def memo(self) -> Memo:
        """All that has changed since the start, but for the points."""

    @abstractmethod
    def resume(self, memo: Memo) -> None: ...
