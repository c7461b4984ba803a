"""The MODULE argument: a built-in name, a file, or an expression such as D(C2^Ceta)[3]+my.json."""

import difflib
import os
import re
from pathlib import Path
from typing import NoReturn

from steenrod.algebra.profile import Profile
from steenrod.errors import InputError
from steenrod.files import read_text
from steenrod.modules.algebras import AlgebraArgument, parse_algebra
from steenrod.modules.builtin import BUILTIN_NAMES, builtin_module, is_builtin
from steenrod.modules.cofibres import cofibre_by_name
from steenrod.modules.expression import Call, ExpressionParser, ModuleFile
from steenrod.modules.files.module_files import NotAModuleError, parse_module
from steenrod.modules.files.unsupported import ODD_PRIMES
from steenrod.modules.lazy import LazyModule
from steenrod.modules.messages import located, note, quoted
from steenrod.modules.module import Module

# What a user may give as a module.
ModuleArgument = str | os.PathLike[str] | Module | LazyModule

# The names and suffixes that steenrod/modp/lookup.py takes.
_OTHER_ALGEBRA = re.compile(
    r"@\s*(p\s*=\s*)?([0-9]+|tau|τ)\s*($|[)+^∧⊕\[])"
    r"|(^|[(+^∧⊕])\s*((S_|C|BC_?|BSigma_?)(3|5|7|11|13)|Calpha1?|Ctau|Cτ)\s*($|[)+^∧⊕\[,])",
    re.IGNORECASE,
)


def load_module(source: ModuleArgument, over: AlgebraArgument | None = None) -> Module:
    """A module from a built-in name, a file or an expression, over A or the algebra `over`."""
    return lazy_module(source, over).build()


def load_skeleton(source: ModuleArgument, over: AlgebraArgument | None, through: int) -> Module:
    """The cells through one degree, or at least the lowest, of a module that may be infinite."""
    module = lazy_module(source, over).build(through)
    module.require_ordinary("a computation from the sphere's save")
    return module.skeleton(max(through, module.bottom))


def lazy_module(source: ModuleArgument, over: AlgebraArgument | None = None) -> LazyModule:
    """As `load_module`, for a module that may be infinite, such as "MO3"."""
    if isinstance(source, str) and _OTHER_ALGEBRA.search(source) and not ModuleFile.find(source):
        raise InputError(f"{quoted(source)} is not a classical mod 2 module, and {ODD_PRIMES}")
    profile = None if over is None else parse_algebra(over)
    if isinstance(source, str):
        return _ClassicalParser(profile).parse(source)
    if isinstance(source, os.PathLike):
        return _from_file(ModuleFile(Path(source)), profile)
    if not isinstance(source, Module | LazyModule):
        getattr(source, "profile", None)  # a module over another algebra refuses this by name
        raise InputError(f"a module is a name, a path or a Module, not {quoted(source)}")
    return _over(LazyModule.of(source), profile)


def _over(module: LazyModule, profile: Profile | None) -> LazyModule:
    return module if profile is None else module.over(profile)


def _from_file(file: ModuleFile, over: Profile | None) -> LazyModule:
    """Read the file now, and parse it when the module is built."""
    with located(str(file.path)):
        text = read_text(file.path)
    whole: dict[Profile | None, Module] = {}  # a finite module is parsed only once

    def build(through: int | None, algebra: Profile | None) -> Module:
        with located(str(file.path)):
            module = whole.get(algebra) or parse_module(
                text, file.module_name, file.entry, algebra, through
            )
        return module if module.known_through is not None else whole.setdefault(algebra, module)

    return _over(LazyModule(build), over)


def _builtin(name: str, over: Profile | None) -> LazyModule:
    """A built-in module. It is refused if a module file that differs answers to the same name."""
    files = {}
    for file in ModuleFile.search(name):
        try:
            files[file] = _from_file(file, None)
        except InputError as error:
            note(f"{name} is taken to be the built-in module, and not the file {error}")

    def build(through: int | None, algebra: Profile | None) -> Module:
        module = builtin_module(name, through, algebra)
        for file, from_file in files.items():
            try:
                conflict = "" if from_file.build(through, algebra) == module else "they differ"
            except NotAModuleError:  # such as a chart that was named after its module
                conflict = ""
            except InputError as error:
                conflict = f"that has an error ({error})"
            if conflict:
                raise file.clash(name, conflict)
        return module

    return _over(LazyModule(build), over)


class _ClassicalParser(ExpressionParser[LazyModule]):
    """The meaning of an expression at the classical p = 2."""

    examples = "C2[3], C2^Ceta, C2+Joker or D(Joker)"

    def __init__(self, over: Profile | None) -> None:
        super().__init__()
        self._over = over

    def named(self, name: str) -> LazyModule:
        return self._find(name) or _refuse_unknown(name)

    def called(self, call: Call, first: LazyModule) -> LazyModule:
        function, (_, *others) = call
        if function == "skeleton":
            return _over(LazyModule.of(first.skeleton(call.skeleton_degree())), self._over)
        if function.startswith("cofib"):
            if len(others) != 1:
                raise InputError("cofibre takes a module and a class, as in cofibre(S_2, h0^2)")
            return cofibre_by_name(first, others[0])
        if not others:
            raise InputError(f"{function} takes a module and elements, as in {function}(Joker, x1)")
        return first.quotient(others) if function == "quotient" else first.submodule(others)

    def shifted(self, module: LazyModule, degree: int, weight: int | None) -> LazyModule:
        if weight is not None:
            raise InputError("only a module over A/τ has weights: give a shift one number")
        return module.shift(degree)

    def check_prime(self, suffix: str) -> None:
        raise InputError(f"{quoted(suffix)} asks for another algebra, and {ODD_PRIMES}")

    def _find(self, name: str) -> LazyModule | None:
        """The built-in module or the file with this name, or None if there is neither."""
        if is_builtin(name):
            return _builtin(name, self._over)
        if file := next(ModuleFile.search(name), None):
            return _from_file(file, self._over)
        if name.startswith(("tmf_", "ko_")):  # Lin writes tmf_C2 for tmf^C2
            self.count_parts(2)
            left, _, right = name.partition("_")
            if factor := self._find(right):
                return _builtin(left, self._over).smash(factor)
        return None


def _refuse_unknown(name: str) -> NoReturn:
    if os.path.isdir(name):
        raise InputError(f"{name} is a directory, and MODULE is a built-in name or a file")
    if re.fullmatch("L[-m_0-9]+(inf)?", name):
        raise InputError(f"there is no file {name}, and a lens space needs a prime, as in {name}@3")
    close = difflib.get_close_matches(name, BUILTIN_NAMES, 1)
    raise InputError(
        f"there is no built-in module or file {quoted(name)}. "
        + (f"Did you mean {close[0]}? " if close else "")
        + f"Built in are {', '.join(BUILTIN_NAMES)} and the like. `actors module list` also "
        "has those at odd primes and over A/τ."
    )
