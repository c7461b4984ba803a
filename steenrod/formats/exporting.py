"""A save in another program's format."""

from pathlib import Path

from steenrod.errors import InputError, NotComputedError
from steenrod.formats.bruner_resolution import write_bruner_resolution
from steenrod.formats.foreign import new_directory
from steenrod.formats.sseq_resolution import write_sseq_resolution
from steenrod.grading import Box
from steenrod.save.reader import Save

_WRITERS = {"bruner": write_bruner_resolution, "sseq": write_sseq_resolution}


def export_resolution(
    save: Save, directory: Path, format: str, stem: int | None = None, max_s: int | None = None
) -> Box:
    """Write the new `directory`. The range is the save's own, unless another is given."""
    if format not in _WRITERS:
        raise InputError(f"the format must be one of {', '.join(_WRITERS)}, not {format!r}")
    box = Box.checked(
        save.box.stem if stem is None else stem,
        save.box.max_s if max_s is None else max_s,
        save.bottom,
    )
    if missing := next(save.missing(box), None):
        raise NotComputedError(
            f"{missing} has not been computed in the save {save.directory}: run `actors resolve` "
            "on it again, or export less, with --stem and --max-s"
        )
    with new_directory(directory) as scratch:
        _WRITERS[format](scratch, save, save.module, [box.stem + s for s in range(box.max_s + 1)])
    return box
