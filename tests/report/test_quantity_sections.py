"""Quantities on the page and in notebooks."""

import pytest

import prov_belief
from tests.report.graphs import parse_turtle
from tests.report.pages import find_texts, get_rows, get_table_rows, parse_page, unpack_outlines

LOG = """date,source,claim,value,status
2026-03-01,Ann,toll,100,
2026-03-02,Bo,toll,104,
2026-03-03,Cy,toll,104,
2026-03-04,Dee,toll,at least 90,
2026-03-05,Eve,toll,9000,
2026-03-06,Fay,toll,102,retracted
"""


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    (path := tmp_path_factory.mktemp("log") / "log.csv").write_text(LOG)
    return prov_belief.load(path)


def test_quantity_is_one_row_with_its_reports_on_the_axis(log):
    root, (result,) = parse_page(prov_belief.report_page(log)), prov_belief.assess(log).quantities
    assert [row[:2] for row in get_table_rows(root, "claims")] == [["toll", result.text]]
    assert find_texts(root, "//details[@data-iri]/summary") == [f"toll {result.text}"]
    (chart,) = root.xpath("//svg[@class='distribution']")
    assert find_texts(chart, "text[tspan]") == [
        "at least 90 · Dee",
        "100 · Ann",
        "102 · Fay",
        "104 · Bo +1",
        "9000 · Eve →",
    ]
    assert chart.xpath("circle/@class") == ["full", "hollow", "full", "full"]
    x100, x102, x104, x9000 = (float(x.rstrip("%")) for x in chart.xpath("circle/@cx"))
    assert (x102, x9000) == (pytest.approx((x100 + x104) / 2, abs=0.02), 100)
    median_x = float(chart.xpath("line[@class='median']/@x1")[0].rstrip("%"))
    assert median_x == pytest.approx(x100 + (x104 - x100) * (result.median - 100) / 4, abs=0.05)
    assert find_texts(root, "//table[contains(@class, 'reports')]//th")[3] == "Median without it"
    # After the first report alone, the median is its value.
    assert find_texts(root, "//div[@class='timeline']//circle/title")[0].startswith(
        "2026-03-01: 100 ("
    )


def test_medians_have_one_precision_and_the_current_one_is_stated(tmp_path):
    (path := tmp_path / "log.csv").write_text(LOG.replace("104", "101"))
    graph = prov_belief.load(path)
    root, (result,) = (
        parse_page(prov_belief.report_page(graph)),
        prov_belief.assess(graph).quantities,
    )
    assert 1 <= result.upper - result.lower < 10
    medians = {row[0]: row[-1] for row in get_rows(root, "reports")}
    assert {len(text.partition(".")[2]) for text in medians.values()} == {1}
    assert medians["Fay"] == f"{result.median:.1f}"
    assert f"With every report, the median is {medians['Fay']}." in find_texts(root, "//p")


def test_drawing_marks_a_withdrawn_report(log):
    root = parse_page(prov_belief.report_page(log))
    (shape,) = root.xpath("//g[@transform][.//*[text()='withdrawn']]")
    assert shape.findtext("title").startswith("Fay")
    assert "estimates" not in shape.text_content()


def test_reported_range_opens_its_quantity(log):
    root = parse_page(prov_belief.report_page(log, "toll = at least 90"))
    assert find_texts(root, "//h3") == ["toll"]
    assert root.xpath("//svg[@class='distribution']")


def test_estimates_without_claims_have_a_row_beside_a_claim_about_them():
    graph = parse_turtle("""
        @prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
        :ann pb:estimates [ pb:claim :toll ; rdf:value 17 ] .
        :bo pb:estimates [ pb:claim :toll ; pb:minValue 10 ] .
        :major pb:quantity :toll ; pb:minValue 15 .
    """)
    root = parse_page(prov_belief.report_page(graph))
    assert [row[0] for row in get_table_rows(root, "claims")] == ["toll", "major"]
    assert find_texts(root, "//h3") == ["toll", "major"]
    outlines = unpack_outlines(parse_page(prov_belief.report_page(graph, max_claims=0)))
    assert get_rows(parse_page(f"<div>{outlines['http://example.org/toll']}</div>"), "reports") == [
        ["ann", "asserts “17”"],
        ["bo", "asserts “at least 10”"],
    ]


def test_notebook_shows_the_estimate_and_its_change(log):
    (result,) = prov_belief.assess(log).quantities
    for shown in (prov_belief.assess(log), prov_belief.what_if(log, drop=["Bo", "Cy"])):
        row = find_texts(parse_page(shown._repr_html_()), "(//tbody)[1]/tr/*")
        assert row[:2] == ["toll", result.text]
