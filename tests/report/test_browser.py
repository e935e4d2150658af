"""The page in Chromium. Every test fails if it requests anything, or logs an error."""

import re

import pytest
from playwright.sync_api import expect

import prov_belief
from prov_belief.report import Section
from tests.report.graphs import (
    HOSTILE,
    HOSTILE_IRI,
    build_graded_claims,
    build_hostile_graph,
    load_hiker,
    load_log,
)

CLAIMS = "#claims tbody tr:visible > th"
IS_FOCUS_UNCOVERED = """() => {
    const { x, y, width, height } = document.activeElement.getBoundingClientRect();
    const topmost = document.elementFromPoint(x + width / 2, y + height / 2);
    return document.activeElement.contains(topmost);
}"""


@pytest.fixture
def open_page(chromium, tmp_path):
    contexts, errors = [], []

    def open_page(html, query="", **options):
        path = tmp_path / "report.html"
        path.write_text(html, encoding="utf-8")
        contexts.append(chromium.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        url = path.as_uri() + query
        page.on("request", lambda request: request.url == url or errors.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", errors.append)
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture(scope="module")
def hiker_html():
    return prov_belief.report_page(load_hiker()).html()


@pytest.fixture(scope="module")
def large_html():
    return prov_belief.report_page(build_graded_claims(2999), max_claims=12).html()


def locate_shape(page, name):
    return page.locator("#subject-1 .node:visible", has=page.locator(f"text:text-is('{name}')"))


def test_thousands_of_claims_are_sorted_and_filtered(open_page, large_html):
    page = open_page(large_html)
    names, status = page.locator(CLAIMS), page.locator("#claims [role=status]")
    expect(status).to_have_text("Showing 15 of 2,999.")
    expect(names.first).to_have_text("Café 2999")
    for first in ("Café 2999", "Café 1"):
        page.get_by_role("button", name="Belief", exact=True).click()
        expect(names.first).to_have_text(first)
    page.locator("#claims").get_by_role("button", name="Claim", exact=True).click()
    assert names.all_inner_texts()[8:11] == ["Café 9", "Café 10", "Café 11"]
    page.locator("#claims").get_by_role("button", name="Show more").click()
    expect(names).to_have_count(60)
    page.get_by_label("Filter the claims").fill("CAFE c1234")
    expect(names).to_have_text(["Café 1234"])
    page.locator("#claims").get_by_role("button", name="Claim", exact=True).click()
    page.get_by_label("Filter the claims").fill("cafe 29")
    expect(status).to_contain_text("that match")
    assert names.all_inner_texts()[:2] == ["Café 29", "Café 2999"]
    page.get_by_label("Filter the claims").fill("tea")
    expect(status).to_have_text("Nothing matches.")


def test_histogram_column_filters_the_claims(open_page, large_html):
    page = open_page(large_html)
    likely = page.locator("[data-word='likely']")
    # From above 0.55 to 0.8, in steps of 1 / 3000; a claim at an end may round to either side.
    count = int(likely.locator("b").inner_text())
    assert abs(count - 750) <= 1
    likely.click()
    expect(page.locator("#claims [role=status]")).to_contain_text(f"of {count} that match")
    assert set(page.locator("#claims tbody .word").all_inner_texts()) == {"likely"}
    likely.click()
    expect(page.locator(CLAIMS).first).to_have_text("Café 2999")


def test_a_link_opens_an_explanation_that_was_not_listed(open_page, large_html):
    page = open_page(large_html)
    expect(page.locator(".subject:visible")).to_have_count(8)
    page.get_by_role("link", name="Café 2994").click()
    expect(page.locator("#subject-11 .lead")).to_be_in_viewport()
    expect(page.locator("#subject-11 > summary")).to_be_focused()
    page.get_by_role("button", name="Open all").click()
    expect(page.locator(".subject .lead:visible")).to_have_count(12)

    # This claim has no explanation in the file.
    page.get_by_label("Filter the claims").fill("cafe 7")
    page.keyboard.press("Enter")
    outline = page.locator(".subject").first
    expect(outline.locator("dd")).to_have_text(["coin", "No source"])
    expect(outline.locator("summary")).to_have_text("Café 7 almost no chance 0.0023")
    expect(outline.locator("summary")).to_be_focused()
    expect(outline).to_be_in_viewport()
    expect(page.get_by_role("link", name="Explanations")).to_have_attribute(
        "aria-current", "location"
    )
    expect(page.locator("nav")).to_be_in_viewport()


def test_a_click_on_a_shape_gives_details_and_traces_its_lineage(open_page, hiker_html):
    page = open_page(hiker_html)
    locate_shape(page, "Trail diary").click()
    inspector = page.locator("#subject-1 figure.wide .inspector")
    expect(inspector).to_contain_text("Another hiker")
    traced = page.locator(".node.traced > title").all_text_contents()
    assert {title.partition("\n")[0] for title in traced} == {
        "Another hiker",
        "Trail diary",
        "Blogging",
        "Blog post",
        "People have the symptoms",
        "Dengue outbreak",
    }
    locate_shape(page, "Trail diary").click()
    expect(inspector).to_be_hidden()


def test_the_keyboard_reaches_tables_and_shapes(open_page, hiker_html):
    page = open_page(hiker_html, viewport={"width": 800, "height": 400})
    keyboard, focused = page.keyboard, page.locator(":focus")

    def press_tab_until(selector):
        for _ in range(30):
            keyboard.press("Tab")
            if page.evaluate("s => document.activeElement.matches(s)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    press_tab_until("#claims th button")
    keyboard.press("Enter")
    expect(page.locator(CLAIMS).first).to_have_text("Dengue outbreak")
    press_tab_until(".node")
    for _ in range(9):
        keyboard.press("ArrowRight")
    expect(focused).to_contain_text("Dengue outbreak")
    expect(focused).not_to_have_css("outline-style", "none")
    keyboard.press("Enter")
    expect(page.locator("#subject-1 figure.wide .inspector")).to_contain_text("0.0346")
    for key in ("Escape", "ArrowLeft"):
        expect(page.locator("#subject-1 figure.wide .inspector")).to_be_in_viewport(ratio=0.99)
        expect(focused).to_be_in_viewport(ratio=0.99)
        assert page.evaluate(IS_FOCUS_UNCOVERED)
        keyboard.press(key)
        expect(page.locator("#subject-1 figure.wide .inspector")).to_be_hidden()
        assert page.evaluate(IS_FOCUS_UNCOVERED)
        keyboard.press("Enter")
    expect(focused).to_contain_text("People have the symptoms")
    page.get_by_role("button", name="Close the details").click()
    expect(page.locator("#subject-1 figure.wide .inspector")).to_be_hidden()
    expect(focused).to_contain_text("People have the symptoms")
    keyboard.press("Tab")
    expect(page.locator("#subject-1 .node:focus")).to_have_count(0)


def test_markup_in_labels_and_iris_is_escaped(open_page):
    page = open_page(prov_belief.report_page(build_hostile_graph(), title=HOSTILE[2]).html())
    expect(page.locator("h1")).to_have_text(HOSTILE[2])
    expect(page.locator(CLAIMS)).to_have_text(HOSTILE[0])
    expect(page.locator(CLAIMS)).to_have_attribute("title", HOSTILE_IRI)
    labels = set()
    for node in page.locator(".node:visible").all():
        node.click()
        labels.add(page.locator(".inspector strong").inner_text())
    assert labels == {*HOSTILE, "other"}
    expect(page.locator("img, a:not([href^='#'])")).to_have_count(0)
    expect(page.locator("script")).to_have_count(1)
    assert page.evaluate("window.broken") is None


def test_legend_entries_differ_without_colour(open_page, hiker_html):
    page = open_page(hiker_html)
    keys = page.locator("#subject-1 .wide .legend path:last-of-type").evaluate_all(
        "all => all.map(e => ['d', 'stroke-width', 'stroke-dasharray'].map(a => e.getAttribute(a)))"
    )
    assert len(set(map(tuple, keys))) == len(keys) == 9
    for node in page.locator(".node.shared").all():
        expect(node).to_contain_text("shared by")


def test_text_fits_its_shape(open_page, hiker_html):
    assert (
        not open_page(hiker_html)
        .locator(".node > text:visible")
        .evaluate_all("""all => all.filter(text => {
        const { x, y, width, height } = text.getBBox();
        const outline = text.parentNode.querySelector(".outline");
        const ends = [x, x + width].map(end => new DOMPoint(end, y + height / 2));
        return !ends.every(end => outline.isPointInFill(end));
    }).map(text => text.textContent)""")
    )


def test_print_has_no_controls_and_fits_the_paper(open_page, hiker_html):
    page = open_page(hiker_html, viewport={"width": 688, "height": 1000})  # A4 inside its margins.
    page.emulate_media(media="print")
    expect(page.locator("nav:visible, input:visible, .hint.needs-script:visible")).to_have_count(0)
    edges = page.locator("table, .canvas > svg").evaluate_all(
        "all => all.map(element => element.getBoundingClientRect().right)"
    )
    assert 600 < max(edges) <= 688
    assert 2 <= page.pdf(format="A4").count(b"/Type /Page\n") <= 5


def test_printing_expands_hidden_rows_and_explanations(open_page):
    page = open_page(prov_belief.report_page(build_graded_claims(40), max_claims=5).html())
    for event, rows, explanations in (("beforeprint", 40, 5), ("afterprint", 15, 1)):
        page.evaluate("name => dispatchEvent(new Event(name))", event)
        expect(page.locator(CLAIMS)).to_have_count(rows)
        expect(page.locator(".subject .lead:visible")).to_have_count(explanations)


def test_log_fits_a_phone_and_opens_the_claim_in_the_address(open_page, tmp_path):
    html = prov_belief.report_page(load_log(tmp_path), max_claims=2).html()
    page = open_page(html, "?claim=colour", viewport={"width": 390, "height": 700})
    outline = page.locator(".subject").first
    expect(outline.locator("h3")).to_have_text("colour")
    expect(outline.locator(".answers")).to_be_in_viewport()
    expect(outline.locator("q")).to_have_text(HOSTILE[0])
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    overflowing = page.locator("table:visible, .claims b, .gauge, .timeline").evaluate_all(
        "all => all.filter(e => e.getBoundingClientRect().right > 390 || e.scrollWidth > 390)"
    )
    assert not overflowing
    expect(page.locator(".claims b:visible")).to_have_count(3)
    assert page.locator("figure:visible .canvas").evaluate_all(
        "all => all.map(canvas => canvas.scrollWidth <= canvas.clientWidth)"
    ) == [True, True]
    row = page.locator(".stacked tbody tr:has(.chart:visible)").first
    name, chart = (row.locator(selector).bounding_box() for selector in ("th", ".chart"))
    assert chart["y"] >= name["y"] + name["height"]
    assert page.evaluate("window.broken") is None


def test_theme_follows_the_system_until_the_reader_chooses(open_page, hiker_html):
    page = open_page(hiker_html, color_scheme="dark")

    def measure_brightness(selector, name):
        colour = page.locator(selector).first.evaluate("(e, n) => getComputedStyle(e)[n]", name)
        return sum(map(int, re.findall(r"\d+", colour))) / 3 / 255

    for is_dark in (True, False):
        for background in (("section", "backgroundColor"), (".entity .outline", "fill")):
            assert (measure_brightness(*background) < 0.3) == is_dark
        for text in (("body", "color"), (".entity text", "fill")):
            assert (measure_brightness(*text) > 0.7) == is_dark
        page.get_by_role("button", name="Dark theme").click()


def test_all_rows_and_explanations_are_visible_without_javascript(open_page):
    page = open_page(
        prov_belief.report_page(build_graded_claims(17)).html(), java_script_enabled=False
    )
    expect(page.locator(CLAIMS)).to_have_count(17)
    expect(page.locator(".subject:visible")).to_have_count(17)
    expect(page.locator("input:visible")).to_have_count(0)


def test_the_page_works_in_a_notebook_frame(open_page):
    notebook = open_page(
        f"<!DOCTYPE html><meta charset=utf-8>{prov_belief.report_page(load_hiker())._repr_html_()}"
    )
    frame = notebook.frame_locator("iframe")
    frame.locator(CLAIMS).get_by_role("link", name="Dengue outbreak").click()
    expect(frame.locator("#subject-2 > summary")).to_be_focused()


def test_extra_section_gets_its_script_and_style(open_page):
    script = "document.getElementById('box').textContent = 'ran'"
    section = Section("Query", "<p id='box'></p>", script, "#box { margin-left: 7px }")
    page = open_page(prov_belief.report_page(load_hiker()).html([section]))
    expect(page.locator("#box")).to_have_text("ran")
    expect(page.locator("#box")).to_have_css("margin-left", "7px")
