"""Reading a save. It takes no lock, so it works while a run goes on."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from steenrod.algebra.profile import Profile
from steenrod.arrays import Bits, Words
from steenrod.bulk import map_in_bulk
from steenrod.either import AnyModule, box_for, module_from_json
from steenrod.errors import InputError, NotComputedError, SteenrodError, whole_number
from steenrod.grading import Bidegree, Box
from steenrod.modp.module import ModpModule, only_mod_2
from steenrod.modules.module import Module
from steenrod.save import files, hi_products, index
from steenrod.save.errors import DamagedSaveError, only_ranks
from steenrod.save.faults import Dependents, NotedFault, WrongBidegree, read_note, write_note
from steenrod.save.index import Census, DerivedValue, Record
from steenrod.save.manifest import read_manifest

RECORDS_IN_A_RUN = 256  # that one thread takes at a time, when every record is read


class Save:
    """A save as it was when this object was made. Any thread may use it.

    What `actors verify` has noted as wrong counts as not computed, and so does all that depends on
    it. `noted_faults` and `withheld` list those.
    """

    def __init__(self, directory: str | os.PathLike[str], earlier: "Save | None" = None) -> None:
        """`earlier` is a reader of the same save, whose part of the index is not parsed again."""
        self.directory = Path(directory)
        self._home = self.directory.absolute()
        self._stamps = self._read_stamps()
        self.manifest, self.damaged_manifests = read_manifest(self.directory)
        self.bottom = self.manifest.bottom
        if self.manifest.is_ranks_only:  # its folder lies inside the save that users name
            self.directory = self.directory.parent
        note = read_note(self._home)  # first, since a writer removes it after changing the index
        known = earlier.index if earlier and not earlier.withheld else None
        try:
            self.index: index.Index = index.decode((self._home / files.INDEX).read_bytes(), known)
        except FileNotFoundError:
            raise DamagedSaveError(
                f"the save {directory} has lost its {files.INDEX}. Restore that file, or "
                "resolve into a new directory."
            ) from None
        self._ranks = {key: record.rank for key, record in self.index.records.items()}
        self.noted_faults = [f for f in note if f.describes(self.index.records.get((f.s, f.t)))]
        self.withheld: list[Bidegree] = []
        if self.noted_faults:
            self.withheld = self._forget(Dependents(f.wrong.bidegree for f in self.noted_faults))

    def refreshed(self) -> "Save":
        """A reader of the save as it is now, or this one if the save is unchanged or gone."""
        try:
            if self._read_stamps() == self._stamps:
                return self
            newer = Save(self._home, self)
        except (OSError, SteenrodError):
            return self
        newer.directory = self.directory
        is_same = newer.manifest.fingerprint == self.manifest.fingerprint
        return newer if is_same or self.manifest.accepts(newer.any_module) else self

    def _read_stamps(self) -> list[tuple[int, int, int] | None]:
        """Facts about the files, of which one changes whenever the save does."""
        stamps: list[tuple[int, int, int] | None] = []
        for name in (files.INDEX, files.FAULTS):
            try:
                status = os.stat(f"{self._home}/{name}")
                stamps.append((status.st_ino, status.st_size, status.st_mtime_ns))
            except (FileNotFoundError, NotADirectoryError):
                stamps.append(None)
        return stamps

    def _forget(self, gone: Dependents) -> list[Bidegree]:
        """Take these bidegrees, and results that need them, out of this object's index."""
        bidegrees = sorted(b for b in self.ranks() if b in gone)
        values = [
            v for v in self.index.values.values() if Bidegree.at_stem(v.stem, v.max_s) in gone
        ]
        self._forget_entries(bidegrees, values)
        return bidegrees

    def _forget_entries(self, bidegrees: list[Bidegree], values: list[DerivedValue]) -> None:
        for bidegree in bidegrees:
            del self._ranks[bidegree], self.index.records[bidegree]
        for value in values:
            del self.index.values[value.store, value.key]

    def note_faults(self, faults: Iterable[WrongBidegree]) -> None:
        """Add to the save's note of wrong bidegrees, which the next writer discards."""
        entries = list(self.noted_faults)
        for (s, t), reason in faults:
            record = self.index.records[s, t]
            entries.append(NotedFault(s, t, record.rank, record.checksum, reason))
        write_note(self._home, entries)

    @property
    def home(self) -> Path:
        """The directory as an absolute path, which holds if the working directory changes."""
        return self._home

    @cached_property
    def any_module(self) -> AnyModule:
        """The module, over whichever algebra."""
        return module_from_json(self.manifest.module)

    @property
    def module(self) -> Module:
        """The module, for all that is particular to the classical p = 2. Any other is refused."""
        return self.module_for("this operation")

    def module_for(self, what: str) -> Module:
        """The module, if it is a classical one at p = 2. Else `what`, such as "d2", is refused."""
        if isinstance(module := self.any_module, ModpModule):
            raise only_mod_2(f"the save {self.directory}", module.algebra, what)
        return module

    @cached_property
    def profile(self) -> Profile:
        """The algebra, which is refused as the `module` is."""
        manifest = self.manifest
        return Profile(tuple(manifest.heights)) if manifest.is_classical else self.module.profile

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def rule(self) -> str:
        return self.manifest.rule

    @property
    def ideals(self) -> list[str]:
        """For each filtration of a ranks-only run, the ideal of skipping.py. Otherwise empty."""
        return self.manifest.ideals

    @property
    def box(self) -> Box:
        """The range that was asked for. `missing` tells whether all of it is finished."""
        return self.manifest.box

    def part(self, stem: int | None, max_s: int | None) -> Box:
        """The box that a user names. With only a stem, it is the one that `resolve` would take."""
        if stem is None and max_s is None:
            return self.box
        box = box_for(self.any_module, self.box.stem if stem is None else stem, max_s)
        return Box(box.stem, min(box.max_s, self.box.max_s)) if max_s is None else box

    @property
    def hull(self) -> Box:
        """The smallest box that holds every finished bidegree. It may reach past `box`."""
        held = [*self._ranks, (0, self.bottom)]
        return Box(max(t - s for s, t in held), max(s for s, _ in held))

    def is_finished(self, s: int, t: int) -> bool:
        return (s, t) in self._ranks or s < 0 or t - s < self.bottom

    def is_imported(self, s: int, t: int) -> bool:
        imported = self.manifest.imported
        return 0 <= s < len(imported) and self.bottom + s <= t <= imported[s]

    def missing(self, box: Box | None = None) -> Iterator[Bidegree]:
        """The bidegrees of the box that are not finished, by filtration and then degree."""
        box = box or self.box
        for s in range(box.max_s + 1):
            for t in box.degrees(s, self.bottom):
                if (s, t) not in self._ranks:
                    yield Bidegree(s, t)

    def is_complete(self, box: Box | None = None) -> bool:
        return next(self.missing(box), None) is None

    def complete_stem(self, max_s: int) -> int:
        """The last stem through which all filtrations to `max_s` are finished, or bottom - 1."""
        n = self.bottom
        while all((s, n + s) in self._ranks for s in range(max(max_s, 0) + 1)):
            n += 1
        return n - 1

    def rank(self, s: int, t: int) -> int:
        try:
            return self._ranks[s, t]
        except KeyError:
            if self.is_finished(s, t):
                return 0
            state = "has not been computed"
            if (s, t) in self.withheld:
                state = "is or rests on a bidegree that `actors verify` found wrong"
            raise NotComputedError(
                f"{Bidegree(s, t)} {state} in the save {self.directory}. "
                "Run `actors resolve` with a range that includes it."
            ) from None

    def ranks(self) -> dict[Bidegree, int]:
        """The rank of every finished bidegree, zeros included."""
        return {Bidegree(*key): rank for key, rank in self._ranks.copy().items()}

    def differentials(self, s: int, t: int) -> Words:
        """The differentials of a bidegree. Every call reads them from the disk and checks them."""
        if self.manifest.is_ranks_only:
            raise only_ranks(self.directory)
        return self._read_differentials(s, t)

    def _read_differentials(self, s: int, t: int) -> Words:
        rank, record = self.rank(s, t), self.index.records.get((s, t))
        if record is None or not record.size:
            return np.zeros((rank, record.words if record else 0), np.uint64)
        if (data := self.read(record)) is None:
            raise DamagedSaveError(
                f"the differentials at {Bidegree(s, t)} in the save {self.directory} are damaged. "
                "Run `actors resolve` on it again to recompute them."
            )
        return data.view(np.uint64).reshape(rank, record.words)

    def h_product(self, i: int, s: int, t: int) -> Bits:
        """Row j is h_i times the j-th generator of (s, t), in the basis of (s + 1, t + 2^i)."""
        i = whole_number(i, "the i of h_i")
        if not 0 <= i < self.profile.heights[0]:
            raise InputError(f"there is no h_{i} over the algebra of the save {self.directory}")
        target = s + 1, t + (1 << i)
        sources, targets = self.rank(s, t), self.rank(*target)
        products = self.index.records[target].products if targets else ()
        return hi_products.matrix_of(products, i, sources, targets)

    def census(self) -> dict[Bidegree, Census | None]:
        """For every finished bidegree, how it was computed, if that was recorded."""
        return {
            Bidegree(*key): Census(*record.census) if record.census else None
            for key, record in self.index.records.copy().items()
        }

    def digest(self, box: Box | None = None) -> str:
        """A hash of the differentials in the box, by way of their checksums."""
        box = box or self.box
        digest = hashlib.sha256()
        for s in range(box.max_s + 1):
            for t in box.degrees(s, self.bottom):
                if rank := self.rank(s, t):
                    digest.update(f"{s} {t} {rank} {self.index.records[s, t].checksum}\n".encode())
        return digest.hexdigest()

    def derived(self, store: str, version: str, key: str) -> bytes | None:
        """A derived result, or None if it is absent, damaged, or of another version."""
        value = self.index.values.get((store, key))
        data = self.read(value) if value and value.version == version else None
        return None if data is None else data.tobytes()

    def derived_keys(self, store: str, version: str) -> list[str]:
        """The keys of the derived results of one kind and version."""
        values = self.index.values.copy().values()
        return [value.key for value in values if (value.store, value.version) == (store, version)]

    def read(self, entry: Record | DerivedValue) -> Bits | None:
        """An entry's bytes, or None if they are not the ones that were written."""
        try:
            data = files.read_at(self._home / self._file_of(entry), entry.offset, entry.size)
        except FileNotFoundError:
            return None
        return data if index.checksum(data) == entry.checksum else None

    def _file_of(self, entry: Record | DerivedValue) -> str:
        return self._file_for(entry.s) if isinstance(entry, Record) else files.DATA

    def _file_for(self, s: int) -> str:
        return files.of_filtration(s) if self.manifest.is_ranks_only else files.DATA

    def _held_records(self) -> list[Record]:
        """The records whose differentials can be read."""
        return [] if self.manifest.is_ranks_only else list(self.index.records.copy().values())

    def damaged_records(self) -> list[Bidegree]:
        """Read all differentials, and name those that fail their checksum."""
        records = sorted(self._held_records(), key=lambda record: record.offset)

        def damaged(run: list[Record]) -> list[Bidegree]:
            return [Bidegree(r.s, r.t) for r in run if r.size and self.read(r) is None]

        runs = (
            records[first : first + RECORDS_IN_A_RUN]
            for first in range(0, len(records), RECORDS_IN_A_RUN)
        )
        nbytes = sum(record.size for record in records)
        return sorted(chain.from_iterable(map_in_bulk(damaged, runs, nbytes)))

    def damaged_values(self) -> list[DerivedValue]:
        return [value for value in self.index.values.copy().values() if self.read(value) is None]
