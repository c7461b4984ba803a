"""How much of a resolution d2 depends on. This needs no compiler."""

from steenrod.algebra.monomials import GENERATOR_DEGREE
from steenrod.algebra.profile import STEENROD
from steenrod.errors import InputError
from steenrod.grading import Box
from steenrod.modules.algebras import algebra_name, is_finite
from steenrod.modules.module import Module
from steenrod.resolution.rule import is_valid_for
from steenrod.resolution.subalgebra import subalgebra_named

IDEALS = "F'(2)", "F(2)", "F'(3)"  # modulo which a component may be found, the largest first


def require_d2(module: Module) -> None:
    """Refuse a chain complex, and a module whose higher cells were left out."""
    module.require_ordinary("d2")
    if (top := module.known_through) is not None:
        raise InputError(
            f"d2 needs all the cells of a module, and {module.name} was built only through degree "
            f"{top}. Resolve it again over the same algebra, with a skeleton such as "
            f"skeleton(RP_inf, {top}) in place of each infinite part."
        )


def last_generator(module: Module, s: int) -> int:
    """A bound on the degree of a generator of F_s, by the May spectral sequence.

    The module's algebra must be finite.
    """
    return module.top + s * int(GENERATOR_DEGREE[list(module.profile.generators)].max(initial=1))


def structure_range(module: Module) -> Box:
    """The part of the resolution that determines the secondary structures.

    Its last stem is the degree of the highest cell that they involve.
    """
    if module.profile == STEENROD:
        return Box(module.top, 3)
    if not is_finite(module.profile):
        raise InputError(
            f"d2 needs a module over the whole Steenrod algebra or over a finite subalgebra, and "
            f"{module.name} is over {algebra_name(module.profile)}. Resolve it over a finite one "
            "that is the same in your range of degrees."
        )
    return Box(last_generator(module, 3) - 1, 3)


def ranges_needed(module: Module, box: Box) -> list[Box]:
    """The parts of the resolution that d2 out of the box depends on."""
    return [Box(box.stem, box.max_s + 2), structure_range(module)]


def ideal_of_component(module: Module, stem: int, k: int) -> str:
    """The largest ideal modulo which d2 through a stem needs component k of the homotopy, or "".

    It must leave the resolution exact at F_k, as quotients.py explains.
    """
    if module.profile != STEENROD or k == 0:
        return ""
    ideals = (subalgebra_named(name, STEENROD) for name in IDEALS)
    return next((each.name for each in ideals if is_valid_for(module, each, k + 1, stem + k)), "")
