"""Random writes, rollbacks and reopenings, against a fresh assessment and rdflib's Memory store."""

import random
from contextlib import suppress

import pytest
from rdflib import Dataset, Graph, URIRef
from rdflib.graph import DATASET_DEFAULT_GRAPH_ID
from rdflib.plugins.stores.memory import Memory

from prov_belief import ProvBeliefStore
from prov_belief.fact_terms import is_description, make_fact_iri, make_triple_term
from prov_belief.formats import from_rdflib, to_rdflib
from prov_belief.partitioning import edges
from prov_belief.stores import LiveStore
from prov_belief.stores.coordinator import MAX_JOURNAL_BYTES
from prov_belief.terms import get_text, make_literal
from prov_belief.vocabulary import pb, rdfs
from tests.stores.random_graphs import (
    CITATION_PATTERNS,
    EX,
    FACT_PATTERNS,
    NAMESPACES,
    NANOPUBLICATION_PATTERNS,
    PATTERNS,
    PIPELINE_PATTERNS,
    RESULTS,
    assert_same_results,
    assess_from_scratch,
    collect_problem_keys,
    collect_results,
    generate_triples,
    parse_term,
    parse_triples,
)

GRAPHS = [DATASET_DEFAULT_GRAPH_ID] * 4 + [URIRef(f"{EX}g1"), URIRef(f"{EX}g2")]


class AbortedError(Exception):
    pass


def collect_quads(dataset):
    return {
        (*map(from_rdflib, triple), from_rdflib(graph.identifier))
        for graph in dataset.graphs()
        for triple in graph
    }


class ModelCheck:
    """Applies the same random operations to a live store and to a Memory store."""

    def __init__(self, kind, directory, rng, patterns):
        self.kind, self.directory, self.rng, self.patterns = kind, directory, rng, patterns
        self.inner, self.reference = Memory(), Dataset()
        self.open()
        for prefix, namespace in NAMESPACES.items():
            self.live.bind(prefix, namespace)

    def open(self):
        self.live = Dataset(ProvBeliefStore(store=self.inner if self.kind == "wrapped" else None))
        if self.kind == "disk":
            self.live.open(str(self.directory), create=True)

    def step(self, depth=0):
        actions = {self.add: 20, self.remove: 7, self.set: 2, self.update: 2, self.drop: 0.3}
        actions |= {self.rebind: 0.2, self.check: 4, self.check_beliefs: 10}
        actions[self.check_credibilities] = 3
        if depth < 2:
            actions[lambda: self.transaction(depth)] = 3
        if not depth and self.kind != "memory":
            actions[self.reopen] = 0.5
        # Many small components expose a missed update better than one large one.
        if len(self.reference) > 45:
            actions[self.remove] = 30
        self.rng.choices(list(actions), list(actions.values()))[0]()

    def choose_graphs(self):
        name = self.rng.choice(GRAPHS)
        return Graph(self.live.store, name), Graph(self.reference.store, name)

    def generate_triples(self):
        return [
            tuple(map(to_rdflib, triple)) for triple in generate_triples(self.rng, self.patterns)
        ]

    def choose_stored_triple(self):
        stored = sorted(quad[:3] for quad in collect_quads(self.reference))
        return (
            tuple(map(to_rdflib, self.rng.choice(stored))) if stored else self.generate_triples()[0]
        )

    def add(self, triples=None):
        triples = triples or self.generate_triples()
        is_batch = self.rng.random() < 0.5
        for graph in self.choose_graphs():
            if is_batch:
                graph += triples
            else:
                for triple in triples:
                    graph.add(triple)

    def remove(self):
        pattern = tuple(
            None if self.rng.random() < 0.1 else node for node in self.choose_stored_triple()
        )
        for graph in self.rng.choice([self.choose_graphs(), *[(self.live, self.reference)] * 4]):
            graph.remove(pattern)

    def set(self):
        triple = self.generate_triples()[0]
        for graph in self.choose_graphs():
            graph.set(triple)

    def update(self):
        s, p, _ = self.choose_stored_triple()
        other = self.generate_triples()[0][0]
        if isinstance(s, URIRef) and isinstance(other, URIRef):
            old = f"<{s}> <{p}> ?o"
            text = f"DELETE {{ {old} }} INSERT {{ <{other}> <{p}> ?o }} WHERE {{ {old} }}"
            for graph in self.choose_graphs():
                graph.update(text)

    def drop(self):
        name = self.rng.choice(GRAPHS[-2:])
        self.live.remove_graph(name)
        self.reference.remove_graph(name)

    def rebind(self):
        self.live.bind("ex", self.rng.choice([EX, "http://example.com/"]), replace=True)

    def transaction(self, depth):
        before = Dataset()
        for graph in self.reference.graphs():
            before.graph(graph.identifier).__iadd__(graph)
        with suppress(AbortedError), self.live.store.transaction():
            for _ in range(self.rng.randrange(5)):
                self.step(depth + 1)
            if self.rng.random() < 0.5:
                self.reference = before
                raise AbortedError

    def reopen(self):
        if self.kind == "disk" and self.rng.random() < 0.5:
            # As if the process had ended here.
            self.live.store.live.directory.close()
        else:
            self.live.close()
        self.open()

    def assess_reference(self):
        prefixes = {prefix: str(name) for prefix, name in self.live.namespaces()}
        return assess_from_scratch(collect_quads(self.reference), prefixes)

    def check_beliefs(self):
        """Read single beliefs, which the store infers without the other results."""
        expected = collect_results(self.assess_reference().build_triples())
        claims = [s for s, p in sorted(expected) if p == pb("logOdds")]
        for node in [*claims, *generate_triples(self.rng)[0][:1]]:
            belief = expected.get((node, pb("belief")))
            assert self.live.store.live.get_belief(node) == pytest.approx(belief, abs=1e-9)

    def check_credibilities(self):
        """Read one credibility after each write, which the store infers without any belief."""
        for _ in range(3):
            if self.rng.random() < 0.3:
                self.remove()
            self.add(triples := self.generate_triples())
            expected = collect_results(self.assess_reference().build_triples())
            key = from_rdflib(self.rng.choice(triples)[0]), pb("credibility")
            values = [float(get_text(q[2])) for q in self.live.store.live.match((*key, None, None))]
            assert values == pytest.approx([expected[key]] if key in expected else [], abs=1e-9)

    def check(self):
        stored, original = collect_quads(self.live), collect_quads(self.reference)
        expected = self.assess_reference()
        assert_same_results([quad[:3] for quad in stored], expected.build_triples())
        assert collect_problem_keys(self.live.store.problems()) == collect_problem_keys(
            expected.problems
        )
        activities = {s for s, _, o, _ in stored if o == parse_term("pb:Assessment")}
        assert len(activities) == bool(expected.build_triples() or expected.problems)
        data = {q for q in stored if q[1] not in RESULTS and not is_description(*q[:2])}
        assert {quad for quad in data if quad[0] not in activities} == original
        listed = [o for _, p, o, _ in stored if p == parse_term("pb:problem")]
        assert len(listed) == len({note.message for note in self.live.store.problems()})
        assert len(self.live) == len({quad[:3] for quad in stored})


def test_credibility_of_a_new_report_is_read_without_assessing_its_claim():
    store = LiveStore()
    store.add((*t, "") for n in range(50) for t in parse_triples(f"ex:r{n} pb:asserts ex:c"))
    assert store.count_triples()
    maintainer = store._get_coordinator().results
    for number, accuracy in enumerate((0.6, 0.7, 0.8)):
        maintainer.assessed_node_count = 0
        text = f'ex:n{number} pb:asserts ex:c, ex:n{number} pb:accuracy "{accuracy}"'
        store.add((*triple, "") for triple in parse_triples(text))
        (quad,) = store.match((parse_term(f"ex:n{number}"), pb("credibility"), None, None))
        assert float(get_text(quad[2])) == accuracy
    assert maintainer.assessed_node_count == 0


def run_model_check(kind, directory, seed, steps, patterns=PATTERNS):
    model_check = ModelCheck(kind, directory, random.Random(f"{kind}{seed}"), patterns)
    for _ in range(steps):
        model_check.step()
    model_check.check()
    model_check.live.close()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["memory", "disk", "wrapped"])
def test_store_always_equals_a_fresh_assessment(kind, seed, tmp_path, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(edges, "MAX_INCOMING_TRIPLES", 2)
    run_model_check(kind, tmp_path / "store", seed, steps=250)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["memory", "disk"])
def test_store_of_checked_pipelines_always_equals_a_fresh_assessment(kind, seed, tmp_path):
    run_model_check(kind, tmp_path / "store", seed, steps=250, patterns=PIPELINE_PATTERNS)


@pytest.mark.parametrize("kind", ["memory", "disk", "wrapped"])
@pytest.mark.parametrize(
    "patterns",
    [FACT_PATTERNS, CITATION_PATTERNS, NANOPUBLICATION_PATTERNS],
    ids=["graphs", "shared", "nanopublications"],
)
def test_store_of_facts_always_equals_a_fresh_assessment(kind, patterns, tmp_path):
    run_model_check(kind, tmp_path / "store", 0, steps=80, patterns=patterns)


@pytest.mark.parametrize(
    "form",
    [
        "ex:r{n} rdf:reifies TERM, ex:r{n} prov:wasDerivedFrom ex:source",
        "ex:n{n} p:P1 ex:r{n}, ex:r{n} ps:P1 ex:v, ex:r{n} prov:wasDerivedFrom ex:ref, "
        "ex:ref pr:P248 ex:source",
    ],
)
def test_new_fact_is_assessed_without_the_other_facts_of_its_source(form):
    def add_fact(number):
        triple = tuple(map(parse_term, (f"ex:n{number}", "wdt:P1", "ex:v")))
        store.add(
            (s, p, make_triple_term(triple) if o == parse_term("ex:TERM") else o, "")
            for s, p, o in parse_triples(form.format(n=number).replace("TERM", "ex:TERM"))
        )
        return make_fact_iri(*triple)

    store = LiveStore()
    store.add((*triple, "") for triple in parse_triples('ex:source pb:accuracy "0.7"'))
    assert [store.get_belief(fact) for fact in list(map(add_fact, range(100)))] == [0.7] * 100
    maintainer = store._get_coordinator().results
    maintainer.assessed_node_count = 0
    assert store.get_belief(add_fact(100)) == 0.7
    assert 0 < maintainer.assessed_node_count < 10


@pytest.mark.parametrize(
    "text",
    [
        "ex:np{n} np:hasAssertion ex:g{n}, ex:g{n} prov:wasDerivedFrom ex:source",
        "ex:np{n} np:hasAssertion ex:g{n}, ex:np{n} prov:wasAttributedTo ex:source",
        "ex:np np:hasAssertion ex:g, ex:g prov:wasDerivedFrom ex:source",
        'pb:Claim pb:graphFacts "true", ex:g prov:wasAttributedTo ex:source',
    ],
)
def test_fact_in_a_named_graph_is_assessed_without_the_other_subjects(text):
    def add_facts(number):
        graph = parse_term(f"ex:g{number}" if "{n}" in text else "ex:g")
        # Consecutive graphs share a subject.
        facts = parse_triples(f"ex:n{number} ex:p ex:v, ex:n{number + 1} ex:q ex:v")
        store.add((*triple, "") for triple in parse_triples(text.format(n=number)))
        store.add((*triple, graph) for triple in facts)
        return make_fact_iri(*facts[0])

    store = LiveStore()
    store.add((*triple, "") for triple in parse_triples('ex:source pb:accuracy "0.7"'))
    assert [store.get_belief(fact) for fact in list(map(add_facts, range(100)))] == [0.7] * 100
    maintainer = store._get_coordinator().results
    maintainer.assessed_node_count = 0
    fact = add_facts(100)
    assert store.get_belief(fact) == 0.7
    store.remove((parse_term("ex:n100"), parse_term("ex:p"), None, None))
    assert store.get_belief(fact) is None
    assert 0 < maintainer.assessed_node_count < 25


@pytest.mark.parametrize(("fault_rate", "node_count"), [("0", 2), ("0.1", 52)])
def test_check_affects_other_lineages_only_through_an_agent_that_may_be_faulty(
    fault_rate, node_count
):
    def add_text(text):
        store.add((*triple, "") for triple in parse_triples(text))

    def read_integrity(name):
        (quad,) = store.match((parse_term(name), pb("integrity"), None, None))
        return float(get_text(quad[2]))

    store, rate = LiveStore(), float(fault_rate)
    add_text(", ".join(f"ex:e{n} prov:wasAttributedTo ex:g" for n in range(50)))
    add_text(f'ex:g pb:faultRate "{fault_rate}", pb:Source pb:faultRate "0"')
    assert read_integrity("ex:e1") == 1 - rate
    maintainer = store._get_coordinator().results
    maintainer.assessed_node_count = 0
    add_text('ex:t pb:checks ex:e0, ex:t pb:passed "true"')
    # A fault is detectable with probability 0.5, and the check catches half of those.
    assert read_integrity("ex:e1") == pytest.approx((1 - rate) / (1 - rate + 0.75 * rate))
    assert maintainer.assessed_node_count == node_count
    store.remove((parse_term("ex:t"), None, None, None))
    assert read_integrity("ex:e1") == 1 - rate


def test_results_deferred_by_a_read_of_beliefs_survive_a_checkpoint_and_a_crash(tmp_path):
    claim, report = parse_term("ex:c"), parse_term("ex:r")
    store = LiveStore.open(tmp_path / "store", create=True)
    for text in ("ex:r pb:asserts ex:c", "ex:s pb:asserts ex:d"):
        store.add((*triple, "") for triple in parse_triples(text))
        store.get_belief(claim)
    store.add((*triple, "") for triple in parse_triples('ex:r pb:accuracy "0.7"'))
    store.add([(report, rdfs("comment"), make_literal("x" * MAX_JOURNAL_BYTES), "")])
    assert store.get_belief(claim) == 0.7
    assert store.directory.journal.size == 0
    store.directory.close()
    with LiveStore.open(tmp_path / "store") as reopened:
        (quad,) = reopened.match((report, pb("credibility"), None, None))
        assert (float(get_text(quad[2])), reopened.get_belief(claim)) == (0.7, 0.7)
