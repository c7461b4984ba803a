"""Saves for tests, filled by the naive resolver so that nothing has to be compiled."""

from functools import cache

from steenrod.grading import Bidegree, Box
from steenrod.modules.lookup import load_module
from steenrod.save.index import Census
from steenrod.save.writer import SaveWriter
from tests import naive


@cache
def oracle(name, stem, max_s=None, over=None):
    """The module, the box and the naive resolution. Shared between tests: do not change them."""
    module = load_module(name, over)
    box = Box.checked(stem, max_s, module.bottom)
    return module, box, naive.of_module(module, box.stem, box.max_s)


def bidegrees(box, bottom=0):
    return [Bidegree(s, t) for s in range(box.max_s + 1) for t in box.degrees(s, bottom)]


def fill(save, resolution, box):
    """Add what the save lacks of the box."""
    finished = resolution.finished()
    for s, t in list(save.missing(box)):
        census = Census("A(1)" if t > 3 * s else "trivial", t, 0.25, "here", "naive")
        save.add(s, t, finished.differentials(s, t), census)


def naive_save(directory, name="S_2", stem=20, max_s=None, over=None):
    module, box, resolution = oracle(name, stem, max_s, over)
    with SaveWriter.start(directory, module, box) as save:
        fill(save, resolution, box)
    return directory


def flip(path, offset, mask=1):
    content = bytearray(path.read_bytes())
    content[offset] ^= mask
    path.write_bytes(content)


def contents(directory):
    """Every file but the lock, which says who wrote last."""
    return {p.name: p.read_bytes() for p in directory.iterdir() if p.name != "writer.lock"}
