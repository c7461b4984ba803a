"""The time of each part of `verify --deep`, or of its test of d∘d at a stem that has no save.

    python -m benchmarks.deep_check DIR|STEM ... [--device cuda] [--memory 24G] [--no-exactness]

A stem stands for the sphere with extrapolated ranks and random bits, which are read from memory.
Those are no complex, so nearly every bidegree fails.
"""

import argparse
import time
from collections import Counter
from contextlib import contextmanager

import numpy as np

from actors.api.devices import Gpu, choose_device
from actors.console.sizes import parse_bytes
from benchmarks.kernel_clock import timed
from benchmarks.stem400 import RandomResolution
from steenrod.algebra.profile import STEENROD
from steenrod.checks import soundness
from steenrod.checks.deep import verify_deep
from steenrod.checks.exactness import exactness_faults
from steenrod.checks.functional.check import FunctionalCheck
from steenrod.checks.functional.field import Functional
from steenrod.checks.modp_deep import verify_modp
from steenrod.save.reader import Save


class RepeatedBits(RandomResolution):
    """Every bidegree has the same random bits, so that making them takes no time."""

    def __init__(self, rows, stem):
        super().__init__(rows, stem)
        self._words = (STEENROD.dimensions + 63) >> 6
        self._bits, self.nbytes = np.random.SFC64(0).random_raw(1 << 27), 0

    def differentials(self, s, t):
        ranks = self._ranks[s - 1, : t - s + 1]
        shape = self.rank(s, t), int(ranks @ self._words[len(ranks) : 0 : -1])
        self.nbytes += 8 * shape[0] * shape[1]
        return self._bits[: shape[0] * shape[1]].reshape(shape)


@contextmanager
def phase(device, title):
    """Print the time of the block, and that of each kernel of the test."""
    if isinstance(device, Gpu):
        with timed(device.card, title):
            yield
        return
    kernels, seconds = device.check_kernels, Counter()
    run, began, used = kernels.run, time.perf_counter(), time.process_time()

    def timed_run(step, *arguments):
        start = time.process_time()
        run(step, *arguments)
        seconds[step.name.lower()] += time.process_time() - start

    kernels.run = timed_run
    yield
    del kernels.run
    steps = ", ".join(f"{name} {value:.2f}" for name, value in seconds.most_common())
    wall, used = time.perf_counter() - began, time.process_time() - used
    print(f"  {title}: {wall:.2f} s, {used:.2f} s of CPU: {steps}", flush=True)


def time_save(device, save, exactness):
    with phase(device, "checksums"):
        assert not list(soundness.damage(save))
    with phase(device, "minimality and d∘d"):
        report = verify_deep(save, save.module, save.hull, kernels=device.check_kernels)
    assert not report.problems, report.describe_problems()
    print("\n".join(f"    {line}" for line in report.describe_coverage()))
    if exactness:
        with phase(device, "exactness"):
            assert not list(exactness_faults(save, save.hull, device.backend, lambda _: None))


def time_modp_save(device, save):
    with phase(device, "layout and d∘d"):
        report = verify_modp(save, device.backend)
    assert not report.problems, report.describe_problems()


def time_stem(device, stem):
    ends = {s: stem + s for s in range(2, stem // 2 + 3)}
    finished, functional = (
        RepeatedBits(max(ends) + 1, stem),
        Functional.draw(np.random.default_rng()),
    )
    with phase(device, "d∘d"):
        check = FunctionalCheck(finished, STEENROD, 0, ends)
        failures = len(list(check.failures(functional, device.check_kernels)))
    print(f"    {failures:,} bidegrees fail, and {finished.nbytes / 2**30:.1f} GiB were read")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", metavar="DIR|STEM")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--memory", type=parse_bytes)
    parser.add_argument("--no-exactness", action="store_true")
    given = parser.parse_args()
    for case in given.cases:
        with choose_device(given.device, given.threads, given.memory) as device:
            print(f"{case} on {device.check_kernels.backend.description}")
            if case.isdigit():
                time_stem(device, int(case))
            elif (save := Save(case)).manifest.is_classical:
                time_save(device, save, not given.no_exactness)
            else:
                time_modp_save(device, save)
            print(f"  at most {device.backend.peak_bytes / 2**30:.2f} GiB of buffers", flush=True)


if __name__ == "__main__":
    main()
