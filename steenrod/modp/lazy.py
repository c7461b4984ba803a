"""Modules at odd primes and over A/τ that may be infinite, and so are built on demand."""

from typing import NoReturn

from steenrod.errors import InputError
from steenrod.modp.algebra import ModpAlgebra
from steenrod.modp.module import ModpModule, only_mod_2
from steenrod.modp.names import parse_modp_algebra
from steenrod.modules.lazy import ONLY_THE_BOTTOM, BuiltOnDemand
from steenrod.modules.messages import quoted


class LazyModpModule(BuiltOnDemand[ModpModule, ModpAlgebra]):
    """A module at an odd prime or over A/τ that may be infinite. Get one from `lazy_module`."""

    @property
    def profile(self) -> NoReturn:
        """This is refused by name, as it is for a `ModpModule`."""
        lowest = self.build(ONLY_THE_BOTTOM)
        raise only_mod_2(lowest.name, lowest.algebra)

    def shift(self, amount: int, weight: int = 0) -> "LazyModpModule":
        """The module with `amount` added to every degree, and over A/τ `weight` to every weight."""
        return self._shifted(amount, weight)

    @classmethod
    def _check_built(cls, module: object) -> None:
        if not isinstance(module, ModpModule):
            raise InputError(
                f"{quoted(module)} is not a module at an odd prime or over A/τ: use lazy_module to "
                "load both at the same prime"
            )

    def _parse_algebra(self, algebra: object) -> ModpAlgebra:
        return parse_modp_algebra(algebra, self.build(ONLY_THE_BOTTOM).prime)

    def _contains(self, larger: ModpAlgebra, smaller: ModpAlgebra) -> bool:
        return larger.contains(smaller)
