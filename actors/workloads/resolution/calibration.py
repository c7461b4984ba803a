"""The known range, which each new kind of worker must get right before it is given work."""

import hashlib
from typing import TYPE_CHECKING

from steenrod.either import engine_for, load_module, rule_for, windows_for
from steenrod.grading import Box
from steenrod.resolution.finished import InMemory

if TYPE_CHECKING:
    from steenrod.device.backend import Backend

# The range is of the sphere. A test compares the digest with the CPU's answer, and the ranks of
# that answer with those of a naive resolver.
KNOWN_RANGE = Box(36, 12)
KNOWN_DIGEST = "b8c6d332f9a2988ee9940b865c91b640"


def resolve_known_range(backend: "Backend", name: str = "S_2", box: Box = KNOWN_RANGE) -> InMemory:
    sphere, finished = load_module(name), InMemory()
    engine = engine_for(sphere, box, finished, backend)
    for window in windows_for(sphere, box, lambda s, t: False, rule_for(sphere)):
        for t, differentials in engine.resolve_window(window).items():
            finished.add(window.s, t, differentials)
    return finished


def digest_of(finished: InMemory, box: Box = KNOWN_RANGE) -> str:
    """A hash of the ranks and the differentials of the known range."""
    digest = hashlib.sha256()
    for s in range(box.max_s + 1):
        for t in box.degrees(s, 0):
            digest.update(b"%d %d %d " % (s, t, finished.rank(s, t)))
            digest.update(finished.differentials(s, t).astype("<u8").tobytes())
    return digest.hexdigest()[:32]
