"""Particles: the same flow, followed by samples."""

import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Self

from wgf.errors import InputError, Key
from wgf.methods.base import Event, Method, Snapshot
from wgf.numerics.arrays import Array
from wgf.problem.checks import choice, positive
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem
from wgf.problem.reduction import Reduction
from wgf.problem.relaxation import Relaxation
from wgf.problem.sde import SDE
from wgf.problem.terms import Power

SAMPLERS = ("langevin", "mala", "probability-flow", "blob")


class _Drawn(int):
    """A seed that the user did not give."""


@dataclass(frozen=True)
class Particles(Method):
    """`count` samples whose law follows the flow; the density is their histogram.

    `sampler` is `langevin` (the default for linear diffusion), `mala`, `probability-flow` or `blob` (the default
    otherwise). The default `step` keeps its bias below the sampling noise. Without a `seed` one is drawn, and recorded.
    """

    name: ClassVar[str] = "particles"
    lacks: ClassVar[frozenset[str]] = frozenset({"fisher-rao", "no diffusion", "steady"})
    diagnoses: ClassVar[bool] = True  # or else a snapshot has only the particles, their histogram and their exits
    sampler: str | None = None
    count: int = 100_000
    step: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        checked = {
            "sampler": None if self.sampler is None else choice(self.sampler, SAMPLERS, "sampler"),
            "count": _whole(self.count, 1, "count"),
            "step": None if self.step is None else positive(self.step, "step"),
            "seed": _Drawn(secrets.randbelow(2**32)) if self.seed is None else _whole(self.seed, 0, "seed"),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def sampler_for(self, problem: Problem | Relaxation) -> str:
        misfits = _misfits(problem)
        if self.sampler in misfits:
            able = " or ".join(name for name in SAMPLERS if name not in misfits)
            raise InputError(f"{self.sampler} {misfits[self.sampler]}; use {able}", "solver", "sampler")
        return self.sampler or ("blob" if "langevin" in misfits else "langevin")

    def choices(self, problem: Problem) -> dict[str, Any]:
        return {"sampler": self.sampler_for(problem), "seed": int(self.seed or 0)}

    def continuing(self, solver: Mapping[str, Any]) -> Self:
        return replace(self, seed=solver.get("seed")) if isinstance(self.seed, _Drawn) else self

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"seed": int(self.seed or 0)}

    def bulk(self, grid: Grid) -> tuple[str, str, Key]:
        return (f"{self.count:,}", "particles", ("solver", "count")) if self.count > grid.size else super().bulk(grid)

    def memory(self, grid: Grid) -> int:
        return 8 * ((grid.ndim * (1 + grid.absorbing) + 3) * self.count + 60 * grid.size)

    def snapshot_bytes(self, grid: Grid) -> int:
        return 8 * (grid.size + (grid.ndim + grid.absorbing) * self.count)

    def relax(self, problem: Relaxation, times: Array, since: Snapshot | None = None) -> Iterator[Event]:
        return self.follow(problem, times, since)

    def follow(self, problem: Problem | Relaxation, times: Array, since: Snapshot | None = None) -> Iterator[Event]:
        from wgf.methods.particles.cloud import run

        self.sampler_for(problem)  # which refuses a misfit at once
        return run(self, problem, times, since)


def _misfits(problem: Problem | Relaxation) -> dict[str, str]:
    """The samplers that cannot follow the flow, and why."""
    if isinstance(problem, Relaxation):
        reason = f"follows only reverse-kl, not {problem.energy.label}"
        return {} if problem.energy.divergence.linear else {"langevin": reason, "mala": reason}
    if reduction := Reduction.of(problem):
        return _misfits(reduction.relaxation)
    law, grid = problem.law, problem.grid
    misfits = {"mala": "follows only reverse-kl, or entropy with a fixed potential, in a plain closed box"}
    if not isinstance(law, SDE) and (
        law.term(Power) or (problem.divergence and not problem.divergence.divergence.linear)
    ):
        misfits["langevin"] = "follows only linear diffusion"
    else:
        misfits["blob"] = "estimates the density for nonlinear diffusion, of which this flow has none"
    may_circulate = grid.ndim > 1 or grid.axes[0].periodic
    if problem.features & {"absorbing", "obstacle"} or (may_circulate and problem.features & {"sde", "mobility"}):
        misfits["probability-flow"] = "follows only a velocity that is a gradient, in a closed box without an obstacle"
    return misfits


def _whole(value: object, least: int, key: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**63:
        raise InputError(f"expected a whole number from {least} up, got {value!r}", key)
    return int(value)
