"""What a save is a resolution of. The file is kept twice, since nothing can recompute it."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import xxhash

from steenrod.either import AnyModule, module_from_json
from steenrod.errors import InputError
from steenrod.files import replace_file
from steenrod.grading import Box
from steenrod.modp.module import ModpModule
from steenrod.save import files
from steenrod.save.errors import DamagedSaveError

FORMAT = "steenrod-actors save"
VERSION = 3  # of a ranks-only run, whose records name no differentials that can be read
MODP_VERSION = 2
CLASSICAL_VERSION = 1  # a mod 2 save has not changed, so every release can read it


@dataclass(frozen=True)
class Manifest:
    """The module, the subalgebra rule, and the range that was asked for."""

    name: str
    fingerprint: str
    bottom: int
    heights: list[int]  # of the algebra's profile, or none for a `ModpModule`
    rule: str
    stem: int
    max_s: int
    imported: list[int]  # for each filtration, the last degree that came from another program
    module: str  # as JSON
    ideals: list[str] = field(default_factory=list)  # of a ranks-only run, as in skipping.py

    @property
    def is_ranks_only(self) -> bool:
        return bool(self.ideals)

    @property
    def box(self) -> Box:
        return Box(self.stem, self.max_s)

    @property
    def is_classical(self) -> bool:
        """Whether the module is over the mod 2 Steenrod algebra, or a subalgebra of it."""
        return not ModpModule.is_json(self.module)

    def accepts(self, module: AnyModule) -> bool:
        """Whether the save is one of this module, perhaps of a shorter truncation of it."""
        is_same = self.fingerprint == module.fingerprint
        return is_same or module.continues(module_from_json(self.module))

    def with_module(self, module: AnyModule) -> "Manifest":
        """The manifest with a longer truncation of its module."""
        return replace(
            self, name=module.name, fingerprint=module.fingerprint, module=module.to_json()
        )


def exists(directory: Path) -> bool:
    return (directory / files.MANIFEST).exists() or (directory / files.MANIFEST_COPY).exists()


def write_manifest(directory: Path, manifest: Manifest) -> None:
    body = {"format": FORMAT, "version": VERSION, **asdict(manifest)}
    if not manifest.is_ranks_only:
        body["version"] = CLASSICAL_VERSION if manifest.is_classical else MODP_VERSION
        del body["ideals"]
    content = json.dumps({**body, "checksum": _checksum(body)}, indent=1).encode() + b"\n"
    # The copy goes first, so that a save exists from the moment when either does.
    for name in (files.MANIFEST_COPY, files.MANIFEST):
        replace_file(directory / name, content)


def read_manifest(directory: Path) -> tuple[Manifest, list[str]]:
    """Return the manifest, and the names of any copies of it that are damaged."""
    if not exists(directory):
        raise InputError(f"{directory} {_what_it_is(directory)}. `actors resolve` makes a save.")
    copies = {name: _load(directory / name) for name in (files.MANIFEST, files.MANIFEST_COPY)}
    for fields in copies.values():
        _refuse_newer(directory, fields)
    sound = {name: found for name, fields in copies.items() if (found := _checked(fields))}
    if sound:
        damaged = [name for name in copies if name not in sound and (directory / name).exists()]
        return next(iter(sound.values())), damaged
    if not (directory / files.INDEX).exists():
        raise InputError(f"{directory} is not a save: its {files.MANIFEST} is another program's.")
    raise DamagedSaveError(
        f"{files.MANIFEST} and {files.MANIFEST_COPY} in {directory} are both damaged. "
        "Restore either from a backup, or from any save of the same module."
    )


def _what_it_is(directory: Path) -> str:
    if not directory.exists():
        return "does not exist"
    if not directory.is_dir():
        return "is a file, but a save is a directory"
    return f"is not a save: it has no {files.MANIFEST}"


def _load(path: Path) -> dict[str, Any]:
    try:
        fields = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) and fields.get("format") == FORMAT else {}


def _refuse_newer(directory: Path, fields: dict[str, Any]) -> None:
    # This comes before the checksum, which a newer format may define differently.
    version = fields.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"the save {directory} has format version {version}, which is newer than this "
            f"release reads (version {VERSION}). Upgrade steenrod-actors to open it."
        )


def _checked(fields: dict[str, Any]) -> Manifest | None:
    body = {key: value for key, value in fields.items() if key != "checksum"}
    if fields.get("checksum") != _checksum(body):
        return None
    del body["format"], body["version"]
    return Manifest(**body)


def _checksum(body: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(body, sort_keys=True).encode())
