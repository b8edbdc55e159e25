#!/usr/bin/env python3
"""Time wgf beside its peers at equal accuracy, and print the tables of docs/benchmarks.md.

    pip install ".[benchmark]"
    python scripts/benchmark.py [NAME ...]

A time is the best of five warm runs, or of as many as fit in ten seconds. Run nothing else meanwhile.
"""

import argparse

from races import equations, finite_volume, jko, particles, scaling, spectral, sweep
from races.race import HEADER, report

RACES = {**finite_volume.RACES, **spectral.RACES, **jko.RACES, **particles.RACES, **equations.RACES}
MEASURES = {**scaling.MEASURES, **jko.MEASURES, **sweep.MEASURES}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(RACES | MEASURES)}; default all")
    parser.add_argument("--skip", action="append", default=[], metavar="PEER", help="leave out a peer, such as FiPy")
    arguments = parser.parse_args()
    names = arguments.names or [*RACES, *MEASURES]
    if unknown := set(names) - {*RACES, *MEASURES}:
        parser.error(f"no race or measure is called {', '.join(unknown)}; see --help")

    print(HEADER)
    won = [report(name, RACES[name](), arguments.skip) for name in names if name in RACES]
    print("\n| Measure | Result |\n|---|---|")
    for name in filter(MEASURES.__contains__, names):
        for row in MEASURES[name]():
            print("| {} | {} |".format(*row), flush=True)
    return int(not all(won))


if __name__ == "__main__":
    raise SystemExit(main())
