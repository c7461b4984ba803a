"""The HTML chart, driven by mouse and keyboard in headless Chromium."""

import pytest

from steenrod.charts.chart import Chart
from steenrod.charts.page import D2_COLOUR, FAINT_INK, INK, SHADE
from tests.charts.pages import HOSTILE, find_chromium, headless_chromium, huge_page, small_page

pytestmark = pytest.mark.skipif(not find_chromium(), reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with headless_chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    """Open a page, and require that it raises no error and fetches nothing."""
    tab, path, trouble = browser.new_page(), tmp_path / "chart.html", []
    tab.on("pageerror", lambda error: trouble.append(error))
    tab.on("dialog", lambda dialog: trouble.append(dialog))
    tab.on("request", lambda request: request.url == path.as_uri() or trouble.append(request))

    def open_page(page):
        Chart(page).write(path)
        tab.goto(path.as_uri())
        return tab

    yield open_page
    tab.close()
    assert trouble == []


def on_screen(tab, n, s):
    tab.evaluate("new Promise(requestAnimationFrame)")
    corner = tab.locator("canvas").bounding_box()
    x, y = tab.evaluate("([n, s]) => [toX(n), toY(s)]", [n, s])
    return corner["x"] + x, corner["y"] + y


def colour_at(tab, n, s):
    tab.evaluate("new Promise(requestAnimationFrame)")
    script = "([n, s]) => [...context.getImageData(toX(n), toY(s), 1, 1).data]"
    return "#" + bytes(tab.evaluate(script, [n, s])[:3]).hex()


def hover(tab, n, s):
    tab.mouse.move(*on_screen(tab, n, s))
    return tab.inner_text("#tip")


def jump(tab, text):
    tab.fill("#where", text)
    tab.press("#where", "Enter")


def test_dots_arrows_shading_and_overlay_are_painted(show):
    tab = show(small_page())
    assert colour_at(tab, 2.14, 0) == INK
    assert colour_at(tab, 3, 0) == FAINT_INK
    assert colour_at(tab, 3.2, 2.2) == SHADE
    assert colour_at(tab, 1.14 + 0.134, 2 - 0.268) == D2_COLOUR
    assert colour_at(tab, 0.3, 1.3) == "#ffffff"
    tab.check("#overlay")
    assert colour_at(tab, 0.3, 1.3) not in ("#ffffff", SHADE)
    assert "A(1)" in tab.inner_text("#legend")


def test_hovering_tells_zero_from_not_computed(show):
    tab = show(small_page())
    assert {"class: b", "times h0: 0", "d2: x + y"} <= set(hover(tab, 2.14, 0).split("\n"))
    assert "d2: not known" in hover(tab, 3, 0)
    assert "rank 0" in hover(tab, 0, 1)
    assert hover(tab, 3, 2) == "n = 3, s = 2, t = 5\nnot computed"


def test_dragging_pans_and_the_wheel_zooms_about_the_pointer(show):
    tab = show(small_page())
    x, y = on_screen(tab, 1, 1)
    tab.mouse.move(x, y)
    tab.mouse.down()
    tab.mouse.move(x + 50, y - 30)
    tab.mouse.up()
    assert on_screen(tab, 1, 1) == pytest.approx((x + 50, y - 30), abs=1)
    tab.mouse.wheel(0, -300)
    tab.wait_for_function("() => view.scale > 100")
    assert on_screen(tab, 1, 1) == pytest.approx((x + 50, y - 30), abs=2)
    tab.click("#fit")
    assert on_screen(tab, 1, 1) == pytest.approx((x, y))


def test_a_huge_chart_shows_ranks_by_colour_and_dots_after_a_jump(show):
    page = huge_page()
    tab = show(page)
    assert tab.get_attribute("#legend", "data-mode") == "ranks"
    assert len({colour_at(tab, *cell) for cell in ((380, 24), (130, 20), (9, 150))}) > 1
    jump(tab, "376, 24")
    assert f"rank {page.ranks[376, 24]}\n" in hover(tab, 376, 24)
    assert tab.get_attribute("#legend", "data-mode") == "dots"
    for text, complaint in (("500 3", "outside this chart"), ("h4", "Type a stem")):
        jump(tab, text)
        assert complaint in tab.inner_text("#message")


def test_titles_and_names_stay_text(show):
    page = small_page(HOSTILE)
    page.names[1, 1] = [HOSTILE]
    tab = show(page)
    assert tab.title() == tab.inner_text("h1") == HOSTILE
    assert HOSTILE in hover(tab, 1, 1)
    assert tab.locator("img").count() == 0
