"""The keys of sseq's and Lin's files that ask for something other than a classical mod 2 module."""

from steenrod.modules.files.json_values import JsonFields
from steenrod.modules.messages import note

ODD_PRIMES = (
    "odd primes and A/τ are not supported here: docs/algebras.md lists what is built for them"
)
SECONDARY_KEYS = ("secondary", "secondary_actions")
CHECKED_KEYS = ("p", "generic", *SECONDARY_KEYS)  # those that `check_supported` deals with


def check_supported(fields: JsonFields) -> None:
    """Refuse another algebra, and note secondary data, which Ext does not depend on."""
    if (prime := fields.get("p")) and prime.integer() != 2:
        raise fields.whole.error(f"p is {prime.integer()}, and {ODD_PRIMES}")
    if (generic := fields.get("generic")) and generic.boolean():
        raise generic.error("true asks for the algebra of an odd prime, but the prime is 2")
    algebra = fields.get("algebra")
    if algebra and algebra.is_object and (kind := JsonFields(algebra).get("kind")):
        raise kind.error(f"this asks for another algebra, and {ODD_PRIMES}")
    for key in SECONDARY_KEYS:
        if (secondary := fields.get(key)) and not secondary.is_empty:
            note(f"{secondary.place} is not read. Ext does not depend on it, but d2 does.")
