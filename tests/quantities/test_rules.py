"""The rules of quantities in RDF."""

import io
import random

import numpy as np
import pytest

from prov_belief.analysis.quantities import infer_medians
from prov_belief.assessment import create_compiler
from prov_belief.formats import ReadOptions, read
from prov_belief.inference import Settings
from prov_belief.network import Scope
from prov_belief.network.quantities.batches import iter_batches
from prov_belief.network.quantities.noise import estimate_noise
from prov_belief.network.quantities.posterior import QuantityPosterior
from tests.model.support import HEADER, assess_turtle, collect_result_values
from tests.quantities.support import compute_summary, format_reports, get_summary

SURVEYS = [8848, 8848.86, 8849, 8850, 8844]
DATED = (
    ':r{} prov:wasAttributedTo :a ; prov:generatedAtTime "2026-01-0{}T00:00:00Z"^^xsd:dateTime .'
)


def compile_quantity(turtle):
    """Return the network of ``:q``, with no table folded, and its node."""
    source = io.BytesIO((HEADER + turtle).encode())
    compiler = create_compiler(read([source], ReadOptions(format="turtle")))
    scope = Scope.from_components(compiler.tables, np.arange(1))
    return compiler.compile_network(scope), scope.claims.variable_nodes[0]


@pytest.mark.parametrize("outlier", [884, 88_480, 1e12, 0, -8848])
def test_gross_outliers_have_almost_no_pull(outlier):
    median, lower, upper = compute_summary([*SURVEYS, outlier, outlier])
    assert 8848 <= median <= 8849
    assert 8840 < lower < upper < 8856


@pytest.mark.parametrize("factor", [1e-9, 0.3048, 1000, 1e30, -1])
@pytest.mark.parametrize("values", [[17], [0, 0, 3, 9], [*SURVEYS, 884, 884], [-4, 1, 2]])
def test_rescaling_the_values_rescales_the_result(values, factor):
    median, *ends = (factor * value for value in compute_summary(values))
    scaled = compute_summary([factor * value for value in values])
    assert scaled == pytest.approx((median, *sorted(ends)), rel=1e-7, abs=abs(factor) * 1e-9)


@pytest.mark.parametrize("values", [[17], [17, 19, 24], ["pb:minValue 15 ; pb:maxValue 20", 22]])
@pytest.mark.parametrize(
    "link", ["prov:wasDerivedFrom :r0", "prov:wasQuotedFrom :r0", "prov:wasAttributedTo :a"]
)
def test_copies_change_nothing(values, link):
    author = ":r0 prov:wasAttributedTo :a ."
    copies = "".join(f":r{len(values) + index} {link} ." for index in range(20))
    expected = compute_summary(values, author)
    assert compute_summary(values + values[:1] * 20, author + copies) == pytest.approx(expected)


def test_copies_of_an_unread_document_are_no_better_than_the_document():
    copies = "".join(
        f":r{i} prov:wasDerivedFrom :wire ; prov:wasAttributedTo :a{i} ." for i in range(9)
    )
    _, lower, upper = compute_summary([170] * 9, copies)
    _, own_lower, own_upper = compute_summary([170])
    assert lower <= own_lower < own_upper <= upper


def test_independent_reports_narrow_the_interval():
    widths = [
        upper - lower
        for values in ([100], [100, 100], [100] * 5)
        for _, lower, upper in [compute_summary(values)]
    ]
    assert widths[0] > widths[1] >= widths[2]


@pytest.mark.parametrize(
    "turtle",
    [
        ":r2 pb:trust 0 .",
        ":r2 pb:retracted true .",
        ":r1 prov:wasRevisionOf :r2 .",
        DATED.format(2, 1) + DATED.format(1, 2),
        ":r2 prov:wasDerivedFrom :r0 .",
        ":r2 prov:wasDerivedFrom :weather . :weather pb:asserts :rain .",
    ],
    ids=["trust 0", "withdrawn", "corrected", "superseded", "copy error", "unsupported"],
)
def test_a_report_that_is_no_evidence_changes_nothing(turtle):
    assert compute_summary([100, 104, 101], turtle) == pytest.approx(compute_summary([100, 104]))


def test_a_rebuttal_is_first_hand():
    turtle = ":r1 prov:wasDerivedFrom :r0 ; prov:wasAttributedTo :a . :a pb:accuracy 0.99 ."
    assert compute_summary([100, 300], turtle)[0] == 300


def test_partial_independence_lies_between_a_copy_and_a_second_source():
    def compute_belief(first_hand):
        turtle = f""":r1 prov:wasDerivedFrom :r0 ; pb:firstHand {first_hand} .
            :c pb:quantity :q ; rdf:value 9 ."""
        return assess_turtle(format_reports([9, 9], turtle)).belief(":c")

    assert compute_belief(0) < compute_belief(0.3) < compute_belief(0.7) < compute_belief(1)


@pytest.mark.parametrize("seed", range(8))
def test_folded_mixtures_give_the_same_readings(seed):
    rng = random.Random(seed)
    values = rng.choices([100, 100, 104, 300, "pb:minValue 102", "pb:minExclusive 300"], k=6)
    turtle = "".join(
        f":r{index} prov:wasDerivedFrom :r{rng.randrange(index)}, {rng.choice((':r0', ':wire'))} ;"
        f"pb:firstHand {rng.choice((0, 0.3, 0.8))} ; prov:wasAttributedTo :a{rng.randrange(4)} ."
        for index in range(2, 6)
    )
    turtle = format_reports(values, turtle)
    expected = infer_medians(*compile_quantity(turtle), Settings())
    assert get_summary(assess_turtle(turtle))[0] == pytest.approx(expected[0], rel=1e-8)


@pytest.mark.parametrize(
    ("turtle", "median"),
    [
        (":r0 pb:accuracy 0.99 .", 100),
        (":r0 pb:outlierRate 0.5 .", 300),
        (":r0 pb:accuracy 0.99 ; pb:outlierRate 0.5 .", 300),
        (":r0 pb:accuracy 0.99 . pb:Source pb:outlierRate 0.2 .", 100),
        (":r0 pb:outlierRate 0.01 ; pb:meanError -5 .", 105),
    ],
)
def test_the_nearest_rating_decides_between_two_values(turtle, median):
    assert compute_summary([100, 300], turtle)[0] == median


def test_ratings_decide_between_nearby_values():
    claims = ":a pb:quantity :q ; rdf:value 120 . :b pb:quantity :q ; rdf:value 135 ."
    result = assess_turtle(format_reports([120, 135], f":r0 pb:accuracy 0.97 . {claims}"))
    odds_ratio = (0.97 / 0.03) / (0.9 / 0.1)
    assert result.belief(":a") / result.belief(":b") == pytest.approx(odds_ratio, rel=0.05)


def test_a_soft_denial_does_not_depend_on_lower_values():
    turtle = ":c pb:quantity :q ; pb:minValue 10 . :s pb:denies :c ; pb:confidence 0.8 ."
    expected = compute_summary([11], f"{turtle} :unreported pb:quantity :q ; rdf:value 2 .")
    assert compute_summary([11], turtle) == pytest.approx(expected)


def test_a_count_stands_for_identical_readings():
    def compute_masses(values, counts):
        network, _ = compile_quantity(format_reports(values, ":r0 pb:accuracy 0.95 ."))
        evidence = network.quantities.readings.evidence
        evidence.readings.counts[:] = [counts.get(v, 1) for v in evidence.intervals.lowers]
        (batch,) = iter_batches(evidence, np.zeros(1, np.int64))
        return QuantityPosterior(batch, estimate_noise(batch)).build_posterior().masses

    expected = compute_masses([100, 104, 104, 104, 109, 300, 300], {})
    assert compute_masses([100, 104, 109, 300], {104: 3, 300: 2}) == pytest.approx(expected)


def test_claims_about_a_quantity_are_coherent():
    claims = """
        :below pb:quantity :q ; pb:maxExclusive 17 . :equal pb:quantity :q ; rdf:value "17.0" .
        :above pb:quantity :q ; pb:minExclusive 17 . :atLeast pb:quantity :q ; pb:minValue 17 .
        :alarm pb:causedBy :atLeast ; pb:sensitivity 0.9 ; pb:specificity 0.8 ."""
    result = assess_turtle(format_reports([17, 15, 21], claims))
    below, equal, above, at_least, alarm = (
        result.belief(f":{name}") for name in ("below", "equal", "above", "atLeast", "alarm")
    )
    assert below + equal + above == pytest.approx(1)
    assert at_least == pytest.approx(equal + above)
    assert alarm == pytest.approx(0.9 * at_least + 0.2 * below)
    assert result.claim(":atLeast").sources == 3
    assert get_summary(result) == pytest.approx(compute_summary([17, 15, 21]))


@pytest.mark.parametrize(
    ("statement", "estimate"),
    [
        ("pb:asserts :c", "pb:minValue 18"),
        ("pb:denies :c", "pb:maxExclusive 18"),
        ("pb:asserts :c ; pb:confidence 0.8", "pb:minValue 18 ; pb:probability 0.8"),
        (
            "pb:estimates [ pb:claim :c ; pb:probability 0.2 ]",
            "pb:maxExclusive 18 ; pb:probability 0.8",
        ),
    ],
)
def test_a_statement_on_a_claim_is_an_estimate(statement, estimate):
    actual = compute_summary([17, 20], f":c pb:quantity :q ; pb:minValue 18 . :s {statement} .")
    assert actual == pytest.approx(compute_summary([17, 20, estimate]))
    assert actual != pytest.approx(compute_summary([17, 20]))


def test_a_verified_claim_overrides_the_reports():
    assert compute_summary([17, 17], ":c pb:quantity :q ; rdf:value 20 ; pb:verified true .") == (
        20,
        20,
        20,
    )
    assert (
        compute_summary([17, 17], ":c pb:quantity :q ; pb:minValue 19 ; pb:verified true .")[1]
        >= 19
    )


def test_bounds_on_the_quantity_limit_the_interval():
    assert compute_summary([98], ":q pb:maxValue 100 .")[2] == 100
    assert compute_summary([0])[1] == 0
    assert compute_summary([0], ":q pb:minValue -40 .")[1] < 0


def test_results_are_triples():
    result = assess_turtle(format_reports([17, 19]))
    values = {
        name: value for (node, name), value in collect_result_values(result).items() if node == "q"
    }
    assert values == dict(
        zip(("median", "intervalLower", "intervalUpper"), get_summary(result), strict=True)
    )
    assert values["median"] == 18


def test_a_quantity_without_evidence_has_no_estimate():
    result = assess_turtle(
        format_reports([17], ":r0 pb:retracted true . :c pb:quantity :q ; pb:minValue 9 .")
    )
    assert get_summary(result) == (None, None, None)
    assert result.claim(":c").assumed_prior


def test_a_value_that_is_no_number_is_noted():
    result = assess_turtle(format_reports([17, 19, 'rdf:value "dozens"']))
    assert get_summary(result) == compute_summary([17, 19])
    assert [(note.kind, '"dozens"' in note.message) for note in result.notes] == [
        ("non-numeric-value", True)
    ]


@pytest.mark.parametrize(
    ("turtle", "message"),
    [
        (":s pb:estimates [ pb:claim :q ; pb:minValue 5 ; pb:maxValue 3 ] .", "leaves no value"),
        (":s pb:estimates [ pb:claim :q ; rdf:value 5 ; pb:maxValue 7 ] .", "but not both"),
        (":s pb:estimates [ pb:claim :q ; rdf:value 5, 6 ] .", "needs one rdf:value"),
        (':s pb:estimates [ pb:claim :q ; pb:minValue "many" ] .', "is not a number"),
        (":s pb:estimates [ pb:claim :q ; pb:minValue 1e999 ] .", "in magnitude"),
        (":r0 pb:estimates [ pb:claim :q ; rdf:value 5 ] .", "exclude each other"),
        (":s pb:asserts :q .", "it is a quantity"),
        (":c pb:quantity :q ; pb:minValue 5 ; pb:prior 0.1 .", "is not allowed on a quantity"),
        (":c pb:quantity :q, :other ; rdf:value 5 .", "just one quantity"),
        (":question pb:answer :q, :c .", "names a quantity"),
        (":q pb:noise 0 .", "is not a positive number"),
        (":r0 pb:outlierRate 2 .", "is not a probability"),
    ],
)
def test_invalid_data_suppresses_only_its_quantity(turtle, message):
    result = assess_turtle(
        format_reports([17], turtle + " :t pb:estimates [ pb:claim :valid ; rdf:value 3 ] .")
    )
    assert any(message in problem.message for problem in result.problems)
    assert (result.quantity(":q").median, result.quantity(":valid").median) == (None, 3)


@pytest.mark.parametrize("repeat_count", [0, 100])
def test_subsampling_keeps_the_estimate_and_the_claims(repeat_count, monkeypatch):
    values = np.random.default_rng(0).normal(500, 30, 200).round(6).tolist()
    claims = ":c pb:quantity :q ; pb:minValue 510 ."
    turtle = format_reports(values + [505.5] * repeat_count, claims)
    complete = assess_turtle(turtle)
    monkeypatch.setattr("prov_belief.provenance.quantity_sampling.MAX_QUANTITY_VALUES", 199)
    monkeypatch.setattr("prov_belief.provenance.quantity_sampling._MAX_SAMPLED_VALUES", 100)
    subsampled = assess_turtle(turtle)
    assert get_summary(subsampled) == pytest.approx(get_summary(complete), abs=3)
    assert subsampled.belief(":c") == pytest.approx(complete.belief(":c"), abs=0.03)
    assert (subsampled.quantity(":q").median == 505.5) == bool(repeat_count)
    assert [note.kind for note in (*complete.notes, *subsampled.notes)] == ["subsampled-quantity"]


@pytest.mark.parametrize(("repeat_count", "turtle"), [(4, ""), (1, ":r0 pb:accuracy 0.999 .")])
def test_subsampling_keeps_the_best_supported_value(repeat_count, turtle, monkeypatch):
    values = [500.25] * repeat_count + np.random.default_rng(0).normal(500, 30, 300).tolist()
    claims = (f":c{value} pb:quantity :q ; rdf:value {value} ." for value in set(values))
    reports = (f":r{index} pb:asserts :c{value} ." for index, value in enumerate(values))
    turtle = " ".join((turtle, *claims, *reports))
    expected = {claim.claim: claim.belief for claim in assess_turtle(turtle).claims}
    monkeypatch.setattr("prov_belief.provenance.quantity_sampling.MAX_QUANTITY_VALUES", 199)
    monkeypatch.setattr("prov_belief.provenance.quantity_sampling._MAX_SAMPLED_VALUES", 32)
    actual = {claim.claim: claim.belief for claim in assess_turtle(turtle).claims}
    assert max(actual, key=actual.get).endswith("c500.25")
    assert len(actual) < 40
    assert actual == pytest.approx({claim: expected[claim] for claim in actual}, abs=0.05)


def test_a_partly_first_hand_range_limits_the_number_of_values():
    values = np.random.default_rng(0).normal(500, 30, 400).tolist()
    turtle = ":r400 prov:wasDerivedFrom :r0 ; pb:firstHand 0.3 ."
    summary = compute_summary([*values, "pb:minValue 400"], turtle)
    assert summary == pytest.approx(compute_summary(values), abs=3)


def test_two_equal_values_are_no_proof():
    _, lower, upper = compute_summary([100, 100])
    assert lower < 100 < upper


def test_zeros_do_not_exclude_the_other_values():
    median, _, upper = compute_summary([0] * 7 + [10, 30, 80])
    assert median == 0
    assert upper > 30


def test_default_intervals_cover_rounded_guesses():
    rng, covered = np.random.default_rng(0), []
    for truth in rng.uniform(0, 100, 60):
        guesses = np.clip(10 * rng.normal(truth / 10, 2, 8).round(), 0, 100)
        _, lower, upper = compute_summary(guesses.tolist())
        covered.append(lower <= truth <= upper)
    assert np.mean(covered) >= 0.85


@pytest.mark.parametrize(
    ("values", "median"),
    [
        ([8848, 884], 884),
        ([-884, -8848], -884),
        ([884, 8848, 884, 8848], 884),
        ([17, 19], 18),
        ([100, 1e9], 100),
    ],
)
def test_a_median_between_two_modes_is_a_reported_value(values, median):
    assert compute_summary(values)[0] == median


def test_a_huge_noise_spread_gives_an_estimate():
    assert compute_summary([100, 101, 102], ":q pb:noiseSpread 1000 .")[0] == 101


def test_a_vague_range_does_not_widen_the_interval():
    _, lower, upper = compute_summary([4.2, 4.3, 4.25, "pb:minValue 3 ; pb:maxValue 5"])
    _, expected_lower, expected_upper = compute_summary([4.2, 4.3, 4.25])
    assert upper - lower == pytest.approx(expected_upper - expected_lower, rel=0.1)
