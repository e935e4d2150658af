"""Beyond the budget of exact inference, every estimate has an error that covers the exact value."""

import random
from dataclasses import replace

import numpy as np
import pytest
from rdflib import Graph

from benchmarks.sampling import compare_estimates, explain_claim, measure_explanations
from benchmarks.wide_lineages import PREFIXES, build_turtle
from prov_belief import DataError, assess, learn, to_text
from prov_belief.analysis import explanation, independence
from prov_belief.analysis.analyst import Analyst
from prov_belief.analysis.context import AnalysisContext
from prov_belief.analysis.override_parsing import Scenario
from prov_belief.analysis.target import TargetAnalysis
from prov_belief.formats import from_graph
from prov_belief.inference import Settings
from prov_belief.inference.sampling import filtering
from prov_belief.inference.sampling.filtering import FilterSampler
from prov_belief.inference.sampling.reweighting import PosteriorSample
from tests.analysis.oracle import parse_graph

GRAPH = """
    :c pb:prior 0.3 . :sign pb:causedBy :c ; pb:accuracy 0.85 .
    :x prov:wasDerivedFrom :s, :t, :u ; pb:asserts :sign .
    :y prov:wasDerivedFrom :t, :u, :v ; pb:denies :sign .
    :z prov:wasDerivedFrom :s, :u, :v ; pb:asserts :sign .
    :go pb:outcome [ pb:claim :c ; pb:ifTrue -10 ; pb:ifFalse 9 ] .
    :stay pb:outcome [ pb:claim :sign ; pb:ifTrue 1 ; pb:ifFalse 0 ] .
"""


def create_analyst(**settings):
    return Analyst(from_graph(parse_graph(GRAPH)), Settings(**settings))


def run_sampled_and_exact(call):
    return call(create_analyst(budget=1, tolerance=0.02)), call(create_analyst())


def check_estimates(sampled, exact, key, field):
    expected = {key(item): getattr(item, field) for item in exact}
    assert any(item.error for item in sampled)
    for item in sampled:
        assert getattr(item, field) == pytest.approx(
            expected[key(item)], abs=2 * (item.error or 1e-9)
        )


def test_explanation_errors_cover_exact_values():
    sampled, exact = run_sampled_and_exact(lambda analyst: analyst.explain(":c"))
    check_estimates([sampled], [exact], lambda _: None, "belief")
    check_estimates(sampled.reports, exact.reports, lambda item: item.report, "belief_without")
    check_estimates(sampled.influences, exact.influences, lambda item: item.node, "belief_at_low")
    margin = 2 * (sampled.error_if_independent or 1e-9)
    assert sampled.belief_if_independent == pytest.approx(exact.belief_if_independent, abs=margin)
    assert "±" in to_text(sampled)


def test_intervals_cover_the_explanations_of_lineages():
    deviations, errors = np.hstack(list(measure_explanations(range(3), 0.02).values()))
    assert len(errors) > 25
    assert np.mean(deviations <= errors) >= 0.93


def test_interval_covers_the_belief_without_a_report_that_later_steps_read():
    graphs = [build_turtle("wiki", 100, seed=2)]
    deviations, errors = compare_estimates(explain_claim, graphs, 0.02)["belief without a report"]
    assert (deviations <= errors).all()


@pytest.mark.parametrize("seed", [1, 2])
def test_belief_if_independent_among_200_answers_has_a_small_error(seed):
    quads = from_graph(Graph().parse(data=build_turtle("answers", 10, seed), format="turtle"))
    (belief, error), (expected, exact_error) = (
        independence.compute_belief_if_independent(
            TargetAnalysis.from_name(AnalysisContext(quads, settings, ()), ":c0")
        )
        for settings in (Settings(budget=0), Settings(tolerance=0.05))
    )
    assert exact_error is None
    assert abs(belief - expected) <= error < 0.05


def test_belief_if_independent_is_omitted_if_its_error_is_large(monkeypatch):
    analyst = create_analyst(budget=1, tolerance=0.02)
    monkeypatch.setattr(independence, "_MAX_ERROR", analyst.explain(":c").error_if_independent / 2)
    result = analyst.explain(":c")
    assert (result.belief_if_independent, result.error_if_independent) == (None, None)
    assert "as independent" not in to_text(result)


def test_a_change_within_the_error_has_no_direction():
    result = create_analyst(budget=1, tolerance=0.02).explain(":c")
    text = to_text(replace(result, belief=result.prior + result.error / 2))
    assert "has stayed within its error of a prior of 0.3000" in text


def test_reports_within_their_errors_of_each_other_count_equally():
    result = create_analyst().explain(":c")
    reports = tuple(
        replace(report, belief_without=belief, error=0.01)
        for report, belief in zip(result.reports, (0.1, 0.11, 0.2), strict=True)
    )
    first, second, _ = (report.report for report in reports)
    assert (
        f"{first} and {second} count most: without any one of them, "
        "the belief would be 0.1000 ±0.0200."
    ) in to_text(replace(result, reports=reports))


def test_more_reports_and_ratings_take_no_more_samples(monkeypatch):
    sample, run_counts = FilterSampler.sample, []

    def count_run(*arguments):
        run_counts[-1] += 1
        return sample(*arguments)

    monkeypatch.setattr(FilterSampler, "sample", count_run)
    for report_count in (4, 16):
        lines = ["pb:Source pb:accuracy 0.7 . :c pb:prior 0.4 ."]
        for i in range(report_count):
            lines.append(f":r{i} prov:wasDerivedFrom :s{i}, :s{i + 1}, :s{i + 2} .")
            lines.append(f":r{i} pb:accuracy 0.6{i} ; pb:{'denies' if i % 2 else 'asserts'} :c .")
        run_counts.append(0)
        quads = from_graph(parse_graph("\n".join(lines)))
        result = Analyst(quads, Settings(budget=0, tolerance=0.02)).explain(":c")
        assert sum(report.error is not None for report in result.reports) == report_count
    assert run_counts[1] < run_counts[0] + 12


def test_ratings_share_one_sample_beyond_the_memory_limit(monkeypatch):
    """The limits are as tight for this lineage as the real ones are for 30,000 revisions."""
    monkeypatch.setattr(filtering, "_MAX_KEPT_BYTES", 1)
    monkeypatch.setattr(filtering, "_MAX_BATCH_BYTES", 1)
    lines = [
        f":e{i} prov:wasDerivedFrom :e{i - 1}, :s{i}, :s{i + 1} . :s{i} pb:accuracy 0.6{i} ."
        for i in range(1, 9)
    ]
    quads = from_graph(parse_graph("\n".join(lines)))
    compute, beliefs = PosteriorSample.compute_with_tables, []

    def record_belief(*arguments):
        beliefs.append(compute(*arguments))
        return beliefs[-1]

    monkeypatch.setattr(PosteriorSample, "compute_with_tables", record_belief)
    sampled = Analyst(quads, Settings(budget=0)).explain(":e8")
    exact = Analyst(quads, Settings()).explain(":e8")
    check_estimates(sampled.influences, exact.influences, lambda item: item.node, "belief_at_low")
    # A reweighted belief with a larger error than 0.02 would be sampled again.
    assert np.median([belief.error for belief in beliefs if belief]) < 0.02


def test_rebuttals_are_left_out_of_one_sample(monkeypatch):
    compute, beliefs = PosteriorSample.compute_with_network, []

    def record_belief(*arguments):
        beliefs.append(compute(*arguments))
        return beliefs[-1]

    monkeypatch.setattr(PosteriorSample, "compute_with_network", record_belief)
    graphs = [generate_digests(seed) for seed in range(3)]
    deviations, errors = compare_estimates(explain_claim, graphs, 0.01)["belief without a report"]
    assert sum(belief is not None for belief in beliefs) >= 10
    assert np.mean(deviations <= errors) >= 0.93


def generate_digests(seed):
    """Return papers that cite three earlier ones, of which half make a statement on ``:c0``."""
    rng, lines = random.Random(seed), []
    for paper in range(18):
        lines.append(f":p{paper} prov:wasAttributedTo :a{paper} .")
        for cited in rng.sample(range(paper), 3) if paper > 4 else ():
            lines.append(f":p{paper} prov:wasDerivedFrom :p{cited} .")
        if paper % 2:
            lines.append(f":p{paper} pb:{rng.choice(['asserts', 'denies'])} :c0 .")
    return "\n".join((PREFIXES, *lines))


def parse_lineage(shape, size):
    return Graph().parse(data=build_turtle(shape, size), format="turtle")


def test_belief_among_200_answers_counts_sources_that_share_a_wrong_answer():
    """A separate importance sampler, with 30 million draws of the sources, gives 0.707 ± 0.002."""
    claim = assess(parse_lineage("answers", 10), tolerance=0.02).claim("http://example.org/c0")
    assert claim.error <= 0.02
    assert claim.belief == pytest.approx(0.707, abs=claim.error + 0.002)


def test_a_missed_tolerance_has_a_note(monkeypatch):
    monkeypatch.setattr(FilterSampler.sample, "__defaults__", (1e7,))
    graph = parse_lineage("answers", 10)
    for tolerance, expected_count in ((0.001, 1), (0.9, 0)):
        result = assess(graph, tolerance=tolerance)
        notes = [note for note in result.notes if note.kind == "tolerance-missed"]
        assert (result.claim("http://example.org/c0").error > tolerance) == bool(expected_count)
        assert len(notes) == expected_count


@pytest.mark.parametrize(("error", "expected_count"), [(0.045, 0), (0.055, 1)])
def test_the_overall_range_has_a_note_beyond_five_tolerances(monkeypatch, error, expected_count):
    monkeypatch.setattr(
        explanation,
        "find_extreme_beliefs",
        lambda s, _: [s.target.belief._replace(error=error)] * 2,
    )
    notes = create_analyst(budget=1, tolerance=0.01).what_matters(":c").notes
    assert sum(note.kind == "tolerance-missed" for note in notes) == expected_count


def test_text_of_a_sampled_sensitivity_allows_for_its_error():
    for result in run_sampled_and_exact(lambda analyst: analyst.what_matters(":c")):
        text = to_text(replace(result, threshold=result.highest + 1e-6))
        assert ("conclusion holds" in text) == (result.error is None)
        assert ("about 0." in text) == (result.error is not None)


def test_learning_uses_a_network_over_the_budget():
    result = learn(parse_lineage("answers", 10))
    assert "too-large" not in {note.kind for note in result.notes}
    # Three of the five digests give a wrong answer.
    (process,) = (e for e in result.estimates if str(e.node).endswith("#Process"))
    assert process.value < 0.85


def test_hypothesis_errors_cover_exact_values():
    sampled, exact = run_sampled_and_exact(lambda analyst: analyst.hypotheses(":c"))
    check_estimates(sampled.hypotheses, exact.hypotheses, lambda item: item.true, "probability")
    assert sampled.hypotheses[0].true == exact.hypotheses[0].true
    check_estimates(sampled.suspects, exact.suspects, lambda item: item.link, "probability")


def test_decision_errors_cover_exact_values():
    sampled, exact = run_sampled_and_exact(lambda analyst: analyst.decide())
    check_estimates(sampled.actions, exact.actions, lambda item: item.action, "expected_utility")
    check_estimates(sampled.inquiries, exact.inquiries, lambda item: item.node, "gain")
    expected, margin = exact.value_of_perfect_information, sampled.error_of_perfect_information
    assert sampled.value_of_perfect_information == pytest.approx(expected, abs=margin)


def test_a_gain_within_its_error_is_not_called_worthless():
    exact = create_analyst().decide()
    prices = "".join(f"<{item.node.iri}> pb:cost {item.gain:f} ." for item in exact.inquiries)
    graph = parse_graph(GRAPH + prices)
    sampled = Analyst(from_graph(graph), Settings(budget=1, tolerance=0.02)).decide()
    assert "too rough to tell" in to_text(sampled)


def test_what_if_errors_cover_exact_values():
    scenario = Scenario(verify={":c": True})
    sampled, exact = run_sampled_and_exact(lambda analyst: analyst.what_if(scenario))
    check_estimates(sampled.claims, exact.claims, lambda item: item.node, "before")


def test_exact_mode_raises_over_budget():
    with pytest.raises(DataError, match="too large"):
        create_analyst(budget=1, exact=True).explain(":c")


def test_crossing_at_an_uninformative_accuracy_is_exact():
    """At an accuracy of 0.5 no source or step passes anything on, so the belief is the prior."""
    graph = parse_lineage("lattice", 6)
    result = Analyst(from_graph(graph), Settings(budget=0, tolerance=0.02)).explain(":c0")
    assert [i.flips_at for i in result.influences if i.term == "accuracy"] == [0.5, 0.5]
