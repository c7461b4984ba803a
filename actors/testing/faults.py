"""What can go wrong in a fake cluster, and the seeded dice that decide when."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Faults:
    """Probabilities. Everything heals after `seconds`, and the run must then finish."""

    seconds: float = 60.0
    # For each write to a connection:
    delay: float = 0.0
    duplicate: float = 0.0
    flip: float = 0.0
    disconnect: float = 0.0
    # For each task:
    residual: float = 0.0
    out_of_memory: float = 0.0
    straggle: float = 0.0
    # For each actor, each second:
    crash: float = 0.0
    partition: float = 0.0
    terminate: float = 0.0

    @classmethod
    def drawn(cls, seed: int) -> "Faults":
        """Some kinds often, some rarely and some never: a mix hides fewer bugs than all at once."""
        dice = random.Random(f"faults {seed}")
        rates = {
            field.name: getattr(_HARSHEST, field.name) * dice.choice((0, 0.2, 1, 1))
            for field in fields(cls)[1:]
        }
        return cls(dice.uniform(10, 60), **rates)


_HARSHEST = Faults(
    delay=0.05,
    duplicate=0.05,
    flip=0.006,
    disconnect=0.006,
    residual=0.06,
    out_of_memory=0.03,
    straggle=0.03,
    crash=0.04,
    partition=0.02,
    terminate=0.01,
)


class Dice(random.Random):
    def __init__(self, seed: int, faults: Faults) -> None:
        super().__init__(seed)
        self.faults = faults
        self.injected: Counter[str] = Counter()

    def strikes(self, fault: str, detail: str = "") -> bool:
        if self.random() >= getattr(self.faults, fault):
            return False
        if asyncio.get_running_loop().time() >= self.faults.seconds:
            return False
        self.injected[f"{fault} {detail}".strip()] += 1
        return True
