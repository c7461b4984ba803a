"""The coordinator's side of d2: the terms, the homotopy and d2 in the save."""

import numpy as np

from actors.core.commands import Commit, Decision
from actors.core.events import Done
from actors.workloads.d2.packing import Stacks
from actors.workloads.d2.workload import (
    HOMOTOPY,
    LAW_REACH,
    TERMS,
    D2Plan,
    D2Task,
    D2Workload,
    DiscardD2,
    LawsInspected,
)
from actors.workloads.derived.feed import FiltrationFeed, FiltrationKey, SavedPart
from actors.workloads.derived.runner import checksum, require_intact
from actors.workloads.derived.store import DerivedStore
from actors.workloads.interface import Parcel, WrongResultError
from actors.workloads.resolution.messages import BoxToResolve
from steenrod.arrays import Bits, Words
from steenrod.grading import Bidegree, Box
from steenrod.maps.free import FreeModule
from steenrod.resolution.skipping import profile_modulo
from steenrod.results.d2 import D2
from steenrod.save.writer import SaveWriter
from steenrod.secondary import store
from steenrod.secondary.costs import component_costs, map_bytes
from steenrod.secondary.induced import homotopy_algebra
from steenrod.secondary.laws import broken_between_filtrations, has_ring
from steenrod.secondary.reach import ideal_of_component, ranges_needed

# A record is the packed terms of one component through one stem.
TERMS_STORE, TERMS_VERSION = "d2 terms", "3"


class D2Store(DerivedStore):
    """Add d2 out of a box to a save that holds `ranges_needed`."""

    workload = D2Workload.name
    known_digest = "a14f5ce7145be699e4368b8da9bea72f"

    def __init__(self, save: SaveWriter, box: Box) -> None:
        super().__init__(save, box)
        self.problem = BoxToResolve(save.module.to_json(), save.rule, box.stem, box.max_s)
        ranges = ranges_needed(save.module, box)
        self._stems = [
            max(each.stem for each in ranges if s <= each.max_s)
            for s in range(max(each.max_s for each in ranges) + 1)
        ]
        self._modules = []  # each over the algebra of the component that maps into it
        for s in range(box.max_s + 3):
            ideal = ideal_of_component(save.module, box.stem, s)
            algebra = profile_modulo(ideal, homotopy_algebra(save.module))
            self._modules.append(
                FreeModule.of_filtration(save, algebra, save.bottom, s, box.stem + s)
            )
        stored = store.stored_filtrations(save)
        self._stored_stems = {k: record.stem for k, record in stored.items()}
        self._layers = 1 + stored[0].choices if 0 in stored else 1
        self._recent: dict[int, dict[Bidegree, Bits]] = {}  # d2 out of the last few filtrations
        self.plan = self._plan()
        self._is_lawful = not self.plan.finished  # whether the laws between filtrations have held

    def _plan(self) -> D2Plan:
        save, box, components = self.save, self.box, range(self.box.max_s + 1)
        costs = [cost.terms for cost in component_costs(save, save.module, box)]
        sizes = [0]
        for k in components[1:]:
            sources, dimensions = self._modules[k + 2].degrees, self._modules[k].profile.dimensions
            sizes.append(map_bytes(sources - 1, self._modules[k - 1].degrees, dimensions))
        keys = set(save.derived_keys(TERMS_STORE, TERMS_VERSION))
        has_terms = [self._key(k) in keys for k in components]
        finished = next((k for k in components if not self._is_saved(k)), len(components))
        return D2Plan(box.stem, costs, sizes, has_terms, finished)

    def new_feed(self, budget: int) -> FiltrationFeed:
        return FiltrationFeed([SavedPart(self.save, self._stems)], budget, _filtrations_read)

    def arguments(self, task: D2Task) -> Parcel:
        given = []
        if task.kind == HOMOTOPY and task.start:
            given = [self._component(task.start - 1).packed(), *self._terms(task.components)]
        return Parcel(checksum(self._saved(task)) if task.is_check else None, given)

    def appraise(self, task: D2Task, result: Parcel, done: Done) -> Done:
        if task.is_check or task.is_calibration:
            return done
        require_intact(task, result)
        try:
            pairs = zip(task.components, map(Stacks.unpack, result.arrays), strict=True)
            fits = all(self._fits(task.kind, k, stacks) for k, stacks in pairs)
        except ValueError:
            fits = False
        if not fits:
            raise WrongResultError(f"its result for {task.id} has the wrong shape")
        return done

    def commit(self, commit: Commit, result: Parcel, peak_memory: int | None) -> None:
        task: D2Task = commit.task
        if task.kind == HOMOTOPY:
            self._save_component(task.start, Stacks.unpack(result.arrays[0]))
            return
        for k, words in zip(task.components, result.arrays, strict=True):
            record = self._key(k), words.tobytes(), Box(self.box.stem, k + 2)
            self.save.add_derived(TERMS_STORE, TERMS_VERSION, *record)

    def inspect(self, now: float, task: D2Task, result: Parcel) -> LawsInspected:
        if checksum(self._saved(task)) != result.digest:
            return LawsInspected(now, intact=False)
        if task.kind == TERMS:
            return LawsInspected(now)
        near = range(max(task.start - LAW_REACH, 0), task.stop)
        self._recent = {k: self._recent.get(k) or self._d2(k, self._component(k)) for k in near}
        # The Leibniz rule relates it to the filtration below, and d2 d2 to the one below that.
        pairs = (self._recent[k] | self._recent[task.start] for k in near[:-1])
        laws = (law for stacks in pairs for law in broken_between_filtrations(self.save, stacks))
        broken = next(laws, "")
        self._is_lawful &= not broken
        return LawsInspected(now, broken)

    def obey(self, now: float, command: Decision) -> None:
        assert isinstance(command, DiscardD2)
        first, keys = command.start, set(map(self._key, range(command.start, command.stop)))
        self.save.forget_derived(
            lambda value: (
                store.is_component_from(first, value)
                or (value.store == store.D2_STORE and int(value.key) >= first)
                or (value.store == TERMS_STORE and value.key in keys)
            )
        )
        self._stored_stems, self._recent = store.stored_stems(self.save), {}

    def conclude(self) -> None:
        if not self._is_lawful or has_ring(self.save):
            D2(self.save, self.box)  # This tries every law, and raises if one is broken.

    def _key(self, k: int) -> str:
        return f"{k} {self.box.stem}"

    def _fits(self, kind: str, k: int, stacks: Stacks) -> bool:
        """Whether there is a row for each source, and those of a component are whole."""
        layers, by_degree = stacks
        if {t: stack.shape[1] for t, stack in by_degree.items()} != store.source_ranks(
            self.save, k, self.box.stem
        ):
            return False
        if kind == TERMS:
            return layers == 1
        whole = self._modules[k].row_words(np.array(list(by_degree), int) - 1).tolist()
        widths = [stack.shape[2] for stack in by_degree.values()]
        return widths == whole and (k == 0 or layers == self._layers)

    def _is_saved(self, k: int) -> bool:
        has_d2 = self._stored_stems.get(k, self.box.stem - 1) >= self.box.stem
        return has_d2 and len(self._component(k).by_degree) == len(
            store.source_ranks(self.save, k, self.box.stem)
        )

    def _saved(self, task: D2Task) -> list[Words]:
        """The result of a task, as the save has it."""
        if task.kind == TERMS:
            return self._terms(task.components)
        return [self._component(task.start).packed()]

    def _terms(self, components: range) -> list[Words]:
        records = (self.save.derived(TERMS_STORE, TERMS_VERSION, self._key(k)) for k in components)
        return [np.frombuffer(data, np.uint64) for data in records if data is not None]

    def _component(self, k: int) -> Stacks:
        """What the save has of a component."""
        return Stacks(self._layers, store.component(self.save, k, self.box.stem, self._layers))

    def _save_component(self, k: int, stacks: Stacks) -> None:
        save, self._layers = self.save, stacks.layers
        held = self._component(k).by_degree
        if not all(np.array_equal(stack, stacks.by_degree[t]) for t, stack in held.items()):
            # A smaller range took other lifts, so its later components do not fit this one.
            save.forget_derived(lambda value: store.is_component_from(k, value))
            held = {}
        new = {t: stack for t, stack in stacks.by_degree.items() if t not in held}
        store.add_to_component(save, k, self.box.stem, new)
        self._recent[k] = d2 = self._d2(k, stacks)
        if self._stored_stems.get(k, self.box.stem) <= self.box.stem:
            by_degree = ((source.t, stack) for source, stack in d2.items())
            store.add_d2(save, k, self.box.stem, stacks.layers - 1, by_degree)

    def _d2(self, k: int, stacks: Stacks) -> dict[Bidegree, Bits]:
        """The stacks of d2 out of filtration k."""
        found = store.d2_of_component(self.save, k, self.box.stem, *stacks)
        return {Bidegree(k, t): stack for t, stack in found.items()}


def _filtrations_read(task: D2Task) -> list[FiltrationKey]:
    """Component 0 also finds the secondary structures, for which it reads F_3."""
    filtrations = range(max(task.start - 1, 0), max(task.stop + 2, 4))
    return [] if task.is_calibration else [(0, s) for s in filtrations]
