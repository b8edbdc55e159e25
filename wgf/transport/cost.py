"""What a partition costs, with each site spread over its own cell.

On each axis, a cell goes to its Laguerre cell at the cost of the shift of its centroid and of the change of its
deviation. Leaving the sites as points would add h²/12 even between equal densities.
"""

import numpy as np

from wgf.problem.arrays import Array
from wgf.transport.partition import Partition
from wgf.transport.source import Source


def cost(partition: Partition, arrived: Array) -> float:
    """At the lattice's prices. `arrived` is the masses at the sites, from which their shapes are taken."""
    lattice, total = partition.lattice, 0.0
    taken = partition.by_image()
    kept = np.nonzero(taken > 1e-13)
    cells = tuple(
        (index - first) % size for index, first, size in zip(kept, partition.origin, lattice.shape, strict=True)
    )
    for axis, centroids in enumerate(Source(arrived, lattice.periodic).centroids()):
        if (size := lattice.shape[axis]) > 1:
            first = partition.source.times_position(axis)
            mean, square = (
                partition.by_image(each)[kept] / taken[kept] for each in (first, first.times_position(axis))
            )
            own = centroids[cells]
            shift = mean - (kept[axis] - partition.origin[axis] - (size - 1) / 2 + own)
            stretch = np.sqrt((square - mean**2).clip(0)) - np.sqrt(1 / 12 - own**2)
            # Moments are differences of sums over the box, which leaves a light cell's to round-off.
            noise = 4e-16 * size / taken[kept]
            beyond = (np.abs(shift) - noise).clip(0) ** 2 + (np.abs(stretch) - size * noise).clip(0) ** 2
            total += lattice.prices[axis] * float((taken[kept] * beyond).sum())
    return total
