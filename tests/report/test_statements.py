"""Who said what: questions, the details from a log, and the claims that are not explained."""

import pytest

import prov_belief
from prov_belief.analysis import target
from prov_belief.api.inputs import to_quads
from prov_belief.assessment import assess_quads
from prov_belief.inference import Settings
from prov_belief.report import ReportData, ReportPage
from prov_belief.report.formatting import get_link_host
from prov_belief.resources import EXAMPLES
from tests.cli.running import run_cli
from tests.report.graphs import HOSTILE, load_log, parse_turtle
from tests.report.pages import find_texts, get_rows, get_table_rows, parse_page, unpack_outlines

CLAIM = "urn:prov-belief:claim:"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return load_log(tmp_path_factory.mktemp("log"))


@pytest.fixture(scope="module", params=["explained", "outlined"])
def sections(request, log):
    """The section of each claim of ``log``, by IRI."""
    if request.param == "explained":
        subjects = parse_page(prov_belief.report_page(log)).xpath("//details[@data-iri]")
        return {subject.get("data-iri"): subject for subject in subjects}
    outlines = unpack_outlines(parse_page(prov_belief.report_page(log, max_claims=0)))
    return {iri: parse_page(f"<div>{html}</div>") for iri, html in outlines.items()}


def test_question_is_one_row_and_one_section():
    # Two reports of accuracy 0.8 for a, and one for b: odds of 4 to 1.
    graph = parse_turtle("""
        :q pb:answer :a, :b . :ann pb:asserts :a . :bo pb:asserts :b . :cy pb:asserts :a .
        :ann pb:accuracy 0.8 . :bo pb:accuracy 0.8 . :cy pb:accuracy 0.8 .
    """)
    root = parse_page(prov_belief.report_page(graph))
    assert [row[:3] for row in get_table_rows(root, "claims")] == [["q", "a", "0.8000"]]
    assert find_texts(root, "//h3") == ["q"]
    assert get_rows(root, "answers") == [["a", "0.8000", "ann, cy"], ["b", "0.2000", "bo"]]


def test_claim_without_a_report_is_not_explained_as_the_most_uncertain():
    graph = parse_turtle("""
        :ann pb:asserts :sure ; pb:accuracy 0.99 . :bo pb:asserts :weak ; pb:accuracy 0.6 .
        :cy pb:asserts :good ; pb:accuracy 0.9 . :unreported a pb:Claim .
    """)
    root = parse_page(prov_belief.report_page(graph, max_claims=2))
    assert find_texts(root, "//h3") == ["sure", "weak"]


def test_outline_marks_an_unsupported_report():
    graph = parse_turtle(":f pb:asserts :rain . :r pb:asserts :c ; prov:wasDerivedFrom :f .")
    html = prov_belief.report_page(graph, max_claims=0).html()
    outline = unpack_outlines(parse_page(html))["http://example.org/c"]
    assert '<span class="tag">unsupported</span>' in outline


def test_page_samples_a_belief_only_once(monkeypatch):
    quads = to_quads(parse_turtle(":r prov:wasDerivedFrom :s, :t, :u ; pb:asserts :c ."))
    settings = Settings(budget=0, tolerance=0.05)
    page = ReportPage(ReportData(quads, settings, (), assess_quads(quads, settings)))
    infer_beliefs, tolerances = target.infer_beliefs, []

    def record_tolerance(compiler, network, settings):
        tolerances.append(settings.tolerance)
        return infer_beliefs(compiler, network, settings)

    monkeypatch.setattr(target, "infer_beliefs", record_tolerance)
    assert "±" in page.render_subjects()
    assert 0.05 not in tolerances


def test_entity_is_not_its_own_single_point_of_failure():
    graph = parse_turtle(":merged prov:wasDerivedFrom :a, :b .")
    assert "passes through" not in prov_belief.report_page(graph, ":merged").html()


def test_chain_of_copies_is_said_to_repeat_its_start():
    graph = parse_turtle("""
        :tip pb:asserts :c . :wire pb:asserts :c ; prov:wasDerivedFrom :tip .
        :radio pb:asserts :c ; prov:wasDerivedFrom :wire .
    """)
    assert "add nothing: they repeat tip." in prov_belief.report_page(graph).html()


def test_tied_answers_are_marked():
    graph = parse_turtle(":q pb:answer :a, :b . :ann pb:asserts :a . :bo pb:asserts :b .")
    (row,) = get_table_rows(parse_page(prov_belief.report_page(graph)), "claims")
    assert row[1].endswith(" tied with 1 more")


def test_corrected_report_is_no_source_of_its_answer(sections):
    sources = {row[0]: row[2:] for row in get_rows(sections[f"{CLAIM}colour"], "answers")}
    assert sorted(sources.pop("red")[0].split(", ")) == ["Ann", "Bo"]
    assert sources == {"green": ["Cy"], "blue": [], "none of these": []}


def test_reports_are_in_time_order_with_status_quotation_and_link(sections):
    flood = sections[f"{CLAIM}flood"]
    assert [row[1:3] for row in get_rows(flood, "reports")] == [
        ["2026-03-02 08:00", "no corrected The road is dry example.org"],
        ["2026-03-02 09:30", "no withdrawn javascript:window.broken=1"],
        ["2026-03-03", "yes"],
    ]
    assert flood.xpath(".//a/@href") == ["https://example.org/a?b=1&c=2"]
    assert find_texts(sections[f"{CLAIM}colour"], ".//q") == [HOSTILE[0]]


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("HTTP://Example.org:80/a b", "example.org"),
        ("https://trusted.example@other.example/", "other.example"),
        ("https://other.example\\@trusted.example/", None),
        ("https://", None),
        ("https://[", None),
        ("https://a\n.example", None),
        ("//example.org", None),
        ("data:text/html,https://example.org", None),
        ("file:///notes.txt", None),
    ],
)
def test_only_http_urls_become_links_and_show_their_real_host(url, host):
    assert get_link_host(url) == host


def test_graded_sources_are_listed_with_their_accuracy(log):
    assert get_table_rows(parse_page(prov_belief.report_page(log, max_claims=0)), "sources") == [
        ["Ann", "accuracy (grade A)", "0.99"],
        ["Bo", "accuracy (grade C)", "0.8"],
        ["Cy", "accuracy (grade C)", "0.8"],
    ]


def test_page_on_one_claim_starts_with_it_and_names_no_other_source(log):
    root = parse_page(html := prov_belief.report_page(log, "flood").html())
    assert find_texts(root, "//main/section[1]//h3") == ["flood"]
    assert not unpack_outlines(root)
    for text in ("Cy", "Dee", "claim:colour", "claim:fire", "r4 (Bo)"):
        assert text not in html


def test_labels_do_not_repeat_the_question(tmp_path):
    (tmp_path / "a.csv").write_text("source,claim,value\nAnn,2,red\n7,2,blue\nAnn,3,red")
    root = parse_page(prov_belief.report_page(prov_belief.load(tmp_path / "a.csv"), "2"))
    assert find_texts(root, "//h3") == ["Question 2"]
    assert sorted(row[:2] for row in get_rows(root, "reports")) == [
        ["Ann", "asserts “red”"],
        ["Source 7", "asserts “blue”"],
    ]


def test_page_on_one_claim_omits_uncounted_lineage_and_misspelt_names(tmp_path):
    graph = parse_turtle("""
        :digest pb:asserts :flood ; prov:wasDerivedFrom :bulletin, :memo .
        :bulletin pb:about :flood . :memo pb:about :merger ; prov:wasAttributedTo :secretInsider .
        :secretInsider pb:accuracy 0.7 .
    """)
    graph.serialize(tmp_path / "a.ttl")
    (tmp_path / "b.csv").write_text("node,trust\nsecretInsidr,0.5")
    files = tmp_path / "a.ttl", tmp_path / "b.csv"
    run_cli("report", *files, "--claim", "flood", "-o", tmp_path / "a.html", status=1)
    html = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "secret" not in html
    assert "may be a misspelling" in find_texts(parse_page(html), "//section[@id='problems']")[0]


def test_conflicting_facts_are_the_answers_of_one_question():
    root = parse_page(prov_belief.report_page(prov_belief.load(EXAMPLES / "biographies.ttl")))
    assert get_table_rows(root, "claims")[0][:2] == ["Ada Thorne born in", "Leeds"]
    rows = get_rows(root.xpath("//details[@data-iri]")[0], "answers")
    assert [row[::2] for row in rows] == [
        ["Leeds", "Parish register"],
        ["York", "Fan wiki, Wiki mirror"],
        ["any other"],
    ]
    assert sum(float(row[1]) for row in rows) == pytest.approx(1, abs=2e-4)


def test_cited_page_is_named_with_its_site():
    url = "https://news.example/archive/2026/03/02/bridge-is-down.html"
    root = parse_page(prov_belief.report_page(parse_turtle(f"<{url}> pb:asserts :c .")))
    assert get_rows(root, "reports")[0][0] == "news.example/…/bridge-is-down.html"


def test_explanations_that_share_rating_scenarios_equal_separate_ones():
    graph = parse_turtle("""
        :ann pb:asserts :c, :d . :bo pb:asserts :c ; pb:denies :d . :cy pb:asserts :c, :d .
        :dee pb:asserts :d ; pb:accuracy 0.7 . :eve pb:denies :e . :fay pb:denies :e .
    """)
    path = "//details[@data-iri='http://example.org/{}']//td[@data-title]"
    shared = parse_page(prov_belief.report_page(graph))
    for name in "cde":
        expected = find_texts(
            parse_page(prov_belief.report_page(graph, f":{name}")), path.format(name)
        )
        assert expected
        assert find_texts(shared, path.format(name)) == expected
