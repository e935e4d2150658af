"""The content of the report page."""

import re
from pathlib import Path

import pytest
from openpyxl import Workbook

import prov_belief
from prov_belief import forking
from prov_belief.assessment import assess_quads
from prov_belief.formats import from_graph
from prov_belief.inference import Settings
from prov_belief.report import ReportData, ReportPage
from prov_belief.resources import EXAMPLES
from tests.cli.running import run_cli
from tests.report.graphs import build_graded_claims, format_copied_reports, load_hiker, parse_turtle
from tests.report.pages import (
    find_texts,
    get_rows,
    get_shape_classes,
    get_table_rows,
    get_text,
    parse_page,
    unpack_outlines,
)

CASES = sorted((Path(__file__).parents[1] / "cases").glob("*.ttl"))


def render_page(statements, *subjects, **options):
    return parse_page(prov_belief.report_page(parse_turtle(statements), *subjects, **options))


def test_hiker_page_has_decision_claims_and_explanations():
    root = parse_page(prov_belief.report_page(load_hiker(), title="The trip"))
    assert find_texts(root, "//h1") == ["The trip"]
    assert get_table_rows(root, "claims") == [
        ["People have the symptoms", "0.0860", "very unlikely", "0.0474", "4"],
        ["Dengue outbreak", "0.0346", "almost no chance", "0.0200", "0"],
    ]
    (advice,) = find_texts(root, "//div[@class='advice']")
    assert "Go" in advice
    assert "ask District hospital" in advice
    assert find_texts(root, "//details[@open]//h3") == [
        "People have the symptoms",
        "Dengue outbreak",
    ]
    for subject in root.xpath("//details[@class='subject']"):
        assert find_texts(subject, "h4") == [
            "Who said what",
            "Worth knowing",
            "Where it comes from",
            "What if a rating is wrong?",
        ]


def test_chart_marks_are_positioned_at_prior_and_belief():
    # 0.2 * 0.8 / (0.2 * 0.8 + 0.8 * 0.2) = 0.5
    root = render_page(":c pb:prior 0.2 . :r pb:asserts :c ; pb:accuracy 0.8 .")
    marks = root.xpath("//svg[@class='gauge']/circle")
    assert [(mark.get("class"), mark.get("cx")) for mark in marks] == [
        ("hollow", "20.00%"),
        ("full", "50.00%"),
    ]
    assert root.xpath("//section[@id='claims']//meter/@value") == ["0.5"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_every_claim_is_listed_and_explained_or_withheld(case):
    graph = prov_belief.load(case)
    page = prov_belief.report_page(graph)
    root, result = parse_page(page), prov_belief.assess(graph, strict=False)
    listed = root.xpath("//section[@id='claims']//tbody/tr")
    beliefs = {row[0].get("title"): row.xpath("td/meter/@value") for row in listed}
    ranked = sorted(result.claims, key=lambda claim: claim.belief or 0)
    assert beliefs == {
        claim.question or claim.claim: [] if claim.belief is None else [str(round(claim.belief, 3))]
        for claim in ranked
    }
    assert len(get_rows(root, "answers")) == sum(bool(claim.question) for claim in ranked)
    assert len(root.xpath("//section[@id='claims']//th/a")) == len(listed)
    assert {link[1:] for link in root.xpath("//a/@href")} <= set(root.xpath("//@id"))
    assert get_shape_classes(page.svg())
    unexplained = parse_page(prov_belief.report_page(graph, max_claims=0))
    assert unpack_outlines(unexplained).keys() == beliefs.keys()


def test_validation_error_is_shown_and_suppresses_only_its_claim():
    root = render_page("""
        :a pb:prior 0.5 . :bad pb:asserts :a ; pb:accuracy 2 .
        :b pb:prior 0.5 . :good pb:asserts :b ; pb:accuracy 0.7 .
    """)
    assert (
        ":bad pb:accuracy 2 is not a probability"
        in find_texts(root, "//section[@id='problems']")[0]
    )
    assert [(row[0], row[1]) for row in get_table_rows(root, "claims")] == [
        ("b", "0.7000"),
        ("a", "withheld"),
    ]
    assert len(root.xpath("//figure")) == 2


def test_empty_graph_renders_a_problems_section():
    assert render_page("").xpath("//section[@id='problems']")


def test_a_graph_without_claims_shows_its_lineage_and_final_entities():
    # 0.9 * 0.9 + 0.1 * 0.1
    root = render_page(":copy prov:wasDerivedFrom :original .")
    assert "1 final entity, with a credibility of 0.8200" in get_text(root)
    assert get_table_rows(root, "entities") == [
        ["copy", "final", "0.8200", "0.9980"],
        ["original", "0.9000", "0.9990"],
    ]
    assert find_texts(root, "//h3") == ["copy"]


def test_equivalent_copies_share_one_table_row():
    root = render_page(format_copied_reports(300))
    engineer, posts = get_rows(root, "reports")
    # Without the engineer, the tip is as good as known: 0.07 / (0.07 + 0.27).
    assert engineer == ["engineer", "no", "0.2059"]
    assert re.fullmatch(r"Any one of (post\d+,? ){40}and 260 more", posts[0])
    assert posts[1] == "yes"


def test_max_claims_selects_most_believed_and_most_uncertain():
    root = parse_page(prov_belief.report_page(build_graded_claims(99), max_claims=3))
    assert find_texts(root, "//h3") == ["Café 99", "Café 50", "Café 98"]
    assert "any of the other 96" in get_text(root)
    assert len(get_table_rows(root, "claims")) == 99


def test_named_subjects_replace_the_default_selection():
    root = parse_page(prov_belief.report_page(load_hiker(), "Blog post", "Dengue outbreak"))
    assert find_texts(root, "//h3") == ["Blog post", "Dengue outbreak"]
    with pytest.raises(prov_belief.UsageError):
        prov_belief.report_page(load_hiker(), "Malaria")


def test_page_about_one_claim_discloses_only_its_lineage():
    graph = parse_turtle("""
        :flood pb:prior 0.2 . :bulletin pb:asserts :flood ; prov:wasAttributedTo :clinic .
        :clinic a :Clinic . :Clinic rdfs:subClassOf :Institution . :Institution pb:accuracy 0.8 .
        :secretMemo pb:asserts :secretMerger ; prov:wasAttributedTo :secretInsider ;
            prov:wasDerivedFrom :secretDraft . :secretDraft prov:wasDerivedFrom :secretMemo .
        :secretInsider pb:accuracy 0.7 . :secretInvalid pb:asserts :secretOther ; pb:trust 2 .
        :secretDeal pb:action :secretBuy, :secretWait .
        :secretBuy pb:outcome [ pb:claim :secretMerger ; pb:ifTrue 1 ; pb:ifFalse -1 ] .
        :secretWait pb:outcome [ pb:claim :secretMerger ; pb:ifTrue 0 ; pb:ifFalse 0 ] .
    """)
    whole = parse_page(prov_belief.report_page(graph))
    for section in ("problems", "decisions", "claims", "sources", "entities", "notes"):
        assert "secret" in find_texts(whole, f"//section[@id='{section}']")[0]
    page = prov_belief.report_page(graph, "flood")
    assert "secret" not in page.html()
    assert get_table_rows(parse_page(page), "sources") == [["Institution", "accuracy", "0.8"]]
    assert page.notes[0].is_problem
    assert "pb:trust 2" in prov_belief.report_page(graph, "secretOther").html()


def test_numeric_label_gets_a_prefix_that_resolves_as_a_name():
    root = render_page(":c rdfs:label '41' ; pb:prior 0.2 . :d pb:prior 0.9 .", "Claim 41")
    assert find_texts(root, "//h3") == ["Claim 41"]


def test_sampled_results_show_their_error():
    quads = from_graph(
        parse_turtle("""
            :x prov:wasDerivedFrom :s, :t, :u ; pb:asserts :c .
            :y prov:wasDerivedFrom :t, :u, :v ; pb:denies :c .
            :z prov:wasDerivedFrom :s, :u, :v ; pb:asserts :c .
        """)
    )
    settings = Settings(budget=1, tolerance=0.02)
    root = parse_page(ReportPage(ReportData(quads, settings, (), assess_quads(quads, settings))))
    assert "±" in get_table_rows(root, "claims")[0][1]
    assert "±" in find_texts(root, "//span[@class='verdict']")[0]
    assert root.xpath("//svg[@class='gauge']/line[@class='error']")


def test_forked_rendering_gives_the_same_page_and_leaves_the_graph_unchanged():
    graph = build_graded_claims(21)
    before = set(graph)
    single_process_html = prov_belief.report_page(graph).html()
    with forking.allow_forking():
        assert prov_belief.report_page(graph).html() == single_process_html
    assert set(graph) == before


def test_interval_is_shown_only_if_it_contains_the_rating():
    root = render_page("""
        :c pb:prior 0.5 . :r pb:asserts :c ; prov:wasAttributedTo :ann .
        :ann pb:accuracy 0.8 ;
            pb:learned [ pb:property pb:accuracy ; pb:lower 0.6 ; pb:upper 0.9 ; pb:count 12 ] .
        :edited pb:accuracy 0.95 ;
            pb:learned [ pb:property pb:accuracy ; pb:lower 0.6 ; pb:upper 0.9 ; pb:count 12 ] .
    """)
    assert get_table_rows(root, "sources") == [
        ["edited", "accuracy", "0.95", "given", "-"],
        ["ann", "accuracy", "0.8", "0.6 to 0.9", "12"],
    ]
    (bar,) = root.xpath("//section[@id='sources']//line[@class='bar']")
    assert (bar.get("x1"), bar.get("x2")) == ("60.00%", "90.00%")


def test_learned_ratings_are_shown_with_intervals(shared, tmp_path):
    reports = shared / "ground-truth/anaesthetists/reports.csv"
    ratings, out = tmp_path / "ratings.ttl", tmp_path / "out.html"
    run_cli("learn", reports, "-o", ratings)
    run_cli("report", reports, ratings, "--max-claims", 1, "-o", out)
    listed = get_table_rows(parse_page(out.read_text(encoding="utf-8")), "sources")
    assert {f"Source {number}" for number in range(1, 6)} <= {row[0] for row in listed}
    for _, _, value, interval, _ in listed:
        lower, upper = interval.split(" to ")
        assert float(lower) <= float(value) <= float(upper.lstrip(">"))


def test_notes_use_the_names_on_the_page():
    root = render_page(":copy prov:wasDerivedFrom :raw . :raw rdfs:label 'Raw scan' .")
    assert "Rate Raw scan first" in find_texts(root, "//p[@class='caution']")[0]
    root = render_page(f":copy prov:wasDerivedFrom <http://example.com/{'long/' * 9}{'a1' * 16}> .")
    assert "Rate long/a1a1a1a1… first" in find_texts(root, "//p[@class='caution']")[0]


@pytest.mark.parametrize(
    ("name", "start"), [("a.HTML", "<!DOCTYPE"), ("a.svg", "<svg"), ("a.gv", "digraph")]
)
def test_the_command_writes_by_extension(name, start, tmp_path):
    run_cli("report", EXAMPLES / "hiker.ttl", "-o", tmp_path / name)
    assert (tmp_path / name).read_text(encoding="utf-8").lstrip().startswith(start)


@pytest.mark.parametrize(
    "arguments",
    [
        ("-o", "a.pdf"),
        ("-o", "a.html", "--claim", "Malaria"),
        ("-o", "a.svg", "--claim", "dengue", "--claim", "symptoms"),
    ],
)
def test_usage_error_writes_no_file(arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_cli("report", EXAMPLES / "hiker.ttl", *arguments, status=2)
    assert not list(tmp_path.iterdir())


def test_page_names_a_workbook_once_without_its_directory(tmp_path):
    book = Workbook()
    book.active.append(["to do"])
    for title, table in {
        "log": ["source,claim,value", "Ann,a,1"],
        "truth": ["claim,value"],
    }.items():
        sheet = book.create_sheet(title)
        for row in table:
            sheet.append(row.split(","))
    book.save(tmp_path / "case.xlsx")
    (tmp_path / "new.csv").write_text("source,claim,value,colour")
    run_cli("report", tmp_path / "case.xlsx", tmp_path / "new.csv", "-o", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert find_texts(parse_page(page), "//head/title") == ["Belief report: case.xlsx, new.csv"]
    assert len(find_texts(parse_page(page), "//section[@id='notes']//li")) == 2
    assert str(tmp_path) not in page


def test_a_verified_claim_is_marked_and_explained_last():
    root = render_page(":r pb:asserts :known, :open . :known pb:verified true .")
    assert [row[1:3] for row in get_table_rows(root, "claims")] == [
        ["1.0000", "verified"],
        ["0.9000", "very likely"],
    ]
    assert find_texts(root, "//span[@class='verdict']") == ["very likely 0.9000", "verified 1.0000"]
    assert ">0.999999" not in find_texts(root, "//main")[0]


def test_validation_error_exits_1_but_writes_the_page(tmp_path):
    case = next(path for path in CASES if path.stem == "impossible-evidence")
    run_cli("report", case, "-o", tmp_path / "a.html", status=1)
    assert "withheld" in (tmp_path / "a.html").read_text(encoding="utf-8")
