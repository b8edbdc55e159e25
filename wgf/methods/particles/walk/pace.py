"""The default step of a walk: the longest whose bias, as trial steps show it, is below the sampling noise.

Lengths are measured in the cloud's spread on each axis. An error lasts for the cloud's *memory*: the time in which
noise blurs it by that spread, or the whole run if that is shorter.
"""

import numpy as np

from wgf.methods.particles.step_choice import PROBES, probes_of
from wgf.methods.particles.walk.coefficients import Coefficients
from wgf.methods.particles.walk.walls import Walls
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid

FEWEST_STEPS = 64


class Pace:
    """`reach` is the most that a drift may move a particle in a step. It binds only near a singularity."""

    def __init__(self, coefficients: Coefficients, walls: Walls, allowed: float, end: float, count: int) -> None:
        self.coefficients, self.walls, self.allowed, self.end = coefficients, walls, allowed, end
        grid, rng = coefficients.grid, np.random.default_rng(0)
        self.probes = PROBES if count > 8 * PROBES else PROBES // 4
        self.noise = rng.standard_normal((grid.ndim, self.probes), np.float32)
        self.margin = rng.standard_exponential((grid.ndim, self.probes), np.float32)
        self.cell = np.array([[axis.width] for axis in grid.axes])
        self.stride = _longest_stride(grid, walls, allowed)[:, None]
        self.reach = np.array([axis.length for axis in grid.axes])

    def __call__(self, points: Array, t: float, step: float, left: float) -> float:
        """A step of at most `step` from t, for `points` that are next looked at after the time `left`."""
        probes = probes_of(points, self.probes)
        self.coefficients.t = t + 1e-6 * step  # past any switch at t
        state = self.coefficients.state(probes)
        drift, diffusion = self._split(state)
        typical = diffusion.mean(1, keepdims=True)
        blur = np.minimum(2 * typical * left, self.stride**2)
        spread = np.sqrt(probes.var(0)[:, None] + blur + self.cell**2 / 12)
        speed = np.quantile(abs(drift), 0.99, axis=1)
        step = min(step, self.end / FEWEST_STEPS, float((self.stride**2 / (2 * typical + 1e-300)).min()))
        while True:
            self.reach = spread[:, 0] + 4 * speed * step
            if not (excess := self._bias(state, spread, t, step) / self.allowed) > 1:
                return step
            step *= min(max(0.9 / excess**0.5, 0.1), 0.9)

    def _split(self, state: Array) -> tuple[Array, Array]:
        ndim = len(self.noise)
        rows = np.where(np.isfinite(state[-2 * ndim :]), state[-2 * ndim :], 0.0)
        return rows[:ndim], np.maximum(rows[ndim:], 0)

    @np.errstate(all="ignore")
    def _bias(self, state: Array, spread: Array, t: float, step: float) -> float:
        """From the changes of the coefficients over a trial step, with none, a third, two thirds and all of its noise.

        With z the step times the drift's gradient, Heun's scheme errs by z²/4 in a variance, and at each step by z/6
        of the change along a path. A third difference shows a jump of the drift, where it is only of first order. The
        noise is Euler's, and errs by the change of D that the drift brings, and by the square of the rest.
        """
        drift, diffusion = self._split(state)
        self.coefficients.t = t + (1 - 1e-6) * step
        trials = (
            self.walls.move(state, state, share * self.noise, share**2 * self.margin, step, self.reach, 0)[0]
            for share in np.linspace(0, 1, 4, dtype=np.float32)
        )
        drifts, diffusions = np.stack([self._split(self.coefficients.update(trial)) for trial in trials], 1)
        typical = diffusion.mean(1, keepdims=True)
        memory = 1 / (1 / self.end + (typical / spread**2).sum())
        moved = np.sqrt((((step * drift) ** 2 + 2 * step * diffusion) / spread**2).sum(0) + step / self.end)
        bend, shaken, rough = (
            np.linalg.norm(step * change / spread, axis=0)
            for change in (drifts[0] - drift, drifts[-1] - drift, np.diff(drifts, 3, 0)[0])
        )
        z = np.minimum(shaken / moved, 1)
        carried, jolted = (diffusions[[0, -1]] - diffusion) / ((diffusion + typical) / 2 + spread**2 / self.end)
        noise = (jolted**2 / 2 + abs(carried) / 4).sum(0)
        if self.coefficients.grid.absorbing:  # an exit is final, so even where D is small its change must be smaller
            noise += (((diffusions[-1] - diffusions[0]) / (diffusions.max(0) + 1e-300)) ** 2).sum(0) / 6
        errors = z * z / 4, z / 6 * bend * (memory / step), rough / moved / 12, noise
        return float(np.minimum(errors, 1).mean(1).sum())


def _longest_stride(grid: Grid, walls: Walls, allowed: float) -> Array:
    """Of the noise on each axis. A step must not feel two opposite walls, nor blur an obstacle's corners and gaps."""
    lengths = np.array([axis.length for axis in grid.axes])
    rooms = np.moveaxis(walls.rooms, 0, 2)
    if grid.ndim == 1:
        return np.minimum(lengths, np.ptp(rooms[grid.free[: len(rooms)], 0, :, :2], axis=-1).min(0)) / 8
    if not grid.obstacle:
        return lengths / 8
    ends, centres = rooms[grid.free][..., :2], np.stack(np.broadcast_arrays(*grid.mesh), -1)[grid.free]
    runs, clearance = ends[..., 1] - ends[..., 0], abs(ends - centres[..., None]).min(-1)
    scale = np.minimum(np.quantile(runs.clip(0, lengths), 0.01, axis=0).mean(), 50 * lengths / grid.shape)
    # A gap is a short run that leads somewhere on both sides, unlike one across a corner.
    gap = runs[runs < clearance[:, ::-1]].min(initial=np.inf)
    return np.minimum(lengths / 8, np.sqrt(allowed) * np.minimum(scale, 4 * gap))
