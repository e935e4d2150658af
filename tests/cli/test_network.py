import re

import pytest

from prov_belief.inference.exchange.export import suppress_import_warnings
from prov_belief.resources import EXAMPLES
from tests.cli.running import run_cli

HIKER = EXAMPLES / "hiker.ttl"


@pytest.mark.parametrize("name", ["net.xmlbif", "net.BIF"])
def test_pgmpy_finds_the_same_belief_in_the_file(tmp_path, name):
    with suppress_import_warnings():
        from pgmpy.inference import VariableElimination
        from pgmpy.readwrite import BIFReader, XMLBIFReader

    path = tmp_path / name
    run_cli("network", HIKER, "--claim", "dengue outbreak", "-o", path)
    model = (XMLBIFReader if name == "net.xmlbif" else BIFReader)(str(path)).get_model()
    evidence = {"Embassy_advisory": "yes", "Blog_post": "no"}
    assert sorted(re.findall(r"evidence = (\w+)", path.read_text())) == ["no", "yes"]
    posterior = VariableElimination(model).query(["Dengue_outbreak"], evidence, show_progress=False)
    assert posterior.get_value(Dengue_outbreak="yes") == pytest.approx(0.034594340304)


def test_an_exported_network_serves_as_a_domain_model(turtle, tmp_path):
    domain = turtle(":ill pb:prior 0.1 . :fever pb:causedBy :ill ; pb:accuracy 0.8 .", "world.ttl")
    (tmp_path / "world.xmlbif").write_text(run_cli("network", domain, "--claim", "ill").stdout)
    data = turtle(':i pb:variable "ill" . :f pb:variable "fever" ; pb:verified true .')
    output = run_cli("assess", data, "--domain", tmp_path / "world.xmlbif").stdout
    assert f"{0.08 / (0.08 + 0.18):.4f}" in output


def test_unknown_claim_or_extension_is_a_usage_error(tmp_path):
    assert "Did you mean" in run_cli("network", HIKER, "--claim", "dengu", status=2).stderr
    result = run_cli("network", HIKER, "--claim", "dengue", "-o", tmp_path / "net.txt", status=2)
    assert ".xmlbif" in result.stderr


def test_validation_error_suppresses_only_the_affected_network(turtle, tmp_path):
    data, output = turtle(":r pb:asserts :c . :s pb:asserts :d ; pb:trust 2 ."), tmp_path / "n.bif"
    assert (
        ":s pb:trust 2" in run_cli("network", data, "--claim", "d", "-o", output, status=1).stderr
    )
    assert not output.exists()
    run_cli("network", data, "--claim", "c", "-o", output, status=1)
    assert "variable c" in output.read_text()
