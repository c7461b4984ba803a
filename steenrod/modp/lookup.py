"""The MODULE argument at an odd prime or over A/τ, such as S_3, C3^Calpha, CP8@5 or my.json."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from steenrod.errors import InputError
from steenrod.files import read_text
from steenrod.modp.algebra import word_layout
from steenrod.modp.builtin import MODP_NAMES, at_prime, modp_builtin, prime_of_name
from steenrod.modp.files import read_modp_module, stated_prime
from steenrod.modp.lazy import LazyModpModule
from steenrod.modp.module import ModpModule, only_mod_2
from steenrod.modp.names import parse_modp_algebra
from steenrod.modules.builtin import is_builtin
from steenrod.modules.expression import (
    MAX_PARTS,
    PRIME_SUFFIX,
    Call,
    ExpressionParser,
    ModuleFile,
    split_expression,
)
from steenrod.modules.files.module_files import NotAModuleError, parse_module
from steenrod.modules.lazy import ONLY_THE_BOTTOM
from steenrod.modules.messages import located, quoted


def lazy_modp_module(source: object, over: object = None) -> LazyModpModule | None:
    """The module that a user names, or None if it is a classical one at p = 2."""
    if isinstance(source, ModpModule | LazyModpModule):
        module = LazyModpModule.of(source)
        return module if over is None else module.over(over)  # type: ignore[arg-type]
    if not isinstance(source, str | os.PathLike):
        return None
    is_path, text = not isinstance(source, str), os.fspath(source)
    prime = _prime_of(Path(text)) if is_path else _prime(list(islice(_words(text), MAX_PARTS)))
    if prime is None:
        return None
    parser = _ModpParser(prime, over)
    return parser.from_file(ModuleFile(Path(text))) if is_path else parser.parse(text)


def modp_modules(texts: Sequence[str], over: object = None) -> list[ModpModule] | None:
    """Finite modules that are to be combined. As in an expression, one may state the prime."""
    prime = _prime([word for text in texts for word in islice(_words(text), MAX_PARTS)])
    if prime is None:
        return None
    return [_ModpParser(prime, over).parse(text).build() for text in texts]


def _words(text: str, depth: int = 0) -> Iterator[str]:
    """The names and suffixes of an expression, with those of the modules inside its calls."""
    file_name, tokens = split_expression(text)
    for token in filter(None, [file_name, *tokens]):
        if not isinstance(token, Call):
            yield token
        elif depth < MAX_PARTS:
            yield from _words(token.arguments[0], depth + 1)


def _prime(tokens: list[str]) -> int | None:
    """The prime that a suffix, a built-in name or a file states, in that order."""
    suffixes = (match[1].lower() for token in tokens if (match := PRIME_SUFFIX.fullmatch(token)))
    for stated in suffixes:
        if stated.isdigit() and int(stated) == 2:
            raise InputError("p = 2 needs no suffix: leave out @2, or write @tau for A/τ")
        return int(stated) if stated.isdigit() else 2
    for name in tokens:
        if prime := prime_of_name(name):
            return prime
    for name in tokens:
        file = None if is_builtin(name) else next(ModuleFile.search(name), None)
        if file and (prime := _prime_of(file.path)) is not None:
            return prime
    return 3 if any(name.lower() in ("calpha", "calpha1") for name in tokens) else None


def _prime_of(path: Path) -> int | None:
    """The prime that a file states. A pipe can be read only once, so it needs a suffix."""
    with located(str(path)):
        prime = stated_prime(read_text(path)) if os.path.isfile(path) else None
        return None if prime is None else word_layout(prime).prime


class _ModpParser(ExpressionParser[LazyModpModule]):
    """The meaning of an expression at one prime."""

    examples = "C3[2], C3^Calpha, S_5+C5 or D(CP6)@3"

    def __init__(self, prime: int, over: object) -> None:
        super().__init__()
        self._prime = word_layout(prime).prime
        self._over = None if over is None else parse_modp_algebra(over, prime)

    def named(self, name: str) -> LazyModpModule:
        """A built-in module or a file. It is an error if the name is both, and they differ."""
        built_in, files = modp_builtin(name, self._prime), list(ModuleFile.search(name))
        if built_in is None:
            if files:
                return self.from_file(files[0])
            raise InputError(
                f"there is no file {quoted(name)}, and no built-in module "
                f"{name}{at_prime(self._prime)}. Built in are {', '.join(MODP_NAMES)} and so on."
            )
        module = LazyModpModule.of(built_in.over(self._over) if self._over else built_in)
        for file in files:
            if file.path.is_file() and self._holds_another(file, module):
                raise file.clash(name, "they differ")
        return module

    def called(self, call: Call, first: LazyModpModule) -> LazyModpModule:
        if call.function != "skeleton":
            lowest = first.build(ONLY_THE_BOTTOM)
            raise only_mod_2(lowest.name, lowest.algebra, f"{call.function}(...)")
        return LazyModpModule.of(first.skeleton(call.skeleton_degree()))

    def shifted(self, module: LazyModpModule, degree: int, weight: int | None) -> LazyModpModule:
        return module.shift(degree, weight or 0)

    def check_prime(self, suffix: str) -> None:
        if _prime([suffix]) != self._prime:
            raise InputError(f"the module names two primes, {at_prime(self._prime)} and {suffix}")

    def from_file(self, file: ModuleFile) -> LazyModpModule:
        with located(str(file.path)):
            if file.entry is not None:
                raise InputError(f"only Lin's format holds several modules: remove :{file.entry}")
            text, name = read_text(file.path), file.module_name
            return LazyModpModule.of(read_modp_module(text, name, self._prime, self._over))

    def _holds_another(self, file: ModuleFile, module: LazyModpModule) -> bool:
        """Whether a file is a module, at whichever prime, and is not this one."""
        with suppress(InputError):
            # Of the infinite modules that a file can hold, the first few cells tell which it is.
            through = module.build(ONLY_THE_BOTTOM).bottom + 4 * self._prime
            return self.from_file(file).build(through) != module.build(through)
        try:
            text = read_text(file.path)
        except InputError:
            return False
        try:
            parse_module(text, through=ONLY_THE_BOTTOM)
        except InputError as error:
            return not isinstance(error, NotAModuleError)  # such as a chart of the module
        return True
