"""Particles: the same flow, followed by samples."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

from wgf.errors import InputError
from wgf.methods.base import Event, Method
from wgf.problem.arrays import Array
from wgf.problem.checks import choice, positive
from wgf.problem.grid import Grid
from wgf.problem.problem import Problem
from wgf.problem.reduction import Reduction
from wgf.problem.relaxation import Relaxation

LINEAR_ONLY = ("langevin", "mala")
FOR_ANY = ("probability-flow", "blob")


@dataclass(frozen=True)
class Particles(Method):
    """`count` samples whose law follows the flow; the density is their histogram.

    `sampler` is `langevin` (the default for reverse KL), `mala`, `probability-flow` or `blob` (the default otherwise).
    The default `step` keeps its bias below the sampling noise. Without a `seed` one is drawn, and recorded.
    """

    name: ClassVar[str] = "particles"
    sampler: str | None = None
    count: int = 100_000
    step: float | None = None
    seed: int | None = None

    def __post_init__(self) -> None:
        checked = {
            "sampler": None if self.sampler is None else choice(self.sampler, LINEAR_ONLY + FOR_ANY, "sampler"),
            "count": _whole(self.count, 1, "count"),
            "step": None if self.step is None else positive(self.step, "step"),
            "seed": secrets.randbelow(2**32) if self.seed is None else _whole(self.seed, 0, "seed"),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def sampler_for(self, problem: Problem | Relaxation) -> str:
        if isinstance(problem, Problem):
            reduction = Reduction.of(problem)
            assert reduction
            problem = reduction.relaxation
        linear = problem.energy.divergence.linear
        if self.sampler in LINEAR_ONLY and not linear:
            raise InputError(
                f"{self.sampler} follows only reverse-kl, not {problem.energy.label}; use {' or '.join(FOR_ANY)}",
                "solver",
                "sampler",
            )
        return self.sampler or ("langevin" if linear else "blob")

    def memory(self, grid: Grid) -> int:
        return 8 * ((grid.ndim + 3) * self.count + 60 * grid.size)

    def snapshot_bytes(self, grid: Grid) -> int:
        return 8 * (grid.size + grid.ndim * self.count)

    def relax(self, problem: Relaxation, times: Array) -> Iterator[Event]:
        from wgf.methods.particles.cloud import follow

        return follow(problem, times, self.sampler_for(problem), self.count, self.step, self.seed or 0)


def _whole(value: object, least: int, key: str) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) < 2**63:
        raise InputError(f"expected a whole number from {least} up, got {value!r}", key)
    return int(value)
