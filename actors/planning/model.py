"""The constants that turn work into time and memory, for one device."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from actors.planning.work import TERMS
from steenrod.errors import InputError

DeviceKind = Literal["cpu", "cuda"]

VERSION = 1
THREAD_SCALING = 0.8  # k threads are taken to be k^0.8 times as fast as one


Duration = Annotated[float, Meta(ge=0, le=1e6)]


class Overheads(Struct, frozen=True):
    """What a census does not time, in seconds. benchmarks/planning_overheads.py measures them."""

    loading: Duration = 0.0  # of compiled code, by a process's first task
    calibration: Duration = 0.0  # the known range
    action_entry: Duration = 0.0  # of the action tables, which each worker builds for itself
    coordinate: Duration = 0.0  # of a spot check
    look: Duration = 0.0  # at a generator, for such a coordinate
    coordination: Duration = 0.0  # the coordinator's processor time for a task


class CostModel(Struct, frozen=True):
    version: int
    device: str  # as the backend describes itself
    source: str  # what it was fitted to
    seconds: dict[str, Duration]  # for one unit of each term
    process_bytes: Annotated[int, Meta(ge=0)]  # of a process that has only compiled its kernels
    overheads: Overheads = Overheads()

    @property
    def kind(self) -> DeviceKind:
        return kind_of(self.device)

    def scaled(self, factor: float) -> "CostModel":
        seconds = {term: value * factor for term, value in self.seconds.items()}
        return msgspec.structs.replace(self, seconds=seconds)

    def with_threads(self, threads: int) -> "CostModel":
        if self.kind != "cpu" or threads == threads_of(self.device):
            return self
        scaled = self.scaled((threads_of(self.device) / threads) ** THREAD_SCALING)
        device = f"{threads} CPU thread{'s' * (threads > 1)}"
        source = f"{self.source}; the gain from threads is assumed"
        return msgspec.structs.replace(scaled, device=device, source=source)

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"


def kind_of(device: str) -> DeviceKind:
    return "cuda" if re.search("nvidia|cuda|tesla", device, re.IGNORECASE) else "cpu"


def threads_of(device: str) -> int:
    match = re.search(r"([1-9][0-9]{0,3}) CPU thread", device)
    return int(match[1]) if match else 1


def read_model(path: Path) -> CostModel:
    try:
        model = msgspec.json.decode(path.read_text("utf-8-sig"), type=CostModel)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not a cost model: {error}") from None
    if model.version != VERSION:
        raise InputError(f"{path} is a cost model of version {model.version}: upgrade, or refit it")
    if wrong := sorted(set(TERMS) ^ set(model.seconds)):
        raise InputError(f"{path} lacks, or should not have, the terms {', '.join(wrong)}")
    if not model.seconds["windows"]:
        raise InputError(f"{path} says that a window takes no time")
    return model


@cache
def builtin_model(kind: DeviceKind) -> CostModel:
    return read_model(Path(str(files("actors.planning") / "models" / f"{kind}.json")))


def builtin_models_json() -> str:
    """For the log of a run, whose decisions must replay after these are refitted."""
    return models_json(builtin_model("cpu"), builtin_model("cuda"))


def models_json(*models: CostModel) -> str:
    return msgspec.json.encode({model.kind: model for model in models}).decode()


def models_from_json(text: str) -> dict[DeviceKind, CostModel]:
    return msgspec.json.decode(text or builtin_models_json(), type=dict[DeviceKind, CostModel])
