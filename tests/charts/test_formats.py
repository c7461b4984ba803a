import csv
import json
import shutil
import subprocess
from itertools import product
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

import steenrod
from steenrod.charts import tikz
from steenrod.charts.chart import Chart
from steenrod.charts.homology import next_page
from steenrod.charts.page import Page
from steenrod.charts.tex import as_math
from steenrod.errors import InputError, SteenrodError
from tests.charts.pages import HOSTILE, huge_page, small_page
from tests.saves import naive_save, oracle

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


@pytest.fixture(scope="module")
def sphere(tmp_path_factory):
    return steenrod.open_save(naive_save(tmp_path_factory.mktemp("sphere")))


def written(chart, path):
    chart.write(path)
    return path


def expected_lines():
    """(i, source, target) with classes as (s, number in the row), from the naive resolution."""
    resolution = oracle("S_2", 20)[2]
    return {
        (i, (s - 1, x), (s, g))
        for s in range(1, resolution.max_s + 1)
        for g, differential in enumerate(resolution.d[s])
        for (x, monomial), i in product(differential, range(3))
        if monomial == (2**i,)
    }


def test_csv_has_every_class_and_product(sphere, tmp_path):
    rows = list(
        csv.DictReader(
            written(sphere.chart(names=False), tmp_path / "c.csv").read_text().splitlines()
        )
    )

    def numbers(name):
        return tuple(map(int, name.removesuffix(" again").strip("{}").split("-")))

    dots = [(int(r["stem"]), int(r["Adams filtration"])) for r in rows if "again" not in r["name"]]
    assert {cell: dots.count(cell) for cell in dots} == oracle("S_2", 20)[2].ranks()
    assert expected_lines() == {
        (i, numbers(row["name"]), numbers(row[f"h{i}target"]))
        for row, i in product(rows, range(3))
        if row[f"h{i}target"]
    }


def test_csv_puts_a_second_target_on_another_row_and_keeps_formulas_out(tmp_path):
    page = small_page()
    page.names[1, 1] = ["=1+1"]
    lines = written(Chart(page), tmp_path / "c.csv").read_text().splitlines()
    assert {"b,2,0,1,,,,,,,2,x", "b again,2,0,1,,,,,,,2,y", "{1-0},1,1,0,,y,,{2-0},,,,"} < set(
        lines
    )


def test_seqsee_json_in_a_chosen_range_has_no_loose_edges(sphere, tmp_path):
    chart = sphere.chart(9, 5, min_stem=7, min_s=2, names=False)
    data = json.loads(written(chart, tmp_path / "c.json").read_text())
    assert data["header"]["chart"] == {
        "width": {"min": 7, "max": 9},
        "height": {"min": 2, "max": 5},
    }
    cells = [(7, 2), (7, 3), (7, 4), (8, 2), (8, 3), (9, 3), (9, 4), (9, 5)]
    assert data["nodes"] == {f"({n},{s},0)": {"x": n, "y": s, "position": 0} for n, s in cells}
    assert {(edge["source"], edge["target"], *edge["attributes"]) for edge in data["edges"]} == {
        ("(7,2,0)", "(7,3,0)", "h0"),
        ("(7,3,0)", "(7,4,0)", "h0"),
        ("(8,2,0)", "(9,3,0)", "h1"),
        ("(8,3,0)", "(9,4,0)", "h1"),
    }


def test_svg_has_a_mark_for_each_class_line_and_uncomputed_row(sphere, tmp_path):
    svg = ElementTree.parse(written(sphere.chart(23), tmp_path / "c.svg"))

    def marks(name):
        return sum(not child.tag.endswith("defs") for child in svg.find(f".//*[@id='{name}']"))

    assert marks("classes") == sum(sphere.ranks().values())
    assert marks("not-computed") == sphere.max_s + 1
    for i in range(3):
        assert marks(f"h{i}") == sum(line[0] == i for line in expected_lines())


@pytest.mark.parametrize("suffix", [".svg", ".pdf", ".png"])
def test_pictures_take_any_text_and_are_reproducible(tmp_path, suffix):
    page = small_page(HOSTILE)
    page.names[2, 0] = [r"$\frac{$", "x'^2 m-3_0"]
    first, second = (written(Chart(page), tmp_path / (name + suffix)) for name in "ab")
    assert first.read_bytes() == second.read_bytes()
    assert suffix[1:].encode() in first.read_bytes()[:200].lower()


def test_an_empty_chart_is_drawn(tmp_path):
    page = Page("0", range(-3, -2), range(1), 0, {}, {"h0": {}})
    assert imread(written(Chart(page), tmp_path / "c.png")).min() < 0.5


@needs_tex
@pytest.mark.parametrize("main", ["chart", "paper"])
def test_tikz_compiles_alone_and_inside_a_paper(tmp_path, main):
    page = small_page(HOSTILE)
    page.names[2, 0] = [r"\def}", "x'^2 m-3_0"]
    Chart(page).write(tmp_path / "chart.tex")
    paper = r"\documentclass{article}\usepackage{tikz}\begin{document}\input{chart}\newpage x"
    (tmp_path / "paper.tex").write_text(paper + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", main]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace").stdout
    assert f"{main}.pdf ({'1 page' if main == 'chart' else '2 pages'}" in log


def test_tikz_refuses_what_tex_cannot_hold():
    with pytest.raises(InputError, match="Choose a smaller range"):
        tikz.render(huge_page(tikz.MAX_MARKS + 1))


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("h0^12 h4", "$h_{0}^{12} h_{4}$"),
        ("P2h1 + x18_4", "$P^{2}h_{1} + x_{18,4}$"),
        ("x'^2 m-3_0", "$(x')^{2} m_{-3,0}$"),
        (r"h0\input", None),
        ("a^2^2", None),
    ],
)
def test_names_as_formulas(name, formula):
    assert as_math(name) == formula


def test_text_chart():
    assert str(Chart(small_page())).split("\n") == [
        "2 |   2 1 ?",
        "1 |   1",
        "0 |     2 1",
        "  +--------",
        "    0",
    ]


def test_e3_keeps_names_and_products_and_leaves_out_what_is_unknown():
    page = small_page()
    page.maps["d2"][1, 2] = [0, 0]
    e3 = next_page(page)
    assert (e3.rank((2, 0)), e3.names[2, 0]) == (1, ["a"])
    assert (e3.rank((1, 2)), e3.names[1, 2]) == (1, ["x"])
    assert e3.rank((3, 0)) is e3.rank((2, 2)) is e3.rank((1, 1)) is None
    page.maps["d2"][1, 1] = [0]
    assert next_page(page).maps["h0"] == {(1, 1): [1]}  # the product is y, and y = x on E3


def test_there_is_no_e3_if_d2_is_not_a_differential():
    ranks = {(2, 0): 1, (1, 2): 1, (0, 4): 1}
    page = Page("", range(3), range(5), 0, ranks, {"d2": {(2, 0): [1], (1, 2): [1]}})
    with pytest.raises(SteenrodError, match=r"d2 d2 is not zero through \(n, s\) = \(1, 2\)"):
        next_page(page)


def span(rows):
    vectors = {0}
    for row in rows:
        vectors |= {vector ^ row for vector in vectors}
    return vectors


@given(st.lists(st.integers(0, 7), min_size=1, max_size=6), st.data())
def test_e3_has_the_rank_found_by_counting_vectors(outgoing, data):
    size = len(outgoing)
    graph = span(row << size | 1 << i for i, row in enumerate(outgoing))
    cycles = sorted(vector for vector in graph if vector < 1 << size)
    incoming = data.draw(st.lists(st.sampled_from(cycles), min_size=1, max_size=4))
    ranks = {(2, 0): len(incoming), (1, 2): size, (0, 4): 3}
    page = Page("", range(3), range(5), 0, ranks, {"d2": {(2, 0): incoming, (1, 2): outgoing}})
    assert 2 ** next_page(page).rank((1, 2)) == len(cycles) // len(span(incoming))
