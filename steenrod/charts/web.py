"""One HTML file that needs no network."""

import html
import json
from importlib.resources import files

from steenrod.charts.page import D2_COLOUR, FAINT_INK, GRID, INK, SHADE, STEPS, Cell, Page

UNKNOWN = -1


def render(page: Page) -> bytes:
    sources = files("steenrod.charts")
    # With < escaped, no name can close the script element.
    data = json.dumps(_data(page), separators=(",", ":")).replace("<", "\\u003c")
    parts = {
        "title": html.escape(page.title),
        "data": data,
        "script": (sources / "viewer.js").read_text("utf-8"),
    }
    # Splitting the template, rather than replacing in it, leaves a title like @data@ alone.
    pieces = (sources / "viewer.html").read_text("utf-8").split("@")
    return "".join(parts[piece] if i % 2 else piece for i, piece in enumerate(pieces)).encode()


def _data(page: Page) -> dict[str, object]:
    """Each list has an entry for every bidegree of the range, row by row."""
    grid = [(n, s) for s in page.filtrations for n in page.stems]
    subalgebras = sorted(set(page.subalgebras.values()))
    number = {name: i for i, name in enumerate(subalgebras)}
    return {
        "firstStem": page.stems[0],
        "firstRow": page.filtrations[0],
        "width": len(page.stems),
        "height": len(page.filtrations),
        "bottom": page.bottom,
        "steps": {kind: STEPS[kind] for kind in page.maps},
        "colours": {"ink": INK, "faint": FAINT_INK, "d2": D2_COLOUR, "grid": GRID, "shade": SHADE},
        "ranks": [UNKNOWN if (rank := page.rank(cell)) is None else rank for cell in grid],
        "maps": {kind: [_matrix(page, kind, cell) for cell in grid] for kind in page.maps},
        "names": {i: page.names[cell] for i, cell in enumerate(grid) if cell in page.names},
        "subalgebraNames": subalgebras,
        "subalgebras": [number.get(page.subalgebras.get(cell, ""), UNKNOWN) for cell in grid],
    }


def _matrix(page: Page, kind: str, cell: Cell) -> str | int:
    """Rows in hexadecimal, 0 for the zero matrix, or UNKNOWN."""
    if (rows := page.rows(kind, cell)) is None:
        return UNKNOWN
    return " ".join(f"{row:x}" for row in rows) if any(rows) else 0
