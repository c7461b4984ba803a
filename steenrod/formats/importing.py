"""Another program's resolution becomes a save, once it is shown to be exact and minimal."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from steenrod.checks.deep import verify_deep
from steenrod.checks.exactness import exactness_faults
from steenrod.checks.functional.launching import CheckKernels
from steenrod.checks.report import DeepReport
from steenrod.device.backend import Backend
from steenrod.errors import InputError, SteenrodError
from steenrod.formats import bruner_resolution, sseq_resolution
from steenrod.formats.foreign import OTHER_MODULE, ForeignResolution
from steenrod.formats.new_directory import new_directory
from steenrod.grading import MAX_FILTRATION, MAX_STEM, Bidegree, Box
from steenrod.maps.free import Multiplier
from steenrod.modules.messages import located
from steenrod.modules.module import Module
from steenrod.resolution.finished import generator_degrees
from steenrod.resolution.rule import RULE
from steenrod.save.reader import Save
from steenrod.save.writer import SaveWriter

OnProgress = Callable[[float, float, str], None]
_STAGES = 3  # reading, d∘d and exactness


def open_foreign(path: Path, module: Module) -> ForeignResolution:
    """A reader for the resolution in a directory. The names of the files tell its format."""
    if not path.exists():
        raise InputError("there is no such directory")
    if path.is_file():
        raise InputError("give the directory that holds the files, unpacked if it is an archive")
    bruner, sseq = bruner_resolution.find_files(path), sseq_resolution.find_files(path)
    if bruner and sseq:
        raise InputError("it holds both Bruner's files and an sseq save: move one of them away")
    if bruner:
        return bruner_resolution.BrunerResolution(bruner, module)
    if sseq:
        return sseq_resolution.SseqResolution(sseq, module)
    if (path / "zarr.json").exists() or any(path.glob("*/zarr.json")):
        raise InputError(
            "it is a Zarr store, like the save layout that sseq is moving to, and that cannot be "
            f"read. Save with a version of sseq that writes {sseq_resolution.FOLDER}/"
        )
    is_plain_sseq = (path / "differentials").is_dir()
    raise InputError(
        f"it holds neither hDiff.0, hDiff.1, ... nor files in {sseq_resolution.FOLDER}/"
        + (". Of sseq's saves, only its Nassau resolver's can be read" if is_plain_sseq else "")
    )


def imported_range(
    source: ForeignResolution, module: Module, stem: int | None, max_s: int | None
) -> list[int]:
    """The last degree to take from each filtration."""
    Box.checked(module.bottom if stem is None else stem, max_s, module.bottom)
    last_degrees: list[int] = []
    for s, last in enumerate(source.last_degrees[: None if max_s is None else max_s + 1]):
        last = last if stem is None else min(last, stem + s)
        if last - s > module.bottom + MAX_STEM or s > MAX_FILTRATION:
            raise InputError(
                f"it reaches {Bidegree(s, last)}, past the limit of {MAX_STEM} stems and "
                f"{MAX_FILTRATION} filtrations: import less, with --stem and --max-s"
            )
        if s and last > last_degrees[-1] + 1:
            raise InputError(
                f"filtration {s} runs through degree {last}, but filtration {s - 1} stops at "
                f"{last_degrees[-1]}: restore what is missing, or import less, with --stem"
            )
        last_degrees.append(max(last, module.bottom + s - 1))
    last_degrees = [last for s, last in enumerate(last_degrees) if last >= module.bottom + s]
    if not last_degrees:
        raise InputError(f"it holds nothing from degree {module.bottom}, the module's bottom, up")
    return last_degrees


def import_resolution(
    path: Path,
    directory: Path,
    module: Module,
    backend: Backend,
    kernels: CheckKernels,
    multiplier: Multiplier | None = None,
    stem: int | None = None,
    max_s: int | None = None,
    full: bool = True,
    on_progress: OnProgress = lambda *_: None,
) -> DeepReport:
    """Make the new save `directory` from the files in `path`. It appears only if all checks pass.

    Unless `full`, d∘d is checked by a random test. The report gives its chance of a miss.
    """
    module.require_ordinary("another program's resolution")
    with new_directory(directory) as draft, located(str(path)):
        source = open_foreign(path, module)
        last_degrees = imported_range(source, module, stem, max_s)
        hull = Box(last_degrees[0], len(last_degrees) - 1)
        with SaveWriter.start(draft, module, hull, RULE) as writer:
            writer.mark_imported(dict(enumerate(last_degrees)))
            below = np.zeros(0, np.int64)
            for s, last in enumerate(last_degrees):
                on_progress(s / len(last_degrees), _STAGES, "reading")
                for t, differentials in source.filtration(s, below, last):
                    writer.add(s, t, differentials)
                below = generator_degrees(writer, module.bottom, s, last)
        save = Save(draft)
        report = verify_deep(
            save,
            module,
            hull,
            full=full,
            multiplier=multiplier,
            kernels=kernels,
            on_progress=lambda done, total, detail: on_progress(1 + done / total, _STAGES, detail),
        )
        faults = sorted(report.problems) or exactness_faults(
            save, hull, backend, lambda done: on_progress(2 + done, _STAGES, "exactness")
        )
        if fault := next(iter(faults), None):
            raise SteenrodError(
                f"{path} is not a minimal resolution of {module.name}, so nothing was imported. "
                f"At {fault}. {OTHER_MODULE}"
            )
        SaveWriter.start(draft, module, _fullest_box(save, last_degrees), RULE).close()
    return report


def _fullest_box(save: Save, last_degrees: Sequence[int]) -> Box:
    """The box with the most generators among those that lie inside the imported range."""
    ranks = {bidegree: rank for bidegree, rank in save.ranks().items() if rank}
    boxes = [Box(last - s, s) for s, last in reversed(list(enumerate(last_degrees)))]
    return max(boxes, key=lambda box: sum(rank for place, rank in ranks.items() if place in box))
