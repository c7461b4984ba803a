"""`actors products`: the ring Ext of the sphere, or its action on Ext of a module."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from actors.console.options import (
    Device,
    DeviceName,
    LastFiltration,
    LastStem,
    Memory,
    SaveDirectory,
    Threads,
)
from actors.console.output import note, print_csv
from steenrod.errors import InputError

if TYPE_CHECKING:
    from steenrod.results.classes import ExtClass
    from steenrod.results.products import Products
    from steenrod.ring.region import Region
    from steenrod.save.reader import Save

Ranks = Annotated[bool, typer.Option("--ranks", help="n,s,i,rank: the rank of h_i out of (n, s).")]
Indecomposables = Annotated[
    bool, typer.Option("--indecomposables", help="n,s,count: a minimal set of generators.")
]
Basis = Annotated[bool, typer.Option("--basis", help="n,s,monomial,coordinates: a basis.")]
Relations = Annotated[bool, typer.Option("--relations", help="n,s,monomial,equals: the relations.")]
Evaluate = Annotated[
    str | None, typer.Option(metavar="TEXT", help="One class, such as 'h2 d0' or 'Sq^1(c0)'.")
]
Massey = Annotated[
    str | None,
    typer.Option(metavar="A,B,C", help="A triple Massey product. With - for C, a table of them."),
]
Names = Annotated[bool, typer.Option("--names", help="n,s,name,coordinates: the named classes.")]
Define = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=TEXT", help="Keep a name for a class in the save. Repeatable."),
]
Forget = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Remove a name that was defined.")
]
MaxT = Annotated[int | None, typer.Option(metavar="T", help="The last internal degree, t = n + s.")]
Sphere = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="For a module: a save of S_2.  [default: one made inside DIR]"
    ),
]


def command(
    directory: SaveDirectory,
    ranks: Ranks = False,
    indecomposables: Indecomposables = False,
    basis: Basis = False,
    relations: Relations = False,
    evaluate: Evaluate = None,
    massey: Massey = None,
    names: Names = False,
    define: Define = None,
    forget: Forget = None,
    stem: LastStem = None,
    max_s: LastFiltration = None,
    max_t: MaxT = None,
    sphere: Sphere = None,
    device: Device = DeviceName.auto,
    threads: Threads = None,
    memory: Memory = None,
) -> None:
    """Compute the ring Ext of the sphere, or its action on Ext of a module.

    A larger range than the save's extends it. The products are kept in the save, and the same
    command resumes. With no other choice, the output is CSV n,s,left,right,product: each nonzero
    product of an indecomposable with a basis monomial. A product that would leave the range is not
    computed, and is never listed.
    """
    outputs = [ranks, indecomposables, basis, relations, names]
    outputs += [evaluate is not None, massey is not None]
    if sum(outputs) > 1:
        raise InputError(
            "choose one of --ranks, --indecomposables, --basis, --relations, --names, --evaluate, "
            "--massey"
        )
    if ranks and (define or forget):
        raise InputError("--ranks computes no products, so it cannot go with --define or --forget")
    from actors.api.products import asked_region, products
    from steenrod.ring.expressions import parse
    from steenrod.save.ranks_only import open_for_ranks
    from steenrod.save.reader import Save

    if not (held := Save(directory)).manifest.is_classical:
        from actors.api.any_products import modp_products
        from actors.cli.modp_products import print_products, print_ranks

        if basis or relations or names or define or forget or max_t is not None:
            raise InputError(
                "--basis, --relations, --names, --define, --forget and --max-t are built only for "
                "the classical p = 2"
            )
        if ranks:
            print_ranks(held, held.part(stem, max_s))
            return
        other = modp_products(
            directory,
            stem,
            max_s,
            sphere=sphere,
            device=device.value,
            threads=threads,
            memory=memory,
        )
        print_products(other, indecomposables, evaluate, massey)
        return

    # A slip of the pen is refused before any work.
    definitions = [_definition(text) for text in define or []]
    entries = [] if massey is None else _bracket_entries(massey)
    if evaluate is not None:
        parse(evaluate)

    def covered(save: "Save") -> "Region":
        region = asked_region(save, stem, max_s, max_t)
        unfinished = "" if save.is_complete() else ", as far as the save is finished"
        note(f"products that land in {region}{unfinished}; others are not computed")
        return region

    if ranks:
        save = open_for_ranks(directory, stem, max_s)
        print_csv(("n", "s", "i", "rank"), sorted(_h_ranks(save, covered(save))))
        return
    found = products(
        directory,
        stem,
        max_s,
        max_t=max_t,
        sphere=sphere,
        device=device.value,
        threads=threads,
        memory=memory,
    )
    region = covered(held.refreshed())
    for name in forget or []:
        found.forget(name)
    for name, text in definitions:
        x = found.define(name, text)
        note(f"{name} names the class with coordinates {_coordinates(x)} in {x.cocycle.bidegree}")
    if indecomposables:
        counts = Counter((x.n, x.s) for x in found.indecomposables())
        print_csv(("n", "s", "count"), ((n, s, count) for (n, s), count in counts.items()))
    elif basis:
        classes = (x for n, s in sorted((b.n, b.s) for b in region) for x in found.basis(n, s))
        rows = ((x.n, x.s, x, _coordinates(x)) for x in classes)
        print_csv(("n", "s", "monomial", "coordinates"), rows)
    elif relations:
        equations = ((x.n, x.s, monomial, x) for monomial, x in found.relations())
        print_csv(("n", "s", "monomial", "equals"), equations)
    elif evaluate is not None:
        print(found[evaluate])
    elif massey is not None:
        _print_brackets(found, entries)
    elif names:
        named = ((x.n, x.s, name, _coordinates(x)) for name, x in found.names().items())
        print_csv(("n", "s", "name", "coordinates"), named)
    elif not (define or forget):
        triples = sorted(found.nonzero_products(), key=lambda each: (each[2].n, each[2].s))
        print_csv(
            ("n", "s", "left", "right", "product"), ((p.n, p.s, a, x, p) for a, x, p in triples)
        )


def _coordinates(x: "ExtClass") -> str:
    return " ".join(map(str, x.coordinates))


def _definition(text: str) -> tuple[str, str]:
    """The name and the class of a --define."""
    from steenrod.ring.expressions import parse
    from steenrod.ring.naming import checked_name

    name, sign, value = text.partition("=")
    if not sign:
        raise InputError(f"--define takes a name and a class such as 'kappa=d0', not {text!r}")
    parse(value)
    return checked_name(name), value


def _bracket_entries(text: str) -> list[str]:
    """The three classes of a --massey, or the two of a table."""
    from steenrod.ring.expressions import parse, split_list

    if len(entries := split_list(text)) != 3:
        raise InputError(
            f"--massey takes three classes such as 'h0,h1,h0' or 'h1,h0,-', not {text!r}"
        )
    entries = entries[:2] if entries[2] in ("-", "\u2212", "\u2013") else entries
    for entry in entries:
        parse(entry)
    return entries


def _print_brackets(found: "Products", entries: list[str]) -> None:
    if len(entries) == 3:
        print(found.massey(*entries))
        return
    rows = (
        (c.n, c.s, c, bracket.value, "; ".join(map(str, bracket.indeterminacy)))
        for c, bracket in found.massey_table(*entries)
    )
    print_csv(("n", "s", "class", "value", "indeterminacy"), rows)


def _h_ranks(save: "Save", region: "Region") -> Iterator[tuple[int, int, int, int]]:
    """Each (n, s, i, rank) for which h_i has a nonzero rank out of (n, s), within the region."""
    from steenrod.grading import Bidegree
    from steenrod.linalg.span import Span
    from steenrod.maps.chain_maps import as_vectors

    for s, t in region:
        for i in range(save.profile.heights[0] if save.rank(s, t) else 0):
            inside = Bidegree(s + 1, t + (1 << i)) in region
            if inside and (rank := len(Span(as_vectors(save.h_product(i, s, t))))):
                yield t - s, s, i, rank
