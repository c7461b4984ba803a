"""Finding the components of the homotopy in turn, and storing them and d2 in a save."""

from collections.abc import Callable

from steenrod.errors import ResidualError
from steenrod.grading import Box
from steenrod.save.writer import SaveWriter
from steenrod.secondary import store
from steenrod.secondary.checkpoints import Checkpoint, clear_checkpoint
from steenrod.secondary.costs import component_costs
from steenrod.secondary.steps import Component, D2Steps
from steenrod.secondary.structure import Structures

OnProgress = Callable[[float, float, str], None]


class D2Builder:
    """Stores d2 out of a box, using what is stored already. The save holds `ranges_needed`."""

    def __init__(self, save: SaveWriter, box: Box, structures: Structures, steps: D2Steps) -> None:
        self._save, self._box, self._steps = save, box, steps
        self._structures, self._layers = structures, 1 + structures.choices
        stored = store.stored_stems(save)
        # The work of each filtration out of which d2 is still to be stored.
        self._costs = {
            k: cost
            for k, cost in enumerate(component_costs(save, save.module, box, steps.kind))
            if stored.get(k, box.stem - 1) < box.stem
        }
        self._last = max(self._costs, default=-1)
        self._done, self._total = 0.0, sum(map(sum, self._costs.values()))

    def run(self, on_progress: OnProgress = lambda done, total, detail: None) -> None:
        below: Component = {}
        try:
            for k in range(self._last + 1):
                self._steps.release_below(k)
                on_progress(self._done, self._total, f"s={k}")
                below = self._component(k, below, on_progress)
                if k in self._costs:
                    d2 = store.d2_of_component(self._save, k, self._box.stem, self._layers, below)
                    store.add_d2(self._save, k, self._box.stem, self._layers - 1, d2.items())
                    self._done += sum(self._costs[k])
        except ResidualError:  # the fault may lie in the checkpoint, which must not come back
            clear_checkpoint(self._save.directory)
            raise
        clear_checkpoint(self._save.directory)

    def _component(self, k: int, below: Component, on_progress: OnProgress) -> Component:
        """Component k, of which whatever the save lacks is found and stored."""
        save, steps, stem = self._save, self._steps, self._box.stem
        known = store.component(save, k, stem, self._layers)
        if (lowest := min(steps.source_ranks(k).keys() - known.keys(), default=None)) is None:
            return known
        if k == 0:
            new = steps.first_component(self._structures, lowest)
        else:
            cost = self._costs[k].terms if k in self._costs else 0.0
            checkpoint = Checkpoint(
                save.directory,
                lambda: f"{k} {lowest} {stem} {save.digest(Box(stem, k + 2))}",
                lambda share: on_progress(self._done + share * cost, self._total, f"s={k}"),
            )
            terms = steps.terms(k, self._last, lowest, checkpoint)
            new = steps.component(k, self._layers, below, terms)
        store.add_to_component(save, k, stem, new)
        return {**known, **new}
