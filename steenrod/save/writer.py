"""Writing a save. There is one writer at a time."""

import contextlib
import copy
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from steenrod.arrays import Bits, Words
from steenrod.either import AnyModule, module_from_json, name_of_algebra, rule_for
from steenrod.errors import InputError, SteenrodError
from steenrod.files import replace_file
from steenrod.grading import Bidegree, Box
from steenrod.modp.rows import columns_of
from steenrod.modules.module import Module
from steenrod.resolution.rule import RULES
from steenrod.save import files, index, manifest
from steenrod.save.appender import Appender
from steenrod.save.errors import SaveWriteError
from steenrod.save.faults import Dependents
from steenrod.save.hi_products import ProductReader
from steenrod.save.index import Census, DerivedValue, Record
from steenrod.save.manifest import Manifest, read_manifest, write_manifest
from steenrod.save.reader import Save

_REFUSALS = (SteenrodError, MemoryError, OSError, KeyboardInterrupt)


class SaveWriter(Save):
    """A save that is open for writing. Make one with `start` or `open`, and use it in a `with`.

    Any thread may use it. What is added can be read back at once, and is on the disk a moment
    later. On opening, it discards what `actors verify` has noted as wrong.
    """

    @classmethod
    def start(
        cls,
        directory: str | os.PathLike[str],
        module: AnyModule,
        box: Box,
        rule: str | None = None,
        ideals: Sequence[str] = (),
    ) -> Self:
        """Create a save, or resume one, for a run over the box.

        A module that `continues` the save's truncated one takes its place.
        An existing save keeps its own rule. Damaged and wrong bidegrees become unfinished, and are
        listed in `dropped`. If the `with` block fails before it has added anything of worth, the
        save gets its former range back, and a new save is removed.
        Only a `RanksWriter` has `ideals`.
        """
        directory, rule = Path(directory), rule or rule_for(module)
        module.require_known(box.stem + 1)
        if not isinstance(module, Module):
            module.check_range(box)
        check_can_start(directory, module, rule, is_ranks_only=bool(ideals))
        with contextlib.ExitStack() as on_failure, files.writing_to(directory):
            new_folders = [path for path in (directory, *directory.parents) if not path.exists()]
            on_failure.callback(_remove_if_empty, new_folders)
            directory.mkdir(parents=True, exist_ok=True)
            lock = on_failure.enter_context(files.lock(directory))
            if is_new := not manifest.exists(directory):
                on_failure.callback(_delete, directory, new_folders)
                _create(directory, module, box, rule, ideals)
            _check_same_run(directory, module, rule)  # another run may have just created it
            save = cls(directory, lock)
            on_failure.callback(lambda: save._appender.close())
            save.dropped = sorted({*save.dropped, *save.drop_damage()})
            held, was_complete = save.manifest, set(save.missing()) <= set(save.dropped)
            if module.fingerprint != held.fingerprint:
                save._set_manifest(held.with_module(module))
            if not (was_complete and box.stem <= held.stem and box.max_s <= held.max_s):
                save._set_box(box)
            save._undo_start = (
                partial(_delete, save._home, [path.absolute() for path in new_folders])
                if is_new
                else partial(save._restore, held)
            )
            on_failure.pop_all()
        return save

    @classmethod
    def open(cls, directory: str | os.PathLike[str]) -> Self:
        """Take an existing save as it is, to add derived results or to discard."""
        directory = Path(directory)
        read_manifest(directory)
        with contextlib.ExitStack() as on_failure, files.writing_to(directory):
            save = cls(directory, on_failure.enter_context(files.lock(directory)))
            on_failure.pop_all()
        return save

    def __init__(self, directory: Path, lock: BinaryIO) -> None:
        super().__init__(directory)
        self._lock_file = lock
        self._undo_start: Callable[[], None] = lambda: None
        self._has_added = False
        self._turn = threading.RLock()
        self._summary = self._summariser()
        (self._home / files.DATA).touch()
        if self.damaged_manifests or not (self._home / files.MANIFEST).exists():
            write_manifest(self._home, self.manifest)
        if self.index.torn or self.index.damaged_lines:
            self._rewrite_index()
        self._appender = Appender(self._home)
        self.dropped, self.withheld = self.withheld, []
        if self.noted_faults:
            self.discard_all(fault.wrong.bidegree for fault in self.noted_faults)
            (self._home / files.FAULTS).unlink(missing_ok=True)

    def _summariser(self) -> Callable[[int, int, Words], list[list[int]]]:
        """The function that gives what the index keeps of the differentials of (s, t)."""
        if self.manifest.is_classical:
            return ProductReader(self.profile, self.bottom, self.rank).read
        return _columns

    def keep_on_failure(self) -> None:
        """Do not undo the `start`, though nothing is added through this writer."""
        self._has_added = True

    def add(
        self, s: int, t: int, differentials: Words, census: Census | None = None, checksum: str = ""
    ) -> None:
        """Finish a bidegree. Filtration s - 1 must be finished through degree t - 1.

        The array is written later, so the caller must not change it. Its `checksum` is taken
        here, unless it is given.
        """
        rank, words = differentials.shape
        data, products = None, []
        if rank:
            # Numba compiles anew for an array that is read-only or out of line.
            usual = differentials.flags.carray and differentials.dtype == np.uint64
            data = (differentials if usual else differentials.astype(np.uint64)).ravel().view("u1")
            checksum, products = (
                checksum or index.checksum(data),
                self._summary(s, t, differentials),
            )
        with self._turn:
            if (old := self.index.records.get((s, t))) is None:
                offset = self._appender.end(name := self._file_for(s))
                record = Record(s, t, rank, words, offset, checksum, products, census)
                self._appender.put(record, data, name)
                self.index.records[s, t] = record
                self._ranks[s, t] = rank
                self._has_added |= s > 0 and rank > 0  # the rest costs nothing to compute again
            elif (old.rank, old.checksum) != (rank, checksum):
                raise SteenrodError(
                    f"{Bidegree(s, t)} was computed twice, with different results. "
                    f"Check the hardware, and run `actors verify --deep {self.directory}`."
                )

    def add_derived(self, store: str, version: str, key: str, data: bytes, needs: Box) -> None:
        """Keep a result, in place of any with its key, until part of `needs` is discarded."""
        array, checksum = np.frombuffer(data, np.uint8), index.checksum(data)
        with self._turn:
            offset = self._appender.end(files.DATA)
            value = DerivedValue(
                store, key, version, int(needs.stem), int(needs.max_s), len(array), offset, checksum
            )
            self._appender.put(value, array, files.DATA)
            self.index.values[store, key] = value
            self._has_added = True

    def forget_derived(self, is_wrong: Callable[[DerivedValue], bool]) -> None:
        """Take some derived results out of the save."""
        with self._rewriting_index():
            self._forget_entries([], list(filter(is_wrong, self.index.values.values())))

    def mark_imported(self, last_degrees: Mapping[int, int]) -> None:
        """Say, before adding them, through which degree each filtration was imported."""
        filtrations = range(max(last_degrees, default=-1) + 1)
        imported = [int(last_degrees.get(s, self.bottom + s - 1)) for s in filtrations]
        self._set_manifest(replace(self.manifest, imported=imported))

    def discard(self, s: int, t: int) -> list[Bidegree]:
        """Forget a bidegree and all that depends on it: what lies in no lower stem or filtration.

        Returns the finished bidegrees that went.
        """
        return self.discard_all([Bidegree(s, t)])

    def discard_all(self, bidegrees: Iterable[Bidegree]) -> list[Bidegree]:
        """Do what `discard` does, for several bidegrees at once."""
        dependents = Dependents(bidegrees)
        with self._turn:
            with self._rewriting_index():
                gone = self._forget(dependents)
            # Only now may the imported range shrink: a crash before this repeats the discard.
            imported = starmap(dependents.last_degree_outside, enumerate(self.manifest.imported))
            self._set_manifest(replace(self.manifest, imported=list(imported)))
        return gone

    def drop_damage(self) -> list[Bidegree]:
        """Forget every entry that fails its checksum, and return the bidegrees that went.

        A computed bidegree will come out the same again, so it can go alone. An imported one would
        come out in another basis, so what depends on it must go too.
        """
        self.flush()
        damaged, values = self.damaged_records(), self.damaged_values()
        if damaged or values:
            with self._rewriting_index():
                self._forget_entries(damaged, values)
        holes = [
            Bidegree(s, t)
            for s, last in enumerate(self.manifest.imported)
            for t in range(self.bottom + s, last + 1)
            if not self.is_finished(s, t)
        ]
        return sorted({*damaged, *(self.discard_all(holes) if holes else [])})

    def read(self, entry: Record | DerivedValue) -> Bits | None:
        unwritten = self._appender.unwritten.get((self._file_of(entry), entry.offset))
        if unwritten is not None and entry.size:
            return unwritten if index.checksum(unwritten) == entry.checksum else None
        return super().read(entry)

    def flush(self) -> None:
        """Wait until all that was added is on the disk."""
        self._appender.flush()

    def close(self) -> None:
        with self._lock_file:
            self._appender.close()

    def __reduce__(self) -> tuple[object, tuple[Save]]:
        """It pickles as a reader, index and all, so that results which hold it pickle too."""
        return copy.copy, (Save(self.home),)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        with self._lock_file:
            try:
                self._appender.close()
            except SaveWriteError:
                if error is None:
                    raise
            if isinstance(error, _REFUSALS) and not self._has_added:
                with contextlib.suppress(OSError, SaveWriteError):
                    self._undo_start()

    @contextlib.contextmanager
    def _rewriting_index(self) -> Iterator[None]:
        """Inside this block, entries may be taken out of the index."""
        with self._turn, files.writing_to(self.directory):
            self._appender.close()
            yield
            self._rewrite_index()
            self._appender = Appender(self._home)

    def _rewrite_index(self) -> None:
        content = index.encode(list(self.index.records.values()), list(self.index.values.values()))
        replace_file(self._home / files.INDEX, content)

    def _set_box(self, box: Box) -> None:
        self._set_manifest(replace(self.manifest, stem=box.stem, max_s=box.max_s))

    def _restore(self, old: Manifest) -> None:
        """Take back the module and the range of a run that came to nothing."""
        self._set_manifest(replace(old, imported=self.manifest.imported))

    def _set_manifest(self, new: Manifest) -> None:
        with self._turn, files.writing_to(self.directory):
            if new != self.manifest:
                write_manifest(self._home, new)
                if new.fingerprint != self.manifest.fingerprint:
                    self.any_module = module_from_json(new.module)
                self.manifest = new


def _columns(s: int, t: int, differentials: Words) -> list[list[int]]:
    """What the index keeps of a `ModpModule`'s differentials, in place of the h_i products."""
    return [columns_of(differentials).tolist()]


def check_can_start(
    directory: Path, module: AnyModule, rule: str | None = None, is_ranks_only: bool = False
) -> None:
    """Raise an error if the directory can hold no save of this module. Nothing is written."""
    if manifest.exists(directory):
        _check_same_run(directory, module, rule or rule_for(module))
        if read_manifest(directory)[0].is_ranks_only and not is_ranks_only:
            raise InputError(
                f"{directory} is the folder of a ranks-only run. Name the save that holds it."
            )
    else:
        _check_vacant(directory)


def _check_vacant(directory: Path) -> None:
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file, but a save is a directory. Choose another name.")
    for path in (directory / files.INDEX, directory / files.DATA):
        if path.exists() and path.stat().st_size:
            raise InputError(
                f"{directory} has a {path.name} but no {files.MANIFEST}. Restore that file, from "
                "a backup or any save of the same module, or use another directory."
            )


def _create(directory: Path, module: AnyModule, box: Box, rule: str, ideals: Sequence[str]) -> None:
    (directory / files.INDEX).touch()
    description = Manifest(
        name=module.name,
        fingerprint=module.fingerprint,
        bottom=int(module.bottom),
        heights=list(module.profile.heights) if isinstance(module, Module) else [],
        rule=rule,
        stem=box.stem,
        max_s=box.max_s,
        imported=[],
        module=module.to_json(),
        ideals=list(ideals),
    )
    write_manifest(directory, description)


def _delete(directory: Path, new_folders: list[Path]) -> None:
    """Remove a save that was just created, and the folders that were made for it."""
    # The index is emptied first and the manifests go next, so that a crash leaves no obstacle.
    for name in (files.INDEX, files.DATA):
        with contextlib.suppress(FileNotFoundError):
            os.truncate(directory / name, 0)
    for name in (files.MANIFEST, files.MANIFEST_COPY, files.INDEX, files.DATA, files.LOCK):
        (directory / name).unlink(missing_ok=True)
    for path in directory.glob(files.of_filtration("[0-9]*")):
        path.unlink()
    _remove_if_empty(new_folders)


def _remove_if_empty(folders: list[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.rmdir()


def _check_same_run(directory: Path, module: AnyModule, rule: str) -> None:
    held, _ = read_manifest(directory)
    if not held.accepts(module):
        if name_of_algebra(module_from_json(held.module)) != name_of_algebra(module):
            other = f"{held.name} over another algebra"
        elif held.name == module.name:
            other = f"another module that is also named {held.name}"
        else:
            other = f"another module, {held.name}"
        raise InputError(
            f"the save {directory} is of {other}. Give {module.name} a directory of its own."
        )
    if held.rule != rule and held.rule not in RULES:
        raise InputError(
            f"the save {directory} was computed with the subalgebra rule {held.rule!r}, which "
            "this release does not have. It can still be read. To extend it, upgrade."
        )
