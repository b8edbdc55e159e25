"""Known answers, worked out with no help from wgf."""

from functools import cache

import numpy as np
from scipy.integrate import solve_ivp
from scipy.linalg import expm

# Each generator f, and f - r f' for the flow dq/dt = div(q grad(f - r f')) at r = p/q.
GENERATORS = {
    "reverse-kl": (lambda r: -np.log(r), lambda r: 1 - np.log(r)),
    "forward-kl": (lambda r: r * np.log(r), lambda r: -r),
    "jeffreys": (lambda r: (r - 1) * np.log(r), lambda r: 1 - r - np.log(r)),
    "hellinger": (lambda r: (np.sqrt(r) - 1) ** 2, lambda r: 1 - np.sqrt(r)),
    "jensen-shannon": (
        lambda r: (r * np.log(r) - (r + 1) * np.log((r + 1) / 2)) / 2,
        lambda r: -np.log((r + 1) / 2) / 2,
    ),
    "pearson": (lambda r: (r - 1) ** 2 / r, lambda r: 2 / r - 2),
    "neyman": (lambda r: (r - 1) ** 2, lambda r: 1 - r**2),
}
DIVERGENCES = list(GENERATORS)


def l1(result, exact, snapshot=-1):
    return result.grid.integrate(np.abs(result.density[snapshot] - exact))


def gaussian(mesh, mean, cov):
    cov = np.atleast_2d(cov) if np.ndim(cov) else cov * np.eye(len(mesh))
    offset = np.stack(np.broadcast_arrays(*mesh), -1) - mean
    return np.exp(-(offset @ np.linalg.inv(cov) * offset).sum(-1) / 2) / np.sqrt(np.linalg.det(2 * np.pi * cov))


def ornstein_uhlenbeck(target_cov, mean, cov, t):
    """The mean and covariance of a Gaussian under the reverse-KL flow toward N(0, target_cov)."""
    target_cov, cov = np.atleast_2d(target_cov, cov)
    decay = expm(-t * np.linalg.inv(target_cov))
    return decay @ np.atleast_1d(mean), target_cov + decay @ (cov - target_cov) @ decay


def barenblatt(mesh, t, dimension=None):
    """The solution of dq/dt = lap(q²) that spreads from a point, with a peak of 1 at t = 1."""
    d = dimension or len(mesh)
    return t ** (-d / (d + 2)) * np.maximum(1 - sum(x**2 for x in mesh) / (4 * (d + 2) * t ** (2 / (d + 2))), 0)


def poisson_kernel(x, t):
    """A solution of the forward-KL flow toward the uniform law on [0, 2π]."""
    return np.sinh(0.5 + t) / (np.cosh(0.5 + t) + np.cos(x)) / (2 * np.pi)


def pressed_on_wall(x, t):
    """A solution of the reverse-KL flow toward exp(-4x) on [0, 1]: the target plus its slowest mode."""
    mode = np.exp(-2 * x) * (np.cos(np.pi * x) - 2 / np.pi * np.sin(np.pi * x))
    return (np.exp(-4 * x) - np.exp(-(4 + np.pi**2) * t) * mode / 2) * 4 / (1 - np.exp(-4))


def circle_target(x):
    return np.exp(np.cos(x) + 0.3 * np.sin(2 * x))


def circle_start(x):
    return np.exp(0.5 * np.sin(x))


@cache
def on_circle(variation, end, points=141):
    """The flow from `circle_start` to `circle_target`, by Fourier collocation; returns a function of x."""
    x, k = 2 * np.pi * np.arange(points) / points, np.fft.fftfreq(points, 1 / points)
    derivative = np.fft.ifft(1j * k[:, None] * np.fft.fft(np.eye(points), axis=0), axis=0).real
    p, start = (shape(x) / (2 * np.pi * shape(x).mean()) for shape in (circle_target, circle_start))

    def rate(t, q):
        return derivative @ (q * (derivative @ variation(p[:, None] / q)))

    q = solve_ivp(rate, (0, end), start, "Radau", [end], vectorized=True, rtol=1e-10, atol=1e-12).y[:, 0]
    return lambda at: (np.exp(1j * np.multiply.outer(at, k)) @ np.fft.fft(q)).real / points


def assert_guarantees(result):
    masses = result.density.reshape(len(result.t), -1).sum(1) * result.grid.cell_volume
    assert np.abs(masses - 1).max() < 1e-13
    assert result.density.min() >= 0
    for energy in (result.energy, result.steps["energy"]):
        assert (energy[1:] <= energy[:-1]).all()
    assert (result.dissipation >= 0).all()
