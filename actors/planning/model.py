"""The constants that turn counts of operations into time and memory, for one device."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from statistics import median
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from actors.planning.algebras import Family
from actors.planning.counts import TERMS
from steenrod.errors import InputError
from steenrod.files import read_text

DeviceKind = Literal["cpu", "cuda"]
Duration = Annotated[float, Meta(ge=0, le=1e6)]

VERSION = 2
THREAD_SCALING = 0.8  # k threads are taken to be k^0.8 times as fast as one.
MAX_FILE_BYTES = 1 << 20
_NOT_IN_VERSION_1 = {"generators", "batches", "pieces", "degree_tables", "bordered"} | {
    term for term in TERMS if term.startswith(("tensor", "staircase"))
}


class Overheads(Struct, frozen=True, forbid_unknown_fields=True):
    """Seconds that a census does not time. benchmarks/planning_overheads.py measures them."""

    loading: Duration  # loading compiled code, in the first task of a process
    calibration: Duration  # the known range
    action_entry: Duration  # one entry of the action tables, which each worker builds for itself
    coordinate: Duration  # one coordinate of a spot check
    look: Duration  # one look at a generator, for such a coordinate
    coordination: Duration  # the coordinator's processor time for one task


NO_OVERHEADS = Overheads(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


class CostModel(Struct, frozen=True, forbid_unknown_fields=True):
    """The content of a model file."""

    version: int
    device: str  # as its backend describes itself
    source: str  # what it was fitted to
    seconds: dict[str, Duration]  # for one unit of each term
    process_bytes: Annotated[int, Meta(ge=0, le=2**50)]  # of a process that has done no work yet
    overheads: Overheads
    family: Family = "classical"  # of algebras

    @property
    def kind(self) -> DeviceKind:
        return "cpu" if cpu_threads_in(self.device) else "cuda"

    @property
    def threads(self) -> int:
        """The threads of a CPU, or 1 for a card."""
        return cpu_threads_in(self.device) or 1

    def scaled(self, factor: float) -> "CostModel":
        """The model of a device that takes so many times as long."""
        seconds = {term: value * factor for term, value in self.seconds.items()}
        return msgspec.structs.replace(self, seconds=seconds)

    def slowdown_with(self, threads: int) -> float:
        """How many times as long the device takes with so many threads. A card takes no longer."""
        return (self.threads / threads) ** THREAD_SCALING if self.kind == "cpu" else 1.0

    def with_threads(self, threads: int) -> "CostModel":
        if self.kind != "cpu" or threads == self.threads:
            return self
        device = f"{threads} CPU thread{'s' * (threads > 1)}"
        source = f"{self.source}; the gain from threads is assumed"
        scaled = self.scaled(self.slowdown_with(threads))
        return msgspec.structs.replace(scaled, device=device, source=source)

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"


def cpu_threads_in(device: str) -> int | None:
    """The threads of a CPU that is described as in "4 CPU threads", or None for a card.

    A census and a model file say nothing of their device but this description.
    """
    match = re.search(r"([1-9][0-9]{0,3}) CPU thread", device, re.IGNORECASE)
    return int(match[1]) if match else None


def read_model(path: Path) -> CostModel:
    try:
        fields = msgspec.json.decode(read_text(path, MAX_FILE_BYTES), type=dict)
        if (version := fields.get("version", VERSION)) not in (1, VERSION):
            raise ValueError(f"it has version {version!r}, not {VERSION}. Upgrade, or fit it again")
        model = msgspec.convert(fields, CostModel)
        terms = set(TERMS) - (_NOT_IN_VERSION_1 if version == 1 else set())
        if wrong := sorted(terms ^ set(model.seconds)):
            raise ValueError(f"it lacks, or should not have, the terms {', '.join(wrong)}")
        if not model.seconds["windows"]:
            raise ValueError("it says that a window takes no time")
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"cannot use the cost model {path}: {error}") from None
    return _from_version_1(model) if version == 1 else model


def _from_version_1(model: CostModel) -> CostModel:
    """The terms that it lacks are the built-in ones, scaled as its other terms are."""
    builtin = builtin_model(model.kind)
    factor = median(seconds / builtin.seconds[term] for term, seconds in model.seconds.items())
    seconds = builtin.scaled(factor).seconds | model.seconds
    return msgspec.structs.replace(model, version=VERSION, seconds=seconds)


@cache
def builtin_model(kind: DeviceKind, family: Family = "classical") -> CostModel:
    name = kind if family == "classical" else f"{kind}-{family}"
    return read_model(Path(str(files("actors.planning") / "models" / f"{name}.json")))


def models_json(*models: CostModel, family: Family = "classical") -> str:
    """Models as the setting `cost_models` holds them. With none given, it is the built-in ones."""
    models = models or (builtin_model("cpu", family), builtin_model("cuda", family))
    return msgspec.json.encode({model.kind: model for model in models}).decode()


def models_from_json(text: str) -> dict[DeviceKind, CostModel]:
    return msgspec.json.decode(text or models_json(), type=dict[DeviceKind, CostModel])
