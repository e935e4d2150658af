"""Exported networks load in pgmpy and pyAgrum, and give the brute-force posterior there."""

import numpy as np
import pyagrum
import pytest
from pgmpy.inference import VariableElimination
from pgmpy.readwrite import BIFReader, XMLBIFReader

from prov_belief.errors import WriteError
from prov_belief.inference import Network, Rule, Table, as_dag
from prov_belief.inference.exchange import read_domain, to_bif, to_model, to_xmlbif
from tests.inference import oracle
from tests.inference.networks import build_star, generate_network, make_channel, make_prior

LABELS = [
    "claim", "Claim", "claim 2", "http://example.org/a#b", "table1", "default", "7 <days> & more",
    "", "variable probability", "Zürich 天気", "Épidémie", "Epidemie", "Épidémie",
    "E\u0301pide\u0301mie", "property damage", "a table", "by default", "type discrete",
    "table", "table_", "variable", "probability", "network", "property", "type", "discrete",
    "tableé", "1", "1.5e3", "-", "Straße", "грипп", "😷", "x²", "a\nb", '"quoted" // comment */',
    "long" * 30, "long" * 31, "claim stated",
]  # fmt: skip
WRITERS = {"bif": to_bif, "bifxml": to_xmlbif}


@pytest.fixture(scope="module", autouse=True)
def _cache_bif_grammar():
    """pgmpy rebuilds its grammar for each file, which takes a second."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("get_variable_grammar", "get_probability_grammar"):
            grammar = getattr(BIFReader, name)(None)
            patch.setattr(BIFReader, name, lambda _, grammar=grammar: grammar)
        yield


def attach_labels(network):
    states = [["no", "No", "not, sure"][: table.state_count] for table in network.tables]
    return network, LABELS[: len(network)], states


def iter_cases():
    """Yield networks whose evidence is possible, with the posterior of variable 0."""
    for seed in range(8):
        network = generate_network(
            seed, size=10 - 2 * (seed % 2), state_count=2 + seed % 2, max_inputs=7
        )
        network.evidence.pop(0, None)
        if expected := oracle.compute_posteriors(network, [0]):
            yield network, expected[0]


def query_pgmpy(model, evidence):
    return VariableElimination(model).query(["claim"], evidence, show_progress=False).values


def assert_file_gives_posterior(path, labelled_network, expected):
    """Write the network to ``path``, query it in both tools, and return the variable names."""
    text = WRITERS[path.suffix[1:]](*labelled_network)
    path.write_text(text, encoding="utf-8")
    if path.suffix == ".bif":
        model = BIFReader(string=text, include_properties=True).get_model()
    else:
        model = XMLBIFReader(string=text).get_model()
    evidence = {name: state for name, state in model.nodes(data="evidence") if state}
    assert len(evidence) == len(labelled_network[0].evidence)
    np.testing.assert_allclose(query_pgmpy(model, evidence), expected, atol=1e-14)
    peer_model = pyagrum.loadBN(str(path))
    posterior = pyagrum.getPosterior(peer_model, evs=evidence, target="claim")
    np.testing.assert_allclose(posterior.toarray(), expected, atol=1e-6)
    assert peer_model.names() == set(model) == {variable.name for variable in read_domain(path)}
    return set(model)


def test_model_gives_the_posterior():
    for network, expected in iter_cases():
        _, names, states = attach_labels(network)
        posterior = query_pgmpy(*to_model(as_dag(network), names, states))
        np.testing.assert_allclose(posterior, expected, atol=1e-12)


@pytest.mark.parametrize("extension", WRITERS)
def test_file_keeps_evidence_and_precision(tmp_path, extension):
    for network, expected in iter_cases():
        path = tmp_path / f"network.{extension}"
        names = assert_file_gives_posterior(path, attach_labels(network), expected)
        assert {"claim", "Claim_2", "claim_2_2", "http_example_org_a_b"} <= names


@pytest.mark.parametrize(("extension", "accented"), [("bif", "Epidemie"), ("bifxml", "Épidémie")])
def test_any_label_is_a_valid_variable_and_state_name(tmp_path, extension, accented):
    network = Network([make_prior(0.2, 0.8)], [()])
    for parent in range(len(LABELS) - 1):
        network.add(make_channel(0.99), (parent,))
    network.evidence[len(LABELS) - 1] = (0, 1)
    states = list(zip(LABELS, LABELS[1:] + LABELS[:1], strict=True))
    accuracy = (1 + 0.98 ** (len(LABELS) - 1)) / 2
    joint = np.array([0.2 * (1 - accuracy), 0.8 * accuracy])
    path = tmp_path / f"network.{extension}"
    names = assert_file_gives_posterior(path, (network, LABELS, states), joint / joint.sum())
    assert len(names) == len(LABELS)
    assert accented in names


@pytest.mark.parametrize("extension", WRITERS)
def test_variable_with_one_state_loads(tmp_path, extension):
    network = Network([make_prior(0.2, 0.8), make_prior(1), make_prior(0.3, 0.7)], [()] * 3)
    rows = np.array([[0.9, 0.1], [0.6, 0.4], [0.5, 0.5], [0.2, 0.8]])
    network.evidence[network.add(Table(rows), (0, 1, 2))] = (0, 1)
    (expected,) = oracle.compute_posteriors(network, [0])
    assert_file_gives_posterior(tmp_path / f"network.{extension}", attach_labels(network), expected)


def build_majority(input_count, state_count):
    network, sources = build_star([make_channel(0.6, state_count=state_count)] * input_count)
    network.add(make_channel(0.9, Rule.MAJORITY, state_count), sources)
    names = [f"v{index}" for index in range(len(network))]
    return network, names, [list(map(str, range(state_count)))] * len(network)


def test_wide_gate_is_exported_as_a_small_chain():
    model, _ = to_model(*build_majority(40, 2))
    assert sum(cpd.values.size for cpd in model.get_cpds()) < 20_000


def test_gate_over_the_size_limit_is_rejected():
    with pytest.raises(WriteError, match="v31, with 30 inputs and 200 states"):
        to_bif(*build_majority(30, 200))
