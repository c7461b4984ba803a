"""`actors info`."""

import json

from actors.console.options import Json, LastFiltration, LastStem, SaveDirectory
from actors.console.sizes import format_bytes


def command(
    directory: SaveDirectory,
    as_json: Json = False,
    stem: LastStem = None,
    max_s: LastFiltration = None,
) -> None:
    """Describe a save: its module, range, progress and digest."""
    from steenrod.either import name_of_algebra
    from steenrod.save import files
    from steenrod.save.ranks_only import open_for_ranks

    save = open_for_ranks(directory, stem, max_s)
    box = save.part(stem, max_s)
    ranks = [rank for bidegree, rank in save.ranks().items() if bidegree in box]
    missing = sum(1 for _ in save.missing(box))
    size = sum(record.size for record in save.index.records.values())
    if save.manifest.is_ranks_only:
        size = sum(map(files.size_of, save.home.iterdir()))
    facts = {
        "module": save.name,
        "algebra": name_of_algebra(save.any_module),
        "fingerprint": save.manifest.fingerprint,
        "rule": save.rule,
        "stem": box.stem,
        "max_s": box.max_s,
        "ranks_only": save.manifest.is_ranks_only,
        "complete": not missing,
        "complete_through_stem": min(save.complete_stem(box.max_s), box.stem),
        "finished_bidegrees": len(ranks),
        "missing_bidegrees": missing,
        "generators": sum(ranks),
        "digest": None if missing else save.digest(box),
        "imported": any(save.is_imported(*bidegree) for bidegree in save.index.records),
        "bytes": size,
    }
    if as_json:
        print(json.dumps(facts))
        return
    words = {
        "complete": "no" if missing else "yes",
        "digest": facts["digest"] or "none until the range is complete",
        "imported": "in part, so the digest is not canonical" if facts["imported"] else "no",
        "bytes": format_bytes(size),
        "ranks_only": "yes, so the digest is not that of a full run" if save.ideals else "no",
    }
    for name, value in (facts | words).items():
        print(f"{name.replace('_', ' '):22} {value}")
