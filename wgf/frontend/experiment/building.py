"""From the sections of an experiment to the objects that `solve` takes."""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from wgf.errors import InputError, under
from wgf.frontend.experiment import schema
from wgf.frontend.experiment.values import Context
from wgf.methods import METHODS, FiniteVolume
from wgf.methods.base import Method
from wgf.numerics.arrays import Array
from wgf.problem.checks import choice, positive
from wgf.problem.densities import Density, File, Gaussian, Mixture, Point, Potential, Samples, as_density
from wgf.problem.energy import FDivergence
from wgf.problem.grid import Grid
from wgf.problem.sde import SDE
from wgf.problem.terms import Energy, EnergyLike, Entropy, Interaction, Power

MOST_SNAPSHOTS = 1_000_000


def grid(section: schema.DomainSection) -> Grid:
    return Grid(section.x, section.y, cells=section.cells, boundary=section.boundary, obstacle=section.obstacle)


def density(section: schema.DensitySection) -> Density:
    form = _only_one(section, list(_FORMS))
    return _FORMS[form](getattr(section, form))


def _mixture(parts: list[schema.PartSection]) -> Mixture:
    weighted = any(part.weight is not None for part in parts)
    pairs = []
    for i, part in enumerate(parts):
        with under("mixture", i):
            if weighted and part.weight is None:
                raise InputError("the key 'weight' is missing; give one to every part, or to none for equal parts")
            pairs.append((1.0 if part.weight is None else part.weight, density(part)))
    return Mixture(pairs)


_FORMS: dict[str, Any] = {
    "density": as_density,
    "potential": Potential,
    "gaussian": lambda section: Gaussian(section.mean, section.cov),
    "mixture": _mixture,
    "point": Point,
    "file": File,
    "samples": Samples,
}


def law(sections: schema.ExperimentSection) -> Energy | SDE:
    if sections.energy and sections.sde:
        raise InputError("give `energy` or `sde`, not both; a potential V adds -grad V to the drift", "sde")
    if sections.sde:
        with under("sde"):
            return SDE(sections.sde.drift, sections.sde.diffusion, sections.sde.convention)
    if not sections.energy:
        raise InputError(f"the key 'energy' is missing; add it, as in {schema.EnergySection.example}, or give an `sde`")
    with under("energy"):
        return _energy(sections.energy)


def _energy(section: schema.EnergySection) -> Energy:
    terms: list[EnergyLike] = []
    if not section.model_fields_set or section.model_fields_set & {"divergence", "target", "weight", "normalize"}:
        terms.append(_divergence(section))
    if section.entropy is not None:
        terms.append(Entropy(section.entropy))
    if section.power:
        terms.append(Power(section.power.m, section.power.weight))
    if section.potential is not None:
        terms.append(Potential(section.potential))
    if section.interaction is not None:
        terms.append(Interaction(section.interaction))
    return Energy(terms)


def _divergence(section: schema.EnergySection) -> FDivergence:
    if section.target is None:
        raise InputError(f"the key 'target' is missing; add it, as in {section.example}")
    divergence: Any = section.divergence
    if isinstance(divergence, schema.GeneratorSection):
        with under("divergence"):
            form = _only_one(divergence, ["alpha", "f"])
        divergence = {form: getattr(divergence, form)}
    with under("target"):
        target = density(section.target)
    return FDivergence(divergence, target=target, weight=section.weight, normalize=section.normalize)


def times(section: schema.TimeSection | str, stride: float | None) -> tuple[Array, dict[str, Any] | str]:
    """The times of the snapshots, from 0 to the end, and the section with its defaults filled in.

    With a `stride`, counted snapshots move to its nearest multiples, and a time that is given must be one.
    """
    if isinstance(section, str):
        return np.array([np.inf]), section
    listed = isinstance(section.snapshots, list)
    if section.end is None and not (listed and any(section.snapshots)):
        raise InputError(f"give a time above 0 at which to end, as in {section.example}")
    end = positive(max(section.snapshots) if section.end is None else section.end, "end")
    if section.end is not None:
        _check_multiple(end, stride, "end")
    with under("snapshots"):
        values = _listed(section.snapshots, end, stride) if listed else _counted(section.snapshots, end, stride)
    return values, {"end": end, "snapshots": values.tolist() if listed else len(values)}


def _counted(count: float, end: float, stride: float | None) -> Array:
    if count != int(count) or not 2 <= count <= MOST_SNAPSHOTS:
        raise InputError(f"expected a count from 2 to {MOST_SNAPSHOTS:,}, or a list of times, got {count:g}")
    if stride is None:
        return np.linspace(0, end, int(count))
    steps = round(min(end / stride, 2.0**53))  # the quotient may overflow
    multiples = np.unique(np.linspace(0, steps, int(count)).round())
    digits, exponent = math.frexp(end)  # as may the product
    return np.append(np.ldexp(multiples[:-1] * digits / steps, exponent), end)


def _listed(listed: list[float], end: float, stride: float | None) -> Array:
    rounding = 1e-14 * end  # 3*0.1 is meant to be 0.3
    for i, t in enumerate(listed):
        if not 0 <= t <= end + rounding:
            raise InputError(f"the time {t:g} is not between 0 and the end, {end:g}", i)
        if i and t <= listed[i - 1]:
            raise InputError(f"the times must increase, but {t:g} follows {listed[i - 1]:g}", i)
        _check_multiple(t, stride, i)
    return np.array([0.0, *(t for t in listed if 0 < t < end - rounding), end])


def _check_multiple(t: float, stride: float | None, key: str | int) -> None:
    if stride is None or abs(math.remainder(t, stride)) <= 1e-9 * t:
        return
    below = t // stride
    nearest = " or ".join(f"{multiple * stride:.12g}" for multiple in (below, below + 1) if multiple)
    raise InputError(
        f"{t:.12g} is not a multiple of solver.step, {stride:.12g}, and a step is never shortened; "
        f"use {nearest}, or a step that divides it",
        key,
    )


def method(data: Any, context: Context) -> Method:
    name = data.get("method") if isinstance(data, Mapping) else None
    kind = FiniteVolume if name is None else METHODS[choice(name, METHODS, "method")]
    for option in data if isinstance(data, Mapping) else ():
        if (owners := methods_with(option)) and kind.name not in owners:
            message = f"this is an option of {' and '.join(owners)}, not of {kind.name}; remove it, or change `method`"
            raise InputError(message, option)
    section = schema.validate(schema.solver_section(kind), {} if data is None else data, context)
    return kind(**{option: getattr(section, option) for option in section.model_fields_set - {"method"}})


def methods_with(option: object) -> list[str]:
    return [name for name, kind in METHODS.items() if any(field.name == option for field in fields(kind))]


def _only_one(section: schema.Section, keys: list[str]) -> str:
    given = [key for key in keys if key in section.model_fields_set]
    if len(given) != 1:
        raise InputError(f"give exactly one of {', '.join(keys)}; got {' and '.join(given) or 'none'}")
    return given[0]
