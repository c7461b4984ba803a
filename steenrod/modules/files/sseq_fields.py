"""The keys of sseq's module files that are the same at every prime."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeVar

from steenrod.errors import InputError
from steenrod.modules.cells import CellModule
from steenrod.modules.files.json_values import JsonFields, JsonValue
from steenrod.modules.messages import located, quoted
from steenrod.modules.notation import checked_name

FINITE = "finite dimensional module"
PRESENTED = "finitely presented module"
LENS = "classifying space BCp"
COMPLEX_PROJECTIVE = "complex projective space"
# The keys of those two spaces, at every prime.
SPACE_KEYS = {LENS: ("min", "max", "exponent"), COMPLEX_PROJECTIVE: ("min", "max")}

RELATION_KEYS = ("adem_relations", "milnor_relations", "relations")
_COFIBRE_KEYS = ("cofiber", "cofibre")
# "products" and "self_maps" only ask sseq to draw more lines on its chart.
_COMMON_KEYS = ("p", "generic", "type", "algebra", "profile", "shift", "products", "self_maps")

Read = TypeVar("Read", bound=CellModule)


def module_type(
    fields: JsonFields, own_keys: Mapping[str, Collection[str]], other_keys: Collection[str]
) -> str:
    """The value of "type", once the keys are found to fit it. The oldest files have none.

    For each type, `own_keys` has those that define such a module. They must not be passed over in
    a file of another type.
    """
    kind = PRESENTED if any(map(fields.get, RELATION_KEYS)) else FINITE
    if given := fields.get("type"):
        spelled = " ".join(given.string().lower().replace("-", " ").replace("_", " ").split())
        kind = next((each for each in own_keys if each.lower() == spelled), "")
        if not kind:
            raise given.error(f"{quoted(spelled)} is none of: {', '.join(own_keys)}")
    defining = dict.fromkeys(key for keys in own_keys.values() for key in keys)
    fields.check_keys((*defining, *_COMMON_KEYS, *other_keys, *_COFIBRE_KEYS))
    for key in defining:
        stray = None if key in own_keys[kind] else fields.get(key)
        if stray and not stray.is_empty and stray.value is not False:
            raise stray.error(f'this has no meaning for a {kind}: remove it, or change "type"')
    return kind


def stated_cells(fields: JsonFields) -> tuple[int, int | None]:
    """The first and the last cell of a projective space or a lens space, which may have no last."""
    if (exponent := fields.get("exponent")) and exponent.integer() != 1:
        raise exponent.error("only the cyclic group of order p is built, which has the exponent 1")
    return fields["min"].integer(), given.integer() if (given := fields.get("max")) else None


def stated_shift(fields: JsonFields) -> int:
    return given.integer() if (given := fields.get("shift")) else 0


def stated_cofibre(fields: JsonFields) -> JsonFields | None:
    given = [value for key in _COFIBRE_KEYS if (value := fields.get(key))]
    if len(given) > 1:
        raise fields.whole.error('it has both "cofiber" and "cofibre": keep one')
    return JsonFields(given[0]) if given else None


class StatedProfile(NamedTuple):
    """The object "profile"."""

    place: str
    heights: list[int]
    is_truncated: bool
    q_part: JsonValue | None


def stated_profile(fields: JsonFields, *other_keys: str) -> StatedProfile | None:
    """The value of "profile", which some versions of sseq keep inside the object "algebra".

    That object may also have the `other_keys`.
    """
    given, algebra = fields.get("profile"), fields.get("algebra")
    if algebra and algebra.is_object:
        inside = JsonFields(algebra)
        inside.check_keys([*other_keys, "profile"], strict=True)
        if given and inside.get("profile"):
            raise algebra.error("the profile is given twice")
        given = given or inside.get("profile")
    elif algebra:
        for basis in algebra.array() if isinstance(algebra.value, list) else [algebra]:
            if basis.string().strip().lower() not in ("milnor", "adem"):
                raise basis.error(
                    f'"algebra" lists bases, milnor or adem, not {quoted(basis.value)}: '
                    'a subalgebra goes under "profile"'
                )
    if given is None:
        return None
    profile = JsonFields(given)
    profile.check_keys(["truncated", "p_part", "q_part"], strict=True)
    heights = p_part.integers() if (p_part := profile.get("p_part")) else []
    return StatedProfile(
        given.place, heights, profile["truncated"].boolean(), profile.get("q_part")
    )


def numbers_by_name(listing: JsonValue) -> dict[str, int]:
    """An object that gives a whole number, such as the degree, for each of some generators."""
    numbers: dict[str, int] = {}
    for label, value in listing.members().items():
        with located(listing.place):
            name = checked_name(label)
        if name in numbers:
            raise listing.error(f"the generator {name} occurs twice")
        numbers[name] = value.integer()
    return numbers


def lists_under(fields: JsonFields, keys: tuple[str, ...]) -> dict[str, list[JsonValue]]:
    """The entries under each of several keys that say the same thing in different bases.

    There must be one such key. An empty list counts only if all are empty, since it is what is
    left for a basis that the author did not use.
    """
    lists = {key: listing.array() for key in keys if (listing := fields.get(key))}
    if not lists:
        raise fields.whole.error(f'the module has no "{keys[0]}"')
    return {key: entries for key, entries in lists.items() if entries} or {keys[0]: []}


def agreed_module(fields: JsonFields, modules: dict[str, Read]) -> Read:
    """The one module that the lists under all these keys define."""
    module, *others = modules.values()
    if any(other != module or other.cell_names != module.cell_names for other in others):
        raise disagreement(fields, modules)
    return module


def disagreement(fields: JsonFields, keys: Collection[str]) -> InputError:
    return fields.whole.error(
        f"{' and '.join(keys)} define different modules: correct them, or keep only one"
    )
