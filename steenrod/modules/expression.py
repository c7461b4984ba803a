"""The grammar of the MODULE argument at any prime, and the files that its names may mean."""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

from steenrod.errors import InputError
from steenrod.modules.builtin import NAME_WITH_PARENTHESES
from steenrod.modules.messages import quoted
from steenrod.modules.notation import parse_integer

MAX_PARTS = 100

PRIME_SUFFIX = re.compile(r"@\s*(?:p\s*=\s*)?([0-9]{1,6}|tau|τ)", re.IGNORECASE)
_BASES = "@milnor", "@adem"  # sseq's choice of basis does not change Ext
_SHIFT = re.compile(r"\[\s*([-+]?[0-9]{1,9})\s*(?:,\s*([-+]?[0-9]{1,9})\s*)?\]")
_SUFFIX = rf"{_SHIFT.pattern}|(?i:{PRIME_SUFFIX.pattern})|@(?:milnor|adem)\b"
_NAME = r"[^()+^∧⊕\[@]+"
_TOKEN = re.compile(
    rf"\s*({_SUFFIX}|D\(|{NAME_WITH_PARENTHESES}(?![^\s)+^∧⊕\[@])|[()+^∧⊕]|{_NAME}|.)\s*", re.DOTALL
)
_CALL = re.compile(r"\s*(skeleton|sub(?:module)?|quotient|cofib(?:re|er))\s*\(", re.IGNORECASE)
_SUFFIXES = re.compile(rf"(?:{_SUFFIX}){{0,4}}$")


class ModuleFile(NamedTuple):
    """A file, and the entry in it that FILE:NAME asks for."""

    path: Path
    entry: str | None = None

    @classmethod
    def find(cls, name: str) -> "ModuleFile | None":
        """The file that has exactly this name, if there is one. It may be a pipe."""
        name = os.path.expanduser(name) if "\0" not in name else name
        if os.path.exists(name) and not os.path.isdir(name):
            return cls(Path(name))
        path, _, entry = name.rpartition(":")
        if os.path.exists(path) and not os.path.isdir(path) and re.fullmatch(_NAME, entry):
            return cls(Path(path), entry)
        return None

    @classmethod
    def search(cls, name: str) -> Iterator["ModuleFile"]:
        """The files that a name could mean: itself, and then those that sseq would look for."""
        places = name, f"{name}.json", f"steenrod_modules/{name}.json"
        return filter(None, map(cls.find, places))

    @property
    def module_name(self) -> str:
        return self.path.stem.encode(errors="replace").decode()

    def clash(self, name: str, conflict: str) -> InputError:
        """The error for a built-in name to which this file answers too."""
        return InputError(
            f"{name} is both a built-in module and a file here, {self.path}, and {conflict}. "
            f"Write ./{self.path} for the file. For the built-in module, rename the file."
        )


class Call(NamedTuple):
    """A part of an expression such as sub(Joker, x1, x2)."""

    function: str
    arguments: list[str]

    def skeleton_degree(self) -> int:
        if len(self.arguments) != 2 or (degree := parse_integer(self.arguments[1])) is None:
            raise InputError("skeleton takes a module and a degree, as in skeleton(MO3, 10)")
        return degree


def split_expression(text: str) -> tuple[str, list[str | Call]]:
    """The name of the file with which the text starts, or "", and the tokens that follow it.

    A file's own name may hold any of the signs, so the whole text is tried as one first.
    """
    names = text, _SUFFIXES.sub("", text, count=1)
    file_name = next((name for name in names if ModuleFile.find(name)), "")
    return file_name, list(filter(None, _tokens(text[len(file_name) :].replace("−", "-"))))


def _tokens(text: str) -> Iterator[str | Call]:
    position, text = 0, text.strip()
    while position < len(text):
        if not (call := _CALL.match(text, position)):
            token = _TOKEN.match(text, position)
            assert token is not None
            yield token[1].strip()
            position = token.end()
            continue
        cuts, depth = [call.end() - 1], 0
        for position in range(call.end(), len(text)):
            depth += (text[position] in "(<⟨[") - (text[position] in ")>⟩]")
            if depth < 0 or (depth == 0 and text[position] == ","):
                cuts.append(position)
            if depth < 0:
                break
        else:
            raise InputError(f"the parenthesis after {call[1]} is not closed in {quoted(text)}")
        yield Call(call[1].lower(), [text[a + 1 : b].strip() for a, b in pairwise(cuts)])
        position += 1


class _Combinable(Protocol):
    def __add__(self, other: Any) -> Self: ...

    def smash(self, other: Any) -> Self: ...

    def dual(self) -> Self: ...


Value = TypeVar("Value", bound=_Combinable)


class ExpressionParser(Generic[Value]):
    """A parser for one MODULE argument. A shift binds tightest, then ^, then +.

    A subclass says what the names, the calls and the suffixes mean.
    """

    examples: str  # of expressions, for a message

    def __init__(self) -> None:
        self._text, self._parts = "", 0
        self._tokens: list[str | Call] = []  # the next one comes last

    def named(self, name: str) -> Value:
        raise NotImplementedError

    def called(self, call: Call, first: Value) -> Value:
        """The value of a call, whose `first` argument is a module."""
        raise NotImplementedError

    def shifted(self, module: Value, degree: int, weight: int | None) -> Value:
        raise NotImplementedError

    def check_prime(self, suffix: str) -> None:
        raise NotImplementedError

    def parse(self, text: str) -> Value:
        """Parse all of a text."""
        outer = self._text, self._tokens
        file_name, rest = split_expression(text)
        self._text, self._tokens = text, rest[::-1]
        self.count_parts(len(rest) + bool(file_name))
        module = self._with_suffixes(self.named(file_name)) if file_name else self._sum()
        if self._tokens:
            raise self._unexpected()
        self._text, self._tokens = outer
        return module

    def count_parts(self, more: int) -> None:
        """Keep to the limit on names and signs, which also bounds the depth of every recursion."""
        self._parts += more
        if self._parts > MAX_PARTS:
            raise InputError(f"a module expression may have at most {MAX_PARTS} parts")

    @property
    def _next(self) -> str:
        """The next token, or the name of the next function, or "" at the end."""
        token = self._tokens[-1] if self._tokens else ""
        return token.function if isinstance(token, Call) else token

    def _take(self, *wanted: str) -> bool:
        """Consume the next token if it is one of these, and return whether it was."""
        return self._next in wanted and bool(self._tokens.pop())

    def _unexpected(self) -> InputError:
        found = f"has a stray {quoted(self._next)}" if self._tokens else "is incomplete"
        return InputError(
            f"{quoted(self._text)} is not a file, and as an expression it {found}: "
            f"write, for example, {self.examples}"
        )

    def _sum(self) -> Value:
        module = self._product()
        while self._take("+", "⊕"):
            module += self._product()
        return module

    def _product(self) -> Value:
        module = self._factor()
        while self._take("^", "∧"):
            module = module.smash(self._factor())
        return module

    def _factor(self) -> Value:
        if (is_dual := self._take("D(")) or self._take("("):
            module = self._sum().dual() if is_dual else self._sum()
            if not self._take(")"):
                raise self._unexpected()
        elif not self._tokens or self._next[0] in ")+^∧⊕[@":
            raise self._unexpected()
        elif isinstance(token := self._tokens.pop(), Call):
            self.count_parts(3)
            module = self.called(token, self.parse(token.arguments[0]))
        else:
            module = self.named(token)
        return self._with_suffixes(module)

    def _with_suffixes(self, module: Value) -> Value:
        while True:
            if shift := _SHIFT.fullmatch(self._next):
                module = self.shifted(module, int(shift[1]), int(shift[2]) if shift[2] else None)
            elif PRIME_SUFFIX.fullmatch(self._next):
                self.check_prime(self._next)
            elif self._next not in _BASES:
                return module
            self._tokens.pop()
