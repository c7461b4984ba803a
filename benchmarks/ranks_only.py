"""Compare the two routes for the sphere, on one thread and without saving.

Prints the CPU seconds of the filtrations that both sweep, and of the others by each route.
"""

import argparse
import copy
import time

from steenrod.cpu.backend import CpuBackend
from steenrod.either import windows_for
from steenrod.grading import Box
from steenrod.modules.lookup import load_module
from steenrod.resolution.finished import InMemory
from steenrod.resolution.ranks_engine import RanksEngine
from steenrod.resolution.rule import RULE
from steenrod.resolution.skipping import SWEPT, ideals_for

SPHERE = load_module("S_2")


def resolve(box: Box, ideals: list[str], filtrations: range, finished: InMemory) -> list[int]:
    """Resolve some filtrations, print how long that took, and return their ranks."""
    engine, ranks = RanksEngine(SPHERE, box, finished, CpuBackend(1), ideals), []
    began = time.process_time()
    for window in windows_for(SPHERE, box, lambda s, t: s not in filtrations, RULE, ideals):
        for t, differentials in engine.resolve_window(window).items():
            finished.add(window.s, t, differentials)
            ranks.append(len(differentials))
    route = "without" if ideals[filtrations[0]] else "with"
    seconds = time.process_time() - began
    print(f"s = {filtrations[0]} to {filtrations[-1]}, {route} sweeps: {seconds:.1f} s")
    return ranks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stem", type=int, default=200)
    box, finished = Box.checked(parser.parse_args().stem), InMemory()
    ideals = ideals_for(SPHERE, box)
    first = ideals.count(SWEPT)
    resolve(box, ideals, range(first), finished)
    upper = range(first, len(ideals))
    ranks = resolve(box, ideals, upper, copy.deepcopy(finished))
    if resolve(box, [SWEPT] * len(ideals), upper, finished) != ranks:
        raise SystemExit("the two routes give different ranks")


if __name__ == "__main__":
    main()
