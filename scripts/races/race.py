"""One problem, solved by wgf and by its peers, and the rule that decides who counts."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import TypeVar

from wgf.numerics.arrays import Array

Outcome = TypeVar("Outcome")
Work = Callable[[], Array]

HEADER = "| Race | Solver | Seconds | Error | wgf's lead |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Race:
    ours: Work
    peers: dict[str, Callable[[], Work]]  # each sets itself up, off the clock, and returns the work to time
    error: Callable[[Array], float]
    accuracy: float  # a result with a larger error does not count
    goal: float  # the lead over the fastest peer
    stated: dict[str, float] = field(default_factory=dict)  # the seconds to `accuracy` of peers that are not run


def best_time(work: Callable[[], Outcome]) -> tuple[float, Outcome]:
    times: list[float] = []
    while len(times) < 5 and sum(times) < 10:
        start = time.perf_counter()
        outcome = work()
        times.append(time.perf_counter() - start)
    return min(times), outcome


def report(name: str, race: Race, skipped: Collection[str]) -> bool:
    """Print the rows of one race, and say whether wgf met its goal."""
    race.ours()
    ours, outcome = best_time(race.ours)
    print(f"| `{name}` | wgf | {ours:.3g} | {race.error(outcome):.1e} | goal {race.goal:g}x |", flush=True)
    won = race.error(outcome) <= race.accuracy
    for peer, prepare in race.peers.items():
        if peer in skipped:
            continue
        try:
            seconds, outcome = best_time(prepare())
        except ModuleNotFoundError as missing:
            print(f"| | {peer} | not run: {missing} | | |", flush=True)
            continue
        counts = race.error(outcome) <= race.accuracy
        lead = f"{seconds / ours:.1f}x" if counts else "misses the accuracy"
        print(f"| | {peer} | {seconds:.3g} | {race.error(outcome):.1e} | {lead} |", flush=True)
        won &= not counts or seconds / ours >= race.goal
    for peer, seconds in race.stated.items():
        if peer not in skipped:
            print(f"| | {peer} (stated, not run) | {seconds:.3g} | {race.accuracy:.1e} | {seconds / ours:.1f}x |")
            won &= seconds / ours >= race.goal
    return won
