"""One flow to follow: an energy or an SDE, and a start, on a grid."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from wgf.errors import InputError, under
from wgf.numerics.arrays import Array
from wgf.problem.checks import canonical, choice, finite, positive
from wgf.problem.densities import DensityLike, as_density
from wgf.problem.energy import FDivergence
from wgf.problem.field import Field, FieldLike
from wgf.problem.grid import Grid
from wgf.problem.sde import SDE
from wgf.problem.terms import Confinement, Energy, EnergyLike, Entropy, Interaction, Power, factor

if TYPE_CHECKING:
    from wgf.problem.discrete.fluxes import Fluxes
    from wgf.problem.discrete.free_energy import FreeEnergy

GEOMETRIES = ("wasserstein", "fisher-rao")
Geometry = str | Mapping[str, float]

# What a problem may have that not every method takes, in the words of a refusal.
FEATURES = {
    "sde": "an sde",
    "time": "a dependence on t",
    "mobility": "a mobility that varies",
    "absorbing": "absorbing walls",
    "obstacle": "an obstacle",
    "fisher-rao": "the fisher-rao geometry",
    "steady": "time: steady",
    "no diffusion": "an energy without diffusion",
}


class Problem:
    """The statement of a flow. Values on the grid are computed when a method first asks for them.

    `law` is an `Energy` or an `SDE`. The flow of an energy is
    dq/dt = `wasserstein` div(M q grad δF/δq) - `fisher_rao` q (δF/δq - its mean), with M the `mobility`, or 1.
    """

    def __init__(
        self,
        law: EnergyLike | SDE,
        initial: DensityLike,
        grid: Grid,
        mass: float | str | None = None,
        mobility: FieldLike | None = None,
        geometry: Geometry = "wasserstein",
        steady: bool = False,
    ) -> None:
        self.grid, self.steady = grid, steady
        with under("sde" if isinstance(law, SDE) else "energy"):
            self.law = law if isinstance(law, SDE) else Energy([law])
            if isinstance(law, SDE):
                law.check(grid)
        with under("initial"):
            self.initial = as_density(initial)
        with under("mass"):
            self._mass = _mass(mass)
        with under("geometry"):
            self._geometry = _weights(geometry)
        self.wasserstein, self.fisher_rao = self._geometry.values()
        with under("mobility"):
            self.mobility = self._mobility = None if mobility is None else Field(mobility)
            if self.mobility and not self.mobility.variables:  # a constant only sets the speed
                self.wasserstein *= positive(float(self.mobility.values(np.zeros(()))))
                self.mobility = None
        self._check_combination()

    def _check_combination(self) -> None:
        if isinstance(self.law, SDE):
            for key, given in (("mobility", self._mobility), ("geometry", self.fisher_rao or self.wasserstein != 1)):
                if given:
                    raise InputError(f"an sde has no energy for a {key} to act on; leave this key out", key)
        for feature in ("absorbing", "time"):
            if self.steady and feature in self.features:
                raise InputError(f"there is no steady state with {FEATURES[feature]}; give an `end` instead", "time")
        if self.grid.absorbing and not self.wasserstein:
            raise InputError("the fisher-rao flow alone moves no mass to a wall; add a wasserstein part", "geometry")

    @property
    def energy(self) -> Energy:
        assert isinstance(self.law, Energy)
        return self.law

    @property
    def divergence(self) -> FDivergence | None:
        return self.law.term(FDivergence) if isinstance(self.law, Energy) else None

    @cached_property
    def features(self) -> frozenset[str]:
        """Which of the `FEATURES` it has."""
        diffusing = isinstance(self.law, SDE) or any(
            isinstance(term, FDivergence | Power) or (isinstance(term, Entropy) and term.diffusion)
            for term in self.law.terms
        )
        present = {
            "sde": isinstance(self.law, SDE),
            "time": any(field.timed for field in self.law.fields),
            "mobility": self.mobility,
            "absorbing": self.grid.absorbing,
            "obstacle": self.grid.obstacle,
            "fisher-rao": self.fisher_rao,
            "steady": self.steady,
            "no diffusion": not diffusing,
        }
        return frozenset(name for name, found in present.items() if found)

    @property
    def descends(self) -> bool:
        """Must the energy fall?"""
        return not self.features & {"sde", "time", "absorbing"}

    @property
    def rotates(self) -> bool:
        """May mass go round in circles? A gradient flow, or any flow on an interval, has real rates of decay."""
        return isinstance(self.law, SDE) and (self.grid.ndim > 1 or self.grid.axes[0].periodic)

    @cached_property
    def mass(self) -> float:
        """Of the start, and of the target."""
        if isinstance(self._mass, float):
            return self._mass
        if not self._mass and not (
            isinstance(self.law, Energy) and (self.law.term(Power) or self.law.term(Interaction))
        ):
            return 1.0
        with under("initial"):
            given = self.initial.integral(self.grid)
        if self._mass:
            return _mass_in_range(1.0 if given is None else given, "mass")
        if given is not None and abs(given - 1) > 1e-3:
            raise InputError(
                f"this integrates to {given:.6g}, and the flow of a power or an interaction depends on the mass; "
                "add `mass: as-given` to keep that, or `mass: 1` to scale it",
                "initial",
            )
        return 1.0

    @cached_property
    def log_start(self) -> Array:
        """The log of the start over its mass."""
        with under("initial"):
            return self.initial.log_cells(self.grid)

    @cached_property
    def start(self) -> Array:
        return self.mass * np.exp(self.log_start)

    @property
    def shares(self) -> Array:
        """The part of the mass that starts in each cell, flat."""
        return np.exp(self.log_start).reshape(-1) * self.grid.cell_volume

    @cached_property
    def free_energy(self) -> "FreeEnergy":
        from wgf.problem.discrete.free_energy import FreeEnergy

        return FreeEnergy(self.energy, self.grid, self.mass)

    @cached_property
    def fluxes(self) -> "Fluxes":
        from wgf.problem.discrete.fluxes import Fluxes

        return Fluxes(self)

    def remarks(self) -> list[str]:
        """What the user should know about how the densities sit on the grid."""
        densities = {"initial": self.initial, **({"energy.target": self.divergence.target} if self.divergence else {})}
        return [f"{key}: {remark}" for key, density in densities.items() for remark in density.remarks(self.grid)]

    @property
    def label(self) -> str:
        geometry = ("fisher-rao", "wasserstein-fisher-rao")[bool(self.wasserstein)]
        return f"{self.law.label} ({geometry})" if self.fisher_rao else self.law.label

    def equation(self) -> str:
        if isinstance(self.law, SDE):
            return self.law.equation()
        if (
            self.divergence
            and len(self.law.terms) == 1
            and not (self._mobility or self.fisher_rao or self.wasserstein != 1)
        ):
            return self.divergence.equation()
        mobility = f"({self.mobility.describe()}) " if self.mobility else ""
        moving = f"{factor(self.wasserstein)}div({mobility}q grad δF/δq) " if self.wasserstein else ""
        growing = f"- {factor(self.fisher_rao)}q (δF/δq - its mean)" if self.fisher_rao else ""
        return f"dq/dt = {moving}{growing}".rstrip() + f", F = {self.law.integral()}"

    def describe(self) -> dict[str, Any]:
        """An experiment file, but for `time` and `solver`."""
        optional = {
            "mass": self._mass,
            "mobility": self._mobility and self._mobility.describe(),
            "geometry": self._geometry if list(self._geometry.values()) != [1, 0] else None,
        }
        return {
            "domain": self.grid.describe(),
            "sde" if isinstance(self.law, SDE) else "energy": self.law.describe(),
            "initial": self.initial.describe(),
            **{key: value for key, value in optional.items() if value},
        }

    def stops(self, end: float) -> Array:
        """Times that a step must not jump over, lest it miss a switch or a pulse in a function of t."""
        from wgf.problem.switches import switches

        timed = [field for field in self.law.fields if field.timed]
        with under("sde") if isinstance(self.law, SDE) else under("energy", Confinement.key):
            return np.unique(np.concatenate([[], *(switches(field, self.grid, end) for field in timed)]))


def _mass(given: float | str | None) -> float | str | None:
    if isinstance(given, str):
        if canonical(given) != "as-given":
            raise InputError(f"expected a number above 0, or as-given, got {given!r}")
        return "as-given"
    return None if given is None else _mass_in_range(positive(given))


def _mass_in_range(mass: float, *key: str) -> float:
    if not 1e-60 < mass < 1e60:
        raise InputError(f"a mass of {mass:g} is outside 1e-60 to 1e60; choose other units", *key)
    return mass


def _weights(geometry: Geometry) -> dict[str, float]:
    weights = dict.fromkeys(GEOMETRIES, 0.0)
    if not isinstance(geometry, Mapping):
        return weights | {choice(geometry, GEOMETRIES): 1.0}
    for name, weight in geometry.items():
        if finite(weight, name) < 0:
            raise InputError(f"a weight cannot be negative, got {weight:g}", name)
        weights[choice(name, GEOMETRIES, name)] = float(weight)
    if not math.fsum(weights.values()):
        raise InputError("nothing would move; give a weight above 0, as in {wasserstein: 1, fisher-rao: 0.5}")
    return weights
