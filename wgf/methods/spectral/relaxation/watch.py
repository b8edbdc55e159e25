"""A count of the mass that meets the blind spots of a flow."""

from functools import reduce

import numpy as np

from wgf.methods.spectral.blind_spots import blind_heights, gather
from wgf.methods.spectral.relaxation.flow import Flow
from wgf.numerics.arrays import Array


class BlindSpots:
    """The blind spots of a flow where log p is at least `least_level`, and the mass that has met them."""

    def __init__(self, flow: Flow, least_level: float, tolerance: float) -> None:
        self._flow, self._heights = flow, blind_heights(flow.space, flow.target_function, flow.log_target, flow.forces)
        self._heights[(flow.log_target < least_level) | (self._heights < tolerance / 100)] = 0
        self.found = bool(self._heights.any())
        self._passed, self._held = np.zeros((2, *flow.space.shape))

    def watch(self, q: Array, step: float) -> None:
        """Count the mass that has crossed each node in a step that ends with `q`, and that lies on it."""
        flow, space = self._flow, self._flow.space
        per_length = (np.sqrt(scale) / basis.weights for basis, scale in zip(space.bases, flow.scales, strict=True))
        self._passed += step * space.weights * np.sqrt(flow.current_squared(q)) * reduce(np.maximum.outer, per_length)
        self._held = np.maximum(self._held, space.weights * np.abs(q))

    @property
    def harm(self) -> float:
        """About the L1 error that they have caused so far."""
        return float((self._heights * (self._passed + self._held)).sum()) if self.found else 0.0

    def remain_in(self, finer: Flow) -> bool:
        """Would a flow on more modes miss a good part of what has done the harm?"""
        heights = blind_heights(finer.space, finer.target_function, finer.log_target, finer.forces)
        heights = gather(heights, [basis.nodes for basis in finer.space.bases], self._flow.space)
        return bool((heights * (self._passed + self._held)).sum() > 0.1 * self.harm)
