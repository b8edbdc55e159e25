"""What a partition costs, with each site spread over its own cell.

On each axis, a cell goes to its Laguerre cell at the cost of the shift of its centroid and of the change of its
deviation. Leaving the sites as points would add h²/12 even between equal densities.
"""

import math

from wgf.numerics.arrays import Array
from wgf.numerics.jit import kernel
from wgf.transport.partition import Partition
from wgf.transport.source import Source


def cost(partition: Partition, arrived: Array) -> float:
    """At the lattice's prices. `arrived` is the masses at the sites, from which their shapes are taken."""
    lattice, moments, total = partition.lattice, partition.moments(), 0.0
    shapes = Source(arrived, lattice.periodic)
    for axis, (size, price) in enumerate(zip(lattice.shape, lattice.prices, strict=True)):
        if size > 1:
            total += price * _squares(moments, shapes.centroids(axis), axis, *partition.origin)
    return total


@kernel
def _squares(moments: Array, centroids: Array, axis: int, first_row: int, first_column: int) -> float:
    """The masses times the squares of their ways along one axis, in cells."""
    (rows, columns), size, total = centroids.shape, centroids.shape[axis], 0.0
    for i in range(moments.shape[0]):
        for j in range(moments.shape[1]):
            mass = moments[i, j, 0]
            if mass > 1e-13:
                mean, square = moments[i, j, 1 + 2 * axis] / mass, moments[i, j, 2 + 2 * axis] / mass
                row, column = i - first_row, j - first_column
                own = centroids[row % rows, column % columns]
                site = column if axis else row
                shift = mean - (site - (size - 1) / 2 + own)
                stretch = math.sqrt(max(square - mean * mean, 0.0)) - math.sqrt(1 / 12 - own * own)
                # Moments are differences of sums over the box, which leaves a light cell's to round-off.
                noise = 4e-16 * size / mass
                shift, stretch = max(abs(shift) - noise, 0.0), max(abs(stretch) - size * noise, 0.0)
                total += mass * (shift * shift + stretch * stretch)
    return total
