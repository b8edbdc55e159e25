"""Which rungs of a ladder are run, and at what tolerance."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from wgf.errors import InputError, SolverError, WgfError
from wgf.frontend.convergence.ladders import Cells, Ladder, Level
from wgf.frontend.convergence.levels import Levels
from wgf.frontend.convergence.orders import AGREE
from wgf.frontend.convergence.runs import Solution, spelled
from wgf.numerics.arrays import Array

FEWEST = 3  # levels
MOST_FINER, MOST_AT_A_JUMP = 3, 6  # rungs
SAME = 0.25  # the share by which the height of a jump may differ between levels
PATIENCE = 8  # how many cheap runs one may cost that is needed to settle the order
ENOUGH, AIM = 50, 500  # a change between levels over the tolerance
TIGHTEST = {"finite-volume": 1e-10, "jko": 1e-8, "spectral": 1e-11}


class Climb:
    """Coarser levels cost little, so they come first; finer ones follow while they are cheap or needed.

    A level that fails ends the ladder on its side, with a remark. A `count` fixes the number of levels.
    """

    def __init__(self, ladder: Ladder, count: int | None) -> None:
        self.ladder, self.remarks = ladder, list[str]()
        self._count = count
        self._solved: dict[int, Solution] = {}
        self._tolerance = ladder.runs.own.method.tolerance
        self._tightest = TIGHTEST[ladder.runs.own.method.name]
        self._needed = 0 if ladder.order else 1  # finer rungs: what cannot be extrapolated needs a reference

    def check_memory(self) -> None:
        """Of the levels that must be run, before any is."""
        top = max(self._lowest() + (self._count or FEWEST) - 1, 0)
        if level := self._level(top):
            try:
                self.ladder.runs.check_memory(level.setting)
            except InputError as error:
                raise InputError(f"{error.message}, or fewer levels" if top else error.message, *error.key) from None

    def run(self) -> Levels:
        rung = self._lowest()
        while self._level(rung) and (rung <= 0 or self._wants(rung)):
            try:
                self._add(rung)
            except WgfError as error:
                if rung == 0 or (rung > 0 and len(self._solved) < 2):
                    error.add_note(f"This was on the level with {self._named(rung)}.")
                    raise
                self.remarks.append(f"The level with {self._named(rung)} is left out: {str(error).rstrip('.')}.")
                if rung > 0:
                    break
                self._solved.clear()
            rung += 1
        if len(self._solved) < 2:
            raise SolverError(f"no second level of the {self.ladder.option} could be run. {' '.join(self.remarks)}")
        return self._levels()

    def _level(self, rung: int) -> Level | None:
        with suppress(InputError):
            return self.ladder.level(rung)
        return None

    def _named(self, rung: int) -> str:
        level = self._level(rung)
        return f"{self.ladder.option} {spelled(level and level.value)}"

    def _lowest(self) -> int:
        most = self.ladder.coarser if self._count is None else min(2, self._count - 1 - self._needed)
        return next((rung for rung in range(-most, 0) if self._level(rung)), 0)

    def _levels(self) -> Levels:
        levels = [level for rung in self._solved if (level := self._level(rung))]
        return Levels(self.ladder, levels, list(self._solved.values()), -min(self._solved))

    def _wants(self, rung: int) -> bool:
        if len(self._solved) < (self._count or FEWEST):
            return True
        if self._count or not self.ladder.order:
            return not self._count and rung <= self.ladder.finer
        level, levels = self._level(rung), self._levels()
        # A jump acts as if it lay on the nearest face, which may be the same for several levels and feign an order.
        sharpening = _sharpening(levels) if isinstance(self.ladder, Cells) else np.zeros(1)
        jumps, smooth = (abs(sharpening - 1) < SAME).any(), (sharpening < 1 - SAME).all()
        if not level or rung > (MOST_AT_A_JUMP if jumps else MOST_FINER) or levels.drowned[-1]:
            return False
        work = self.ladder.work(level)
        if rung <= self.ladder.finer and work <= 1:
            return True
        if levels.settled and abs(levels.orders[-1] - self.ladder.order) < AGREE and smooth:
            return False
        return work <= (PATIENCE if rung == 1 else PATIENCE / 2)

    def _add(self, rung: int) -> None:
        """Run a rung. It and the one before are run again until their tolerance is far below their distance."""
        self._solved[rung] = self._solve(rung)
        while rung - 1 in self._solved and not self.ladder.holds_tolerance:
            coarse, fine = self._solved[rung - 1], self._solved[rung]
            change = coarse.distance(fine.on(coarse.grid)) / fine.mass
            self._tolerance = min(self._tolerance, max(float(f"{change / AIM:.0e}"), self._tightest))
            enough = max(change / ENOUGH, self._tolerance)
            loose = [k for k in (rung - 1, rung) if self._solved[k].setting.method.tolerance > enough]
            if not loose:
                break
            self._solved.update({k: self._solve(k) for k in loose})

    def _solve(self, rung: int) -> Solution:
        level, runs = self._level(rung), self.ladder.runs
        assert level
        runs.check_memory(setting := level.setting)
        if not self.ladder.holds_tolerance and self._tolerance < setting.method.tolerance:
            try:
                return runs.solve(setting._replace(method=replace(setting.method, tolerance=self._tolerance)))
            except SolverError:  # the method cannot meet it here
                self._tolerance = self._tightest = setting.method.tolerance
        return runs.solve(setting)


def _sharpening(levels: Levels) -> Array:
    """The growth of the largest difference between neighbours at the last level, at the start and at the end.

    It is 1/2 for a smooth density, 1 at a jump, and about 2 or more at a point mass.
    """
    coarse, fine = (np.array(solution.jumps) for solution in levels.solutions[-2:])
    return np.divide(fine, coarse, out=np.zeros(2), where=coarse > 0)
