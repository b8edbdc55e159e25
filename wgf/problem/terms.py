"""The terms of a free energy, as the user states them, and their sum."""

from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

from wgf.errors import InputError, under
from wgf.problem.checks import finite, positive
from wgf.problem.densities import Potential
from wgf.problem.field import Field, FieldLike

LARGEST_EXPONENT = 50


class Term:
    """One part of an energy. Terms add with `+`, and a `Potential` among them stands for ∫ V q."""

    key: ClassVar[str]

    @property
    def label(self) -> str:
        return self.key

    def integral(self) -> str:
        """The term as text."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """Its keys in the `energy` of an experiment file."""
        raise NotImplementedError

    def __add__(self, other: "EnergyLike") -> "Energy":
        return Energy([self, other])

    def __radd__(self, other: "EnergyLike") -> "Energy":
        return Energy([other, self])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.integral()}>"


class Entropy(Term):
    """D ∫ q log q, which gives the diffusion D Δq."""

    key = "entropy"

    def __init__(self, diffusion: float = 1.0) -> None:
        self.diffusion = finite(diffusion, self.key)
        if self.diffusion < 0:
            raise InputError(f"diffusion cannot run backward; expected a number from 0 up, got {diffusion:g}", self.key)

    def integral(self) -> str:
        return f"{factor(self.diffusion)}∫ q log q"

    def describe(self) -> dict[str, Any]:
        return {self.key: self.diffusion}


class Power(Term):
    """weight ∫ q^m / (m - 1), which gives the diffusion weight Δ(q^m): a porous medium for m > 1."""

    key = "power"

    def __init__(self, m: float, weight: float = 1.0) -> None:
        self.m, self.weight = positive(m, self.key, "m"), positive(weight, self.key, "weight")
        if self.m == 1:
            raise InputError("m = 1 is linear diffusion; give it as `entropy`", self.key, "m")
        if not 0.01 <= self.m <= LARGEST_EXPONENT:
            raise InputError(f"expected a number from 0.01 to {LARGEST_EXPONENT}, got {self.m:g}", self.key, "m")

    def integral(self) -> str:
        return f"{factor(self.weight / (self.m - 1))}∫ q^{self.m:g}"

    def describe(self) -> dict[str, Any]:
        return {self.key: {"m": self.m, "weight": self.weight}}


class Confinement(Term):
    """∫ V q, which is what a `Potential` stands for in an energy. V may depend on t."""

    key = "potential"

    def __init__(self, potential: Potential) -> None:
        self.field = potential.field

    def integral(self) -> str:
        return f"∫ ({self.field.describe()}) q"

    def describe(self) -> dict[str, Any]:
        return {self.key: self.field.describe()}


class Interaction(Term):
    """½ ∬ W(x - x') q(x) q(x'): `Interaction("r^2/2 - log(r)")`.

    W is even, and may be singular at 0 if it is integrable. In it x and y are the offset, and r is its length.
    """

    key = "interaction"

    def __init__(self, kernel: FieldLike) -> None:
        with under(self.key):
            self.field = Field(kernel)
            if self.field.tabulated:
                raise InputError("a kernel is needed between the cells too; give a formula or a function, not an array")

    def integral(self) -> str:
        return f"½ ∬ ({self.field.describe()}) q q"

    def describe(self) -> dict[str, Any]:
        return {self.key: self.field.describe()}


Kind = TypeVar("Kind", bound=Term)


class Energy:
    """A sum of terms, at most one of each kind."""

    def __init__(self, parts: Iterable["EnergyLike"]) -> None:
        self.terms: list[Term] = []
        for part in parts:
            if not isinstance(part, Energy | Term | Potential):
                raise InputError(
                    "expected an object such as wgf.FDivergence('hellinger', target=wgf.Gaussian(0, 1)) or "
                    f"wgf.Entropy(1) + wgf.Potential('x^2'), got a {type(part).__name__}"
                )
            part = Confinement(part) if isinstance(part, Potential) else part
            self.terms += part.terms if isinstance(part, Energy) else [part]
        keys = [term.key for term in self.terms]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise InputError(f"there are two terms of the kind '{twice[0]}'; join them into one")

    def term(self, kind: type[Kind]) -> Kind | None:
        return next((term for term in self.terms if isinstance(term, kind)), None)

    @property
    def fields(self) -> list[Field]:
        """Those that may depend on time."""
        return [term.field for term in self.terms if isinstance(term, Confinement)]

    @property
    def label(self) -> str:
        return " + ".join(term.label for term in self.terms)

    def integral(self) -> str:
        return " + ".join(term.integral() for term in self.terms).replace("+ -", "- ")

    def describe(self) -> dict[str, Any]:
        return {key: value for term in self.terms for key, value in term.describe().items()}

    def __add__(self, other: "EnergyLike") -> "Energy":
        return Energy([self, other])

    def __radd__(self, other: "EnergyLike") -> "Energy":
        return Energy([other, self])

    def __repr__(self) -> str:
        return f"<Energy {self.integral()}>"


EnergyLike = Energy | Term | Potential


def factor(number: float) -> str:
    return "" if number == 1 else f"{number:.6g} "
