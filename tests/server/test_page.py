"""The served page, with its query and what-if forms, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

import prov_belief
from tests.server.serving import (
    EX,
    EXAMPLES,
    RUNAWAY,
    build_report,
    has_ended,
    start_server,
    wait_until,
)

LONG_TIMEOUT = {"timeout": 60_000}


@pytest.fixture
def page(chromium):
    errors = []
    with chromium.new_page() as page:
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Content Security" in line.text and errors.append(line))
        yield page
    assert not errors


def run_query(page, query, status):
    box = page.get_by_label("SPARQL query")
    box.fill(query)
    box.press("Control+Enter")
    expect(page.locator("#query-status")).to_contain_text(status, **LONG_TIMEOUT)
    return page.locator("#query-answer")


def test_page_shows_report_and_query_results(hiker, page):
    page.goto(hiker.url)
    expect(page.locator("#claims")).to_contain_text("Dengue outbreak")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#query-answer tbody tr")).to_have_count(2, **LONG_TIMEOUT)
    expect(page.locator("#query-answer tbody tr").last.locator("td")).to_have_text(
        [":dengue", "Dengue outbreak", "0.0346", "0"]
    )
    expect(page.locator(".origin")).to_contain_text(
        re.compile(r"from hiker.ttl, extras.trig.\s+Data read at \d{4}-[\d :-]+ UTC")
    )
    numbers = "SELECT ?n { VALUES ?n { 1234.56789 0.99999999 1.234567e-9 12345678901234567890 } }"
    assert run_query(page, numbers, "4 rows").locator("td").all_inner_texts() == [
        "1234.5679",
        ">0.999999",
        "1.235e-9",
        "12345678901234567890",
    ]

    answer = run_query(page, "SELECT ?text { :odd :says ?text }", "1 row")
    assert answer.locator("td").inner_text() == "<img src=x onerror=alert(1)>"
    assert f"{EX}" in run_query(page, "DESCRIBE :odd", "Triples").inner_text()
    assert page.locator("#query-answer img").count() == 0
    run_query(page, "ASK { :dengue pb:belief ?belief }", "Yes")

    before, after = 'SELECT * {\n  ?c rdfs:label "😀"', "\n  ?c pb:belief ?belief }"
    run_query(page, before + after, 'line 2, column 20: expected "." after "😀"')
    page.keyboard.type(" .")
    page.reload()
    expect(page.get_by_label("SPARQL query")).to_have_value(f"{before} .{after}")


def test_reader_selects_any_claim_and_tries_changes_without_writing(flood, page):
    others = "".join(f" :c{n} a pb:Claim ; pb:prior {p} ." for n, p in enumerate([0.99, 0.5] * 5))
    others += " :zed pb:accuracy 0.6 ; pb:asserts :c1, :c3, :c5, :c7, :c9 ."
    reports = build_report("ann") + build_report("bob")
    labels = ":ann rdfs:label 'ann' . :bobSays rdfs:label 'bobSays' ."
    flood.update(f"INSERT DATA {{ {reports} {others} {labels} }}").raise_for_status()
    triples = flood.get_triples()
    page.goto(flood.url)
    expect(page.locator(".origin")).to_contain_text("from the store store.")
    subject = page.locator(f".subject[data-iri='{EX}flood']")
    expect(subject).to_have_count(0)
    page.get_by_role("link", name="Flood").click()
    expect(subject.locator(".lead")).to_contain_text("On 2 reports", **LONG_TIMEOUT)

    verdict, row = subject.locator("summary b"), page.locator("#claims tr", has_text="Flood")
    subject.get_by_role("checkbox", name="bobSays").uncheck()
    expect(verdict).to_have_text("0.9412 → 0.8000", **LONG_TIMEOUT)
    expect(subject.locator(".lead")).to_contain_text("Flood: likely (0.8000). On 1 report")
    expect(subject.locator(".gauge .belief")).to_have_text("● Belief 0.8000, likely")
    expect(subject.get_by_role("checkbox", name="bobSays")).to_be_focused()
    page.get_by_label("Filter the claims").fill("flood")
    page.locator("#sources").get_by_label("accuracy of ann").fill("0.6")
    expect(row).to_contain_text("0.9412 → 0.6000", **LONG_TIMEOUT)
    expect(page.locator("#claims tbody tr")).to_have_count(1)
    expect(row.locator("meter")).to_have_attribute("value", "0.6")
    expect(page.locator("#entities tr", has_text="annSays")).to_contain_text("0.6000")
    expect(subject.get_by_label("accuracy of ann")).to_have_value("0.6")
    # Odds of 1.5 * 4.
    page.get_by_role("button", name="Undo: Without bobSays").click()
    expect(page.locator("#scenario tr")).to_have_text("Flood0.9412 → 0.8571", **LONG_TIMEOUT)
    page.get_by_label("Source, report or claim").fill("<b>nobody")
    page.get_by_role("button", name="Try it").click()
    expect(page.locator("#scenario-status")).to_contain_text('"<b>nobody"', **LONG_TIMEOUT)
    expect(page.locator("main")).to_have_attribute("aria-busy", "true")
    page.get_by_role("button", name="Reset").click()
    expect(verdict).to_have_text("0.9412", **LONG_TIMEOUT)
    expect(page.locator("#scenario")).to_be_hidden()
    assert flood.get_triples() == triples

    page.goto(f"{flood.url}?claim=Flood")
    expect(page.locator("main > section").first).to_contain_text("On 2 reports")


def test_what_if_redraws_a_quantity_and_later_explanations(page, tmp_path):
    rows = ["Ann,toll,100", "Bo,toll,140", "Bo,zone,200", "Ann,zone,201", "Cy,zone,202"]
    rows += [f"Dee,count {n},{50 + n}" for n in range(8)]
    (path := tmp_path / "log.csv").write_text("\n".join(["source,claim,value", *rows]))
    graph = prov_belief.load(path)
    with start_server(path) as server:
        page.goto(f"{server.url}#claim=toll")
        toll, zone = (page.locator(f".subject[data-iri$=':{name}']") for name in ("toll", "zone"))
        toll.get_by_role("checkbox", name="Bo").uncheck(**LONG_TIMEOUT)
        (delta,) = prov_belief.what_if(graph, drop=["Bo on toll"]).quantities
        assert delta.text_after.startswith("100 (")
        expected = f"{delta.text_before} → {delta.text_after}"
        expect(toll.locator("summary b")).to_have_text(expected, **LONG_TIMEOUT)
        expect(page.locator("#scenario tr")).to_have_text([f"toll{expected}"])
        expect(toll.locator(".lead")).to_contain_text(f"{delta.text_after}. It rests on 1 report")
        expect(toll.locator(".distribution text:has(tspan)")).to_have_text(["100 · Ann"])

        page.get_by_label("Source, report or claim").fill("Cy")
        page.get_by_label("Change").select_option("is left out")
        page.get_by_role("button", name="Try it").click()
        expect(page.locator("main")).not_to_have_attribute("aria-busy", "true", **LONG_TIMEOUT)
        expect(zone).to_have_count(0)
        page.get_by_role("link", name="zone", exact=True).click()
        expect(zone.locator(".lead")).to_contain_text("on 2 reports", **LONG_TIMEOUT)

        toll.get_by_role("checkbox", name="Bo").check()
        expect(toll.locator("summary b")).to_have_text(delta.text_before, **LONG_TIMEOUT)


def test_the_page_is_current_and_stops_a_query(flood, page):
    for source, belief in (("ann", "0.8000"), ("bob", "0.9412")):
        flood.update(f"INSERT DATA {{ {build_report(source)} }}")
        page.goto(flood.url)
        expect(page.locator("#claims")).to_contain_text(belief)
    with flood.watch_workers() as wait_for_busy_workers:
        run_query(page, RUNAWAY, "Running")
        running = wait_for_busy_workers()
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#query-status")).to_have_text("Stopped")
    wait_until(lambda: all(map(has_ended, running)))


@pytest.mark.parametrize(
    ("path", "status", "expected"),
    [
        ("what-if?drop=Blog post", 200, '"after": 0.1553'),
        ("what-if?set=Dengue outbreak prior 0", 200, '"after": 0.0,'),
        ("what-if?set=Dengue outbreak prior 0.5&format=summary", 200, '"entities": []'),
        ("what-if?drop=Blog post&format=summary", 200, '"after": 0.1553'),
        ("what-if?verify=People have the symptoms true", 200, '"after": 1.0,'),
        ("what-if?verify=:symptoms", 400, "CLAIM true|false"),
        ("explain?claim=:dengue&asof=2020", 400, "Did you mean as-of?"),
        ("explain?claim=:dengue&_=1&timeout=5", 200, '"belief": 0.0345'),
        ("timeline?claim=:dengue&drop=Blog post", 400, "drop has no effect here"),
        ("sparql?query=ASK {}&set=:clinic trust 0", 400, "set has no effect here"),
        ("?discredit=:clinic", 400, "discredit has no effect here"),
        ("what-if", 400, "at least one of"),
        ("what-if?set=:clinic 0.5", 400, "NODE TERM VALUE"),
        ("what-if?set=:clinic trust 0.5&set=:clinic trust 0.6", 400, "both 0.5 and 0.6"),
        ("what-if?set=Village clinic trust 2", 400, "not a probability"),
        ("what-if?drop=nobody", 404, "nobody"),
        ("explain?claim=:dengue&format=html", 200, "<summary><h3>Dengue outbreak"),
        ("explain?claim=:dengue&format=pdf", 400, "json or html"),
        ("what-if?drop=Blog post&format=html", 200, ">0.1553<"),
        ("what-if?drop=nobody&format=html", 404, "nobody"),
        ("explain?claim=:dengue&drop=Blog post", 400, "need format=html"),
        ("", 200, "extras.trig"),
    ],
)
def test_page_requests_are_answered_without_directories(
    hiker, tmp_path_factory, path, status, expected
):
    response = hiker.http.get(path)
    assert (response.status_code, expected in response.text) == (status, True)
    assert tmp_path_factory.getbasetemp().name not in response.text
    assert str(EXAMPLES) not in response.text
