"""The kernels that each kind of work calls from Python, with the types of their arguments.

Knowing these, several processes can compile at once, before the work gets to them. The list is in
signatures.json, which `python -m tests.jit.list_signatures` writes. It affects only how soon the
first run starts: a kernel that is not listed is compiled when it is called.
"""

import json
import pkgutil
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from numba import types

LIST_FILE = Path(__file__).with_name("signatures.json")


class ListedKernel(NamedTuple):
    """One way in which a kernel is called."""

    work: str  # "resolve", "products", "d2" or "pieces": the first of these that calls it so
    name: str  # as module:function
    arguments: list[Any]  # each as `describe_type` gives it
    size: int  # of its machine code in kilobytes, which is about proportional to its compile time

    @property
    def kernel(self) -> Any:
        return pkgutil.resolve_name(self.name)

    @property
    def signature(self) -> tuple[Any, ...]:
        return tuple(map(_type_described, self.arguments))

    def is_missing(self) -> bool:
        """Whether the cache lacks it. A list that is out of date may name a kernel that is gone."""
        try:
            kernel, signature = self.kernel, self.signature
        except (AttributeError, ImportError):
            return False
        return not kernel.is_cached(signature)


@cache
def listed_kernels() -> list[ListedKernel]:
    return [ListedKernel(*fields) for fields in json.loads(LIST_FILE.read_bytes())]


def describe_type(kind: Any) -> Any:
    """One of Numba's types in JSON. A tuple is its class, followed by the types of its fields."""
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}{'' if kind.mutable else ' readonly'}"
    if isinstance(kind, types.BaseTuple):
        record = getattr(kind, "instance_class", tuple)
        return [f"{record.__module__}:{record.__qualname__}", *map(describe_type, kind)]
    return str(kind)


def _type_described(description: Any) -> Any:
    if isinstance(description, list):
        record, *fields = description
        kinds = [_type_described(field) for field in fields]
        return types.BaseTuple.from_types(kinds, pkgutil.resolve_name(record))
    name, *array = description.split()
    scalar = types.boolean if name == "bool" else getattr(types, name)
    if not array:
        return scalar
    return types.Array(scalar, int(array[0]), array[1], readonly="readonly" in array)
