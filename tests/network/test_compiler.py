"""What the compiler offers beyond one assessment: scenarios, parameters, and shared lineages."""

import io
import random

import numpy as np
import pytest

from prov_belief.assessment import assess_quads, create_compiler
from prov_belief.assessment.beliefs import STATEMENTS_PER_BATCH
from prov_belief.formats import ReadOptions, read
from prov_belief.graph.csr import Csr
from prov_belief.inference import Settings, Status, posteriors
from prov_belief.network import Scope
from tests.model.support import HEADER, assess_turtle, odds_to_probability
from tests.reference.comparison import assess_triples, collect_results, find_differences
from tests.reference.generator import generate_graph
from tests.reference.graph import to_turtle
from tests.reference.joint import JointTooLargeError
from tests.reference.results import compute_reference_results

approx = pytest.approx

CHAIN_LENGTH = 40
# 0.9 at the source, then steps that each flip the value with probability 0.01.
CHAIN_ACCURACY = 0.5 + 0.4 * 0.98 ** (CHAIN_LENGTH - 1)
CHAIN = (
    ":e0 prov:wasAttributedTo :lab .\n"
    + "".join(
        f":e{i} prov:wasDerivedFrom :e{i - 1} ; pb:accuracy 0.99 .\n"
        for i in range(1, CHAIN_LENGTH)
    )
    + "".join(
        f":r{i} prov:wasDerivedFrom :e{CHAIN_LENGTH - 1} ; pb:accuracy 1 ; pb:asserts :c{i} .\n"
        for i in range(3)
    )
)


def read_turtle(turtle):
    return read([io.BytesIO((HEADER + turtle).encode())], ReadOptions(format="turtle"))


def infer_claim(network, dag, tables, name, scenario=0):
    """Return the belief in the claim ``name``, or None if the evidence is impossible."""
    node = tables.nodes.find_node(f"<http://example.org/{name}>")
    variable, scope = tables.claims.by_node[node], network.scope
    instance = scope.instance_offsets[scenario] + variable.index - scope.first_variables[scenario]
    result = posteriors(dag, [network.claims.variables[instance]], Settings())
    return (
        np.exp(result.log_probabilities[variable.states[node]])
        if result.status[0] == Status.EXACT
        else None
    )


def test_compiled_kernels_match_the_reference(compiled_mode):
    compared_count = 0
    for seed in range(1000, 1060):
        triples = generate_graph(seed)
        try:
            expected = compute_reference_results(triples)
        except JointTooLargeError:
            continue
        assert not find_differences(expected, collect_results(assess_triples(triples))), seed
        compared_count += 1
    assert compared_count > 40


def test_scenario_without_a_statement_equals_the_graph_without_it():
    turtle = """
        :a pb:asserts :c ; prov:wasAttributedTo :ann ; pb:accuracy 0.8 .
        :b pb:asserts :c ; prov:wasAttributedTo :bob ; pb:accuracy 0.7 .
        :copy pb:asserts :c ; prov:wasDerivedFrom :a .
    """
    compiler = create_compiler(read_turtle(turtle))
    tables = compiler.tables
    rows = Csr.from_lists([[0, 1, 2], [0, 2], [1, 2], []])
    network = compiler.compile_network(
        Scope(tables.claims, tables.statements, np.zeros(4, np.int64), rows)
    )
    beliefs = [infer_claim(network, network.dag, tables, "c", scenario) for scenario in range(4)]
    # Without :a, its copy is right with probability 0.8 * 0.9 + 0.2 * 0.1 = 0.74.
    expected = [odds_to_probability(4, 7 / 3), 0.8, odds_to_probability(74 / 26, 7 / 3), 0.5]
    assert beliefs == approx(expected)


@pytest.mark.parametrize(
    "required",
    [("asymmetric", "alternates"), ("base_rates", "shared_errors"), ("ambiguity", "agents")],
    ids=str,
)
def test_new_parameter_values_give_the_beliefs_of_the_edited_graph(required):
    names = (
        "accuracy",
        "sensitivity",
        "specificity",
        "trust",
        "baseRate",
        "sharedError",
        "ambiguity",
    )
    compared_count = 0
    for seed in range(40):
        rng, triples = random.Random(seed), generate_graph(seed, required)
        compiler = create_compiler(read_turtle(to_turtle(triples)))
        tables = compiler.tables
        variable = tables.claims.by_node.get(tables.nodes.find_node("<http://example.org/c>"))
        if variable is None:
            continue
        component = tables.claims.get_component(variable)
        network = compiler.compile_network(Scope.from_components(tables, np.array([component])))
        rules = network.candidates.rule_indices
        has_mixed_rules = (rules[1:] != rules[:-1])[np.diff(network.candidates.groups) == 0].any()
        parameters = [
            (parameter, index)
            for parameter in network.circuit.parameters.values()
            for index, (subject, name, _) in enumerate(triples)
            if parameter.name in names
            and (subject, name)
            == (tables.nodes.format_node(parameter.node), f"pb:{parameter.name}")
        ]
        if network.has_translations or has_mixed_rules or not parameters:
            continue
        (parameter, index), value = rng.choice(parameters), rng.randrange(51, 100) / 100
        values = np.array(network.circuit.values)
        values[parameter.slots] = 1 - value, value
        edited = [*triples[:index], (*triples[index][:2], value), *triples[index + 1 :]]
        try:
            expected = compute_reference_results(edited)["belief"].get(":c")
        except JointTooLargeError:
            continue
        network.circuit.evaluate(values)
        dag = network.dag.with_entries(values[network.entry_slots])
        assert infer_claim(network, dag, tables, "c") == approx(expected), seed
        compared_count += 1
    assert compared_count > 15


def test_claims_over_one_deep_lineage_match_the_closed_form():
    result = assess_turtle(CHAIN + ":c1 pb:prior 0.2 . :w pb:denies :c2 ; pb:accuracy 0.9 .")
    ratio = CHAIN_ACCURACY / (1 - CHAIN_ACCURACY)
    expected = [
        CHAIN_ACCURACY,
        odds_to_probability(ratio, 1 / 4),
        odds_to_probability(ratio, 1 / 9),
    ]
    assert [claim.belief for claim in result.claims] == approx(expected, abs=1e-12)
    assert [claim.sources for claim in result.claims] == [1, 1, 2]


@pytest.mark.parametrize(
    "other_report",
    [
        ":w pb:asserts :c0 ; prov:wasAttributedTo :lab .",
        ":w pb:asserts :c0 ; prov:wasDerivedFrom :e0 ; pb:accuracy 1 .",
    ],
)
def test_deep_lineage_stays_dependent_on_a_report_from_its_own_source(other_report):
    result = assess_turtle(CHAIN + other_report)
    assert (result.claim(":c0").belief, result.claim(":c0").sources) == approx((0.9, 1))
    assert result.belief(":c1") == approx(CHAIN_ACCURACY)


def test_deep_lineage_counts_the_source_groups_behind_it():
    fused = """
        :e0 prov:wasDerivedFrom :s1, :s2, :s3 .
        :s1 prov:wasAttributedTo :x . :s2 prov:wasAttributedTo :x . :s3 prov:wasAttributedTo :y .
    """
    assert [claim.sources for claim in assess_turtle(CHAIN + fused).claims] == [2, 2, 2]


def test_claims_in_different_batches_keep_their_own_results_and_notes():
    claim_count = STATEMENTS_PER_BATCH // 2 + 10
    turtle = "".join(
        f":a{i} pb:asserts :c{i} . :b{i} pb:{'denies' if i % 3 else 'asserts'} :c{i} .\n"
        for i in range(claim_count)
    )
    turtle += "pb:Source pb:accuracy 0.9 ."
    result = assess_quads(read_turtle(turtle + ":b9998 prov:wasDerivedFrom :a9998 ."))
    beliefs = {claim.label: claim.belief for claim in result.claims}
    expected = {f":c{i}": 0.5 if i % 3 else 81 / 82 for i in range(claim_count)} | {":c9998": 0.9}
    assert beliefs == approx(expected)
    assert [(note.kind, note.nodes[0]) for note in result.notes] == [
        ("miscopy", "http://example.org/c9998")
    ]


def test_reports_that_copy_each_other_across_linked_claims_are_a_problem():
    result = assess_turtle("""
        :c pb:causedBy :d ; pb:accuracy 0.8 .
        :mirror pb:asserts :c ; prov:wasAttributedTo :site ; prov:alternateOf :relay .
        :mirror pb:independent true . :relay pb:asserts :c ; prov:wasDerivedFrom :v1 .
        :v1 pb:asserts :d .
        :v2 pb:denies :d ; prov:wasRevisionOf :v1 ; prov:wasDerivedFrom :mirror .
        :other pb:asserts :unrelated .
    """)
    assert [problem.kind for problem in result.problems] == ["tangled-reports"]
    assert [result.belief(claim) for claim in (":c", ":d", ":unrelated")] == [None, None, 0.9]
