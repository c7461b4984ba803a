"""Modules that may be infinite, and so are built only as far as they are needed."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Generic, Self, TypeVar

from steenrod.algebra.profile import STEENROD, Profile
from steenrod.errors import InputError, whole_number
from steenrod.modules.algebras import AlgebraArgument, contains, parse_algebra
from steenrod.modules.limits import MAX_CELL_DEGREE, InfiniteModuleError, ModuleTooLargeError
from steenrod.modules.messages import quoted
from steenrod.modules.module import Module
from steenrod.modules.notation import UnknownGeneratorError
from steenrod.modules.presentation import induced_skeleton
from steenrod.modules.submodules import (
    Elements,
    ShortExactSequence,
    listed_elements,
    short_exact_sequence,
)

ONLY_THE_BOTTOM = -4 * MAX_CELL_DEGREE
_MOST_CELLS_SEARCHED = 3000  # past the needed degree, for a name that may just be misspelt


def restricted(module: Module, over: Profile | None) -> Module:
    """The module over an algebra, or as it is for None."""
    return module if over is None else module.over(over)


Built = TypeVar("Built", bound=Any)  # a `Module` or a `ModpModule`
Over = TypeVar("Over")  # the algebra of such a module


class BuiltOnDemand(Generic[Built, Over]):
    """What a module that may be infinite is at any prime: a way to build its truncations.

    The builder takes a degree or None, and an algebra or None. `build` says what it returns.
    """

    def __init__(self, builder: Callable[[int | None, Over | None], Built]) -> None:
        self._builder = lru_cache(4)(builder)

    # What depends on the prime.

    @classmethod
    def _check_built(cls, module: object) -> None:
        """Refuse anything but a module of the kind that this class builds."""
        raise NotImplementedError

    def _parse_algebra(self, algebra: Any) -> Over:
        raise NotImplementedError

    def _contains(self, larger: Over, smaller: Over) -> bool:
        raise NotImplementedError

    def _algebra_of_factor(self, own: Built, partner: Built, over: Over | None) -> Over | None:
        """The algebra over which to build an infinite factor of a smash product."""
        return over

    def _skeleton_of(self, module: Built, through: int) -> Built:
        return module.skeleton(through)

    # What does not.

    @classmethod
    def of(cls, module: Built | Self) -> Self:
        """A module that is already built, as a lazy one."""
        if isinstance(module, cls):
            return module
        cls._check_built(module)
        built: Any = module

        def build(through: int | None, over: Over | None) -> Built:
            if through is not None:
                built.require_known(through)
            return built if over is None else built.over(over)

        return cls(build)

    def build(self, through: int | None = None, over: Over | None = None) -> Built:
        """The whole module, or a truncation that has its bottom cell and is known `through` there.

        With None for the degree, an infinite module is an error.
        """
        return self._builder(through, over)

    def built_if_finite(self) -> Built | Self:
        """The whole module, or this object if that is infinite or large."""
        lowest = self.build(ONLY_THE_BOTTOM)
        return lowest if lowest.known_through is None else self

    def skeleton(self, through: int) -> Built:
        """The finite module that is left when the cells above a degree are divided out."""
        module = self.build(through := whole_number(through, "the degree of a skeleton"))
        return self._skeleton_of(module, through).renamed(f"skeleton({module.name}, {through})")

    def renamed(self, name: str) -> Self:
        """The same module under another name."""
        return type(self)(lambda through, over: self.build(through, over).renamed(name))

    def over(self, algebra: AlgebraArgument | Over) -> Self:
        """The same module over a sub-Hopf algebra."""
        own = self._parse_algebra(algebra)

        def build(through: int | None, over: Over | None) -> Built:
            if over is None:
                return self.build(through, own)
            return self.build(through, over if self._contains(own, over) else own).over(over)

        return type(self)(build)

    def shift(self, amount: int) -> Self:
        """The module with `amount` added to every degree."""
        return self._shifted(amount)

    def _shifted(self, amount: int, *more: int) -> Self:
        k = whole_number(amount, "a shift")
        return type(self)(
            lambda through, over: self.build(
                through if through is None else through - k, over
            ).shift(k, *more)
        )

    def __add__(self, other: Built | Self) -> Self:
        """The direct sum, which is the cohomology of the wedge."""
        right = self.of(other)
        return type(self)(
            lambda through, over: self.build(through, over) + right.build(through, over)
        )

    def __radd__(self, other: Built) -> Self:
        return self.of(other) + self

    def smash(self, other: Built | Self) -> Self:
        """The cohomology of the smash product."""
        factors = self, self.of(other)

        def build(through: int | None, over: Over | None) -> Built:
            if through is None:
                return factors[0].build(None, over).smash(factors[1].build(None, over))
            lowest = [factor.build(ONLY_THE_BOTTOM, over) for factor in factors]
            left, right = (
                own
                if own.known_through is None
                else factor.build(
                    through - partner.bottom, self._algebra_of_factor(own, partner, over)
                )
                for factor, own, partner in zip(factors, lowest, lowest[::-1], strict=True)
            )
            return left.smash(right)

        return type(self)(build)

    def dual(self) -> Self:
        """The cohomology of the Spanier-Whitehead dual, which only a finite module has."""

        @lru_cache(1)
        def whole(over: Over | None) -> Built:
            try:
                return self.build(None, over).dual()
            except InfiniteModuleError:
                raise InputError("the dual of an infinite module is not bounded below") from None

        return type(self)(lambda _, over: whole(over))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.build(ONLY_THE_BOTTOM).name}>"


class LazyModule(BuiltOnDemand[Module, Profile]):
    """A mod 2 module that may be infinite. `resolve` builds it as far as the stem needs.

    Get one from `lazy_module` or `cohomology_ring`. A mistake in it shows when it is first built.
    """

    @classmethod
    def _check_built(cls, module: object) -> None:
        if not isinstance(module, Module):
            getattr(module, "profile", None)  # a module over another algebra refuses this by name
            raise InputError(f"expected a module, not {quoted(module)}: use lazy_module")

    def _parse_algebra(self, algebra: AlgebraArgument) -> Profile:
        return parse_algebra(algebra)

    def _contains(self, larger: Profile, smaller: Profile) -> bool:
        return contains(larger, smaller)

    def _algebra_of_factor(
        self, own: Module, partner: Module, over: Profile | None
    ) -> Profile | None:
        # Beside tmf, say, there is no need to work out how the rest of A acts.
        return partner.profile if own.profile == STEENROD and not own.induced else over

    def _skeleton_of(self, module: Module, through: int) -> Module:
        return induced_skeleton(module, through) if module.induced else module.skeleton(through)

    def submodule(self, elements: Elements) -> "LazyModule":
        """The submodule that elements such as "w2*U" or "Sq1 x + y" generate."""
        return self._part(elements, lambda sequence: sequence.submodule)

    def quotient(self, elements: Elements) -> "LazyModule":
        """The quotient by the submodule that the elements generate."""
        return self._part(elements, lambda sequence: sequence.quotient)

    def _part(
        self, elements: Elements, choose: Callable[[ShortExactSequence], Module]
    ) -> "LazyModule":
        texts = listed_elements(elements)

        def build(through: int | None, over: Profile | None) -> Module:
            # The elements, or the lowest cell of the result, may lie above the needed degree.
            module = self.build(through)
            while True:
                is_last = module.known_through is None or len(module.degrees) > _MOST_CELLS_SEARCHED
                problem: InputError = InputError(
                    f"the result has no cell through degree {module.top}, and may be zero"
                )
                try:
                    part = choose(short_exact_sequence(module, texts))
                    if part.degrees or part.known_through is None:
                        return restricted(_truncated(part, through), over)
                except UnknownGeneratorError as error:
                    problem = error
                if is_last:
                    raise problem
                try:
                    module = self.build(module.top + 4 + (module.top - module.bottom) // 4)
                except ModuleTooLargeError:
                    raise problem from None

        return LazyModule(build)


def _truncated(module: Module, through: int | None) -> Module:
    """A truncated module, without the cells that are not needed. A whole module stays whole."""
    if through is None or module.known_through is None:
        return module
    return module.truncated(max(through, module.bottom))
