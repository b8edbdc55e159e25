"""The Langevin samplers, beside the same steps in NumPy and BlackJAX. The error is in the mean of x."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import wgf
from races.race import Race, Work
from wgf.numerics.arrays import Array
from wgf.problem.densities import Density
from wgf.problem.grid import Grid

Force = Callable[[Array, Array], tuple[Array, Array]]

COUNT, STEP, STEPS = 200_000, 0.002, 500
MEAN, DEVIATION = np.array([-1, 0.5]), 0.2
GRID = Grid((-5, 5), (-5, 5), cells=64)
WELLS = wgf.Potential("3*(x^2 - 1)^2 + 2*(y - x^2/2)^2 + x*y/2")
MODES = [(0.3, -1.5, 0.0, 0.2), (0.5, 1.0, 1.0, 0.3), (0.2, 0.5, -1.5, 0.1)]  # weight, x, y, variance


def langevin() -> Race:
    def force(x: Array, y: Array) -> tuple[Array, Array]:
        square = x * x
        valley = 4 * y - 2 * square
        return x * (valley + 12 - 12 * square) - y / 2, -valley - x / 2

    return _race(WELLS, "langevin", {"NumPy": lambda: partial(_numpy_langevin, force)}, 8)


def mixture() -> Race:
    def force(x: Array, y: Array) -> tuple[Array, Array]:
        total = along = across = 0.0
        for weight, a, b, variance in MODES:
            dx, dy = a - x, b - y
            density = weight / variance * np.exp((dx * dx + dy * dy) * (-0.5 / variance))
            pull = density / variance
            total, along, across = total + density, along + pull * dx, across + pull * dy
        return along / total, across / total

    target = wgf.Mixture([(weight, wgf.Gaussian([a, b], variance)) for weight, a, b, variance in MODES])
    return _race(target, "langevin", {"NumPy": lambda: partial(_numpy_langevin, force)}, 5)


def mala() -> Race:
    return _race(WELLS, "mala", {"BlackJAX": _blackjax_mala}, 5)


def _race(target: Density, sampler: str, peers: dict[str, Callable[[], Work]], goal: float) -> Race:
    """The reference is the finite-volume solution, and the accuracy four times the noise of a unit spread."""
    solve = partial(wgf.solve, wgf.FDivergence(target=target), wgf.Gaussian(MEAN, DEVIATION**2), times=[STEP * STEPS])
    exact = solve(Grid(**GRID.describe() | {"cells": 512})).mean[-1, 0]
    method = wgf.Particles(sampler, COUNT, STEP, seed=1)
    return Race(
        lambda: solve(GRID, method=method).particles[-1],
        peers,
        lambda points: abs(float(points[:, 0].mean()) - exact),
        4 / COUNT**0.5,
        goal,
    )


def _numpy_langevin(force: Force) -> Array:
    rng = np.random.default_rng(1)
    points = MEAN[:, None] + DEVIATION * rng.standard_normal((2, COUNT))
    noise = np.empty_like(points)
    for _ in range(STEPS):
        rng.standard_normal(out=noise)
        noise *= np.sqrt(2 * STEP)
        for row, kick, push in zip(points, noise, force(*points), strict=True):
            row += STEP * push + kick
    return points.T


def _blackjax_mala() -> Work:
    """Compiled off the clock, in JAX's default single precision."""
    import blackjax
    import jax

    def log_density(point: Any) -> Any:
        x, y = point
        return -(3 * (x**2 - 1) ** 2 + 2 * (y - x**2 / 2) ** 2 + x * y / 2)

    sampler = blackjax.mala(log_density, STEP)

    def step(states: Any, key: Any) -> tuple[Any, None]:
        return jax.vmap(sampler.step)(jax.random.split(key, COUNT), states)[0], None

    def run(key: Any) -> Any:
        first, rest = jax.random.split(key)
        states = jax.vmap(sampler.init)(MEAN + DEVIATION * jax.random.normal(first, (COUNT, 2)))
        return jax.lax.scan(step, states, jax.random.split(rest, STEPS))[0].position

    key = jax.random.key(1)
    compiled = jax.jit(run).lower(key).compile()
    return lambda: np.asarray(compiled(key))


RACES = {race.__name__: race for race in (langevin, mixture, mala)}
