"""Made-up pages, and a browser to show them in."""

import random
import shutil
from contextlib import contextmanager

from steenrod.charts.page import Page, target_of

HOSTILE = r"</script><img src=x onerror=alert(1)> \input{x} $_^&%#~ @data@ η∧é 北"


def small_page(title="small"):
    """d2 b = x + y kills one class of (1, 2), and is unknown on (3, 0). (3, 2) is not computed."""
    ranks = {(n, s): 0 for n in range(4) for s in range(3) if (n, s) != (3, 2)}
    ranks |= {(2, 0): 2, (1, 1): 1, (1, 2): 2, (2, 2): 1, (3, 0): 1}
    maps = {"h0": {(1, 1): [0b10]}, "h1": {(1, 1): [1]}, "d2": {(2, 0): [0, 0b11]}}
    names = {(2, 0): ["a", "b"], (1, 2): ["x", "y"], (1, 1): ["h1^2 c0"], (3, 0): [None]}
    subalgebras = dict.fromkeys(ranks, "A(1)")
    return Page(
        title, range(4), range(3), 0, ranks, maps, names, subalgebras, dict.fromkeys(ranks, 0)
    )


def huge_page(classes=250_000):
    """The shape of the sphere to stem 400, with half-full matrices: more lines than it has."""
    generator = random.Random(1)
    grid = [(n, s) for n in range(401) for s in range(203)]
    weights = [max(n - 2 * s, 0) ** 2 * min(s, 22) ** 2 for n, s in grid]
    ranks = dict.fromkeys(grid, 0)
    for cell in generator.choices(grid, weights, k=classes):
        ranks[cell] += 1
    maps = {
        kind: {
            cell: [generator.getrandbits(ranks[target_of(kind, cell)]) for _ in range(rank)]
            for cell, rank in ranks.items()
            if rank and ranks.get(target_of(kind, cell))
        }
        for kind in ("h0", "h1", "h2")
    }
    return Page("made up", range(401), range(203), 0, ranks, maps)


def find_chromium():
    return next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )


@contextmanager
def headless_chromium():
    from playwright.sync_api import sync_playwright

    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=flags)
        yield browser
        browser.close()
