"""Products and names as they are kept in a save. Reading them does not load Numba.

What is kept is only what took a chain map: a class of the save times the dual of one generator of
the sphere's resolution. That depends on no choice of range or of indecomposables.
"""

import hashlib
import json
import zlib
from collections import defaultdict
from typing import Any

from steenrod.grading import Bidegree, Box
from steenrod.ring.chain_maps import Cocycle
from steenrod.ring.names import standard_name
from steenrod.ring.table import Indecomposable, Table
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter

PRODUCTS, NAMES, VERSION = "products", "names", "1"
LONGEST_NAME = 3  # terms

Product = tuple[Cocycle, Indecomposable, int]


def _read_all(save: Save, store: str) -> list[Any]:
    values = (save.derived(store, VERSION, key) for key in save.derived_keys(store, VERSION))
    return [json.loads(zlib.decompress(value)) for value in values if value is not None]


def _write(save: Save, store: str, content: object, needs: Box) -> None:
    """Nothing is kept in a save that is open only for reading."""
    if isinstance(save, SaveWriter):
        text = json.dumps(content, separators=(",", ":")).encode()
        key = hashlib.sha256(text).hexdigest()[:16]
        if save.derived(store, VERSION, key) is None:
            save.add_derived(store, VERSION, key, zlib.compress(text), needs)


def _basis_key(sphere: Save, factor: Bidegree) -> str:
    """Another resolution of the sphere has other generators, and its products do not carry over."""
    return sphere.digest(Box(factor.n, factor.s))[:16]


class ProductStore:
    def __init__(self, save: Save, sphere: Save) -> None:
        self._save, self._sphere = save, sphere
        self._keys: dict[Bidegree, str] = {}
        self._known: defaultdict[tuple[str, int], dict[Cocycle, int]] = defaultdict(dict)
        for batch in _read_all(save, PRODUCTS):
            for key, generator, products in batch:
                for s, t, vector, value in products:
                    x = Cocycle(Bidegree(s, t), int(vector, 16))
                    self._known[key, generator][x] = int(value, 16)

    def _key(self, factor: Indecomposable) -> tuple[str, int]:
        if factor.bidegree not in self._keys:
            self._keys[factor.bidegree] = _basis_key(self._sphere, factor.bidegree)
        return self._keys[factor.bidegree], factor.generator

    def get(self, x: Cocycle, factor: Indecomposable) -> int | None:
        return self._known[self._key(factor)].get(x) if self._known else None

    def add(self, products: list[Product]) -> None:
        by_factor = defaultdict(list)
        for x, factor, value in products:
            by_factor[self._key(factor)].append([*x.bidegree, f"{x.vector:x}", f"{value:x}"])
        stem = max(x.bidegree.n + factor.bidegree.n for x, factor, _ in products)
        max_s = max(x.bidegree.s + factor.bidegree.s for x, factor, _ in products)
        batch = [[*key, entries] for key, entries in by_factor.items()]
        _write(self._save, PRODUCTS, batch, Box(stem, max_s))


def store_names(table: Table) -> None:
    def name(bidegree: Bidegree, i: int) -> str | None:
        terms = table.expand(Cocycle(bidegree, 1 << i))
        return table.text(terms) if len(terms) <= LONGEST_NAME else None

    names = [[*b, [name(b, i) for i in range(len(basis))]] for b, basis in table.basis.items()]
    _write(table.save, NAMES, names, table.region.box)


def stored_names(save: Save) -> dict[Bidegree, list[str | None]]:
    """For charts: each generator's dual as a short sum of monomials, or else None.

    Where no products were computed, only the standard names of indecomposables are known.
    """
    names: dict[Bidegree, list[str | None]] = {
        bidegree: [name] for bidegree in save.ranks() if (name := standard_name(save, bidegree))
    }
    for record in _read_all(save, NAMES):
        names |= {Bidegree(s, t): texts for s, t, texts in record}
    return names
