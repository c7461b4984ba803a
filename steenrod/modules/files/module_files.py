"""Module files in any of three formats, which are told apart by their content."""

import re

from steenrod.algebra.profile import STEENROD, Profile
from steenrod.errors import InputError
from steenrod.modules.algebras import algebra_name
from steenrod.modules.files.bruner_module import read_bruner, write_bruner
from steenrod.modules.files.json_values import JsonFields, JsonValue, parse_json
from steenrod.modules.files.lin_module import read_lin, write_lin
from steenrod.modules.files.sseq_module import read_sseq, write_sseq
from steenrod.modules.messages import quoted
from steenrod.modules.module import Module
from steenrod.modules.notation import parse_integer

_WRITERS = {"sseq": write_sseq, "bruner": write_bruner, "lin": write_lin}
# Editors and pasting bring these in, in place of a space, a minus sign or nothing.
_LOOKALIKES = str.maketrans({"\t": " ", "\xa0": " ", "−": "-", "\ufeff": None, "\u200b": None})


class NotAModuleError(InputError):
    """A file is not a module with a mistake in it, but something else altogether."""


def cleaned_and_parsed(text: str) -> tuple[str, JsonValue | None]:
    """The text of a module file without what editors bring in, and its value if it is JSON."""
    text = re.sub(r"\r\n?", "\n", text).translate(_LOOKALIKES)
    if not text.strip():
        raise NotAModuleError("the file is empty")
    return text, parse_json(text) if text.lstrip().startswith(("{", "[", "//", "/*")) else None


def parse_module(
    text: str,
    name: str = "M",
    entry: str | None = None,
    over: Profile | None = None,
    through: int | None = None,
) -> Module:
    """The module in the text of a file.

    `entry` names one of the complexes in a file of Lin's. An infinite module is cut off above the
    degree `through`.
    """
    text, root = cleaned_and_parsed(text)
    first = text.split(maxsplit=1)[0]
    fields = JsonFields(root) if root and root.is_object else None
    if fields and fields.get("CW_complexes"):
        return read_lin(fields, name, entry, over)
    if entry is not None:
        raise InputError(f"only Lin's format holds several modules: remove :{entry}")
    if fields and any(map(fields.get, ("type", "gens", "min"))):
        return read_sseq(fields, name, over, through)
    if fields and any(map(fields.get, ("cells", "cells_gen", "summands"))):
        return read_lin(fields, name, None, over)
    if root:
        raise NotAModuleError(
            'this JSON is no module: sseq\'s is an object with "type" or "gens", and Lin\'s one '
            'with "CW_complexes"'
        )
    if parse_integer(first) is None:
        line = text[: text.index(first)].count("\n") + 1
        message = (
            f"line {line}: a module file starts with {{ (sseq, Lin) or with the number of cells "
            f"(Bruner), not with {quoted(first)}"
        )
        if first[0] in "#%`":
            raise InputError(f"{message}: remove the comment or markup")
        raise NotAModuleError(message)
    return read_bruner(text, name, over)


def write_module(module: Module, format: str = "sseq") -> str:
    """The text of a module file in the format "sseq", "bruner" or "lin"."""
    if format not in _WRITERS:
        raise InputError(f"the format must be one of {', '.join(_WRITERS)}, not {quoted(format)}")
    if format != "sseq" and module.profile != STEENROD:
        raise InputError(
            f"{module.name} is resolved over {algebra_name(module.profile)}, "
            "and only the sseq format can record that"
        )
    if format != "sseq":
        module.require_ordinary(f"the format {format}")
    return _WRITERS[format](module)
