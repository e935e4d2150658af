"""Fault rates learned from histories of checks, against hand arithmetic and simulations."""

import json

import numpy as np
import pytest
from scipy.special import betaln

from benchmarks.check_histories import format_run, simulate_history
from prov_belief.assessment import assess_quads
from prov_belief.formats import read
from prov_belief.learning import learn_quads
from tests.cli.running import run_cli
from tests.learning.support import format_triples, get_note_kinds, learn_turtle
from tests.model.support import EX, HEADER, assess_turtle

approx = pytest.approx

PERFECT_CHECKS = "pb:Process pb:detectability 1 . :Test pb:sensitivity 1 ."


def get_rates(learning):
    return {e.label: e for e in learning.estimates if e.property == "faultRate"}


def build_runs(job, run_count, failure_count):
    """Return runs of ``job`` that each have a checked output."""
    return "".join(format_run(job, n, (), has_passed=n >= failure_count) for n in range(run_count))


def test_perfect_checks_give_the_failure_frequency_and_a_binomial_interval():
    rate = get_rates(learn_turtle(PERFECT_CHECKS + build_runs("load", 400, 120)))[":load"]
    assert (rate.kind, rate.value, rate.count) == ("process", approx(0.3, abs=0.004), 400)
    assert rate.upper - rate.lower == approx(2 * 1.96 * (0.3 * 0.7 / 400) ** 0.5, rel=0.1)


def test_default_checks_catch_a_quarter_of_the_faults():
    rate = get_rates(learn_turtle(build_runs("load", 2000, 100)))[":load"]
    assert rate.value == approx(4 * 100 / 2000, abs=0.005)


@pytest.mark.parametrize(("run_count", "failure_count"), [(5, 0), (5, 1), (30, 9)])
def test_stated_class_rate_is_the_mean_of_a_beta_mixture_prior(run_count, failure_count):
    a = np.array([0.03, 0.1, 0.3, 1, 3, 10])
    b = a * 0.95 / 0.05
    weights = np.exp(betaln(a + failure_count, b + run_count - failure_count) - betaln(a, b))
    expected = weights @ ((a + failure_count) / (a + b + run_count)) / weights.sum()
    stated = PERFECT_CHECKS + "pb:Process pb:faultRate 0.05 ."
    rates = get_rates(learn_turtle(stated + build_runs("load", run_count, failure_count)))
    assert {label: rate.value for label, rate in rates.items()} == {
        ":load": approx(expected, rel=0.005)
    }


def test_trust_accounts_for_its_part_of_the_faults():
    turtle = PERFECT_CHECKS + "pb:Process pb:trust 0.8 ." + build_runs("load", 1000, 400)
    assert get_rates(learn_turtle(turtle))[":load"].value == approx(1 - 0.6 / 0.8, abs=0.005)


def test_passed_checks_never_raise_a_rate_above_the_built_in_one():
    rates = get_rates(learn_turtle(build_runs("load", 2, 0)))
    assert rates.keys() == {":load", "pb:Process"}
    assert all(0.0005 < rate.value < 0.001 for rate in rates.values())


def test_failed_runs_and_stated_rates_are_left_out():
    turtle = build_runs("load", 20, 2) + build_runs("join", 20, 5)
    rates = get_rates(learn_turtle(turtle + ":load_0 pb:failed true . :join pb:faultRate 0.2 ."))
    assert ":join" not in rates
    assert rates[":load"].count == 19


def test_short_history_is_shrunk_towards_its_class_which_a_new_job_takes():
    turtle = PERFECT_CHECKS + ":young a :Scraper ." + build_runs("young", 2, 0)
    for n in range(8):
        turtle += f":scrape{n} a :Scraper ." + build_runs(f"scrape{n}", 40, 8)
        turtle += build_runs(f"copy{n}", 40, 0)
    learning = learn_turtle(turtle)
    rates = get_rates(learning)
    assert rates[":Scraper"].value == approx(0.2, abs=0.03)
    assert rates[":young"].value == approx(0.2, abs=0.04)
    assert rates["pb:Process"].value < 0.001
    new_run = ":new a :Scraper ." + format_run("new", 0, ()) + format_triples(learning.triples())
    assert assess_turtle(new_run).integrity(":new_out_0") == approx(1 - rates[":Scraper"].value)


@pytest.mark.parametrize(
    ("provenance", "label", "kind"),
    [
        (
            ":x{n} prov:wasGeneratedBy :run{n} . :run{n} prov:wasAssociatedWith :ann .",
            ":ann",
            "process",
        ),
        (":x{n} prov:wasAttributedTo :vendor .", ":vendor", "source"),
        (":x{n} a prov:Entity, :orders . :orders a prov:Entity .", ":orders", "source"),
        (":x{n} prov:wasGeneratedBy :run{n} . :run{n} a :Load .", ":Load", "class"),
        (":x{n} a prov:Entity .", "pb:Source", "class"),
    ],
)
def test_rate_is_written_where_the_next_run_reads_it(provenance, label, kind):
    check = ":t{n} a :Test ; pb:checks :x{n} ; pb:passed {passed} ."
    history = "".join(
        (provenance + check).format(n=n, passed=str(n >= 60).lower()) for n in range(200)
    )
    learning = learn_turtle(PERFECT_CHECKS + "pb:Source pb:detectability 1 ." + history)
    rate = get_rates(learning)[label]
    assert (rate.kind, rate.value) == (kind, approx(0.3, abs=0.01))
    result = assess_turtle(provenance.format(n="new") + format_triples(learning.triples()))
    assert result.integrity(":xnew") == approx(1 - rate.value)


def test_learned_rate_applies_to_each_run_independently():
    learning = learn_turtle(build_runs("load", 100, 5))
    rate = get_rates(learning)[":load"].value
    result = assess_turtle(build_runs("load", 2, 1) + format_triples(learning.triples()))
    assert result.integrity(":load_out_0") == 0
    assert result.integrity(":load_out_1") == approx((1 - rate) / (1 - rate / 4))


def test_run_takes_its_own_rate_then_its_plans_then_its_agents():
    result = assess_turtle("""
        :p pb:faultRate 0.1 ; pb:perRun true . :q pb:faultRate 0.3 ; pb:perRun true .
        :ann pb:faultRate 0.4 ; pb:perRun true . :Load pb:faultRate 0.9 .
        :a prov:wasGeneratedBy [ prov:hadPlan :p ; pb:faultRate 0.05 ] .
        :b prov:wasGeneratedBy [ a :Load ; prov:hadPlan :p, :q ; prov:wasAssociatedWith :ann ] .
        :c prov:wasGeneratedBy [ prov:wasAssociatedWith :ann ] .
    """)
    assert [result.integrity(name) for name in (":a", ":b", ":c")] == approx([0.95, 0.8, 0.6])


def test_intervals_cover_the_rates_of_simulated_pipelines():
    is_covered, estimates = [], []
    for seed in range(3):
        turtle, true_rates = simulate_history(seed, job_count=8, run_count=100)
        learning = learn_turtle(turtle)
        assert not learning.notes
        rates = get_rates(learning)
        for job, expected in true_rates.items():
            rate = rates[f":{job}"]
            is_covered.append(rate.lower <= expected <= rate.upper)
            estimates.append((rate.value, expected))
    values, true_values = np.array(estimates).T
    assert np.mean(is_covered) >= 0.9
    # The estimates beat the best single rate for all jobs, which learning is not told.
    assert np.mean((values - true_values) ** 2) < true_values.var()


def test_steps_with_no_check_between_them_are_noted_as_confounded():
    turtle = PERFECT_CHECKS + "".join(
        format_run("load", n, ()) + format_run("join", n, ["load"], has_passed=n >= 30)
        for n in range(100)
    )
    learning = learn_turtle(turtle)
    rates = get_rates(learning)
    assert 1 - (1 - rates[":load"].value) * (1 - rates[":join"].value) == approx(0.3, abs=0.03)
    assert all(rates[job].lower < 0.01 < 0.3 < rates[job].upper for job in (":load", ":join"))
    (note,) = (note for note in learning.notes if note.kind == "confounded")
    assert set(note.nodes) == {EX + "load", EX + "join"}


@pytest.mark.parametrize("name", ["rates.ttl", "rates.csv", "rates.xlsx"])
def test_saved_rates_give_the_next_run_its_integrity(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "history.ttl").write_text(HEADER + build_runs("load", 100, 5))
    (tmp_path / "next.ttl").write_text(HEADER + format_run("load", 100, ()))
    output = run_cli("learn", "history.ttl", "-o", name, "--format", "json").stdout
    (rate,) = (e["value"] for e in json.loads(output)["estimates"] if e["label"] == ":load")
    result = assess_quads(read(["next.ttl", name]))
    assert not result.problems
    assert result.integrity(":load_out_100") == approx(1 - rate)
    assert "nothing-open" in get_note_kinds(learn_quads(read(["history.ttl", name])))


def test_rates_from_dbt_events_carry_over_to_another_build(shared, tmp_path):
    good, bad = (shared / "dbt" / f"{name}.jsonl" for name in ("good-build", "bad-run-test"))
    learning = learn_quads(read([good, bad]))
    learning.save(tmp_path / "rates.csv")
    rates = get_rates(learning)
    assert max(rates, key=lambda label: rates[label].value) == "shop.raw.payments"
    result = assess_quads(read([shared / "dbt" / "manifest.json", tmp_path / "rates.csv"]))
    source, job = rates["shop.raw.payments"].value, rates["model.shop.stg_payments"].value
    assert result.integrity("shop.main.stg_payments") == approx((1 - source) * (1 - job))
    # The events name the table otherwise. Passed checks can at most halve its odds.
    result = assess_quads(read([good, tmp_path / "rates.csv"]))
    assert source / 2 < result.fault_probability("shop.raw.payments") < source


def test_rate_of_a_job_that_the_next_run_lacks_is_noted():
    ratings = format_triples(learn_turtle(build_runs("load", 10, 1)).triples())
    notes = assess_turtle(format_run("join", 0, ()) + ratings).notes
    assert [(note.kind, note.nodes) for note in notes] == [
        ("unused-learned-rating", (EX + "load",))
    ]
