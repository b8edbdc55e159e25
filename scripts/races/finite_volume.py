"""Four 2D flows, each hard in its own way. Errors are L1, at the end time."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, stats

import wgf
from races import library_peers, scipy_peers
from races.race import Race, Work
from wgf.methods.base import Method
from wgf.numerics.arrays import Array
from wgf.problem.densities import DensityLike
from wgf.problem.grid import Grid

CORRELATED = np.array([[1, 0.6], [0.6, 1]])


def normal(grid: Grid, mean: Array | list[float], cov: Array | float) -> Array:
    return stats.multivariate_normal(mean, cov).pdf(np.stack(np.broadcast_arrays(*grid.mesh), -1))


def distance_from(exact: Array, grid: Grid) -> Callable[[Array], float]:
    return lambda q: grid.integrate(np.abs(q - exact))


def ours(energy: wgf.FDivergence, start: DensityLike, grid: Grid, end: float, method: Method | None = None) -> Work:
    return lambda: wgf.solve(energy, start, grid, [end], method).density[-1]


def relaxed(grid: Grid) -> Array:
    """The Ornstein-Uhlenbeck process from N([2, -1], 1/4) toward N(0, CORRELATED), at t = 1."""
    decay = linalg.expm(-linalg.inv(CORRELATED))
    return normal(grid, decay @ [2, -1], CORRELATED + decay @ (np.eye(2) / 4 - CORRELATED) @ decay)


def relaxation() -> Race:
    grid = Grid((-7, 7), (-7, 7), cells=512)
    points = np.array(np.broadcast_arrays(*grid.mesh))
    force = -np.einsum("ab,bij->aij", linalg.inv(CORRELATED), points)
    potential, start = -np.einsum("aij,aij->ij", force, points) / 2, normal(grid, [2, -1], 0.25)
    peers: dict[str, Callable[[], Work]] = {
        "SciPy": lambda: scipy_peers.arnoldi(potential, start, grid, 1, 9),
        "py-pde": lambda: library_peers.py_pde("laplace(q) - divergence(q*F)", start, grid, {1: 5577}, force),
        "FiPy": lambda: library_peers.fipy(start, grid, np.linspace(0, 1, 41) ** 1.2, potential),
    }
    work = ours(wgf.FDivergence(target=wgf.Gaussian([0, 0], CORRELATED)), wgf.Gaussian([2, -1], 0.25), grid, 1)
    return Race(work, peers, distance_from(relaxed(grid), grid), 2.5e-4, 10)


def wells() -> Race:
    formula, grid = "3*(x^2 - 1)^2 + 2*(y - x^2/2)^2 + x*y/2", Grid((-2.5, 2.5), (-2.5, 4), cells=512)
    potential, start = wgf.Formula(formula)(**grid.coordinates), normal(grid, [-1, 0.5], 0.04)
    converged = scipy_peers.arnoldi(potential, start, grid, 10, 24)()
    work = ours(wgf.FDivergence(target=wgf.Potential(formula)), wgf.Gaussian([-1, 0.5], 0.04), grid, 10)
    peers = {"SciPy": lambda: scipy_peers.arnoldi(potential, start, grid, 10, 6)}
    return Race(work, peers, distance_from(converged, grid), 1.5e-4, 5)


def front() -> Race:
    grid = Grid((-2, 2), (-2, 2), cells=384)

    def barenblatt(t: float) -> Array:
        radius_squared = 16 * np.sqrt(t / (8 * np.pi))
        return 2 / (np.pi * radius_squared) * (1 - sum(x**2 for x in grid.mesh) / radius_squared).clip(0)

    start = barenblatt(0.01)
    peers: dict[str, Callable[[], Work]] = {
        "py-pde": lambda: library_peers.py_pde("laplace(q**2)", start, grid, {0.06: 9280, 0.18: 10240}),
        "FiPy": lambda: library_peers.fipy(start, grid, 0.24 * np.linspace(0, 1, 131) ** 2),
    }
    work = ours(wgf.FDivergence("pearson", "uniform", weight=1 / 16), start, grid, 0.24)
    return Race(work, peers, distance_from(barenblatt(0.25), grid), 2.5e-4, 10)


def tails() -> Race:
    """A 1D flow laid along the diagonal, so a fine 1D run gives the answer."""
    grid, line = Grid((-7, 7), (-7, 7), cells=256), Grid((-10, 10), cells=20_000)
    x, y = grid.mesh
    along = ours(
        wgf.FDivergence("hellinger", wgf.Gaussian(0, 1)), wgf.Gaussian(2, 0.25), line, 0.5, wgf.FiniteVolume(1e-8)
    )
    exact = np.interp((x + y) / np.sqrt(2), line.x, along()) * stats.norm.pdf((x - y) / np.sqrt(2))
    mean, cov = np.sqrt([2, 2]), np.array([[5, -3], [-3, 5]]) / 8
    peers = {"SciPy": lambda: scipy_peers.hellinger_bdf2((x**2 + y**2) / 2, normal(grid, mean, cov), grid, 0.5, 13)}
    energy = wgf.FDivergence("hellinger", wgf.Gaussian([0, 0], 1))
    work = ours(energy, wgf.Gaussian(mean, cov), grid, 0.5, wgf.FiniteVolume(5e-4))
    return Race(work, peers, distance_from(exact, grid), 1e-3, 10)


RACES = {race.__name__: race for race in (relaxation, wells, front, tails)}
