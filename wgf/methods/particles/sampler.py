"""What a sampler is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from wgf.methods.base import Busy, Memo, Snapshot, Step
from wgf.numerics.arrays import Array


class Sampler(ABC):
    """Moves `points`, of shape (count, ndim), in place, so that their law follows the flow."""

    points: Array

    @abstractmethod
    def advance(self, start: float, stop: float) -> Iterator[Step | Busy]:
        """The last `Step` ends at exactly `stop`. One may stand for a batch of steps."""

    @abstractmethod
    def memo(self) -> Memo:
        """All that has changed since the start, but for the points and the `diagnostics`."""

    @abstractmethod
    def resume(self, since: Snapshot) -> None: ...

    def diagnostics(self, t: float) -> dict[str, float | Array]:
        """What a snapshot records that the points do not tell."""
        return {}
