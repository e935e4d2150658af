"""The network that is fitted is the one that ``assess`` builds from the learned ratings."""

import random
import tracemalloc

import numpy as np
import pytest

from benchmarks import crowds
from benchmarks.dependence import simulate_partial_copiers
from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from prov_belief.inference import Settings, derivatives
from prov_belief.learning import Learning, LearnOptions
from prov_belief.learning.fitting import fit_model
from prov_belief.learning.run import build_model
from prov_belief.terms import get_text
from tests.learning.support import format_triples, parse_turtle, read_crowd
from tests.model import graphs
from tests.model.support import CASES, assess_turtle

# Ratings are written with six decimal places.
ROUNDING_TOLERANCE = 2e-4


def fit_and_learn(quads, **options):
    """Return the fit's belief in each claim, and the result of learning."""
    fit = fit_model(build_model(quads, LearnOptions(**options)))
    tables = fit.model.tables
    beliefs = {
        get_text(tables.nodes.terms[claim]): fit.beliefs[fit.model.state_offsets[instance] + state]
        for instance, index in enumerate(fit.model.scope.variables)
        for claim, state in tables.claims.variables[index].states.items()
    }
    return beliefs, Learning(quads, fit)


def assert_fit_matches_assessment(turtle, **options):
    expected, learning = fit_and_learn(parse_turtle(turtle), **options)
    result = assess_turtle(turtle + "\n" + format_triples(learning.triples()))
    assert {n.kind for n in result.problems} == {n.kind for n in assess_turtle(turtle).problems}
    for claim in result.claims:
        if claim.belief is not None:
            assert claim.belief == pytest.approx(expected[claim.claim], abs=ROUNDING_TOLERANCE)


def assert_saved_ratings_match_fit(crowd, directory, verified_count):
    expected, learning = fit_and_learn(read_crowd(crowd, directory, verified_count))
    learning.save(directory / "ratings.ttl")
    files = [directory / name for name in ("reports.csv", "verified.csv", "ratings.ttl")]
    beliefs = {claim.claim: claim.belief for claim in assess_quads(read(files)).claims}
    assert beliefs == pytest.approx(expected, abs=ROUNDING_TOLERANCE)
    return learning


def build_wide_questions(question_count, answer_count, source_count):
    rng, lines = random.Random(0), []
    for q in range(question_count):
        lines += (f":q{q} pb:answer :a{q}_{answer}" for answer in range(answer_count))
        for s in range(source_count):
            answer = rng.choice([0, rng.randrange(answer_count)])
            lines.append(f":r{q}_{s} prov:wasAttributedTo :s{s} ; pb:asserts :a{q}_{answer}")
    return lines


@pytest.mark.parametrize("case", sorted(CASES.glob("*.ttl")), ids=lambda path: path.stem)
def test_fit_matches_assessment_on_each_case(case):
    assert_fit_matches_assessment(case.read_text(encoding="utf-8"))


@pytest.mark.parametrize("seed", range(20))
def test_fit_matches_assessment_on_random_graphs(seed):
    statements = graphs.generate_reported_lineage(random.Random(seed), 8)
    # A learned correlation makes the E-step approximate on these graphs. No output has its
    # beliefs: test_evaluation.py checks the same graphs with default settings.
    assert_fit_matches_assessment(graphs.join_statements(statements), shared_error=0.1)


@pytest.mark.parametrize("label_count", [2, 3])
def test_fit_matches_assessment_on_partly_first_hand_reports(label_count, tmp_path):
    crowd = simulate_partial_copiers(0, [0.2, 0.8], claim_count=40, label_count=label_count)
    assert_saved_ratings_match_fit(crowd, tmp_path, verified_count=10)


@pytest.mark.parametrize("size", [2, 4])
def test_fit_matches_assessment_on_a_crowd_with_hard_claims(size, tmp_path):
    crowd = crowds.simulate_noisy_items(0, 150, 15, 10, [1 / size] * size, 3 * np.eye(size), 2)
    learning = assert_saved_ratings_match_fit(crowd, tmp_path, verified_count=50)
    hard = [item for item in learning.estimates if item.property == "hardConfusion"]
    assert max(cell.value for cell in hard if cell.actual == cell.reported) < 0.9


def test_fit_matches_assessment_on_questions_with_many_answers():
    lines = [":s0 pb:trust 0.8", ":s1 pb:accuracy 0.7"]
    for q in range(6):
        lines.append(f":r{q}_7 prov:wasDerivedFrom :tip . :r{q}_6 pb:confidence 0.8")
        lines.append(f":r{q}_5 prov:wasDerivedFrom :r{q}_4")
    assert_fit_matches_assessment(graphs.join_statements(lines + build_wide_questions(6, 15, 8)))


def test_memory_is_not_quadratic_in_the_answers_for_each_source():
    answer_count, source_count = 300, 300
    turtle = graphs.join_statements(build_wide_questions(1, answer_count, source_count))
    quads = parse_turtle(turtle)
    tracemalloc.start()
    fit_model(build_model(quads, LearnOptions()))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 4 * source_count * answer_count**2


def build_mixed_graph():
    """Return claims and questions with trust, soft reports, a relay, a fusion and ambiguity."""
    rng, lines = random.Random(0), [":s0 pb:trust 0.8", ":c0 pb:ambiguity 0.3"]
    for n in range(8):
        labels = rng.sample(["a", "b", "c"], 2)
        lines.append(f':q{n} pb:answer :x{n}, :y{n} . :x{n} rdf:value "{labels[0]}"')
        lines.append(f':y{n} rdf:value "{labels[1]}" . :x{n} pb:verified true')
        lines.append(f":c{n} pb:verified {rng.choice(['true', 'false'])}")
        for s in range(3):
            author = f"prov:wasAttributedTo :s{s}"
            lines.append(f":r{n}_{s} {author} ; pb:asserts :{rng.choice('xy')}{n}")
            lines.append(f":t{n}_{s} {author} ; pb:{rng.choice(['asserts', 'about'])} :c{n}")
        lines.append(f":r{n}_2 pb:confidence 0.8")
        lines.append(f":f{n} prov:wasDerivedFrom :t{n}_0, :t{n}_1 ; pb:denies :c{n}")
        lines.append(f":f{n} prov:wasAttributedTo :desk")
    return graphs.join_statements(lines)


def test_expected_counts_give_the_gradient_of_the_log_evidence():
    model = build_model(parse_turtle(build_mixed_graph()), LearnOptions())
    fit, network = fit_model(model), model.network_claims.network
    components = np.unique(network.dag.label_components())

    def compute_log_evidence(parameters):
        values = model.network_claims.evaluate_slots(parameters)
        dag = network.dag.with_entries(values[network.entry_slots])
        return derivatives(dag, Settings()).log_evidence[components].sum()

    parameters = fit.state.parameters
    blocks = [*model.claims.rates.values(), *model.claims.correlation_blocks]
    assert len(blocks) == 6
    blocks += (block for _, block in model.ratings.iter_blocks())
    for block in blocks:
        first, second = pair = block.indices[-1, :2]
        step = np.zeros(len(parameters))
        step[pair] = 1e-7, -1e-7
        rise = compute_log_evidence(parameters + step) - compute_log_evidence(parameters - step)
        slope = fit.counts[first] / parameters[first] - fit.counts[second] / parameters[second]
        assert slope == pytest.approx(rise / 2e-7, abs=1e-4)


def test_fit_matches_assessment_on_a_lone_observing_step():
    rng, lines = random.Random(0), [":agency pb:accuracy 0.7"]
    for n in range(12):
        first, second = (rng.choice(["asserts", "asserts", "denies"]) for _ in range(2))
        lines.append(f":w{n} prov:wasAttributedTo :agency ; pb:{first} :c{n}")
        lines.append(f":r{n} prov:wasAttributedTo :outlet ; pb:{second} :c{n}")
        lines.append(f":r{n} prov:wasDerivedFrom :w{n}")
    assert_fit_matches_assessment(graphs.join_statements(lines))
