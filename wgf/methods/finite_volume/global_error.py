"""An estimate of the global error of time stepping, as a vector on the cells.

The linearised flow carries it along, and so damps it as it damps the error itself. That costs one more solve
with the step's own matrix, by a two-step formula that has the step's τ.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from wgf.numerics.arrays import Array
from wgf.numerics.bdf import History
from wgf.numerics.vectors import combine

MOST_FORGOTTEN = 30


class Linearised(Protocol):
    """The matrix of the step that was last solved."""

    tau: float

    def respond(self, shift: Array, size: float, precision: float) -> float:
        """Turn a small shift of its `past`, of L1 norm `size`, in place into that of its end; return its norm."""


class GlobalError:
    def __init__(self, size: int) -> None:
        self._rows, self._last_step = np.zeros((3, size)), np.inf
        self._now, self._before, self._local = range(3)
        self.norm = 0.0
        self.forgotten = 1.0  # how many times larger local errors have lately been than their lasting effect
        self.lasting = False  # may errors last although the estimate forgets them?
        self._unseen = 0  # steps of that kind

    @property
    def local(self) -> Array:
        """Where a step leaves its local error."""
        return self._rows[self._local]

    @property
    def vector(self) -> Array:
        return self._rows[self._now]

    @property
    def share(self) -> float:
        """The most of the tolerance that one step may err by. What the estimate misses adds up like a random walk."""
        return 0.4 / math.sqrt(self._unseen + 1) if self.lasting else math.inf

    def resume(self, vector: Array, norm: float) -> None:
        """Set out with the error that an earlier run has left."""
        self._rows[self._now], self.norm = vector, norm

    def map(self, change: Callable[[Array], Array]) -> None:
        """Carry the estimate over to another set of cells."""
        self._rows = np.array([change(row) for row in self._rows])

    def try_step(self, newton: Linearised, step: float, order: int) -> float:
        """The norm after the step that `newton` has just solved."""
        share, weights = newton.tau / step, np.empty(3)
        lead = (1 - share) * step / self._last_step
        weights[[self._now, self._before, self._local]] = 1 + lead, -lead, share
        return newton.respond(self.local, combine(weights, self._rows, self.local), 0.15)

    def accept(self, step: float, norm: float, local_norm: float) -> None:
        # While the norm holds steady, a step's effect is the part of it that is renewed: a twelfth, or less.
        effect = max(norm - self.norm, norm / 12, 1e-300)
        lately = (self.forgotten**2 * local_norm / effect) ** (1 / 3)
        self.forgotten = 1.0 if self.lasting else min(max(lately, 1), MOST_FORGOTTEN)
        self._unseen += self.lasting
        self._now, self._before, self._local = self._local, self._now, self._before
        self._last_step, self.norm = step, norm


class GrowingError(GlobalError):
    """For flows that amplify their errors. Over many e-folds only the step's own formula keeps up with that.

    That formula may also amplify what the flow does not. So steps in which growth at the `fastest` possible rate is
    negligible, as after a violent start, take the stable one of order 2.
    """

    def __init__(self, size: int, fastest: float) -> None:
        super().__init__(size)
        self._history, self._fastest = History(np.zeros(size)), fastest

    @property
    def vector(self) -> Array:
        return self._history.latest

    def resume(self, vector: Array, norm: float) -> None:
        self._history, self.norm = History(vector), norm

    def try_step(self, newton: Linearised, step: float, order: int) -> float:
        shift = self._history.trial
        share = newton.tau / step
        if step * self._fastest > 1e-3 or order <= 2:
            self._history.formula(step, order, shift)
        else:
            self._history.predict((1 - share) * step, 1)
        shift += share * self.local
        return newton.respond(shift, float(np.abs(shift).sum()), 0.05)

    def accept(self, step: float, norm: float, local_norm: float) -> None:
        super().accept(step, norm, local_norm)
        self._history.accept(step)
