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
from typing import Annotated, Any, ClassVar, Literal, TypeVar, get_args, get_type_hints

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    WrapValidator,
    create_model,
    model_validator,
)

from wgf.errors import InputError
from wgf.frontend.experiment.values import (
    Cells,
    Context,
    Data,
    Ends,
    Function,
    Functions,
    Geometry,
    Mass,
    Matrix,
    Parameters,
    Real,
    Reals,
    Switch,
    Tables,
    Walls,
    Whole,
    Wholes,
    offering,
)
from wgf.methods import METHODS, FiniteVolume
from wgf.methods.base import Method
from wgf.problem.checks import canonical, suggestion
from wgf.problem.densities import Density
from wgf.problem.divergences import NAMED
from wgf.problem.files import PICTURES, RUNS, TEXT
from wgf.problem.sde import CONVENTIONS


def key(description: str, default: Any = ...) -> Any:
    """A key of a section, with the help that an editor shows for it. Without a default it is required."""
    return Field(default, description=description)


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
    x: Ends = key("The two ends of the x axis, such as [-5, 5].")
    y: Ends = key("The two ends of the y axis. Leave it out for 1D.", None)
    cells: Cells = key("The number of cells: one count, or one for each axis.")
    boundary: Walls = key("For all walls, by axis, or by side: {x: [absorbing, no-flux], y: periodic}.", "no-flux")
    obstacle: Function = key("A condition, such as x^2 + y^2 < 1. No mass enters where it is true.", None)


class GaussianSection(Section):
    example = "{mean: 0, cov: 1}"
    mean: Reals = key("A number in 1D, [x, y] in 2D.")
    cov: Matrix = key("A variance, one variance for each axis, or a matrix.")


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
    density: Annotated[Function, WrapValidator(_density_or_formula)] = key(
        "Proportional to this formula, or the word uniform.", None
    )
    potential: Function = key("Proportional to exp(-formula).", None)
    gaussian: GaussianSection | None = key("A Gaussian, by its mean and covariance.", None)
    mixture: "list[PartSection] | None" = key("A list of densities, each with a weight.", None)
    point: Reals = key("A point mass: a number in 1D, [x, y] in 2D.", None)
    file: Data = key("The path of values in a .npy or .csv, of a run's .h5, or of a picture.", None)
    samples: Data = key("The path of points in a .npy or .csv, for a kernel density estimate.", None)


class PartSection(DensitySection):
    example = "{weight: 0.3, gaussian: {mean: 0, cov: 1}}"
    weight: Real | None = key("The part's share. Give one to every part, or to none for equal parts.", None)


def _bare_density(value: Any, section: Any) -> DensitySection:
    """A formula by itself stands for {density: formula}."""
    if isinstance(value, Mapping | list):
        return section(value)
    try:
        return section({"density": value})
    except ValidationError as failure:
        error = _input_error(failure)
        raise InputError(error.message) from None


AnyDensity = Annotated[DensitySection, WrapValidator(_bare_density, DensitySection | float | str | Literal["uniform"])]


class GeneratorSection(Section):
    """A divergence that has no name of its own."""

    example = "{alpha: 0.5} or {f: 'r*log(r)'}, or a name such as hellinger"
    alpha: Real | None = key("The alpha-divergence: reverse KL at 1, forward KL at 0.", None)
    f: Function = key("A convex formula in r = p/q, such as r*log(r).", None)


def _name_or_generator(value: Any, generator: Any) -> Any:
    return value if isinstance(value, str) or callable(value) else generator(value)


AnyDivergence = Annotated[
    GeneratorSection, WrapValidator(_name_or_generator, Annotated[str, offering(NAMED)] | GeneratorSection)
]


class PowerSection(Section):
    example = "{m: 2, weight: 1}"
    m: Real = key("The exponent: above 0, and not 1.")
    weight: Real = key("Multiplies the term.", 1.0)


class EnergySection(Section):
    example = "{divergence: hellinger, target: 'exp(-x^2)'}"
    divergence: AnyDivergence = key("D_f(p‖q) = ∫ q f(p/q): a name, {alpha: a} or {f: formula}.", "reverse-kl")
    target: AnyDensity | None = key("The density p of the divergence.", None)
    weight: Real = key("Multiplies the divergence.", 1.0)
    normalize: Switch = key("Divide by f''(1), so that all divergences have one speed near the target.", False)
    entropy: Real | None = key("D in the term D ∫ q log q, which gives the diffusion D Δq.", None)
    power: PowerSection | None = key("The term weight ∫ q^m / (m - 1), as in a porous medium.", None)
    potential: Function = key("V in the term ∫ V q; it may use t.", None)
    interaction: Function = key("An even W in ½ ∬ W(x - x') q q'; x and y are the offset, r its length.", None)


class SDESection(Section):
    example = "{drift: '-x', diffusion: 0.5}"
    drift: Functions = key("b, which may use x, y and t: one formula in 1D, [b_x, b_y] in 2D.")
    diffusion: Functions = key("D, which may use x, y and t: one formula, or one for each axis.")
    convention: Annotated[str, offering(CONVENTIONS)] | None = key("Required if D depends on position.", None)


class TimeSection(Section):
    example = "{end: 2, snapshots: 11}, or the word steady"
    end: Real | None = key("When to stop; by default the last listed time.", None)
    snapshots: Reals = key("A count of evenly spaced times, or a list of times. 0 and the end are stored.", 11)


def _bare_times(value: Any, section: Any) -> Any:
    """A list by itself stands for {snapshots: list}."""
    if isinstance(value, str) and canonical(value) == "steady":
        return "steady"
    return section({"snapshots": value} if isinstance(value, list | tuple | range | np.ndarray) else value)


AnyTime = Annotated[
    TimeSection, WrapValidator(_bare_times, TimeSection | list[Real] | Annotated[str, offering(["steady"])])
]


class ExperimentSection(Section):
    example = "the experiments that `wgf examples` prints"
    parameters: Parameters = key("Numbers that every formula may use, such as {a: 3}.", None)
    tables: Tables = key("Functions from files: {U: pmf.csv} defines U(x) or U(x, y) for every formula.", None)
    domain: DomainSection = key("The box, its cells and its walls.")
    energy: EnergySection | None = key("F[q], the sum of the terms given; dq/dt = div(q grad δF/δq).", None)
    sde: SDESection | None = key("In place of energy: the density of dX = b dt + √(2D) dW.", None)
    initial: AnyDensity = key("The density q at time 0: a formula, uniform, or a form such as {gaussian: ...}.")
    time: AnyTime = key("{end: 2, snapshots: 11}, a list of times, or steady for the steady state.")
    mass: Mass = key("The mass of initial and target, 1 by default; as-given keeps the initial integral.", None)
    mobility: Function = key("M > 0 in dq/dt = div(M q grad δF/δq); it may use x and y.", None)
    geometry: Geometry = key("The metric of the descent, or weights: {wasserstein: 1, fisher-rao: 0.5}.", "wasserstein")
    solver: Any = key("The method and its options, all of which have defaults.", None)


class SolverSection(Section):
    example = "{method: finite-volume}"
    method: Annotated[str, offering(METHODS)] = key("How to follow the flow.", FiniteVolume.name)


_OPTIONS = {
    ("finite-volume", "tolerance"): "The L1 error that time stepping may leave in any snapshot.",
    ("spectral", "tolerance"): "The L1 error of any snapshot, for space and time together.",
    ("spectral", "modes"): "One count, or one for each axis; by default as many as the tolerance needs.",
    ("jko", "step"): "τ, which is never shortened; by default about a hundredth of the end.",
    ("jko", "order"): "1 for the JKO scheme itself, or 2.",
    ("jko", "tolerance"): "The largest L1 residual of each minimisation.",
    ("particles", "sampler"): "By default langevin where diffusion is linear, else blob.",
    ("particles", "count"): "The number of particles.",
    ("particles", "step"): "The time step; by default its bias stays below the sampling noise.",
    ("particles", "seed"): "Fixes the outcome; by default one is drawn, and recorded.",
}


@cache
def solver_section(method: type[Method]) -> type[SolverSection]:
    """The keys of `solver` for one method, which are the fields of its class."""
    kinds = get_type_hints(method)
    options: dict[str, Any] = {
        f.name: (_option(kinds[f.name]), key(_OPTIONS.get((method.name, f.name), ""), f.default))
        for f in dataclasses.fields(method)
    }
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
    except UnicodeEncodeError as failure:  # pydantic cannot report a fault whose key holds an undecoded byte
        raise InputError(f"{failure.object!a:.60} is not UTF-8 text; type the key again") from None


def _input_error(failure: ValidationError) -> InputError:
    first = failure.errors(include_url=False)[0]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(cause.message, *first["loc"], *cause.key)
    expected = {"bool": "true or false", "list": "a list", "string": "a word"}.get(first["type"].partition("_")[0])
    message = f"expected {expected}" if expected else first["msg"]
    return InputError(f"{message}, got {first['input']!r:.60}", *first["loc"])
