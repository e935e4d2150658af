"""Each point of a timeline equals an assessment with that cut-off, on seeded random logs."""

import random
from datetime import timedelta

import pytest

import prov_belief
from prov_belief.analysis.timeline import cutoffs
from prov_belief.api.inputs import to_quads
from prov_belief.assessment import assess_quads
from prov_belief.instants import to_instant
from tests.model.support import EX
from tests.time.support import format_report, parse_graph, record_statement_counts

SEED_COUNT = 12


@pytest.fixture(autouse=True)
def solve_small_logs_incrementally(monkeypatch):
    monkeypatch.setattr(cutoffs, "MIN_INCREMENTAL_SIZE", 0)


def format_time(day):
    return f'"2024-03-{day:02}T00:00:00Z"^^xsd:dateTime'


LINKED_KINDS = ("linked", "chain", "linked question", "two causes")
KINDS = ("claim", "claim", "undeclared", "shared", "ambiguous", "closed", "open")


def generate_claims(rng, kinds):
    """Return Turtle for the claims, and the claims that reports may state."""
    half_life = '; pb:halfLife "P3D"^^xsd:duration' * (rng.random() < 0.35)
    table = "pb:sensitivity 0.8 ; pb:specificity 0.7"
    verified = f":v pb:causedBy :c ; {table} ; pb:verified true ." * (rng.random() < 0.3)
    match rng.choice(kinds):
        case "claim":
            return f":c pb:prior 0.3 {half_life} . {verified}", [":c"]
        case "undeclared":
            return "", [":c"]
        case "shared":
            return f":c pb:prior 0.4 ; pb:sharedError 0.2 {half_life} .", [":c"]
        case "ambiguous":
            errors = "pb:sharedError 0.1 ; pb:ambiguity 0.3"
            return f":q pb:answer :c, :d, :e ; {errors} {half_life} .", [":c", ":d", ":e"]
        case "linked":
            return f":c pb:prior 0.3 {half_life} . :d pb:causedBy :c ; {table} .", [":c", ":d"]
        case "chain":
            effects = f":c pb:causedBy :d ; {table} . :e pb:causedBy :c ; pb:accuracy 1 ."
            cause = f":d pb:prior 0.3 ; pb:sharedError 0.2 {half_life} ."
            return f"{cause} {effects} {verified}", [":c", ":d", ":e"]
        case "linked question":
            effect = f":f pb:causedBy :d ; {table} ."
            return f":q pb:answer :c, :d, :e {half_life} . {effect}", [":c", ":d", ":e", ":f"]
        case "two causes":
            effect = f":e pb:causedBy :c, :d ; {table} ; pb:verified true ."
            return f":c pb:prior 0.3 {half_life} . :d pb:prior 0.6 . {effect}", [":c", ":d"]
        case "network":
            claims = rng.sample([f":{letter}" for letter in "cdefghij"], 8)
            lines = [f"{claims[0]} pb:prior 0.3 {half_life} ."]
            for index, claim in enumerate(claims[1:], 1):
                causes = ", ".join(rng.sample(claims[:index], min(index, rng.choice([1, 1, 3]))))
                accuracy = rng.choice([0.2, 0.8, 0.8, 1])
                lines.append(f"{claim} pb:causedBy {causes} ; pb:accuracy {accuracy} .")
            return " ".join((*lines, verified)), claims
        case "many answers":
            others = ", ".join(f":x{index}" for index in range(rng.choice([11, 47])))
            return f":q pb:answer :c, :d, :e, {others} {half_life} .", [":c", ":d", ":e"]
        case "closed":
            return f":q pb:answer :c, :d, :e {half_life} .", [":c", ":d", ":e"]
        case "quantity":
            claims = ":c pb:quantity :q ; pb:minValue 10 . :d pb:quantity :q ; rdf:value 12 ."
            return f":q a pb:Quantity {half_life} . {claims} {verified}", [":c", ":d"]
    answers = [":c", ":d", ":e", ":f", ":g"]
    remainder = ':none rdf:value "none of these" .'
    return f":q pb:answer {', '.join(answers)}, :none {half_life} . {remainder}", answers


def generate_log(rng, kinds):
    """Return Turtle with copies, corrections, withdrawals, undated reports and ties in time."""
    header, claims = generate_claims(rng, kinds)
    authors = [f":A{index}" for index in range(rng.randint(2, 6))]
    ratings = ["pb:accuracy 0.8", "pb:accuracy 0.95", "pb:trust 0.5", "pb:trust 0"]
    ratings += ["pb:independent true", "pb:accuracy 1"]
    lines = [header, *(f"{name} {rng.choice(ratings)} ." for name in authors if rng.random() < 0.4)]
    has_unusual_lineage = rng.random() < 0.4
    days = sorted(rng.randint(1, 12) for _ in range(rng.randint(4, 14)))
    for index, day in enumerate(days):
        claim = rng.choice(claims)
        statement = f"pb:{rng.choice(['asserts', 'asserts', 'denies'])} {claim}"
        if "pb:Quantity" in header and rng.random() < 0.75:
            value = rng.choice(["rdf:value", "rdf:value", "rdf:value", "pb:minValue"])
            statement = f"pb:estimates [ pb:claim :q ; {value} {rng.choice([9, 11, 12.5, 40])} ]"
        if index == 0:
            statement = "pb:asserts :c"
        elif has_unusual_lineage and rng.random() < 0.25:
            statement = rng.choice(["a prov:Entity", f"pb:about {claim}", "pb:asserts :other"])
        elif rng.random() < 0.1:
            statement += " ; pb:confidence 0.8"
        properties = [statement]
        probabilities = {
            f"prov:wasAttributedTo {rng.choice(authors)}": 0.9,
            f"prov:generatedAtTime {format_time(day)}": 0.9 if has_unusual_lineage else 0.97,
            f"prov:invalidatedAtTime {format_time(day + rng.randint(0, 6))}": 0.15,
            "pb:retracted true": 0.04,
            "pb:trust 0.7": 0.1,
        }
        links = [("wasDerivedFrom", 0.45), ("wasDerivedFrom", 0.12), ("wasRevisionOf", 0.12)]
        if has_unusual_lineage:
            links += [("alternateOf", 0.06), ("wasQuotedFrom", 0.06)]
            probabilities |= {
                "pb:firstHand 0.3": 0.08,
                "pb:firstHand true": 0.05,
                f"prov:wasAttributedTo {rng.choice(authors)} ": 0.1,
                f"prov:wasDerivedFrom :r{rng.randrange(len(days))}": 0.04,
                f"prov:wasGeneratedBy :run . :run prov:used :r0 . :r{index} a prov:Entity": 0.1,
                f"<http://purl.org/nanopub/x/retracts> :r{rng.randrange(index or 1)}": 0.08,
            }
        for name, probability in links if index else ():
            probabilities[f"prov:{name} :r{rng.randrange(index)}"] = probability
        properties += (text for text, chance in probabilities.items() if rng.random() < chance)
        lines.append(f":r{index} {' ; '.join(properties)} .")
    return "\n".join(lines)


def assert_equals_reassessment(graph, claim, **options):
    timeline = prov_belief.timeline(graph, claim, **options)
    quads = to_quads(graph)

    def approximate_beliefs(assessment, claims):
        beliefs = {c.claim: c.belief for c in assessment.claims}
        return pytest.approx([beliefs.get(named.iri) for named in claims], abs=1e-10)

    for point in timeline.points:
        expected = assess_quads(quads, as_of=to_instant(point.time))
        # A value that only estimates give is an answer of the timeline, but not a claim.
        pairs = zip(timeline.answers, point.answer_beliefs, strict=True)
        beliefs = {named: belief for named, belief in pairs if ":" in named.iri}
        beliefs[timeline.subject] = point.belief
        assert list(beliefs.values()) == approximate_beliefs(expected, beliefs), point.time
        if timeline.quantity:
            rows = {q.quantity: (q.median, q.lower, q.upper, q.text) for q in expected.quantities}
            *numbers, text = rows.get(timeline.quantity.quantity, (None,) * 4)
            actual = [point.median, point.lower, point.upper]
            assert actual == pytest.approx(numbers, abs=1e-6), point.time
            assert point.estimate == text, point.time
    if timeline.points and (timeline.undated_reports or timeline.answers):
        time = timeline.points[0].time - timedelta(microseconds=1)
        expected = assess_quads(quads, as_of=to_instant(time))
        assert [timeline.initial_belief] == approximate_beliefs(expected, [timeline.subject])
    return timeline


def generate_table(rng, prefix):
    """Return a reports table whose answers appear over time; without ``prefix``, a quantity's."""
    lines = ["id,date,source,claim,value,credibility,derived from,supersedes,status"]
    values = rng.sample(range(2, 30), rng.choice([3, 7]))
    for index, day in enumerate(sorted(rng.randint(1, 20) for _ in range(16))):
        original, revised = (
            f"r{rng.randrange(index)}" if index and rng.random() < chance else ""
            for chance in (0.4, 0.1)
        )
        date = f"2024-03-{day:02}" if rng.random() < 0.95 else ""
        grade, status = rng.choice(["", "", "2", "5"]), "retracted" * (rng.random() < 0.1)
        value = f"{prefix}{rng.choice(values)}"
        if not prefix and rng.random() < 0.3:
            value = rng.choice([f"at least {value}", f"{value}-31", f"{value}.25", "dozens"])
        cells = f"S{rng.randrange(7)},toll,{value},{grade},{original},{revised}"
        lines.append(f"r{index},{date},{cells},{status}")
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("seed", "prefix"), [(seed, prefix) for seed in range(5) for prefix in ("code ", "")]
)
def test_points_of_a_table_equal_reassessment(seed, prefix, tmp_path):
    (path := tmp_path / "log.csv").write_text(generate_table(random.Random(seed), prefix))
    assert assert_equals_reassessment(prov_belief.load(path), "toll").points


@pytest.mark.parametrize(
    ("seed", "kinds"),
    [(seed, kinds) for seed in range(SEED_COUNT) for kinds in (KINDS, LINKED_KINDS, ("quantity",))]
    + [(seed, (kind,)) for seed in range(4) for kind in ("network", "many answers")],
    ids=lambda value: value[0] if isinstance(value, tuple) else value,
)
def test_points_equal_reassessment(seed, kinds):
    rng = random.Random(seed)
    while True:
        graph = parse_graph(generate_log(rng, kinds))
        if not assess_quads(to_quads(graph)).problems:
            break
    assert assert_equals_reassessment(graph, f"{EX}c").points


@pytest.mark.parametrize("seed", range(4))
def test_repeated_statements_of_few_sources_equal_reassessment(seed):
    rng = random.Random(seed)
    reports = (
        format_report(
            f":r{index}",
            f":A{rng.randrange(2)}",
            rng.randint(1, 16),
            rng.choice(["pb:asserts :c", "pb:asserts :c ; pb:trust 0.6", "pb:denies :c"]),
        )
        for index in range(30)
    )
    assert assert_equals_reassessment(parse_graph("".join(reports)), f"{EX}c").points


@pytest.mark.parametrize("seed", range(12))
def test_recurring_authors_who_cite_shared_documents_equal_reassessment(seed):
    rng = random.Random(seed)
    statements = ["pb:asserts :c", "pb:denies :c", "pb:asserts :c ; pb:trust 0.6"]
    sources = [None, None, ":d0", ":d1", ":d2", ":d0, :d2"]
    extras = [
        ":d0 pb:accuracy 0.7 .",
        ":d1 prov:wasAttributedTo :A0 ; pb:accuracy 0.6 .",
        ":d0 prov:wasAttributedTo :press . :d1 prov:wasAttributedTo :press ; pb:trust 0.5 .",
        f":d2 prov:invalidatedAtTime {format_time(5)} ; pb:retracted true .",
        f":r3 prov:invalidatedAtTime {format_time(9)} .",
        ":r5 prov:wasDerivedFrom :r2 .",
        ":r7 pb:firstHand 0.4 .",
        ":A1 pb:accuracy 0.8 .",
        ':c pb:halfLife "P3D"^^xsd:duration .',
    ]
    reports = (
        format_report(
            f":r{index}",
            f":A{rng.randrange(5)}",
            rng.randint(1, 12),
            rng.choice(statements),
            rng.choice(sources),
        )
        for index in range(20)
    )
    turtle = "".join(reports) + "\n".join(line for line in extras if rng.random() < 0.2)
    assert assert_equals_reassessment(parse_graph(turtle), f"{EX}c").points


@pytest.mark.parametrize("seed", range(4))
def test_mostly_equal_reports_equal_reassessment(seed):
    rng = random.Random(seed)
    lineages = [
        "prov:wasAttributedTo :A",
        "prov:wasAttributedTo :A ; prov:wasDerivedFrom :d0, :d1",
        "prov:wasAttributedTo :B ; prov:wasDerivedFrom :r0",
        "prov:wasGeneratedBy :run",
        "prov:wasDerivedFrom :d0",
    ]
    usual, statements = rng.sample(lineages, 2), ["pb:asserts :c", "pb:denies :c"]
    changes = ["pb:accuracy 0.6", "pb:independent true", "pb:confidence 0.7", "pb:firstHand 0.5"]
    changes += [f"prov:invalidatedAtTime {format_time(7)}", "prov:wasRevisionOf :r1"]
    lines = [":run prov:used :d1 . :r0 pb:denies :c .", ":A pb:independent true ." * (seed % 9 > 7)]
    for day in range(1, 11):
        properties = [statements[rng.random() < 0.12], usual[rng.random() < 0.2]]
        properties += rng.sample(changes, rng.random() < 0.15)
        lines.append(
            f":r{day} {' ; '.join(properties)} ; prov:generatedAtTime {format_time(day)} ."
        )
    assert assert_equals_reassessment(parse_graph("".join(lines)), f"{EX}c").points


def test_equal_outputs_of_one_run_are_not_compiled_at_each_point(monkeypatch):
    statement_counts = record_statement_counts(monkeypatch)
    reports = (
        f":run prov:used :d{n} . :r{n} prov:wasGeneratedBy :run ; pb:asserts :c ; "
        f"prov:generatedAtTime {format_time(n)} ."
        for n in range(1, 31)
    )
    assert len(prov_belief.timeline(parse_graph("".join(reports)), f"{EX}c").points) == 30
    # The whole log at each point would be 1 + 2 + ... + 30 = 465 statements.
    assert sum(statement_counts) <= 4 * 30


def test_an_intermediate_version_on_a_linked_claim_joins_its_author_to_a_correction():
    revises = "pb:firstHand true ; prov:wasRevisionOf"
    reports = (
        format_report(":draft", ":A", 1, "pb:denies :c"),
        format_report(":edit", ":B", 2, f"pb:asserts :d ; {revises} :draft"),
        format_report(":final", ":A", 3, f"pb:asserts :c ; {revises} :edit"),
        format_report(":other", ":B", 4, "pb:asserts :c"),
    )
    graph = parse_graph(":d pb:causedBy :c ; pb:accuracy 0.8 ." + "".join(reports))
    assert len(assert_equals_reassessment(graph, f"{EX}c").points) == 4


def test_a_report_that_is_an_alias_of_another_counts_once():
    turtle = format_report(":dossier", ":agency", 1, "pb:asserts :c ; prov:hadMember :page")
    turtle += f":page pb:asserts :c ; prov:generatedAtTime {format_time(2)} ."
    turtle += format_report(":denial", ":desk", 3, "pb:denies :c")
    graph = parse_graph(f"{turtle} pb:Source pb:accuracy 0.8 .")
    beliefs = [point.belief for point in prov_belief.timeline(graph, f"{EX}c").points]
    assert beliefs == pytest.approx([0.8, 0.8, 0.5])


def test_shared_documents_do_not_make_each_point_compile_the_whole_log(monkeypatch):
    statement_counts = record_statement_counts(monkeypatch)
    reports = (
        format_report(
            f":r{index}",
            f":A{index % 50}",
            1 + index // 10,
            "pb:asserts :c" if index % 3 else "pb:denies :c",
            f":d{index % 49}",
        )
        for index in range(300)
    )
    assert len(prov_belief.timeline(parse_graph("".join(reports)), f"{EX}c").points) == 30
    # The whole log at each point would be 10 + 20 + ... + 300 = 4,650 statements.
    assert sum(statement_counts) < 2_000


def test_points_of_one_quantity_among_several_equal_reassessment(tmp_path):
    (path := tmp_path / "log.csv").write_text(
        "id,date,source,claim,value,derived from\n"
        "a,2024-03-01,A,injured,400,\n"
        "b,2024-03-02,B,toll,17,a\n"
        "c,2024-03-03,C,toll,25,\n"
        "d,2024-03-04,A,missing,90,\n"
        "e,2024-03-05,A,toll,21,\n"
    )
    assert len(assert_equals_reassessment(prov_belief.load(path), "toll = 25").points) == 3


@pytest.mark.parametrize(
    ("header", "statement"),
    [
        (":d pb:causedBy :c ; pb:accuracy 0.8 .", lambda n: f"pb:asserts :{'cd'[n % 2]}"),
        ("", lambda n: f"pb:estimates [ pb:claim :c ; rdf:value {100 + n % 45} ]"),
    ],
    ids=["linked", "quantity"],
)
def test_each_report_is_compiled_a_constant_number_of_times(header, statement, monkeypatch):
    statement_counts = record_statement_counts(monkeypatch)
    reports = (format_report(f":r{n}", f":A{n}", 1 + n // 2, statement(n)) for n in range(60))
    assert len(prov_belief.timeline(parse_graph(header + "".join(reports)), f"{EX}c").points) == 30
    # The whole log at each point would be 2 + 4 + ... + 60 = 930 statements.
    assert sum(statement_counts) <= 4 * 60


def test_reports_on_different_linked_claims_share_scenarios(monkeypatch):
    statement_counts = record_statement_counts(monkeypatch)
    links = "".join(f":c{n + 1} pb:causedBy :c{n} ; pb:accuracy 0.9 ." for n in range(29))
    reports = (format_report(f":r{n}", ":A", 30 - n, f"pb:asserts :c{n}") for n in range(30))
    points = prov_belief.timeline(parse_graph(links + "".join(reports)), f"{EX}c0").points
    # The first report is 29 links away, and each link multiplies 2p - 1 by 0.8, as its source does.
    assert points[0].belief == pytest.approx(0.5 + 0.8**30 / 2, abs=1e-12)
    assert len(statement_counts) <= 5


def test_likelihoods_beyond_the_range_of_floats_cancel_between_linked_claims():
    header = ":d pb:causedBy :c ; pb:accuracy 1 . pb:Source pb:accuracy 0.999999999999 ."
    reports = (
        format_report(f":r{n}", f":A{n}", 1 + n // 30, ("pb:asserts :c", "pb:denies :d")[n >= 30])
        for n in range(60)
    )
    points = prov_belief.timeline(parse_graph(header + "".join(reports)), f"{EX}c").points
    assert [point.belief for point in points] == pytest.approx([1, 0.5], abs=1e-2)
