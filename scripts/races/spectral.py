"""Three smooth flows, to an L1 error of 5e-8."""

import numpy as np
from scipy import linalg

import wgf
from races import spectral_peers
from races.finite_volume import CORRELATED, distance_from, normal, ours, relaxed
from races.race import Race
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid

ACCURACY = 5e-8


def spectral() -> Race:
    grid = Grid((-7, 7), (-7, 7), cells=57)
    force = -np.einsum("ab,bij->aij", linalg.inv(CORRELATED), np.array(np.broadcast_arrays(*grid.mesh)))
    peers = {"SciPy": lambda: spectral_peers.fourier_dop853(force, normal(grid, [2, -1], 0.25), grid, 1)}
    energy = wgf.FDivergence(target=wgf.Gaussian([0, 0], CORRELATED))
    work = ours(energy, wgf.Gaussian([2, -1], 0.25), grid, 1, wgf.Spectral())
    return Race(work, peers, distance_from(relaxed(grid), grid), ACCURACY, 2)


def torus() -> Race:
    """Both solvers are held to 256² modes. The answer is wgf's own, at a hundredth of the tolerance."""
    grid = Grid((0, 2 * np.pi), (0, 2 * np.pi), cells=256, boundary="periodic")
    formulas = ("exp(cos(x) + 0.7*sin(x + y) + 0.5*cos(2*y))", "exp(2*cos(x - 2) + 2*cos(y - 4))")
    target, start = (
        values / grid.integrate(values) for values in (wgf.Formula(f)(**grid.coordinates) for f in formulas)
    )
    flow = (wgf.FDivergence("hellinger", formulas[0]), formulas[1], grid, 1)
    peers = {
        "SciPy": lambda: spectral_peers.hellinger_dop853(target, start, 1),
        "ETDRK4": lambda: spectral_peers.hellinger_etdrk4(target, start, 1, 90),
    }
    exact = ours(*flow, wgf.Spectral(1e-10))()
    return Race(ours(*flow, wgf.Spectral(3e-7, modes=256)), peers, distance_from(exact, grid), ACCURACY, 2)


def walls() -> Race:
    """The density is far from small at the walls, and does not start out level there."""

    def log_target(x: Array, y: Array) -> Array:
        return -2 * x - 3 * (y - x / 2) ** 2

    def log_start(x: Array, y: Array) -> Array:
        return -((x - 0.5) ** 2) - 2 * (y + 0.3) ** 2

    grid = Grid((-1, 1), (-1, 1), cells=100)
    target, start = wgf.Potential(lambda *at: -log_target(*at)), wgf.Potential(lambda *at: -log_start(*at))
    flow = (wgf.FDivergence("hellinger", target), start, grid, 0.3)
    peers = {"SciPy": lambda: spectral_peers.hellinger_lobatto(log_target, log_start, grid, 0.3, 33)}
    return Race(
        ours(*flow, wgf.Spectral()), peers, distance_from(ours(*flow, wgf.Spectral(1e-10))(), grid), ACCURACY, 2
    )


RACES = {race.__name__: race for race in (spectral, torus, walls)}
