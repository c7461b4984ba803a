"""The modules at odd primes and over A/τ that are known by name."""

import re
from dataclasses import replace

from steenrod.errors import InputError
from steenrod.modp.algebra import ModpAlgebra
from steenrod.modp.listed import listed_module, parse_action
from steenrod.modp.module import ModpModule, check_size
from steenrod.modp.names import parse_modp_algebra
from steenrod.modules.builtin import STUNTED_RANGE, signed_power

MODP_NAMES = {
    "S_3": "the sphere at p = 3, like S_5 to S_13",
    "C3": "the Moore spectrum at p = 3, like C5 to C13",
    "Calpha": "the cofibre of alpha_1 at p = 3: cells 0 and 4. At p = 5 write Calpha@5",
    "L1_20@3": "a stunted lens space at p = 3, here with the cells 1 to 20",
    "CP2_6@3": "stunted complex projective space at p = 3, like HP1_4@3",
    "HZ@3": "F3 over A(0), as ell@3 is F3 over E(1)",
    "Ctau": "F2 over C-motivic A/τ. Ceta^Ctau is Ceta over A/τ",
}
_SPHERE_OR_MOORE = re.compile(r"(S_|C)([0-9]{1,4})", re.IGNORECASE)
_SPACE = re.compile(rf"(CP|HP|L){STUNTED_RANGE}", re.IGNORECASE)
_HOPF_MAPS = {"ceta": 2, "cnu": 4, "csigma": 8}
_QUOTIENTS = {"hz": "A(0)", "ell": "E(1)"}


def prime_of_name(name: str) -> int | None:
    """The odd prime that a built-in name states, or 2 if it is over A/τ. Otherwise None."""
    if (match := _SPHERE_OR_MOORE.fullmatch(name)) and (p := int(match[2])) > 2:
        return p if all(p % k for k in range(2, p)) else None
    return 2 if name.lower() in ("ctau", "cτ") else None


def modp_builtin(name: str, prime: int) -> ModpModule | None:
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
    if not (space := _SPACE.fullmatch(key)):
        return None
    if space[3] == "inf":
        raise InputError(
            f"{name} is infinite, which is built only for the classical p = 2. Name its last cell, "
            f"as in {name[:-3]}60{suffix}: that changes Ext only from one stem below the lowest "
            "cell that is left out."
        )
    low, high = signed_power(space[2] or "1"), signed_power(space[3])
    if high < low:
        raise InputError(f"the top cell of {name} lies below its bottom cell")
    return _space(name + suffix, algebra, space[1], low, high)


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


def _space(name: str, algebra: ModpAlgebra, kind: str, low: int, high: int) -> ModpModule:
    """Part of E[u] ⊗ F_p[x, 1/x], with u in degree 1 and x = b u in degree 2.

    A lens space has the cells `low` to `high`. CP has those powers of x, and HP those of x².
    """
    p, spacing = algebra.prime, {"l": 1, "cp": 2, "hp": 4}[kind]
    check_size(p, high - low + 1, spacing * low, spacing * high)
    degrees = range(spacing * low, spacing * high + 1, spacing)
    actions: dict[int, dict[int, dict[int, int]]] = {}
    for g in algebra.generators:
        for cell, t in enumerate(degrees):
            # Q_k u is x^(p^k), and P^s_t x^k is the binomial (k, p^s) times a power of x.
            c = t % 2 if g.is_q else t // 2 // p**g.power % p
            if c and t + g.degree in degrees:
                actions.setdefault(g.word, {})[cell] = {degrees.index(t + g.degree): c}
    weights = tuple((t + 1) // 2 for t in degrees) if p == 2 else None
    names = tuple(f"x{t}" for t in degrees)
    return ModpModule(name, algebra, tuple(degrees), names, actions, weights)
