"""How long the next implicit step is, and of what order."""

import math

LARGEST_GROWTH = {1: 100.0, 2: 3.0, 3: 2.0, 4: 1.7, 5: 1.5}  # from one step to the next, by order


class StepSize:
    def __init__(self, first: float) -> None:
        self.length, self.order, self._rejected = first, 1, False

    def toward(self, time: float, goal: float) -> tuple[float, float]:
        """The next step and its end. The last few before `goal` are made equal, so that none is a sliver."""
        count = math.ceil(0.95 * (goal - time) / self.length)
        step = (goal - time) / count if count < 4 else self.length
        return step, goal if count == 1 else min(time + step, goal)

    def accept(self, step: float, errors: dict[int, float], allowance: float, rotating: bool = False) -> None:
        """Go on at the order that allows the longest step, given the local `errors` that each would have made.

        Above order 2 the formulas amplify a weakly damped rotation, so a `rotating` flow would hold the step at the
        edge of their stability for ever. The sign is an error that hardly falls with the order, which is then lowered.
        """
        growth = {
            order: min(0.93 * (allowance / max(error, 1e-300)) ** (1 / (order + 1)), LARGEST_GROWTH[order])
            for order, error in errors.items()
        }
        held = [k for k in errors if rotating and k > 2 and growth[k] < 1.1]
        rough = [k for k in held if errors.get(k - 1, math.inf) < 2 * errors[k]]
        best = max((k for k in growth if k < min(rough, default=math.inf)), key=growth.__getitem__)
        if self.order in rough or growth[best] > 1.05 * growth[self.order]:
            self.order = best
        self.length, self._rejected = step * max(growth[self.order], 0.3), False

    def reject(self, shorter: float) -> None:
        if self._rejected:
            self.order = max(self.order - 1, 1)
        self.length, self._rejected = shorter, True
