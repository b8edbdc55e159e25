"""Steps and thin walls in the potential that fall between the points at which a flow takes its force.

A run and its twin would miss them alike, and p does not show them where it is tiny. A mere sharp bend, as between
the parts of a mixture, is no blind spot: the force itself is rough there, so the twin tells if it matters.
"""

from collections.abc import Sequence

import numpy as np

from wgf.methods.spectral.forces import force_at
from wgf.methods.spectral.space import Space
from wgf.methods.spectral.stencils import Stencils
from wgf.numerics.arrays import Array
from wgf.problem.densities.base import LogFunction

SAFETY = 3  # times the roughness, up to which a difference may be the error of a stencil
ROUND_OFF = 1e-13  # of log p, as differences magnify it


@np.errstate(invalid="ignore")
def blind_heights(space: Space, function: LogFunction, log_p: Array, forces: Sequence[Array]) -> Array:
    """By node, the change of log p nearby that the force does not account for, up to 1."""
    centres = [(np.arange(cells) + 0.5) / cells for cells in space.grid.shape]
    heights, predicted = np.zeros(space.shape), log_p
    slack = noise = ROUND_OFF * (1 + np.abs(log_p))
    stencils = [Stencils(basis.nodes, space.grid.axes[k].periodic, k) for k, basis in enumerate(space.bases)]
    for index, (basis, on_nodes) in enumerate(zip(space.bases, stencils, strict=True)):
        predicted = on_nodes.value(predicted, centres[index])
        roughness = on_nodes.roughness(log_p)
        for across in stencils[:index] + stencils[index + 1 :]:
            roughness = across.widen(roughness)
        slack = slack + SAFETY * roughness

        steps, along = _steps(space, function, log_p, forces[index], index, noise), heights.swapaxes(index, -1)
        for nodes in (np.arange(steps.shape[-1]) + np.array([[0], [1]])) % basis.size:
            along[..., nodes] = np.maximum(along[..., nodes], steps)

    # At the user's cell centres, log p must be what the nodes predict.
    walls = np.abs(space.at_centres(function) - predicted)
    walls -= slack[np.ix_(*_nearest(centres, space))]
    return np.minimum(np.maximum(heights, gather(walls, centres, space)), 1)


def _steps(space: Space, function: LogFunction, log_p: Array, force: Array, index: int, noise: Array) -> Array:
    """By how much the force misses the change of log p from each node to the next, along an axis that comes last."""
    basis, periodic, last = space.bases[index], space.grid.axes[index].periodic, noise.ndim - 1
    faces = basis.faces[: basis.size - 1 + periodic]
    force, gaps = force[..., : len(faces)], basis.gaps[: len(faces)]
    steps = gaps * np.abs(force + Stencils(basis.nodes, periodic, index).slope(log_p, faces).swapaxes(index, -1))
    steps -= noise.swapaxes(index, -1)[..., : len(faces)]
    if (steps > 0).any():
        # A bend makes the force rough wherever it is taken. A step that happens to lie on a face does so only there.
        between, _ = force_at(function, space, index, basis.nodes, basis.weights)
        roughness = Stencils(basis.nodes, periodic, last).roughness(between)[..., : len(faces)]
        steps -= SAFETY * gaps * np.fmin(roughness, Stencils(faces, periodic, last).roughness(force))
    return steps


def _nearest(points: Sequence[Array], space: Space) -> list[np.ndarray]:
    """For each axis, the nodes of its points."""
    return [np.searchsorted(b.faces[: b.size - 1], along) for b, along in zip(space.bases, points, strict=True)]


def gather(values: Array, points: Sequence[Array], space: Space) -> Array:
    """For each node, the greatest positive value on the product of `points` around it."""
    greatest = np.zeros(space.shape)
    if len((places := np.nonzero(values > 0))[0]):
        nodes = tuple(nearest[place] for nearest, place in zip(_nearest(points, space), places, strict=True))
        np.maximum.at(greatest, nodes, values[places])
    return greatest
