"""What a check of d∘d was asked for, and what it found and covered, over any algebra."""

import math
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from steenrod.errors import InputError
from steenrod.grading import Bidegree
from steenrod.save.faults import WrongBidegree

MOST_ROUNDS = 4  # after which a miss is far less likely than a fault of the machine that checks
OnProgress = Callable[[float, float, str], None]
# It yields the bidegrees that fail, and reports the share that is done and the filtration.
RandomTest = Callable[[np.random.Generator, Callable[[float, int], None]], Iterator[Bidegree]]


@dataclass
class DeepReport:
    """It counts the nonzero bidegrees with s >= 1."""

    seed: int
    rounds: int  # of the random test, or 0 if d∘d is computed in full
    problems: list[WrongBidegree] = field(default_factory=list)
    checked: int = 0
    skipped: int = 0  # something that they rest on is missing or malformed
    miss_chance: float = 0.0  # a bound, for any one bidegree where d∘d is not zero

    @classmethod
    def start(cls, full: bool, effort: float, seed: int | None) -> Self:
        if not 0 < effort < math.inf or (seed is not None and seed < 0):
            raise InputError(
                "the effort must be a positive number, and the seed must not be negative"
            )
        rounds = 0 if full else min(math.ceil(effort), MOST_ROUNDS)
        return cls(secrets.randbits(64) if seed is None else seed, rounds)

    def run_rounds(
        self, test: RandomTest, miss_chance: float, on_progress: OnProgress
    ) -> Iterator[Bidegree]:
        """Yield what fails in each round of a test that has this chance of a miss."""
        self.miss_chance = miss_chance**self.rounds
        for number in range(self.rounds):

            def show(share: float, s: int, number: int = number) -> None:
                on_progress(number + share, self.rounds, f"d∘d, s={s}")

            yield from test(np.random.default_rng([number, self.seed]), show)

    def describe_problems(self) -> list[str]:
        return [str(problem) for problem in sorted(self.problems)]

    def describe_coverage(self) -> list[str]:
        covered = f"every coefficient of d∘d in {self.checked:,} bidegrees"
        if self.rounds:
            tests = "a random test" if self.rounds == 1 else f"{self.rounds} random tests"
            lines = [f"{covered}, by {tests} (--seed {self.seed})"]
        else:
            lines = [f"{covered}, in full"]
        if self.miss_chance:
            unit = 10.0 ** math.floor(math.log10(self.miss_chance))
            bound = math.ceil(self.miss_chance / unit) * unit
            lines.append(f"a bidegree where it is not zero passes with chance at most {bound:.0e}")
        if self.skipped:
            lines.append(
                f"not checked: {self.skipped:,} bidegrees that rest on missing or bad ones"
            )
        return lines
