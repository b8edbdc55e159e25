"""Spectral methods as an expert would write them with SciPy, each for one problem and with its modes tuned."""

from collections.abc import Callable

import numpy as np
from scipy import fft, integrate, interpolate

from races.race import Work
from wgf.numerics.arrays import Array
from wgf.problem.densities.base import LogFunction
from wgf.problem.grid import Grid


def fourier_dop853(force: Array, start: Array, grid: Grid, end: float) -> Work:
    """Fokker-Planck by dense Fourier derivatives on the grid itself, which must have an odd count."""

    def work() -> Array:
        count = len(start)
        slope = fft.ifft(2j * np.pi * fft.fftfreq(count, grid.axes[0].width) * fft.fft(np.eye(count))).real

        def rate(t: float, flat: Array) -> Array:
            q = flat.reshape(grid.shape)
            return (slope.T @ (slope.T @ q - force[0] * q) + (q @ slope - force[1] * q) @ slope).ravel()

        solution = integrate.solve_ivp(rate, (0, end), start.ravel(), "DOP853", [end], rtol=1e-7, atol=1e-9)
        return solution.y.reshape(grid.shape)

    return work


def _hellinger_on_torus(target: Array) -> tuple[Array, Callable[[Array], Array]]:
    """On [0, 2π]²: the Laplacian's symbol, and dq/dt = √p lap √q - √q lap √p, which needs two transforms."""
    count, root = len(target), np.sqrt(target)
    symbol = -(fft.fftfreq(count, 1 / count)[:, None] ** 2 + fft.rfftfreq(count, 1 / count) ** 2)
    bend = fft.irfft2(symbol * fft.rfft2(root))

    def rate(q: Array) -> Array:
        y = np.sqrt(np.abs(q))
        return root * fft.irfft2(symbol * fft.rfft2(y)) - bend * y

    return symbol, rate


def hellinger_dop853(target: Array, start: Array, end: float) -> Work:
    def work() -> Array:
        _, rate = _hellinger_on_torus(target)
        solution = integrate.solve_ivp(
            lambda t, q: rate(q.reshape(start.shape)).ravel(),
            (0, end),
            start.ravel(),
            "DOP853",
            [end],
            rtol=1e-8,
            atol=1e-10,
        )
        return solution.y.reshape(start.shape)

    return work


def hellinger_etdrk4(target: Array, start: Array, end: float, steps: int) -> Work:
    """Cox and Matthews's exponential RK4, with a constant diffusivity split off. It and the steps are tuned by hand."""

    def work() -> Array:
        laplacian, rate = _hellinger_on_torus(target)

        def rest(spectrum: Array, linear: Array) -> Array:
            return fft.rfft2(rate(fft.irfft2(spectrum))) - linear * spectrum

        spectrum = fft.rfft2(start)
        for stage in np.diff(end * np.linspace(0, 1, steps // 10 + 1) ** 2):
            h, linear = stage / 10, 0.6 * np.sqrt(target / fft.irfft2(spectrum)).max() / 2 * laplacian
            half, first, second, third = _phi(h * linear / 2, 1), *(_phi(h * linear, k) for k in (1, 2, 3))
            decay, weights = (
                np.exp(h * linear / 2),
                (first - 3 * second + 4 * third, 2 * second - 4 * third, 4 * third - second),
            )
            for _ in range(10):
                at_start = rest(spectrum, linear)
                at_a = rest(a := decay * spectrum + h / 2 * half * at_start, linear)
                at_b = rest(decay * spectrum + h / 2 * half * at_a, linear)
                at_c = rest(decay * a + h / 2 * half * (2 * at_b - at_start), linear)
                spectrum = decay**2 * spectrum + h * (
                    weights[0] * at_start + weights[1] * (at_a + at_b) + weights[2] * at_c
                )
        return fft.irfft2(spectrum)

    return work


def _phi(z: Array, order: int) -> Array:
    """The k-th function of exponential integrators, by its series near 0."""
    far = np.minimum(z, -0.03)
    value, factorial = np.expm1(far) / far, 1
    for k in range(1, order):
        factorial *= k
        value = (value - 1 / factorial) / far
    return np.where(z < -0.03, value, np.polyval(1 / np.cumprod(np.arange(1.0, order + 6))[order - 1 :][::-1], z))


def hellinger_lobatto(log_target: LogFunction, log_start: LogFunction, grid: Grid, end: float, count: int) -> Work:
    """Between walls on [-1, 1]², by Lobatto collocation in weak form and SciPy's BDF with the Jacobian."""

    def work() -> Array:
        legendre = np.polynomial.Legendre.basis(count - 1)
        nodes = np.r_[-1, legendre.deriv().roots(), 1]
        weights = np.outer(*[2 / (count * (count - 1) * legendre(nodes) ** 2)] * 2).ravel()
        cardinal = interpolate.BarycentricInterpolator(nodes, np.eye(count))
        slope, same = cardinal.derivative(nodes), np.eye(count)
        slopes = [np.kron(slope, same), np.kron(same, slope)]
        p, q = (np.exp(log(nodes[:, None], nodes)).ravel() for log in (log_target, log_start))
        p, q = p / (weights @ p), q / (weights @ q)
        stiffness = -sum(slope.T * (weights * p) @ slope for slope in slopes) / (weights * p)[:, None]
        u = integrate.solve_ivp(
            lambda t, u: stiffness @ np.sqrt(u),
            (0, end),
            q / p,
            "BDF",
            [end],
            jac=lambda t, u: stiffness / (2 * np.sqrt(u)),
            rtol=1e-8,
            atol=1e-8,
        ).y[:, 0]
        return cardinal(grid.x) @ (p * u).reshape(count, count) @ cardinal(grid.y).T

    return work
