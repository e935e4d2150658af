"""The learned values, against the parameters that generated the data."""

import numpy as np
import pytest
from rdflib import Graph

import prov_belief
from benchmarks import crowds
from prov_belief import UsageError
from prov_belief.learning import learn_quads
from tests.learning.support import (
    build_track_record,
    format_triples,
    get_note_kinds,
    index_estimates,
    learn_turtle,
    parse_turtle,
    read_crowd,
)
from tests.model.support import EX, HEADER, assess_turtle, odds_to_probability

approx = pytest.approx

CROWD = "".join(
    build_track_record(f"s{n}", 21, 9) + build_track_record(f"s{n}", 21, 9, False) for n in range(8)
)


def test_long_track_record_gives_its_frequencies():
    estimates = index_estimates(
        learn_turtle(
            build_track_record("a", 240, 160) + build_track_record("a", 190, 10, truth=False)
        )
    )
    sensitivity = estimates[":a", "sensitivity"]
    assert (sensitivity.value, sensitivity.count) == (approx(0.6, abs=0.015), 400)
    width = 2 * 1.96 * (0.6 * 0.4 / 400) ** 0.5
    assert sensitivity.upper - sensitivity.lower == approx(width, rel=0.1)
    assert estimates[":a", "specificity"].value == approx(0.95, abs=0.015)
    assert estimates["pb:Claim", "baseRate"].value == approx(401 / 602, abs=1e-5)


@pytest.mark.parametrize(("right", "wrong"), [(3, 0), (0, 3)])
def test_three_reports_leave_a_source_near_its_class(right, wrong):
    new = index_estimates(learn_turtle(CROWD + build_track_record("new", right, wrong)))[
        ":new", "sensitivity"
    ]
    assert new.value == approx(0.7, abs=0.12)
    assert new.lower < 0.7 < new.upper


def test_each_class_has_its_own_rating_and_passes_it_to_new_members():
    labs = "".join(f":lab{n} a :Lab ." + build_track_record(f"lab{n}", 39, 1) for n in range(8))
    blogs = "".join(f":s{n} a :Blog ." for n in range(8))
    learning = learn_turtle(CROWD + labs + blogs)
    new = ":r prov:wasAttributedTo :other . :other a :%s ." + format_triples(learning.triples())
    lab, blog = (assess_turtle(new % item).entity(":r") for item in ("Lab", "Blog"))
    assert lab.effective_sensitivity > 0.93
    assert blog.effective_sensitivity == approx(0.7, abs=0.05)


def test_each_class_of_claims_has_its_own_base_rate():
    typed = "".join(
        f":aTrue{n} a :Common . :aFalse{n} a :{'Rare' if n else 'Common'} ." for n in range(20)
    )
    estimates = index_estimates(
        learn_turtle(build_track_record("a", 20) + build_track_record("a", 20, truth=False) + typed)
    )
    assert estimates[":Common", "baseRate"].value == approx(21 / 23, abs=1e-5)
    assert estimates[":Rare", "baseRate"].value == approx(1 / 21, abs=1e-5)


def test_stated_values_are_fixed_and_the_rest_is_learned():
    stated = CROWD + ":s0 pb:accuracy 0.99 . :s1 pb:sensitivity 0.55 . pb:Claim pb:baseRate 0.1 ."
    learning = learn_turtle(stated)
    fixed = {(":s0", "sensitivity"), (":s0", "specificity"), (":s1", "sensitivity")}
    assert index_estimates(learning).keys().isdisjoint({*fixed, ("pb:Claim", "baseRate")})
    report = assess_turtle(stated + format_triples(learning.triples())).entity(":rs1True0")
    assert report.effective_sensitivity == approx(0.55)
    assert report.effective_specificity == approx(0.7, abs=0.05)


def test_ratings_carry_over_to_a_new_claim():
    learning = learn_turtle(CROWD)
    estimates = {key: item.value for key, item in index_estimates(learning).items()}
    rate = estimates["pb:Claim", "baseRate"]
    ratio = estimates[":s0", "sensitivity"] / (1 - estimates[":s0", "specificity"])
    result = assess_turtle(
        ":r prov:wasAttributedTo :s0 ; pb:asserts :c ." + format_triples(learning.triples())
    )
    assert result.belief(":c") == approx(odds_to_probability(rate / (1 - rate), ratio))
    assert [item.entity for item in result.entities] == [EX + "r"]


def test_intervals_from_agreement_alone_cover_the_true_ratings(tmp_path):
    is_covered = []
    for seed in range(12):
        crowd = crowds.simulate_copiers(seed, claim_count=300)
        is_covered += crowds.check_coverage(learn_quads(read_crowd(crowd, tmp_path)), crowd)
    assert len(is_covered) == 12 * 24
    assert np.mean(is_covered) >= 0.9


def test_recorded_copies_do_not_count_as_agreement(tmp_path):
    crowd = crowds.simulate_copiers(1, claim_count=300, copied_sources=[0] * 8)
    estimates = index_estimates(learn_quads(read_crowd(crowd, tmp_path)))
    for name in ("sensitivity", "specificity"):
        assert estimates["s0", name].value == approx(crowd.ratings["s0", name], abs=0.08)


def test_errors_of_a_relay_are_not_charged_to_its_source():
    lines = []
    for n in range(200):
        truth, is_garbled, is_observed = n % 2 == 0, n // 2 % 10 < 3, n < 100
        verbs = {True: "pb:asserts", False: "pb:denies"}
        statement = verbs[truth] if is_observed else "pb:about"
        lines.append(
            f":c{n} pb:verified {str(truth).lower()} ."
            f":a{n} prov:wasAttributedTo :lab ; {statement} :c{n} ."
            f":b{n} prov:wasAttributedTo :relay ; prov:wasDerivedFrom :a{n} ;"
            f" {verbs[truth != is_garbled]} :c{n} ."
        )
    estimates = index_estimates(learn_turtle("".join(lines)))
    assert estimates[":lab", "sensitivity"].value > 0.95
    assert estimates[":relay", "sensitivity"].value == approx(0.7, abs=0.04)
    assert estimates[":relay", "sensitivity"].kind == "process"


def test_relay_and_its_unobserved_source_are_noted_as_confounded():
    turtle = "".join(
        f":c{n} pb:verified {str(n % 2 == 0).lower()} . :a{n} prov:wasAttributedTo :lab ."
        f":b{n} prov:wasAttributedTo :relay ; prov:wasDerivedFrom :a{n} ;"
        f" pb:{'asserts' if (n % 2 == 0) != (n % 10 < 2) else 'denies'} :c{n} ."
        for n in range(400)
    )
    (note,) = (item for item in learn_turtle(turtle).notes if item.kind == "confounded")
    assert set(note.nodes) == {EX + "lab", EX + "relay"}


def test_two_sources_without_truth_are_noted_as_confounded(tmp_path):
    crowd = crowds.simulate_copiers(0, claim_count=200, source_count=2, copied_sources=())
    assert "confounded" in get_note_kinds(learn_quads(read_crowd(crowd, tmp_path)))
    crowd = crowds.simulate_copiers(0, claim_count=200, copied_sources=())
    assert get_note_kinds(learn_quads(read_crowd(crowd, tmp_path))) == {"default-shared-error"}


def test_a_confusion_table_shows_which_label_is_mistaken_for_which(tmp_path):
    crowd = crowds.Crowd()
    for n in range(300):
        crowd.truth[f"c{n}"] = truth = ("cat", "dog", "fox")[n % 3]
        crowd.reports.append(("a", f"c{n}", truth, ""))
        crowd.reports.append(("b", f"c{n}", "dog" if truth == "fox" and n % 2 else truth, ""))
    cells = {
        (item.actual, item.reported): item
        for item in learn_quads(read_crowd(crowd, tmp_path, verified_count=300)).estimates
        if (item.label, item.property) == ("b", "confusion")
    }
    assert cells["fox", "dog"].value == approx(0.5, abs=0.06)
    assert cells["dog", "fox"].value < 0.04
    # What was not seen in 100 cases may still happen once in 100.
    assert cells["cat", "dog"].upper > 0.01


def simulate_shared_errors(fraction, claim_count=400):
    """Return five good sources that all perceive a new draw on ``fraction`` of the claims."""
    rng, crowd = np.random.default_rng(0), crowds.Crowd()
    truth = rng.random(claim_count) < 0.5
    perceived = np.where(rng.random(claim_count) < fraction, rng.random(claim_count) < 0.5, truth)
    crowd.truth = {f"c{n}": str(int(item)) for n, item in enumerate(truth)}
    for source in "abcde":
        answers = perceived ^ (rng.random(claim_count) < 0.1)
        crowd.reports += ((source, f"c{n}", str(int(item)), "") for n, item in enumerate(answers))
    return crowd


@pytest.mark.parametrize("fraction", [0.0, 0.4])
def test_verified_claims_give_the_size_of_shared_errors(fraction, tmp_path):
    learning = learn_quads(
        read_crowd(simulate_shared_errors(fraction), tmp_path, verified_count=400)
    )
    estimates = index_estimates(learning)
    # A redraw changes half of the claims, and a source then errs in 0.9 of them, not in 0.1.
    assert get_misleading_rates(learning) == approx([fraction / 2] * 2, abs=0.06)
    for name in ("sensitivity", "specificity"):
        mean = np.mean([estimates[source, name].value for source in "abcde"])
        assert mean == approx(0.9 - 0.8 * fraction / 2, abs=0.04)
    assert not get_note_kinds(learning)


def get_misleading_rates(learning):
    cells = (item for item in learning.estimates if item.property == "misleadingConfusion")
    return [cell.value for cell in cells if cell.actual != cell.reported]


def test_default_misleading_rate_applies_without_verified_claims(tmp_path):
    learning = learn_quads(read_crowd(simulate_shared_errors(0.4), tmp_path))
    # Of about a quarter of the claims, those on which two sources rated 0.9 would differ.
    assert get_misleading_rates(learning) == approx([0.25 * 2 * 0.9 * 0.1] * 2, abs=0.01)
    assert get_note_kinds(learning) == {"default-shared-error"}


def test_learned_sources_stay_correlated_on_questions_with_other_labels(tmp_path):
    crowd = crowds.simulate_noisy_items(0, 100, 6, 4, [1 / 3] * 3, 2 * np.eye(3))
    ratings = format_triples(learn_quads(read_crowd(crowd, tmp_path)).triples())
    unanimous = ":q pb:answer :x, :y ." + "".join(f":r{n} pb:asserts :x ." for n in range(30))
    assert 0.9 < assess_turtle(unanimous + ratings).belief(":x") < 0.999


def build_fusion(claim_count):
    """Return a report that says yes exactly when the radar does and the scout does not."""
    verbs = "denies", "asserts"
    return ":fusion prov:wasDerivedFrom :radar, :scout ." + "".join(
        f":radar pb:{verbs[n % 2]} :c{n} . :scout pb:{verbs[n // 2 % 2]} :c{n} ."
        f":fusion pb:{verbs[n % 4 == 1]} :c{n} ."
        for n in range(claim_count)
    )


@pytest.mark.parametrize(("claim_count", "cases"), [(80, (20, 20, 20, 20)), (2, (1, 1, 0, 0))])
def test_expert_table_has_a_uniform_prior(claim_count, cases):
    learning = learn_turtle(build_fusion(claim_count), tables=[":fusion"])
    rows = {item.when: item.value for item in learning.estimates if item.property == "row"}
    radar, scout = EX + "radar", EX + "scout"
    neither, first, second, both = cases
    assert rows == approx(
        {
            (): 1 / (neither + 2),
            (radar,): (first + 1) / (first + 2),
            (scout,): 1 / (second + 2),
            (radar, scout): 1 / (both + 2),
        },
        abs=1e-5,
    )
    assert not assess_turtle(
        build_fusion(claim_count) + format_triples(learning.triples())
    ).problems


@pytest.mark.parametrize(
    ("options", "message"),
    [({"tables": [":radar"]}, "it has 0 inputs"), ({"shared_error": 1}, "less than 1, got 1")],
)
def test_invalid_option_is_rejected(options, message):
    with pytest.raises(UsageError, match=message):
        learn_turtle(build_fusion(4), **options)


def test_validation_error_excludes_only_its_claim():
    learning = learn_quads(parse_turtle(build_track_record("a", 10) + ":aTrue0 pb:prior 7 ."))
    assert len(learning.problems) == 1
    assert index_estimates(learning)[":a", "sensitivity"].count == 9


def test_domain_model_may_have_an_unbound_variable_with_three_states():
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    states = {"Season": ["dry", "wet", "cold"], "Illness": ["no", "yes"]}
    model = DiscreteBayesianNetwork([("Season", "Illness")])
    model.add_cpds(
        TabularCPD("Season", 3, [[0.5], [0.3], [0.2]], state_names=states),
        TabularCPD(
            "Illness", 2, [[0.9, 0.5, 0.5], [0.1, 0.5, 0.5]], ["Season"], [3], state_names=states
        ),
    )
    turtle = """:c pb:variable "Illness" . :r pb:asserts :c ; prov:wasAttributedTo :a .
        pb:Source pb:accuracy 0.9 ."""
    graph = Graph().parse(data=HEADER + turtle)
    estimates = index_estimates(prov_belief.learn(graph, domain=model))
    # The prior is 0.3, and one report barely moves the ratings: 0.27 / (0.27 + 0.07) is 0.79.
    counts = [estimates[":a", name].count for name in ("sensitivity", "specificity")]
    assert counts == [0.8, 0.2]


def test_reports_that_share_a_source_count_once_for_it():
    twice = "".join(
        f":copy{n} prov:wasAttributedTo :a ; pb:asserts :aTrue{n} ; pb:trust 1 ." for n in range(10)
    )
    learning = learn_turtle(build_track_record("a", 10) + twice)
    assert index_estimates(learning)[":a", "sensitivity"].count == 10
