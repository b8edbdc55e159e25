"""The divergence of a law's current on one space, and the finite volumes on the same nodes that precondition it."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from wgf.methods.spectral.bases import Chebyshev
from wgf.methods.spectral.general.laws import Law, Push, State
from wgf.methods.spectral.preconditioner import Preconditioner
from wgf.numerics.arrays import Array
from wgf.numerics.hops import Hops


class Line:
    """One axis. Its arrays have that axis last."""

    def __init__(self, law: Law, index: int) -> None:
        self._law, self._index, space = law, index, law.space
        self._basis, self._axis = space.bases[index], space.grid.axes[index]
        self._across = space.weights.swapaxes(index, -1).sum(-1)
        self._walls = {
            side: self._basis.wall(side)
            for side, kind in enumerate(self._axis.walls)
            if kind == "absorbing" and isinstance(self._basis, Chebyshev)
        }

    def set_time(self, t: float) -> None:
        positions, axis = list(self._law.space.positions), self._axis
        ends = [
            side if side in self._walls else self._basis.nodes[-side] for side in (0, 1)
        ]  # a closed one is not used
        positions[self._index] = np.minimum(axis.low + axis.length * np.append(self._basis.faces, ends), axis.high)
        conductance = self._law.conductance(self._index, positions, t).swapaxes(self._index, -1) / axis.length
        self._on_faces, self._on_walls = conductance[..., :-2], conductance[..., -2:]

    def rate(self, push: Push, slope: Push, exits: Array) -> Array:
        """dq/dt. It sets the mass that leaves by each wall in unit time."""
        basis, (pressure, carried) = self._basis, (array.swapaxes(self._index, -1) for array in push)
        rate = basis.to_nodes(self._on_faces * basis.face_slope(pressure) + basis.face_value(carried))
        for side, wall in self._walls.items():
            # Drift takes what the series has at the wall. That is next to nothing unless there is no diffusion.
            outward = (1 - 2 * side) * wall.value
            leaving = slope.carried.swapaxes(self._index, -1) @ outward > 0
            flux = self._on_walls[..., side] * (pressure @ wall.slope) + leaving * (carried @ outward)
            rate -= np.multiply.outer(flux, wall.sink)
            exits[side] = (self._across * flux).sum() / self._axis.length
        return rate.swapaxes(self._index, -1) / self._axis.length

    def seam(self, slope: Push) -> float:
        """By how much the drift's cell Péclet number jumps from one wall to the other."""
        diffusivity, velocity = (array.swapaxes(self._index, -1)[..., [0, -1]] for array in slope)
        peclet = velocity / (self._on_walls * diffusivity * self._basis.size + 1e-100)
        return float(np.abs(np.diff(peclet)).max())

    def hops(self, slope: Push) -> Array:
        """The rates at which mass leaves each node downward and upward."""
        basis, (diffusivity, velocity) = self._basis, (array.swapaxes(self._index, -1) for array in slope)
        ends = (basis.nodes[-1] - 1, basis.nodes[0] + 1) if basis.periodic else (0, 1)
        gaps = np.diff(basis.nodes, prepend=ends[0], append=ends[1])
        bounds = [self._on_faces[..., -1:], self._on_faces]
        if not basis.periodic:
            bounds = [self._on_walls[..., :1], self._on_faces, self._on_walls[..., 1:]]
        conductance = np.concatenate(bounds, -1) / gaps
        rates = np.array(
            [
                _fitted(conductance[..., :-1] * diffusivity, velocity),
                _fitted(conductance[..., 1:] * diffusivity, -velocity),
            ]
        )
        for side in () if basis.periodic else (0, 1):
            rates[side, ..., -side] *= side in self._walls
        rates /= basis.weights * self._axis.length
        return rates.swapaxes(self._index + 1, -1)


@np.errstate(all="ignore")
def _fitted(diffusion: Array, drift: Array) -> Array:
    """Scharfetter and Gummel's rate of a hop in the direction of the drift, which is upwinding without diffusion."""
    peclet = drift / (diffusion + 1e-300)
    return np.where(np.abs(peclet) < 1e-8, diffusion, drift / -np.expm1(-peclet))


class Transport:
    def __init__(self, law: Law) -> None:
        self.law, self._weights = law, law.space.weights
        self.lines, self._time = [Line(law, index) for index in range(self._weights.ndim)], np.nan
        self.set_time(0.0)

    def set_time(self, t: float) -> None:
        if t != self._time and (self.law.timed or np.isnan(self._time)):
            self._time = t
            self.law.set_time(t)
            for line in self.lines:
                line.set_time(t)

    def rate(self, state: State) -> tuple[Array, Array]:
        """dq/dt, and the mass that leaves by each wall in unit time."""
        return self._divergence(state.pushes, state, state.growth)

    def response(self, state: State, change: Array) -> Array:
        """What a small change of q does to dq/dt."""
        pushes, growth = [Push(s * change, c * change) for s, c in state.slopes], -state.decay * change
        if state.coupling:
            carried, more = state.coupling(change)
            pushes, growth = [Push(s, c + extra) for (s, c), extra in zip(pushes, carried, strict=True)], growth + more
        return self._divergence(pushes, state, growth)[0]

    def _divergence(self, pushes: Sequence[Push], state: State, source: Array | float) -> tuple[Array, Array]:
        exits = np.zeros((len(pushes), 2))
        rate = np.asarray(sum(map(Line.rate, self.lines, pushes, state.slopes, exits), source))
        return rate, exits.ravel()

    def outflow(self, state: State) -> Array:
        """The rate at which each node empties."""
        return self._rates(state).sum((0, 1)).reshape(self._weights.shape) + np.maximum(state.decay, 0)

    def inverse(self, state: State, tau: float, thorough: bool) -> Callable[[Array], Array]:
        """An approximate inverse of 1/τ - `response`."""
        rates, weights = self._rates(state), self._weights
        capacity = np.atleast_2d(np.full(weights.shape, 1 / tau) + np.maximum(state.decay, 0))
        periodic = (False,) * (2 - weights.ndim) + self.law.space.periodic
        for axis, side in product(range(2), range(2)):
            if not periodic[axis]:  # what hops through a wall is lost
                capacity.swapaxes(0, axis)[-side] += (gone := rates[axis, side].swapaxes(0, axis)[-side])
                gone[:] = 0
        solve = Preconditioner(Hops(rates, (1, 1), periodic)).inverse(capacity.reshape(weights.shape), thorough)
        return lambda residual: solve(weights * residual) / weights

    def _rates(self, state: State) -> Array:
        """As in `Hops`."""
        rates = np.zeros((2, 2, *np.atleast_2d(self._weights).shape))
        for own, line, slope in zip(rates[-len(self.lines) :], self.lines, state.slopes, strict=True):
            own[:] = line.hops(slope).reshape(own.shape)
        return rates
