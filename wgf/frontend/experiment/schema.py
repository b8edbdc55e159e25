"""The keys of an experiment and the kind of value that each takes.

Whether a value makes sense (a variance above 0, a known divergence) is checked by the object that it goes to, so that
a file and a Python call get the same message.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from operator import or_
from os import PathLike
from types import UnionType
from typing import Annotated, Any, ClassVar, TypeVar, get_args, get_type_hints

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    WrapValidator,
    create_model,
    model_validator,
)

from wgf.errors import InputError
from wgf.frontend.experiment.values import (
    Context,
    Data,
    Function,
    Functions,
    Geometry,
    Mass,
    Matrix,
    Real,
    Reals,
    Walls,
    Whole,
    Wholes,
)
from wgf.methods import FiniteVolume
from wgf.methods.base import Method
from wgf.problem.checks import canonical, suggestion
from wgf.problem.densities import Density
from wgf.problem.files import PICTURES, RUNS, TEXT


class Section(BaseModel):
    """A mapping with fixed keys. A key with no value counts as left out, unless that would choose a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
    example: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            raise InputError(
                f"expected keys such as {cls.example}, got {'nothing' if data is None else repr(data):.60}"
            )
        fields = cls.model_fields
        for name in data:
            if name not in fields:
                raise InputError(f"this key is not known. {_hint(str(name))}{suggestion(str(name), fields)}", str(name))
        given = {name: value for name, value in data.items() if value is not None}
        for name, field in fields.items():
            if name not in given and field.is_required():
                raise InputError(f"the key '{name}' is missing; add it, as in {cls.example}")
            if name in data and name not in given and field.default is not None:
                raise InputError(f"there is no value; give one, or leave the key out for {field.default!r}", name)
        return given


def _hint(name: str) -> str:
    if ":" in name or "=" in name:
        return "Put a colon and a space after a key. "
    if name.isdecimal():
        return "Write decimals with a point, as in 0.5. "
    return "A constant density is `uniform` alone, or `density: uniform` in a mixture. " if name == "uniform" else ""


class DomainSection(Section):
    example = "{x: [-5, 5], cells: 256}"
    x: Reals
    y: Reals = None
    cells: Wholes
    boundary: Walls = "no-flux"
    obstacle: Function = None


class GaussianSection(Section):
    example = "{mean: 0, cov: 1}"
    mean: Reals
    cov: Matrix


def _density_or_formula(value: Any, formula: Any) -> Any:
    if isinstance(value, Density | PathLike) or (isinstance(value, str) and canonical(value) == "uniform"):
        return value
    if isinstance(value, str) and value.lower().endswith((".npy", *TEXT, *RUNS, *PICTURES)):
        raise InputError(f"to read a file, write {{file: {value}}}")
    if isinstance(value, str) and canonical(value) in ("gaussian", "normal"):
        raise InputError("give its mean and variance, as in {gaussian: {mean: 0, cov: 1}}")
    return formula(value)


class DensitySection(Section):
    """Exactly one of these keys is given."""

    example = "{gaussian: {mean: 0, cov: 1}}"
    density: Annotated[Function, WrapValidator(_density_or_formula)] = None
    potential: Function = None
    gaussian: GaussianSection | None = None
    mixture: "list[PartSection] | None" = None
    point: Reals = None
    file: Data = None
    samples: Data = None


class PartSection(DensitySection):
    example = "{weight: 0.3, gaussian: {mean: 0, cov: 1}}"
    weight: Real | None = None


def _bare_density(value: Any, section: Any) -> DensitySection:
    """A formula by itself stands for {density: formula}."""
    if isinstance(value, Mapping | list):
        return section(value)
    try:
        return section({"density": value})
    except ValidationError as failure:
        error = _input_error(failure)
        raise InputError(error.message) from None


AnyDensity = Annotated[DensitySection, WrapValidator(_bare_density)]


class GeneratorSection(Section):
    """A divergence that has no name of its own."""

    example = "{alpha: 0.5} or {f: 'r*log(r)'}, or a name such as hellinger"
    alpha: Real | None = None
    f: Function = None


def _name_or_generator(value: Any, generator: Any) -> Any:
    return value if isinstance(value, str) or callable(value) else generator(value)


class PowerSection(Section):
    example = "{m: 2, weight: 1}"
    m: Real
    weight: Real = 1.0


class EnergySection(Section):
    example = "{divergence: hellinger, target: 'exp(-x^2)'}"
    divergence: Annotated[GeneratorSection, WrapValidator(_name_or_generator)] = "reverse-kl"  # type: ignore[assignment]
    target: AnyDensity | None = None
    weight: Real = 1.0
    normalize: bool = False
    entropy: Real | None = None
    power: PowerSection | None = None
    potential: Function = None
    interaction: Function = None


class SDESection(Section):
    example = "{drift: '-x', diffusion: 0.5}"
    drift: Functions
    diffusion: Functions
    convention: str | None = None


class TimeSection(Section):
    example = "{end: 2, snapshots: 11}, or the word steady"
    end: Real | None = None
    snapshots: Reals = 11


def _bare_times(value: Any, section: Any) -> Any:
    """A list by itself stands for {snapshots: list}."""
    if isinstance(value, str) and canonical(value) == "steady":
        return "steady"
    return section({"snapshots": value} if isinstance(value, list | tuple | range | np.ndarray) else value)


class ExperimentSection(Section):
    example = "the experiments that `wgf examples` prints"
    parameters: Any = None
    tables: Any = None
    domain: DomainSection
    energy: EnergySection | None = None
    sde: SDESection | None = None
    initial: AnyDensity
    time: Annotated[TimeSection, WrapValidator(_bare_times)]
    mass: Mass = None
    mobility: Function = None
    geometry: Geometry = "wasserstein"
    solver: Any = None


class SolverSection(Section):
    example = "{method: finite-volume}"
    method: str = FiniteVolume.name


@cache
def solver_section(method: type[Method]) -> type[SolverSection]:
    """The keys of `solver` for one method, which are the fields of its class."""
    kinds = get_type_hints(method)
    options: dict[str, Any] = {f.name: (_option(kinds[f.name]), f.default) for f in dataclasses.fields(method)}
    return create_model(f"{method.__name__}Section", __base__=SolverSection, **options)


def _option(kind: Any) -> Any:
    if kind == int | Sequence[int] | None:
        return Wholes | None
    if isinstance(kind, UnionType):
        return reduce(or_, map(_option, get_args(kind)))
    return {float: Real, int: Whole}.get(kind, kind)


S = TypeVar("S", bound=Section)


def validate(section: type[S], data: Any, context: Context) -> S:
    try:
        return section.model_validate(data, context=context)
    except ValidationError as failure:
        raise _input_error(failure) from None


def _input_error(failure: ValidationError) -> InputError:
    first = failure.errors(include_url=False)[0]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(cause.message, *first["loc"], *cause.key)
    expected = {"bool": "true or false", "list": "a list", "string": "a word"}.get(first["type"].partition("_")[0])
    message = f"expected {expected}" if expected else first["msg"]
    return InputError(f"{message}, got {first['input']!r:.60}", *first["loc"])
