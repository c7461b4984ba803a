"""Module files at odd primes and over A/τ: the JSON of sseq, and Bruner's with coefficients."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace

from steenrod.errors import InputError
from steenrod.grading import MAX_FILTRATION, Bidegree
from steenrod.modp.algebra import EVERY, ModpAlgebra, word_layout
from steenrod.modp.builtin import stunted_space
from steenrod.modp.lazy import LazyModpModule
from steenrod.modp.listed import (
    ListedAction,
    ModpTerm,
    check_degrees,
    listed_module,
    parse_action,
    parse_equation,
    spelled_modp_actions,
)
from steenrod.modp.milnor import monomial_name
from steenrod.modp.module import ModpModule
from steenrod.modp.names import full_name, listed_heights
from steenrod.modp.presented import Presentation
from steenrod.modules.files.bruner_module import bruner_text, read_with_coefficients
from steenrod.modules.files.json_values import JsonFields, JsonValue
from steenrod.modules.files.module_files import cleaned_and_parsed
from steenrod.modules.files.sseq_fields import (
    FINITE,
    LENS,
    PRESENTED,
    RELATION_KEYS,
    SPACE_KEYS,
    agreed_module,
    disagreement,
    lists_under,
    module_type,
    numbers_by_name,
    stated_cells,
    stated_cofibre,
    stated_profile,
    stated_shift,
)
from steenrod.modules.messages import located, note, quoted

MOTIVIC, REDUCED_POWERS = "motivic_mod_tau", "reduced_powers"
_ACTION_KEYS = ("actions", "adem_actions", "milnor_actions")
_OWN_KEYS = {
    FINITE: ("gens", "weights", *_ACTION_KEYS),
    PRESENTED: ("gens", "weights", *RELATION_KEYS),
    **SPACE_KEYS,
}


def _kind(fields: JsonFields) -> JsonValue | None:
    algebra = fields.get("algebra")
    return JsonFields(algebra).get("kind") if algebra and algebra.is_object else None


def stated_prime(text: str) -> int | None:
    """The prime of a file that is not for the classical algebra at p = 2, and otherwise None.

    It is 2 if the file has "p": 2 and names a kind of algebra, as one over A/τ does.
    """
    try:
        _, root = cleaned_and_parsed(text)
        fields = JsonFields(root) if root else None
        prime = fields["p"].integer() if fields else None
        kind = _kind(fields) if fields else None
    except InputError:
        return None
    return prime if prime != 2 or kind else None


def read_modp_module(
    text: str, name: str, prime: int, over: ModpAlgebra | None
) -> ModpModule | LazyModpModule:
    """The module in the text of a file, which must be at this prime."""
    text, root = cleaned_and_parsed(text)
    if root:
        return _read_sseq(JsonFields(root), name, prime, over)
    if prime == 2:
        raise InputError("a module over A/τ must be in sseq's format")
    cells, actions = _read_bruner(text, prime)
    whole = ModpAlgebra.of(prime)
    module = _over(lambda algebra: listed_module(name, algebra, cells, actions), whole, over)
    _check_omissions(module, actions)
    return module


def _check_omissions(module: ModpModule, actions: list[ListedAction]) -> None:
    """Refuse a file of Bruner's that leaves out a nonzero P^k, since there that means zero.

    A file that lists only indecomposables cannot mean that, and gets a note.
    """
    listed = {(action.source.monomials[0], action.source.name) for action in actions}
    for word in filter(module.algebra.has_monomial, _powers(module)):
        for name in (module.cell_names[cell] for cell in module.operators[word]):
            if (word, name) not in listed:
                finding = (
                    f"{monomial_name(module.prime, word)} {name} is not listed, and is not zero"
                )
                if {word for word, _ in listed} - {g.word for g in module.algebra.indecomposables}:
                    raise InputError(f"{finding}: this format lists every nonzero P^k")
                note(f"{finding}. The file lists only indecomposables, so the rest were derived.")
                return


def _powers(module: ModpModule) -> list[int]:
    """The P^k whose degree is at most that from the bottom cell to the top."""
    layout = module.algebra.layout
    return [
        layout.word((), [k]) for k in range(1, (module.top - module.bottom) // layout.period + 1)
    ]


def _over(
    build: Callable[[ModpAlgebra], ModpModule], stated: ModpAlgebra, over: ModpAlgebra | None
) -> ModpModule:
    """A module over the algebra that was asked for. It need not be one over the file's algebra."""
    try:
        module = build(stated)
    except InputError as error:
        if over is None or not stated.contains(over):
            raise
        try:
            return build(over)
        except InputError:
            raise error from None
    return module.over(over) if over else module


def _read_sseq(
    fields: JsonFields, name: str, prime: int, over: ModpAlgebra | None
) -> ModpModule | LazyModpModule:
    if (stated := fields["p"].integer()) != prime:
        raise InputError(f'"p" is {stated}, but the module is needed at p = {prime}')
    if (generic := fields.get("generic")) and prime != 2 and not generic.boolean():
        raise generic.error(f"false asks for the algebra of the prime 2, but p is {prime}")
    kind, algebra = module_type(fields, _OWN_KEYS, ()), _algebra(fields, prime)
    if kind in SPACE_KEYS:
        whole, space = ModpAlgebra.of(prime), "l" if kind == LENS else "cp"
        module = stunted_space(name, whole, space, *stated_cells(fields)).over(algebra)
        module = module.over(over) if over else module
    else:
        module = _from_generators(fields, name, algebra, over, kind == PRESENTED)
    if cofibre := stated_cofibre(fields):
        if over not in (None, algebra) or not isinstance(module, ModpModule) or module.induced:
            raise cofibre.whole.error("a cofibre needs a finite module, over the file's algebra")
        module = replace(module, killed=_killed(cofibre, module))
    return module.shift(stated_shift(fields)).renamed(name)


def _from_generators(
    fields: JsonFields,
    name: str,
    algebra: ModpAlgebra,
    over: ModpAlgebra | None,
    is_presented: bool,
) -> ModpModule | LazyModpModule:
    prime, cells = algebra.prime, numbers_by_name(fields["gens"])
    weights = numbers_by_name(given) if (given := fields.get("weights")) else {}
    if unknown := weights.keys() - cells.keys():
        raise fields["weights"].error(f"{quoted(min(unknown))} is not a generator")
    lists = lists_under(fields, RELATION_KEYS if is_presented else _ACTION_KEYS)

    if is_presented:
        relations = {key: [_relation(x, algebra, cells) for x in lists[key]] for key in lists}
        first, *others = (Presentation(algebra, cells, each) for each in relations.values())
        if not all(first.agrees_with(other) for other in others):
            raise disagreement(fields, lists)
        module = first.module(name, weights)
        return module if over in (None, algebra) else module.over(over or algebra)

    def build(entries: list[JsonValue]) -> ModpModule:
        actions = [parse_action(prime, x.string(), cells, x.place) for x in entries]
        return _over(lambda each: listed_module(name, each, cells, actions, weights), algebra, over)

    return agreed_module(fields, {key: build(entries) for key, entries in lists.items()})


def _killed(cofibre: JsonFields, module: ModpModule) -> Bidegree:
    """The bidegree of the class of a "cofiber", before any shift."""
    cofibre.check_keys(["s", "t", "idx"], strict=True)
    place = Bidegree(cofibre["s"].integer(), cofibre["t"].integer())
    if (index := cofibre.get("idx")) and index.integer():
        raise index.error("the class must be the only one in its bidegree, since bases differ")
    if (
        not 1 <= place.s <= MAX_FILTRATION
        or not 0 <= place.n - module.bottom <= module.algebra.layout.max_stem
    ):
        raise cofibre.whole.error(f"there is no class of positive filtration in {place}")
    hit = {
        cell for action in module.actions.values() for image in action.values() for cell in image
    }
    if not len(set(module.degrees)) == len(module.degrees) == len(hit) + 1:
        raise cofibre.whole.error(
            "this is the cofibre of a self map, which needs a module that its bottom cell "
            "generates, with no two cells in one degree"
        )
    return place


def _algebra(fields: JsonFields, prime: int) -> ModpAlgebra:
    """The algebra of the file."""
    kind, given = _kind(fields), stated_profile(fields, "kind")
    if prime == 2 and not kind:
        raise InputError(f'a module over A/τ needs "algebra": {{"kind": "{MOTIVIC}"}}')
    only_kind = MOTIVIC if prime == 2 else REDUCED_POWERS
    if kind and kind.string() != only_kind:
        raise kind.error(f'at p = {prime} the only kind is "{only_kind}"')
    q_part = 0 if kind and prime != 2 else -1
    if given is None:
        return ModpAlgebra.of(prime, q_part=q_part)
    q_part &= given.q_part.integer() if given.q_part else -1
    with located(given.place):
        return ModpAlgebra.of(prime, given.heights, 0 if given.is_truncated else EVERY, q_part)


def _relation(entry: JsonValue, algebra: ModpAlgebra, cells: Mapping[str, int]) -> list[ModpTerm]:
    text = entry.string()
    with located(entry.place):
        left, *right = parse_equation(algebra.prime, text, cells)
        terms = left + [x._replace(coefficient=-x.coefficient) for side in right for x in side]
        check_degrees(algebra, terms, cells)
    return terms


def _read_bruner(text: str, prime: int) -> tuple[dict[str, int], list[ListedAction]]:
    (degrees, records), layout, actions = read_with_coefficients(text), word_layout(prime), []
    for line, source, degree, terms in records:
        with located(place := f"line {line}"):
            if degree != 1 and degree % layout.period:
                raise InputError(
                    f"an operation is given by its degree, which at p = {prime} is 1 for the "
                    f"Bockstein and {layout.period}k for P^k, not {degree}"
                )
            word = layout.word([0] * (degree == 1), [degree // layout.period])
        image = [ModpTerm(coefficient % prime, [], f"g{cell}") for coefficient, cell in terms]
        actions.append(ListedAction(ModpTerm(1, [word], f"g{source}"), image, place))
    return {f"g{cell}": degree for cell, degree in enumerate(degrees)}, actions


def write_modp_module(module: ModpModule, format: str = "sseq") -> str:
    """The text of a module file in the format "sseq" or, over A at an odd prime, "bruner"."""
    p, algebra, whole = module.prime, module.algebra, ModpAlgebra.of(module.prime)
    if format == "bruner" and algebra == whole and p != 2 and not module.killed:
        return _write_bruner(module)
    if format != "sseq":
        raise InputError(
            f"the format {format} cannot record {module.name}, over {full_name(algebra)}"
        )
    heights, is_truncated = listed_heights(algebra)
    profile = {"truncated": is_truncated, "p_part": heights, "q_part": algebra.q_part}
    fields: dict[str, object] = {"p": p, "type": FINITE, "name": module.name}
    if p == 2:
        fields["algebra"] = {"kind": MOTIVIC} | ({} if algebra == whole else {"profile": profile})
    elif algebra != whole:
        fields |= {"algebra": ["milnor"], "profile": profile}
    fields["gens"] = dict(zip(module.cell_names, module.degrees, strict=True))
    if module.weights is not None:
        fields["weights"] = dict(zip(module.cell_names, module.weights, strict=True))
    fields["actions"] = spelled_modp_actions(module, for_sseq=True)
    if module.killed:
        fields["cofiber"] = {"s": module.killed.s, "t": module.killed.t, "idx": 0}
    return json.dumps(fields, indent=2, ensure_ascii=False) + "\n"


def _write_bruner(module: ModpModule) -> str:
    layout = module.algebra.layout
    records = (
        [cell, layout.degree(word), len(image), *(n for k, c in image.items() for n in (c, k))]
        for word in (layout.word([0]), *_powers(module))
        for cell, image in module.operators[word].items()
    )
    return bruner_text(module.degrees, records)
