"""Aggregation with diffusion, and a driven steady state, each beside hand-written SciPy."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import fft, integrate, linalg, sparse
from scipy.sparse.linalg import splu

import wgf
from races.finite_volume import distance_from, normal, ours
from races.race import Race
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid


def aggregation() -> Race:
    """Two clumps merge under an attraction and a porous-medium pressure. The answer is wgf's own on 768² cells."""
    grid, end = Grid((-4, 4), (-4, 4), cells=256), 2
    start = wgf.Mixture([(1, wgf.Gaussian([-1, 0], 0.3)), (1, wgf.Gaussian([1, 0.5], 0.2))])
    energy = wgf.Power(2, 0.25) + wgf.Entropy(0.05) + wgf.Interaction("-2*exp(-r^2/2)")
    exact = ours(energy, start, grid.changed(cells=768), end, wgf.FiniteVolume(1e-5))()[1::3, 1::3]
    values = np.exp(start.log_cells(grid))
    peers = {
        "SciPy, RK23": lambda: lambda: _runge_kutta(values, grid, end),
        "SciPy, hand-written RKC": lambda: lambda: _chebyshev(values, grid, end, 13),
    }
    return Race(ours(energy, start, grid, end, wgf.FiniteVolume(2e-3)), peers, distance_from(exact, grid), 1.25e-3, 2)


def _swarm(grid: Grid) -> Callable[[float, Array], Array]:
    """dq/dt by central fluxes and a padded FFT."""
    n, h = grid.shape[0], grid.axes[0].width
    offsets = fft.fftfreq(2 * n, 1 / (2 * n * h))
    kernel = fft.rfft2(-2 * np.exp(-np.add.outer(offsets**2, offsets**2) / 2)).real * h**2

    def rate(t: float, flat: Array) -> Array:
        q = flat.reshape(n, n)
        spectrum = fft.fft(fft.rfft(q, 2 * n), 2 * n, 0, overwrite_x=True) * kernel
        potential = fft.irfft(fft.ifft(spectrum, axis=0, overwrite_x=True)[:n])[:, :n] / (2 * h**2)
        pressure, net = (0.25 * q + 0.05) * q / h**2, np.zeros((n, n))
        for density, push, pull, out in ((q, pressure, potential, net), (q.T, pressure.T, potential.T, net.T)):
            inflow = np.diff(push, axis=0) + (density[1:] + density[:-1]) * np.diff(pull, axis=0)
            out[:-1] += inflow
            out[1:] -= inflow
        return net.ravel()

    return rate


def _runge_kutta(start: Array, grid: Grid, end: float) -> Array:
    """Stability sets its steps. SciPy's implicit integrators would need a dense Jacobian."""
    solution = integrate.solve_ivp(_swarm(grid), (0, end), start.ravel(), "RK23", [end], rtol=1e-4, atol=1e-7)
    return solution.y.reshape(grid.shape)


def _chebyshev(start: Array, grid: Grid, end: float, steps: int) -> Array:
    """The damped Runge-Kutta-Chebyshev method of order 2, with as many stages as the diffusion needs."""
    rate, q, tau = _swarm(grid), start.ravel(), end / steps
    for _ in range(steps):
        stages = 1 + int(np.sqrt(1 + 1.54 * tau * 8 * (0.6 * q.max() + 0.05) / grid.axes[0].width ** 2))
        w0 = 1 + 2 / 13 / stages**2
        value, slope, bend = np.transpose(
            [[Chebyshev.basis(j).deriv(k)(w0) for k in range(3)] for j in range(stages + 1)]
        )
        w1, b = slope[-1] / bend[-1], np.pad(bend[2:] / slope[2:] ** 2, (2, 0), "edge")
        first = tau * rate(0, q)
        older, old = q, q + b[1] * w1 * first
        for j in range(2, stages + 1):
            mu, nu = 2 * b[j] / b[j - 1], -b[j] / b[j - 2]
            push = tau * rate(0, old) - (1 - b[j - 1] * value[j - 1]) * first
            older, old = old, (1 - mu * w0 - nu) * q + mu * w0 * old + nu * older + mu * w1 * push
        q = old
    return q.reshape(grid.shape)


def driven() -> Race:
    """A trap with a rotating force, whose steady state is a Gaussian with a current."""
    grid = Grid((-6, 6), (-6, 6), cells=512)
    force = np.array([[-1.0, -2.0], [1.0, -1.5]])
    sde = wgf.SDE([f"{a}*x + {b}*y" for a, b in force], 1)
    exact = normal(grid, [0, 0], linalg.solve_continuous_lyapunov(force, -2 * np.eye(2)))
    peers = {"SciPy": lambda: lambda: _sparse_lu(force, grid)}
    return Race(
        lambda: wgf.solve(sde, "uniform", grid, "steady").density[0], peers, distance_from(exact, grid), 5e-4, 2
    )


def _sparse_lu(force: Array, grid: Grid) -> Array:
    """Central fluxes, pinned in the middle cell, and SuperLU in its best ordering for a symmetric pattern."""
    n, h = grid.shape[0], grid.axes[0].width
    jump, mean = (sparse.diags(pair, [0, 1], (n - 1, n)) for pair in ([-1 / h, 1 / h], [0.5, 0.5]))
    matrix = sparse.csc_matrix(([1.0], ([n * (n + 1) // 2],) * 2), (n * n, n * n))
    source = matrix @ np.ones(n * n)
    for axis in range(2):
        slope, middle = (sparse.kron(*[part, sparse.eye(n)][:: 1 - 2 * axis], "csr") for part in (jump, mean))
        drift = middle @ (force[axis, 0] * grid.mesh[0] + force[axis, 1] * grid.mesh[1]).ravel()
        matrix += slope.T @ (slope - sparse.diags(drift) @ middle)
    q = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(source).reshape(n, n)
    return q / grid.integrate(q)


RACES = {race.__name__: race for race in (aggregation, driven)}
