"""What an expert would write by hand with SciPy, on grids with walls."""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse, special
from scipy.sparse.linalg import splu

from races.race import Work
from wgf.numerics.arrays import Array
from wgf.problem.grid import Grid


def fokker_planck(potential: Array, grid: Grid) -> sparse.csc_array:
    """The Scharfetter-Gummel matrix, assembled face by face."""
    numbers, level = np.arange(grid.size).reshape(grid.shape), potential.ravel()
    lower, upper = ([np.delete(numbers, end, axis).ravel() for axis in range(grid.ndim)] for end in (-1, 0))
    scales = np.concatenate([np.full(len(faces), axis.width**-2) for faces, axis in zip(lower, grid.axes, strict=True)])
    source, destination = np.concatenate(lower + upper), np.concatenate(upper + lower)
    rates = np.tile(scales, 2) / special.exprel(level[destination] - level[source])
    hops = sparse.csc_array((rates, (destination, source)))
    return hops - sparse.diags_array(np.bincount(source, rates))


def lu(matrix: sparse.sparray) -> Callable[[Array], Array]:
    """SuperLU, told that the pattern is symmetric and needs no pivoting, which is several times faster."""
    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve


def arnoldi(potential: Array, start: Array, grid: Grid, end: float, size: int) -> Work:
    """The matrix exponential from one factorisation and `size` solves."""

    def work() -> Array:
        shift = end / 10
        resolve = lu(sparse.eye_array(grid.size) - shift * fokker_planck(potential, grid))
        vectors, projected = np.empty((size + 1, grid.size)), np.zeros((size + 1, size))
        length = linalg.norm(start)
        vectors[0] = start.ravel() / length
        for m in range(1, size + 1):
            fresh = resolve(vectors[m - 1])
            for k in range(m):
                projected[k, m - 1] = vectors[k] @ fresh
                fresh -= projected[k, m - 1] * vectors[k]
            projected[m, m - 1] = linalg.norm(fresh)
            vectors[m] = fresh / projected[m, m - 1]
        generator = (np.eye(size) - linalg.inv(projected[:size])) / shift
        return length * (linalg.expm(end * generator)[:, 0] @ vectors[:size]).reshape(grid.shape)

    return work


def hellinger_bdf2(potential: Array, start: Array, grid: Grid, end: float, steps: int) -> Work:
    """BDF2 on quadratically graded steps, with one Newton iteration in √(q/p) on each but the first two."""

    def work() -> Array:
        target = np.exp(-potential).ravel() / grid.integrate(np.exp(-potential))
        stiffness = fokker_planck(potential, grid) @ sparse.diags_array(target)
        lengths = end * (2 * np.arange(steps) + 1) / steps**2
        roots = [np.sqrt(start.ravel() / target)] * 2
        for n, length in enumerate(lengths):
            ratio = length / lengths[n - 1] if n >= 2 else 0.0
            before, now = roots
            past = now**2 + ratio**2 / (1 + 2 * ratio) * (now**2 - before**2)
            tau = length * (1 + ratio) / (1 + 2 * ratio)
            root = np.maximum((1 + ratio) * now - ratio * before, now / 2)
            for _ in range(1 if n >= 2 else 2):
                jacobian = sparse.diags_array(2 * target * root) - tau * stiffness
                root = np.abs(lu(jacobian)(target * (past + root**2)))
            roots = [now, root]
        return (target * roots[1] ** 2).reshape(grid.shape)

    return work
