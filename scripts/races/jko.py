"""JKO steps and the W2 distance, against their closed forms."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import fft, linalg

import wgf
from races.finite_volume import CORRELATED, distance_from, normal, ours
from races.race import Race, best_time
from races.scaling import Rows
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid

BASELINE_TRANSFORMS = 25_000


def proximal() -> Race:
    """Twenty steps of the porous-medium test of Jacobs, Lee and Léger, against the exact minimisers.

    The peer is stated, not run: their C++ back-and-forth code reached an L1 error of 2e-3 in the time of 25,000 SciPy
    DCTs of the grid. Only a DCT is timed here, to carry that figure over to this machine.
    """
    grid, weight, tau, count = Grid((-0.5, 0.5), (-0.5, 0.5), cells=256), 5e-4, 0.1, 20

    def barenblatt(radius: float) -> Array:
        cap = (radius**2 - sum(x**2 for x in grid.mesh)).clip(0)
        return cap / grid.integrate(cap)

    # For F = weight ∫ q², a step takes the radius r to the one positive root of R³ (R - r) = 8 τ weight/π.
    radii = [1 / np.sqrt(15 * np.pi)]
    for _ in range(count):
        radii.append(np.roots([1, -radii[-1], 0, 0, -8 * tau * weight / np.pi]).real.max())
    start, exact = barenblatt(radii[0]), barenblatt(radii[-1])
    work = ours(wgf.FDivergence("pearson", "uniform", weight=weight), start, grid, count * tau, wgf.JKO(tau))
    batch, _ = best_time(lambda: [fft.dctn(exact)[0, 0] for _ in range(100)])
    stated = {"C++ back-and-forth": BASELINE_TRANSFORMS * batch / 100}
    return Race(work, {}, distance_from(exact, grid), 2e-3, 2, stated)


def distance() -> Rows:
    """Between two Gaussians whose axes differ, so that the map does not separate."""
    grid, offset, variances = Grid((-6, 6), (-6, 6), cells=256), np.array([2, 1]), np.diag([0.25, 0.6])
    cross = linalg.sqrtm(np.sqrt(variances) @ CORRELATED @ np.sqrt(variances))
    exact = np.sqrt(offset @ offset + np.trace(variances + CORRELATED - 2 * cross))
    work = partial(wgf.w2, normal(grid, -offset / 2, CORRELATED), normal(grid, offset / 2, variances), grid)
    work()
    seconds, found = best_time(work)
    yield "W2 between two Gaussians, 256² cells, warm", f"{seconds:.2f} s, relative error {abs(found / exact - 1):.1e}"


def step() -> Rows:
    """Reverse KL toward a Gaussian, from another."""
    for size, grid, cov in _sizes():
        energy = wgf.FDivergence(target=wgf.Gaussian([0] * grid.ndim, cov))
        work = partial(wgf.jko_step, energy, normal(grid, [2, -1][: grid.ndim], 0.25), grid, 0.1)
        work()
        seconds, taken = best_time(work)
        yield f"a JKO step of 0.1, {size} cells, warm", f"{1e3 * seconds:,.2f} ms, {taken.iterations} iterations"


def _sizes() -> Iterator[tuple[str, Grid, Array | float]]:
    yield "1,000", Grid((-7, 7), cells=1000), 1.0
    for cells in (256, 512):
        yield f"{cells}²", Grid((-7, 7), (-7, 7), cells=cells), CORRELATED


RACES = {"proximal": proximal}
MEASURES = {measure.__name__: measure for measure in (distance, step)}
