"""Products and names as they are kept in a save. Reading them does not load Numba.

What is kept is only what took a chain map: a class of the save times the dual of one generator of
the sphere's resolution. That depends on no choice of range or of indecomposables.
"""

import hashlib
import json
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from steenrod.arrays import Ints, Words
from steenrod.grading import Bidegree, Box
from steenrod.maps.chain_maps import Cocycle
from steenrod.maps.wanted import WantedProducts, as_integers, as_rows
from steenrod.ring.named import named_table, usable_user_names
from steenrod.ring.names import standard_name
from steenrod.ring.region import Region
from steenrod.ring.rounds import Candidates, Rounds
from steenrod.ring.squares import square_bidegree
from steenrod.ring.table import OnCells, ProductTable
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter

PRODUCTS, NAMES, CELLS, SQUARES, VERSION = "products", "names", "cells", "squares", "1"
# A record of products is a line of JSON with its classes and its factors. Then come the number of
# each product's class, that of its factor, and its vector. In version 1 all of it was JSON.
PRODUCTS_VERSION = "2"
LONGEST_NAME = 3  # the most terms of a sum that is kept as a name

ClassKey = tuple[int, int, int]  # s, t and the vector
FactorKey = tuple[str, int]  # what fixes the generators of its bidegree, and the generator


class _KeptProducts(NamedTuple):
    classes: list[ClassKey]
    factors: list[FactorKey]
    pairs: Ints  # for each product a column, with the numbers of its class and its factor
    vectors: Words


def _read_all(save: Save, store: str) -> list[Any]:
    values = (save.derived(store, VERSION, key) for key in save.derived_keys(store, VERSION))
    return [json.loads(zlib.decompress(value)) for value in values if value is not None]


def _write(save: Save, store: str, content: object, needs: Box) -> None:
    _write_bytes(save, store, VERSION, json.dumps(content, separators=(",", ":")).encode(), needs)


def _write_bytes(save: Save, store: str, version: str, content: bytes, needs: Box) -> str:
    """Add a record under the hash of its content, unless the save is open only for reading."""
    key = hashlib.sha256(content).hexdigest()[:16]
    if isinstance(save, SaveWriter) and save.derived(store, version, key) is None:
        save.add_derived(store, version, key, zlib.compress(content, 1), needs)
    return key


def _read_products(save: Save) -> Iterator[_KeptProducts]:
    for key in save.derived_keys(PRODUCTS, PRODUCTS_VERSION):
        if (value := save.derived(PRODUCTS, PRODUCTS_VERSION, key)) is not None:
            header, _, data = zlib.decompress(value).partition(b"\n")
            count, filtrations, degrees, vectors, factors = json.loads(header)
            classes = zip(filtrations, degrees, (int(x, 16) for x in vectors), strict=True)
            pairs = np.frombuffer(data, "<u4", 2 * count).reshape(2, count).astype(np.int64)
            rows = np.frombuffer(data, "<u8", offset=8 * count).reshape(count, -1)
            yield _KeptProducts(list(classes), list(map(tuple, factors)), pairs, rows)
    for batch in _read_all(save, PRODUCTS):
        products = [product for _, _, each in batch for product in each]
        whose = np.arange(len(batch)).repeat([len(each) for _, _, each in batch])
        values = [int(value, 16) for *_, value in products]
        yield _KeptProducts(
            [(s, t, int(vector, 16)) for s, t, vector, _ in products],
            [(digest, generator) for digest, generator, _ in batch],
            np.stack([np.arange(len(whose)), whose]),
            as_rows(values, max(values).bit_length()),
        )


def _numbers(numbering: dict[Any, int], keys: list[Any]) -> Ints:
    """The number of each key. One that has none gets the next."""
    return np.array([numbering.setdefault(key, len(numbering)) for key in keys], np.int64)


class ProductStore:
    """Reads and keeps the products of a table in its save."""

    def __init__(self, table: ProductTable) -> None:
        self._table = table
        self._classes: dict[ClassKey, int] = {}
        self._factors: dict[FactorKey, int] = {}
        records = list(_read_products(table.save))
        self._has_first_version = bool(table.save.derived_keys(PRODUCTS, VERSION))
        # A product's key has the number of its class in its upper half, and that of its factor.
        keys = [np.zeros(0, np.int64)]
        for classes, factors, (whose, which), _ in records:
            whose, which = (
                _numbers(self._classes, classes)[whose],
                _numbers(self._factors, factors)[which],
            )
            keys.append(whose << 32 | which)
        self._keys, order = np.unique(np.concatenate(keys), return_index=True)
        width = max((record.vectors.shape[1] for record in records), default=1)
        vectors = [np.zeros((0, width), np.uint64), *(_resized(x.vectors, width) for x in records)]
        self._vectors = np.concatenate(vectors)[order]
        for batch in _read_all(table.save, SQUARES):
            for i, s, t, vector, value in batch:
                table.squares[i, Cocycle(Bidegree(s, t), vector)] = value

    def _factor_keys(self, wanted: WantedProducts, by_digest: bool) -> tuple[list[FactorKey], Ints]:
        """The keys of the factors, and the number among those of each product's.

        Another resolution of the sphere has other generators, so a module needs their digests.
        """
        codes = wanted.products[:, 1:] @ (1 << 48, 1 << 32, 1)
        _, first, numbers = np.unique(codes, return_index=True, return_inverse=True)
        digest = self._table.ring.digest
        return [
            (digest(Bidegree(s, t))[:16] if by_digest else f"{s} {t}", generator)
            for s, t, generator in wanted.products[first, 1:].tolist()
        ], numbers

    def recall(self, candidates: Candidates) -> Candidates:
        """Record in the table those candidates that are kept, and return the others."""
        table = self._table
        if self._has_first_version:  # that has a digest for every factor, and commutes none
            lacking = self._recall(
                Candidates.of(table, candidates.factors, candidates.places, False), True
            )
            candidates = Candidates.of(table, lacking.factors, lacking.places, True)
        return self._recall(candidates, by_digest=table.ring is not table)

    def _recall(self, candidates: Candidates, by_digest: bool) -> Candidates:
        if not (len(self._keys) and len(candidates.factors)):
            return candidates
        wanted = candidates.wanted
        keys, numbers = self._factor_keys(wanted, by_digest)
        classes = zip(*wanted.classes.T.tolist(), as_integers(wanted.vectors), strict=True)
        whose = _numbers(self._classes, list(classes))[wanted.products[:, 0]]
        sought = whose << 32 | _numbers(self._factors, keys)[numbers]
        places = self._keys.searchsorted(sought).clip(0, len(self._keys) - 1)
        is_kept = self._keys[places] == sought
        candidates.only(np.flatnonzero(is_kept)).record(self._table, self._vectors[places[is_kept]])
        return candidates.only(np.flatnonzero(~is_kept))

    def add(self, candidates: Candidates, vectors: Words) -> str:
        """Keep the values of some candidates as one record, and return its key."""
        wanted, table = candidates.wanted, self._table
        factors, numbers = self._factor_keys(wanted, by_digest=table.ring is not table)
        classes = *wanted.classes.T.tolist(), [f"{x:x}" for x in as_integers(wanted.vectors)]
        header = json.dumps([len(numbers), *classes, factors], separators=(",", ":"))
        pairs = np.stack([wanted.products[:, 0], numbers]).astype("<u4")
        content = f"{header}\n".encode() + pairs.tobytes() + vectors.astype("<u8").tobytes()
        s, t = wanted.bidegrees.T
        needs = Box(int((t - s).max()), int(s.max()))
        return _write_bytes(table.save, PRODUCTS, PRODUCTS_VERSION, content, needs)


def _resized(rows: Words, width: int) -> Words:
    return np.pad(rows, ((0, 0), (0, width - rows.shape[1])))


def stored_table(save: Save, region: Region, ring: ProductTable | None = None) -> ProductTable:
    """The table of the largest part of a finished region that needs no more chain maps."""
    table = stored_base_table(save, region, ring)
    table.on_cells = stored_cells(table)
    return named_table(table)


def stored_base_table(save: Save, region: Region, ring: ProductTable | None = None) -> ProductTable:
    """The `base` of `stored_table`, which has no usual names and no names by cell."""
    table = ProductTable(save, region, ring and ring.base)
    store = ProductStore(table)
    for candidates in Rounds(table):
        table.region = table.region.without(store.recall(candidates).wanted.bidegrees)
    return table


def _sphere_digests(table: ProductTable, stems: Sequence[int]) -> list[str | None]:
    """For each filtration of a module, the digest of the sphere as far as acts there, if known."""
    boxes = (Box(stem - table.save.bottom, s) for s, stem in enumerate(stems))
    sphere = table.ring.save
    return [sphere.digest(box)[:16] if sphere.is_complete(box) else None for box in boxes]


def store_cells(table: ProductTable, region: Region) -> None:
    """Keep the `on_cells` of a module's table, which were found for a region."""
    rows = [
        [*bidegree, [[cell, f"{y:x}", f"{x:x}"] for cell, pairs in cells.items() for y, x in pairs]]
        for bidegree, cells in table.on_cells.items()
    ]
    content = [region.stems, _sphere_digests(table, region.stems), rows]
    _write(table.save, CELLS, content, region.box)


def stored_cells(table: ProductTable) -> dict[Bidegree, OnCells]:
    """The `on_cells` that the save holds for the table's region and its sphere's resolution."""
    found: dict[Bidegree, OnCells] = {}
    for stems, digests, rows in _read_all(table.save, CELLS):
        own = _sphere_digests(table, stems)
        for s, t, entries in rows:
            if own[s] == digests[s] and Bidegree(s, t) in table.region:
                found[Bidegree(s, t)] = cells = OnCells()
                for cell, y, x in entries:
                    cells.setdefault(cell, []).append((int(y, 16), int(x, 16)))
    return found


def finished_boxes(save: Save) -> set[Box]:
    """The box around each region in which the products were completed."""
    values = save.index.values.copy().values()
    return {Box(value.stem, value.max_s) for value in values if value.store == NAMES}


def store_names(table: ProductTable) -> None:
    """Keep the name of each generator's dual. This also marks the region's products as done."""
    table = named_table(table, with_user_names=False)
    if squares := [  # those that the usual names are defined by
        [i, *x.bidegree, x.vector, value]
        for (i, x), value in sorted(table.base.squares.items())
        if square_bidegree(i, x.bidegree) in table.region
    ]:
        _write(table.save, SQUARES, squares, table.region.box)

    def name(bidegree: Bidegree, i: int) -> str | None:
        terms = table.expand(Cocycle(bidegree, 1 << i))
        return table.text(terms) if len(terms) <= LONGEST_NAME else None

    names = [[*b, [name(b, i) for i in range(len(basis))]] for b, basis in table.basis.items()]
    _write(table.save, NAMES, names, table.region.box)


def stored_names(save: Save) -> dict[Bidegree, list[str | None]]:
    """The names that charts show: each generator's dual as a short sum of monomials, or None.

    Where no products were computed, only the standard names of indecomposables are known.
    """
    names: dict[Bidegree, list[str | None]] = {
        bidegree: [name] for bidegree in save.ranks() if (name := standard_name(save, bidegree))
    }
    # A larger region has the better names, since some are defined by products near its edge.
    for record in sorted(_read_all(save, NAMES), key=len):
        names |= {Bidegree(s, t): texts for s, t, texts in record}
    for name, (bidegree, vector) in reversed(usable_user_names(save)[0].items()):
        if vector.bit_count() == 1:
            dots = names.setdefault(bidegree, [None] * save.rank(*bidegree))
            dots[vector.bit_length() - 1] = name
    return names
