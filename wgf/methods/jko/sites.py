"""What the cell centres want: at the potential φ, the mass q for which δF/δq = φ."""

import numpy as np

from wgf.methods.jko.local import FLOOR, Local
from wgf.numerics.arrays import Array
from wgf.transport.levels import averaged, interpolated
from wgf.transport.partition import Lattice


class Sites:
    """δF/δq is the `local` part plus a `field`. The unknown is log u, which keeps its digits where φ levels off."""

    def __init__(self, local: Local, field: Array | float, log_u: Array, least: Array | None = None) -> None:
        self.local, self.field, self._least = local, field, local.least(field) if least is None else least
        self.log_u = np.minimum(np.maximum(log_u, self._least), local.most)
        self._own, self._slope, self._exponent = local.at(self.log_u)
        self.offers = self.potential = self._own + field
        self.wanted = np.exp(np.maximum(self.log_u + local.log_target, FLOOR))
        self.capacity = self.wanted / self._slope

    @classmethod
    def guessed(cls, local: Local, field: Array | float, masses: Array) -> "Sites":
        """Sites that want the masses that they have."""
        log_u = np.log(masses + 1e-300) - local.log_target
        if local.fast:  # then empty sites would draw all; from above they are lowered into reach
            log_u = np.where(masses < 0.03 * masses.max(), np.maximum(log_u, 0), log_u)
        return cls(local, field, log_u)

    def at(self, log_u: Array) -> "Sites":
        return Sites(self.local, self.field, log_u, self._least)

    def settled(self) -> "Sites":
        """Near the least energy, where φ is level and the sites want about all the mass there is."""
        sites = self.at(np.zeros(self.log_u.shape))
        low, high = sites.potential.min(), sites.potential.max()
        for _ in range(60 * (low < high)):
            level = (low + high) / 2
            sites = self.at(self.local.log_ratio(np.full(self.log_u.shape, level) - self.field))
            if abs((total := sites.wanted.sum()) - 1) < 0.1:
                break
            low, high = (low, level) if total > 1 else (level, high)
        return sites

    def pooled(self, masses: Array) -> "Sites":
        """On the coarser lattice that has these masses."""
        return Sites.guessed(self.local.pooled(masses.shape), averaged(self.field, masses.shape), masses)

    def refined(self, rough: "Sites", lattice: Lattice) -> "Sites":
        """With the potential of sites on a coarser lattice."""
        from scipy.ndimage import maximum_filter

        log_u = self.local.log_ratio(interpolated(rough.potential, lattice) - self.field)
        # Where δF/δq levels off, a small error in it would ask for any mass at all.
        sizes = zip(lattice.shape, rough.wanted.shape, strict=True)
        most = maximum_filter(rough.wanted, 3)[np.ix_(*(np.arange(size) * count // size for size, count in sizes))]
        return self.at(np.minimum(log_u, np.log(most + 1e-6 / most.size) - self.local.log_target))

    def lowered(self, offers: Array) -> "Sites":
        if not (lower := offers < self.offers).any():
            return self
        log_u = self.log_u.copy()
        log_u[lower] = np.minimum(self.local.log_ratio((offers - self.field)[lower], lower), log_u[lower])
        return self.at(log_u)

    def moved(self, change: Array, diagonal: Array) -> "Sites":
        """Move q + diagonal * φ in a straight line, taking it as the power of q that bends alike."""
        stiffness, relative = diagonal / self.capacity, change / self._slope
        power = (1 + stiffness * (self._exponent - 1)) / (1 + stiffness) + 1e-30
        with np.errstate(over="ignore"):
            growth = np.log1p(np.maximum(power * relative, -0.99)) / power
            gain = relative * (1 + stiffness)  # of q, if φ took no part of the move
            if not self.local.forbids:  # then φ levels off, and q takes what φ cannot
                beyond = gain - stiffness / np.maximum(1 - self._exponent, 1e-30)
                growth = np.where(beyond > 0, np.maximum(growth, np.log1p(np.abs(beyond))), growth)
        unseen = np.maximum(FLOOR - self.log_u - self.local.log_target, 0)
        return self.at(self.log_u + np.minimum(growth, np.log1p(np.abs(gain)) + unseen))
