"""However a graph is scattered over files, its partitions give the results of one machine."""

import io
import random
from pathlib import Path

import pytest

from prov_belief.api.inputs import read_domain_variables
from prov_belief.formats import read
from prov_belief.stores.cluster.pipeline import ClusterRequest, assess_request
from tests.partitioning.test_components import JOINING, SHARED, TWO_STEPS
from tests.reference.generator import generate_graph
from tests.reference.graph import HEADER, to_turtle
from tests.stores.cluster.support import (
    assert_same_results,
    assess_in_process,
    assess_locally,
    scatter_triples,
    skolemize,
)
from tests.stores.random_graphs import (
    CITATION_PATTERNS,
    FACT_PATTERNS,
    PIPELINE_PATTERNS,
    generate_triples,
    parse_triples,
)

CASES = sorted((Path(__file__).parents[2] / "cases").glob("*.ttl"))


def assert_matches_local(triples, directory, seed=0, size=5, **options):
    files = scatter_triples(triples, directory, random.Random(seed))
    result = assess_in_process(files, output=directory / "out", partition_size=size, **options)
    assert_same_results(result, assess_locally(files, **options))
    return result


def read_triples(source):
    return skolemize(quad[:3] for quad in read([source]))


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_example_case_matches_local_results(case, tmp_path):
    assert assert_matches_local(read_triples(case), tmp_path).claims


@pytest.mark.parametrize("seed", range(8))
def test_random_graph_matches_local_results(seed, tmp_path):
    text = HEADER + to_turtle(generate_graph(seed))
    assert_matches_local(read_triples(io.BytesIO(text.encode())), tmp_path, seed)


@pytest.mark.parametrize("seed", range(13))
def test_random_graph_with_aliases_and_errors_matches_local_results(seed, tmp_path):
    rng = random.Random(seed)
    triples = [item for _ in range(10 + seed) for item in generate_triples(rng)]
    assert_matches_local(skolemize(triples) if seed % 2 else triples, tmp_path, seed, size=10)


@pytest.mark.parametrize("seed", range(10))
def test_random_checked_pipelines_match_local_results(seed, tmp_path):
    rng = random.Random(seed)
    triples = [item for _ in range(15 + seed) for item in generate_triples(rng, PIPELINE_PATTERNS)]
    assert_matches_local(skolemize(triples), tmp_path, seed, size=6)


@pytest.mark.parametrize("seed", range(8))
def test_random_facts_match_local_results(seed, tmp_path):
    rng = random.Random(seed)
    graphs = [(), (), ("ex:g1",), ("ex:g2",)]
    quads = [
        (*triple, *rng.choice(graphs))
        for _ in range(12 + 3 * (seed % 10))
        for triple in generate_triples(rng, CITATION_PATTERNS if seed % 2 else FACT_PATTERNS)
    ]
    assert_matches_local(quads, tmp_path, seed, size=12)


def test_facts_that_share_only_an_author_or_link_their_subjects_stay_apart(tmp_path):
    triples = [
        triple
        for n in range(60)
        for triple in (
            (f"ex:r{n}", "rdf:reifies", f"<<( ex:n{n} ex:next ex:n{n + 1} )>>"),
            (f"ex:r{n}", "prov:wasAttributedTo", "ex:editor"),
        )
    ]
    result = assert_matches_local(triples, tmp_path, size=30)
    assert max(result.partition_sizes) < len(triples) / 2
    assert result.belief("ex:n3 ex:next ex:n4") == 0.9


@pytest.mark.parametrize(
    "form",
    [
        "ex:r{n} rdf:subject ex:n{n}, ex:r{n} rdf:predicate wdt:P1, ex:r{n} rdf:object ex:source, "
        "ex:r{n} prov:wasDerivedFrom ex:source",
        "ex:n{n} p:P1 ex:r{n}, ex:r{n} ps:P1 ex:source, ex:r{n} prov:wasDerivedFrom ex:ref, "
        "ex:ref pr:P248 ex:source",
    ],
)
@pytest.mark.parametrize(
    ("addition", "is_joined"), [("", False), (", ex:e prov:wasDerivedFrom ex:r0", True)]
)
def test_facts_that_cite_one_source_stay_apart(form, addition, is_joined, tmp_path):
    text = ", ".join(form.format(n=n) for n in range(40))
    triples = parse_triples(f'{text}, ex:source pb:accuracy "0.7"{addition}')
    result = assert_matches_local(triples, tmp_path, size=30)
    assert (max(result.partition_sizes) >= 120) == is_joined
    assert result.belief("ex:n3 wdt:P1 ex:source") == 0.7


@pytest.mark.parametrize(
    ("text", "is_joined"),
    [
        ('ex:g pb:faultRate "0.1"', False),
        ('ex:t pb:checks ex:e0, ex:t pb:passed "false"', False),
        ('ex:t pb:checks ex:e0, ex:t pb:passed "false", ex:g pb:faultRate "0.1"', True),
    ],
)
def test_agent_joins_lineages_only_if_it_may_be_faulty_and_is_checked(text, is_joined, tmp_path):
    triples = parse_triples(
        text + "".join(f", ex:e{n} prov:wasAttributedTo ex:g" for n in range(80))
    )
    result = assert_matches_local(triples, tmp_path, size=20)
    assert (max(result.partition_sizes) >= 80) == is_joined


def replicate_triples(text, count):
    """The triples again and again, under new names for all but ex:x, ex:y, ex:g and ex:h."""
    selected = ("ex:r1", "ex:r2", "ex:c1", "ex:c2", "ex:a1", "ex:a2", "_:p", "_:q")
    words = text.replace(",", " , ").split()
    for number in range(count):
        yield from parse_triples(" ".join(f"{w}_{number}" if w in selected else w for w in words))


@pytest.mark.parametrize("name", [name for name in SHARED if name != "delegation"])
def test_shared_context_does_not_merge_components(name, tmp_path):
    triples = skolemize(dict.fromkeys(replicate_triples(TWO_STEPS + SHARED[name], 40)))
    result = assert_matches_local(triples, tmp_path, size=len(triples) // 4)
    assert max(result.partition_sizes) < 0.6 * len(triples)


@pytest.mark.parametrize("name", JOINING)
def test_lineage_and_linked_claims_stay_together(name, tmp_path):
    assert_matches_local(skolemize(parse_triples(TWO_STEPS + JOINING[name])), tmp_path, size=1)


def test_a_long_chain_takes_few_rounds(tmp_path):
    steps = (f"ex:e{n + 1} prov:wasDerivedFrom ex:e{n}" for n in range(2_000))
    triples = parse_triples(", ".join([*steps, "ex:e2000 pb:asserts ex:c"]))
    files, stages = scatter_triples(triples, tmp_path, random.Random(0), files=8), []

    def run(stage, collection):
        stages.append(stage)
        return list(collection)

    result = assess_request(
        ClusterRequest(files, partition_size=200, profile="pipeline"), lambda _: run
    )
    assert_same_results(result, assess_locally(files, profile="pipeline"))
    # Passing names from neighbour to neighbour would take a thousand.
    assert len(stages) < 100


def test_rating_is_inherited_across_files(tmp_path):
    chain = (f"ex:K{n} rdfs:subClassOf ex:K{n + 1}" for n in range(6))
    text = """ex:r pb:asserts ex:c, ex:r ex:by ex:g, ex:by rdfs:subPropertyOf ex:from,
        ex:from rdfs:subPropertyOf prov:wasAttributedTo, ex:g owl:sameAs ex:h,
        ex:h prov:actedOnBehalfOf ex:firm, ex:firm a ex:K0, ex:K6 pb:accuracy "0.7", """
    result = assert_matches_local(parse_triples(text + ", ".join(chain)), tmp_path, size=1)
    assert (result.belief("ex:c"), result.notes) == (pytest.approx(0.7), [])


def test_a_domain_model_links_claims_that_no_triple_does(tmp_path):
    (model := tmp_path / "model.bif").write_text(
        """network n { }
        variable flu { type discrete [ 2 ] { no, yes }; }
        variable fever { type discrete [ 2 ] { no, yes }; }
        probability ( flu ) { table 0.5, 0.5; }
        probability ( fever | flu ) { ( no ) 0.8, 0.2; ( yes ) 0.2, 0.8; }
        """
    )
    text = 'ex:flu pb:variable "flu", ex:fever pb:variable "fever", ex:r pb:asserts ex:fever'
    others = "".join(f", ex:r{n} pb:asserts ex:c{n}" for n in range(9))
    result = assert_matches_local(
        parse_triples(text + others), tmp_path, size=1, domain=read_domain_variables(model)
    )
    # 0.8 * 0.9 + 0.2 * 0.1
    assert result.belief("ex:flu") == pytest.approx(0.74)


def test_error_in_shared_context_is_reported_once_with_its_file(tmp_path):
    reports = "".join(f"ex:r{n} pb:asserts ex:c{n}, ex:r{n} a ex:K, " for n in range(12))
    result = assert_matches_local(
        parse_triples(reports + 'ex:K pb:trust "7", ex:s pb:asserts ex:d'), tmp_path
    )
    (problem,) = result.problems
    assert problem == assess_locally(sorted(tmp_path.glob("*.ttl"))).problems[0]
    assert [item.label for item in result.claims if item.belief] == ["ex:d"]


@pytest.mark.parametrize("seed", range(3))
def test_unmatched_ratings_give_the_local_notes(seed, tmp_path):
    reports = (f"ex:r{n} pb:asserts ex:c{n}, ex:r{n} a ex:Rumour{n}" for n in range(12))
    text = """ex:r1 prov:wasAttributedTo ex:clinic, ex:r2 prov:wasInfluencedBy ex:informant,
        ex:informant a prov:Agent, ex:informant pb:accuracy "0.6", ex:clniic pb:trust "0",
        ex:Rumor3 pb:trust "0", ex:school pb:trust "0", ex:c99 pb:trust "0", """
    triples = parse_triples(text + ", ".join(reports))
    result = assert_matches_local(triples, tmp_path, seed, size=2)
    assert result.notes == assess_locally(sorted(tmp_path.glob("*.ttl"))).notes
    assert [problem.message.split("mean ")[1] for problem in result.problems] == [
        "ex:Rumour3?",
        "ex:clinic?",
    ]


def test_typo_in_a_ratings_table_is_an_error_as_locally(tmp_path):
    triples = parse_triples("ex:r pb:asserts ex:c, ex:r prov:wasAttributedTo ex:clinic")
    files = [*scatter_triples(triples, tmp_path, random.Random(0)), tmp_path / "ratings.csv"]
    files[-1].write_text("source,accuracy\nclniic,0.6\nschool,0.6\n")
    result = assess_in_process(files)
    assert [problem.kind for problem in result.problems] == ["unknown-node"]
    assert result.problems == assess_locally(files).problems
