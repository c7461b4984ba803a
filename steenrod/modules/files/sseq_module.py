"""The module JSON of sseq, in today's form and in that of 2019, which py_steenrod also wrote.

Today an action or a relation is a string, which `notation.py` reads. In 2019 it was spelled out:

    {"op": [2, 1], "input": "a", "output": [{"gen": "c", "coeff": 1}]}    Sq2 Sq1 a = c
    [{"op": [8], "gen": "x", "coeff": 1}, {"op": [1], "gen": "y", "coeff": 1}]    Sq8 x + Sq1 y
"""

import json
import math
from collections.abc import Callable, Iterable
from dataclasses import replace

from steenrod.algebra.monomials import SLOTS, to_exponents, to_word
from steenrod.algebra.profile import STEENROD, Profile
from steenrod.modules.algebras import (
    a_profile,
    checked_profile,
    contains,
    generator_name,
    indecomposables,
    listed_heights,
)
from steenrod.modules.builtin import infinite_projective, projective_space, suggested_top
from steenrod.modules.cofibres import cofibre_by_index, cofibre_by_name
from steenrod.modules.files.json_values import JsonFields, JsonValue
from steenrod.modules.files.sseq_fields import (
    COMPLEX_PROJECTIVE,
    FINITE,
    PRESENTED,
    RELATION_KEYS,
    SPACE_KEYS,
    agreed_module,
    lists_under,
    module_type,
    numbers_by_name,
    stated_cells,
    stated_cofibre,
    stated_profile,
    stated_shift,
)
from steenrod.modules.files.unsupported import SECONDARY_KEYS, check_supported
from steenrod.modules.lazy import ONLY_THE_BOTTOM, LazyModule
from steenrod.modules.listed_actions import ListedActions, check_membership
from steenrod.modules.messages import located, note
from steenrod.modules.module import Module
from steenrod.modules.notation import (
    NamedGenerators,
    Relation,
    WrittenAction,
    WrittenTerm,
    as_targets,
)
from steenrod.modules.operators import cells_of
from steenrod.modules.presentation import algebra_of, presented_module
from steenrod.modules.rings import SpaceCohomology

PROJECTIVE = "real projective space"
RING = "cohomology ring"

_ACTION_KEYS = ("actions", "sq_actions", "adem_actions", "milnor_actions")
# Keys that define a module of one type, and so must not be passed over in a file of another.
_OWN_KEYS = {
    FINITE: ("gens", *_ACTION_KEYS),
    PRESENTED: ("gens", *RELATION_KEYS),
    PROJECTIVE: ("min", "max", "clear_bottom"),
    RING: ("gens", "actions", "relations", "thom", "rank"),
    **SPACE_KEYS,
}
_CLEARED = (1, 2, 3, 5, 9)  # the cells that "clear_bottom" removes, counted from the bottom one
_EVERY_Q = 2**32 - 1  # the "q_part" that keeps every Q_i


def read_sseq(fields: JsonFields, name: str, over: Profile | None, through: int | None) -> Module:
    """The module in a file. An infinite one is cut off above the degree `through`."""
    if not fields.get("p"):
        raise fields.whole.error('the module has no "p": add "p": 2, or its odd prime')
    check_supported(fields)
    kind = module_type(fields, _OWN_KEYS, SECONDARY_KEYS)
    profile, shift = _profile(fields), stated_shift(fields)

    def build(degree: int | None, algebra: Profile | None) -> Module:
        if kind == FINITE:
            return _finite(fields, name, profile, algebra)
        if kind == PRESENTED:
            return _presented(fields, name, profile, algebra, degree)
        if kind == RING:
            needed = algebra if algebra and contains(profile, algebra) else profile
            return _ring(fields).checked_module(name, degree, needed).over(algebra or profile)
        field = "C" if kind == COMPLEX_PROJECTIVE else "R"
        return _projective(fields, field, profile, degree).over(algebra or profile)

    through = None if through is None else through - shift
    if not (cofibre := stated_cofibre(fields)):
        return build(through, over).shift(shift).renamed(name)
    module = _cofibre(cofibre, LazyModule(build), through, over)
    return module.shift(shift).renamed(name)


def _cofibre(
    given: JsonFields, module: LazyModule, through: int | None, over: Profile | None
) -> Module:
    """The cofibre that the key "cofiber" asks for. Its degree t is that before any shift."""
    given.check_keys(["s", "t", "idx", "class"], strict=True)
    if (start := module.build(ONLY_THE_BOTTOM)).induced:
        raise given.whole.error(
            "this module is resolved by change of rings, so a single cell cannot be attached to "
            "it. Take the cofibre of a skeleton, as in cofibre(skeleton(MODULE, 30), CLASS)"
        )
    if not (named := given.get("class")):
        s, t, index = (given[key].integer() for key in ("s", "t", "idx"))
        if len(start.degrees) > 1 or start.known_through is not None:
            raise given["idx"].error(
                "for a module with several cells, sseq takes the cofibre of a self map, which is "
                'not built at p = 2. To attach one cell along the class, name it under "class"'
            )
        lazy = cofibre_by_index(module, s, t, index)
    elif index_too := given.get("idx"):
        raise index_too.error('"class" already says which class is meant: keep only one')
    else:
        stated = {key: value.integer() for key in "st" if (value := given.get(key))}
        lazy = cofibre_by_name(module, named.string(), stated)
    with located(given.whole.place):
        return lazy.build(through, over)


def _profile(fields: JsonFields) -> Profile:
    """The algebra of the file."""
    given = stated_profile(fields)
    if given is None:
        return STEENROD
    if given.q_part and given.q_part.integer() != _EVERY_Q:
        place = given.q_part.place
        note(f'{place} means nothing at p = 2, as in sseq: "p_part" decides the algebra')
    with located(given.place):
        return checked_profile(given.heights, 0 if given.is_truncated else math.inf)


def _generators(fields: JsonFields) -> NamedGenerators:
    return NamedGenerators(numbers_by_name(fields["gens"]))


def _finite(fields: JsonFields, name: str, profile: Profile, over: Profile | None) -> Module:
    generators, modules = _generators(fields), {}
    for key, entries in lists_under(fields, _ACTION_KEYS).items():
        listed = ListedActions(generators.degrees.items(), profile)
        for entry in entries:
            listed.act(*_action(entry, key, generators), entry.place)
        modules[key] = Module.from_listed(listed, name, over)
    return agreed_module(fields, modules)


def _action(entry: JsonValue, key: str, generators: NamedGenerators) -> WrittenAction:
    """One entry in the list of actions under `key`."""
    if not entry.is_object:
        text = entry.string()
        with located(entry.place):
            return generators.action(text)
    record = JsonFields(entry)
    record.check_keys(["op", "input", "output"], strict=True)
    terms = []
    for term in map(JsonFields, record["output"].array()):
        term.check_keys(["gen", "coeff"], strict=True)
        terms.append((term["coeff"].integer(), _number(term["gen"], generators)))
    source = _number(record["input"], generators)
    return WrittenAction(_monomials(record["op"], key), source, as_targets(terms))


def _number(name: JsonValue, generators: NamedGenerators) -> int:
    label = name.string().strip()
    with located(name.place):
        return generators.number(label)


def _monomials(op: JsonValue, key: str) -> list[int]:
    """The factors of an "op". Its list holds squares or Milnor exponents, as `key` says."""
    numbers = (op.integers() if isinstance(op.value, list) else [op.integer()]) or [0]
    if len(numbers) > 1 and not key.startswith(("adem", "milnor")):
        kind = key.removeprefix("sq_")
        raise op.error(f'this could be in either basis: use "adem_{kind}" or "milnor_{kind}"')
    with located(op.place):
        return [to_word(numbers)] if key.startswith("milnor") else [to_word([r]) for r in numbers]


def _ring(fields: JsonFields) -> SpaceCohomology:
    degrees = _generators(fields).degrees
    with located(fields["gens"].place):
        space = SpaceCohomology(degrees)
    for key, read in ("relations", space.add_relation), ("actions", space.add_action):
        for entry in listing.array() if (listing := fields.get(key)) else []:
            text = entry.string()
            with located(entry.place):
                read(text)
    thom, rank = fields.get("thom"), fields.get("rank")
    if thom:
        text, degree = "1" if thom.value == 1 else thom.string(), rank.integer() if rank else 0
        with located(thom.place):
            space.twist(space.ring.read(text), degree)
    elif rank:
        raise rank.error('a rank needs a bundle: add "thom", which is "1" for a trivial one')
    return space


def _presented(
    fields: JsonFields, name: str, profile: Profile, over: Profile | None, through: int | None
) -> Module:
    generators = _generators(fields)
    presentations = {
        key: [_relation(entry, key, generators, profile) for entry in entries]
        for key, entries in lists_under(fields, RELATION_KEYS).items()
    }
    algebra = algebra_of([relation for listed in presentations.values() for relation in listed])
    modules = {
        key: presented_module(name, generators.degrees, relations, algebra, through)
        for key, relations in presentations.items()
    }
    module = replace(agreed_module(fields, modules), induced=algebra != profile, ambient=profile)
    return module if over is None or over == profile else module.over(over)


def _relation(
    entry: JsonValue, key: str, generators: NamedGenerators, profile: Profile
) -> Relation:
    """One entry in the list of relations under `key`."""
    is_text, terms = isinstance(entry.value, str), []
    for term in [] if is_text else map(JsonFields, entry.array()):
        term.check_keys(["op", "gen", "coeff"], strict=True)
        coefficient, generator = term["coeff"].integer() % 2, _number(term["gen"], generators)
        terms.append(WrittenTerm(coefficient, _monomials(term["op"], key), generator))
    with located(entry.place):
        relation = generators.relation(entry.value) if is_text else generators.sum_of(terms)
        for _, monomial in relation:
            check_membership(monomial, profile)
    return relation


def _projective(fields: JsonFields, field: str, profile: Profile, through: int | None) -> Module:
    low, high = stated_cells(fields)
    clear = fields.get("clear_bottom")
    is_cleared = clear is not None and clear.boolean()
    if is_cleared:
        if profile != a_profile(2):
            raise fields.whole.error('"clear_bottom" needs the profile of A(2)')
        low += (7 - low) % 8
    if high is not None:
        whole = projective_space(field, low, high)
    else:
        remedy = f'add "max": {suggested_top(low)} to the file'
        whole = infinite_projective(field, low, through, remedy)
    if not is_cleared:
        return whole
    kept = [cell for cell in range(len(whole.degrees)) if cell not in _CLEARED]
    listed = ListedActions(((whole.cell_names[i], whole.degrees[i]) for i in kept), profile)
    for square in (1, 2, 4):
        for cell in whole.operator(square).keys() - _CLEARED:
            if cell + square not in _CLEARED:
                listed.act([square], kept.index(cell), [kept.index(cell + square)])
    return replace(Module.from_listed(listed, whole.name), known_through=whole.known_through)


def write_sseq(module: Module) -> str:
    """The text of a file that holds a finite dimensional module."""
    fields: dict[str, object] = {"p": 2, "type": FINITE, "name": module.name}
    profile = module.profile
    if profile != STEENROD:
        heights, truncated = listed_heights(profile)
        fields |= {"algebra": ["milnor"], "profile": {"truncated": truncated, "p_part": heights}}
    # sseq derives the other P^i_j only over A and A(n), and over those it must not be given them.
    derives = profile in map(a_profile, range(SLOTS))
    bits = indecomposables(profile) if derives else profile.generators
    fields["gens"] = dict(zip(module.cell_names, module.degrees, strict=True))
    fields["actions"] = spelled_actions(module, bits, _name_for_sseq)
    if module.killed:
        s, t, coordinates = module.killed
        duals = " + ".join(f"x_({t - s}, {s}, {i})" for i, bit in enumerate(coordinates) if bit)
        which = {"idx": 0} if len(coordinates) == len(module.degrees) == 1 else {"class": duals}
        fields["cofiber"] = {"s": s, "t": t, **which}
    return json.dumps(fields, indent=2, ensure_ascii=False) + "\n"


def _name_for_sseq(bit: int) -> str:
    """An algebra generator as Sq4 or P(0, 1), since sseq misreads the form P^0_2."""
    exponents = to_exponents(1 << bit)
    return f"Sq{exponents[0]}" if len(exponents) == 1 else f"P({', '.join(map(str, exponents))})"


def spelled_actions(
    module: Module, bits: Iterable[int], name_of: Callable[[int], str] = generator_name
) -> list[str]:
    """A line such as "Sq1 a = b" for each nonzero action of these algebra generators."""
    names = module.cell_names
    # A cell that is named 0 gets a coefficient, so that it is not taken for zero.
    return [
        f"{name_of(bit)} {names[cell]} = "
        + " + ".join("1 0" if names[target] == "0" else names[target] for target in cells_of(image))
        for bit in bits
        for cell, image in sorted(module.generator_actions.get(bit, {}).items())
    ]
