"""The modules at odd primes and over A/τ that are known by name."""

import re
from dataclasses import replace

from steenrod.errors import InputError
from steenrod.modp.algebra import ModpAlgebra
from steenrod.modp.lazy import LazyModpModule
from steenrod.modp.listed import listed_module, parse_action
from steenrod.modp.module import ModpModule, check_size
from steenrod.modp.names import parse_modp_algebra
from steenrod.modules.builtin import STUNTED_RANGE, signed_power
from steenrod.modules.limits import InfiniteModuleError

MODP_NAMES = {
    "S_3": "the sphere at p = 3, like S_5 to S_13",
    "C3": "the Moore spectrum at p = 3, like C5 to C13",
    "Calpha": "the cofibre of alpha_1 at p = 3: cells 0 and 4. At p = 5 write Calpha@5",
    "L1_20@3": "a stunted lens space at p = 3, here with the cells 1 to 20",
    "CP2_6@3": "stunted complex projective space at p = 3, like HP1_4@3",
    "L_inf@3": "the infinite lens space, also BC3; like Lm1_inf@3, CP_inf@3 and HP2_inf@5",
    "BSigma3": "the classifying space of the symmetric group at p = 3, like BSigma5",
    "HZ@3": "F3 over A(0), as ell@3 is F3 over E(1)",
    "Ctau": "F2 over C-motivic A/τ. Ceta^Ctau is Ceta over A/τ",
}
_NAME_WITH_PRIME = re.compile(r"(S_|C|BC_?|BSigma_?)([0-9]{1,4})", re.IGNORECASE)
_SPACE = re.compile(rf"(CP|HP|L){STUNTED_RANGE}", re.IGNORECASE)
_HOPF_MAPS = {"ceta": 2, "cnu": 4, "csigma": 8}
_QUOTIENTS = {"hz": "A(0)", "ell": "E(1)"}


def prime_of_name(name: str) -> int | None:
    """The odd prime that a built-in name states, or 2 if it is over A/τ. Otherwise None."""
    if (match := _NAME_WITH_PRIME.fullmatch(name)) and (p := int(match[2])) > 2:
        return p if all(p % k for k in range(2, p)) else None
    return 2 if name.lower() in ("ctau", "cτ") else None


def modp_builtin(name: str, prime: int) -> ModpModule | LazyModpModule | None:
    """The module with a built-in name at a prime, or None if there is none."""
    algebra, key = ModpAlgebra.of(prime), name.lower()
    if prime_of_name(name) not in (None, prime):
        raise InputError(f"{name} is not at p = {prime}, where the rest of the module is")
    suffix = "" if prime_of_name(name) or (key, prime) == ("calpha", 3) else at_prime(prime)
    if key in ("s", "s0", "sphere", f"s_{prime}") or (prime == 2 and prime_of_name(name)):
        return sphere_over(algebra)
    if key == f"c{prime}":
        return _cone(f"C{prime}{suffix}", algebra, "b", 1)
    if key in ("calpha", "calpha1") and prime != 2:
        return _cone(f"Calpha{suffix}", algebra, "P1", algebra.layout.period)
    if key in _HOPF_MAPS and prime == 2:
        return _cone(key.capitalize() + suffix, algebra, f"Sq{_HOPF_MAPS[key]}", _HOPF_MAPS[key])
    if key in _QUOTIENTS and prime != 2:
        finite = parse_modp_algebra(_QUOTIENTS[key], prime)
        return replace(_cone(name + suffix, finite, "", 0), induced=True)
    if prime_of_name(name):
        kind = "bsigma" if key.startswith("bsigma") else "l"
        return stunted_space(name, algebra, kind, 1 if kind == "l" else 2 * prime - 3, None)
    if not (space := _SPACE.fullmatch(key)):
        return None
    high = None if space[3] == "inf" else signed_power(space[3])
    return stunted_space(name + suffix, algebra, space[1], signed_power(space[2] or "1"), high)


def sphere_over(algebra: ModpAlgebra) -> ModpModule:
    """F_p in degree 0, whose Ext is the ring that acts on Ext of every module over the algebra."""
    return _cone("Ctau" if algebra.is_motivic else f"S_{algebra.prime}", algebra, "", 0)


def at_prime(prime: int) -> str:
    """The suffix that puts a module at an odd prime, or over A/τ."""
    return "@tau" if prime == 2 else f"@{prime}"


def _cone(name: str, algebra: ModpAlgebra, operation: str, degree: int) -> ModpModule:
    """A cell in degree 0, and unless `operation` is empty one more that it reaches."""
    cells, lines = (
        {"x0": 0, f"x{degree}": degree},
        [f"{operation} x0 = x{degree}"] * bool(operation),
    )
    actions = [parse_action(algebra.prime, line, cells, "") for line in lines]
    return listed_module(name, algebra, cells, actions)


def stunted_space(
    name: str, algebra: ModpAlgebra, kind: str, low: int, high: int | None
) -> ModpModule | LazyModpModule:
    """Part of E[u] ⊗ F_p[x, 1/x], with u in degree 1 and x = b u in degree 2.

    The kind "l" is a lens space, with the cells `low` to `high`, and "bsigma" is its summand with
    the x^k and u x^(k-1) for which p - 1 divides k. The kind "cp" has the powers `low` to `high` of
    x, and "hp" those of x². With no `high` the space is infinite.
    """
    spacing = {"cp": 2, "hp": 4}.get(kind, 1)
    if high is not None:
        if high < low:
            raise InputError(f"the top cell of {name} lies below its bottom cell")
        return _space(name, algebra, kind, range(spacing * low, spacing * high + 1, spacing))

    def build(through: int | None, over: ModpAlgebra | None) -> ModpModule:
        if through is None:
            raise InfiniteModuleError.about(name)
        through = max(through, spacing * low)
        module = _space(name, algebra, kind, range(spacing * low, through + 1, spacing))
        columns = tuple(int(spacing == 1 and t % 2 == 0) for t in module.degrees)
        module = replace(module, known_through=through, fixed_columns=columns)
        return module.over(over) if over else module

    return LazyModpModule(build)


def _space(name: str, algebra: ModpAlgebra, kind: str, span: range) -> ModpModule:
    p, period = algebra.prime, algebra.prime - 1 if kind == "bsigma" else 1
    check_size(p, (span[-1] - span[0]) // span.step // period + 1, span[0], span[-1])
    degrees = [t for t in span if (t + 1) // 2 % period == 0]
    cells = {t: cell for cell, t in enumerate(degrees)}
    actions: dict[int, dict[int, dict[int, int]]] = {}
    for g in algebra.generators:
        for t, cell in cells.items():
            # Q_k u is x^(p^k), and P^s_t x^k is the binomial (k, p^s) times a power of x.
            c = t % 2 if g.is_q else t // 2 // p**g.power % p
            if c and t + g.degree in cells:
                actions.setdefault(g.word, {})[cell] = {cells[t + g.degree]: c}
    weights = tuple((t + 1) // 2 for t in degrees) if p == 2 else None
    names = tuple(f"x{t}" for t in degrees)
    return ModpModule(name, algebra, tuple(degrees), names, actions, weights)
