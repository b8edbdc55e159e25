"""Seeded problems of every kind: any divergence, scale, aspect ratio, target, start and end time."""

import numpy as np
from exact import DIVERGENCES

from wgf import FDivergence, Gaussian, Grid, Mixture, Point, Potential

OWN = [{"f": "r*log(r) + (sqrt(r) - 1)^2"}, {"f": "1/r - log(r)"}]


def random_problem(seed, ndim, most_cells):
    """The arguments of `solve`."""
    rng = np.random.default_rng(seed)
    half = 10 ** rng.uniform(-0.4, 0.4, ndim) * 10.0 ** rng.choice([0, 0, -7, 5])
    cells = (10 ** rng.uniform(0.7, np.log10(most_cells), ndim)).astype(int).tolist()
    boundary = {name: str(rng.choice(["no-flux", "no-flux", "periodic"])) for name in "xy"[:ndim]}
    grid = Grid(*[(-size, size) for size in half], cells=cells, boundary=boundary)
    unit_mesh = [x / size for x, size in zip(grid.mesh, half, strict=True)]

    def normal():
        deviation, correlation = half * 10 ** rng.uniform(-1.3, -0.2, ndim), rng.uniform(-0.8, 0.8)
        cov = np.outer(deviation, deviation) * (correlation + (1 - correlation) * np.eye(ndim))
        return Gaussian(half * rng.uniform(-0.7, 0.7, ndim), cov)

    def bump():
        return np.maximum(rng.uniform(0.15, 0.5) - sum((x - rng.uniform(-0.5, 0.5)) ** 2 for x in unit_mesh), 0)

    forms = [
        normal,
        normal,
        lambda: Mixture([(rng.uniform(0.1, 1), normal()) for _ in range(rng.integers(2, 5))]),
        lambda: "uniform",
        bump,
        lambda: bump() > 0,
        lambda: np.exp(rng.uniform(0, 3) * rng.normal(size=grid.shape)),
        lambda: Potential(rng.uniform(1, 8) * sum(np.cos(rng.uniform(3, 10) * x) for x in unit_mesh)),
    ]
    target = rng.choice(forms)()
    start = rng.choice([*forms, lambda: Point(half * rng.uniform(-0.5, 0.5, ndim))])()
    divergences = ["reverse-kl", *DIVERGENCES, {"alpha": rng.uniform(-3, 4)}, *OWN]
    end = half.min() ** 2 * 10 ** rng.uniform(-4, rng.choice([0, 1, 6]))
    times = np.linspace(0, end, rng.choice([2, 5, 11, 30]))
    return FDivergence(divergences[rng.integers(len(divergences))], target), start, grid, times
