"""Domain models are read as other tools write them, and invalid ones are rejected by name."""

import subprocess
import sys

import numpy as np
import pyagrum
import pytest
from pgmpy.readwrite import BIFWriter, XMLBIFWriter

from prov_belief.errors import ReadError
from prov_belief.inference import Network, Table
from prov_belief.inference.exchange import read_domain, to_bif, to_model, to_xmlbif
from tests.inference.networks import make_prior

BIF = """network weather {
}
variable wet {
  type discrete [ 2 ] { dry, wet };
}
variable rain {
  type discrete [ 3 ] { none, légère, heavy };
}
probability ( wet | rain ) {
  (heavy) 0.0, 1.0;
  (none) 0.9, 0.1;
  (légère) 0.4, 0.6;
}
probability ( rain ) {
  table 0.333, 0.333, 0.333;
}
"""
JAVABAYES_BIF = """// Bayesian network
network "Weather" { //2 variables and 2 probability distributions
  property "a; b { }" ;
}
variable  "wet" { /* 2 values
  */ type discrete[2] {  "dry"  "wet" };
  property "position = (218, 195)" ; property url = http://example.org/wet ;
}
variable  "rain" { type discrete[3] {  "none"  "légère" "heavy" }; }
probability (  "wet"  "rain" ) { table 0.9 0.4 0 1e-1 .6 1 ; }
probability (  "rain" ) { table 0.333 0.333 0.333 ; }
"""
XMLBIF = """<BIF VERSION="0.3"><NETWORK>
<VARIABLE TYPE="nature"><NAME>wet</NAME><OUTCOME>dry</OUTCOME><OUTCOME>wet</OUTCOME></VARIABLE>
<VARIABLE><NAME> rain </NAME><PROPERTY/>
<OUTCOME>none</OUTCOME><OUTCOME>légère</OUTCOME><OUTCOME>heavy</OUTCOME></VARIABLE>
<DEFINITION><FOR>wet</FOR><GIVEN>rain</GIVEN><TABLE>0.9 0.1 0.4 0.6 0 1</TABLE></DEFINITION>
<DEFINITION><FOR>rain</FOR><TABLE>0.333 0.333 0.333</TABLE></DEFINITION>
</NETWORK></BIF>
"""
VALID_FILES = {
    "bif": BIF,
    "bif on one line": BIF.replace("\n", ""),
    "bif from Windows": "\ufeff" + BIF.replace("\n", " \r\n"),
    "bif in UTF-16": BIF.encode("utf-16"),
    "bif in Latin-1": BIF.encode("latin-1"),
    "bif without a network block": BIF.removeprefix("network weather {\n}"),
    "bif with the default row first": BIF.replace("(heavy)", "default"),
    "bif with the default row last": BIF.replace("(légère)", "default"),
    "bif with a default prior": BIF.replace("table", "default"),
    "bif with references in upper case": BIF.replace("wet | rain", "WET | Rain"),
    "bif from JavaBayes": JAVABAYES_BIF,
    "xmlbif without a network name": XMLBIF,
    "xmlbif with a namespace": XMLBIF.replace("<BIF ", '<BIF xmlns="urn:xmlbif" '),
    "xmlbif with a DTD": "<!DOCTYPE BIF [<!ELEMENT BIF ( NETWORK )*>]>" + XMLBIF,
    "xmlbif with comments": XMLBIF.replace("0.1 0.4", "0.1 <!-- none -->\n0.4"),
    "xmlbif in lower case": XMLBIF.lower(),
    "xmlbif in UTF-16": XMLBIF.encode("utf-16"),
}


def read_content(tmp_path, content):
    path = tmp_path / "rain.bif"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_domain(path)


@pytest.mark.parametrize("name", VALID_FILES)
def test_file_variants_give_the_same_model(tmp_path, name):
    rain, wet = read_content(tmp_path, VALID_FILES[name])
    assert (rain.name, rain.states, rain.parents) == ("rain", ("none", "légère", "heavy"), ())
    assert (wet.name, wet.states, wet.parents) == ("wet", ("dry", "wet"), ("rain",))
    np.testing.assert_allclose(rain.table.probabilities, [[1 / 3] * 3])
    np.testing.assert_allclose(wet.table.probabilities, [[0.9, 0.1], [0.4, 0.6], [0, 1]])


def test_names_may_contain_spaces_keywords_and_symbols(tmp_path):
    text = BIF.replace("rain", "table rain").replace("none", "<5 mm/h").replace("heavy", "high (2)")
    rain, wet = read_content(tmp_path, text)
    assert (rain.name, rain.states) == ("table rain", ("<5 mm/h", "légère", "high (2)"))
    np.testing.assert_allclose(wet.table.probabilities, [[0.9, 0.1], [0.4, 0.6], [0, 1]])


@pytest.mark.parametrize("writer", ["model", "ours", "pgmpy", "pyagrum"])
@pytest.mark.parametrize("extension", ["bif", "bifxml"])
def test_row_order_is_the_same_for_all_writers(tmp_path, writer, extension):
    network = Network()
    causes = network.add(make_prior(0.1, 0.2, 0.7)), network.add(make_prior(0.4, 0.6))
    rows = np.array([[step / 8, 1 - step / 8] for step in range(6)])
    network.add(Table(rows), causes)
    labelled_network = network, "abc", ["xyz", "xy", "xy"]
    source = tmp_path / f"network.{extension}"
    source.write_text((to_bif if extension == "bif" else to_xmlbif)(*labelled_network))
    model, _ = to_model(*labelled_network)
    if writer == "model":
        source = model
    elif writer == "pgmpy":
        (BIFWriter if extension == "bif" else XMLBIFWriter)(model).write(source)
    elif writer == "pyagrum":
        pyagrum.saveBN(pyagrum.loadBN(str(source)), str(source))
    effect = read_domain(source)[-1]
    if effect.parents == ("b", "a"):  # pyAgrum lists the parents of XMLBIF in reverse.
        rows = rows[[0, 2, 4, 1, 3, 5]]
    else:
        assert effect.parents == ("a", "b")
    np.testing.assert_array_equal(effect.table.probabilities, rows)


def build_wide_default_table(parent_count):
    names = [f"v{index}" for index in range(parent_count + 1)]
    declarations = "".join(f"variable {n} {{ type discrete [2] {{ a, b }}; }}" for n in names)
    return declarations + f"probability ( {' '.join(names)} ) {{ default 0.5 0.5; }}"


INVALID_FILES = [
    (BIF.replace("0.4, 0.6", "0.4, 0.605"), r"wet has the row \[0.4, 0.605\]"),
    (BIF.replace("0.4, 0.6", "-0.4, 1.4"), r"wet has the row \[-0.4, 1.4\]"),
    (BIF.replace("0.4, 0.6", "nan, 0.6"), r"wet has the row \[nan"),
    (BIF.replace("0.4, 0.6", "40%, 60%"), "table of wet must hold numbers, got '40%'"),
    (
        BIF.replace("0.4, 0.6", "0,4, 0,6"),
        r"row \(légère\) of wet must have 2 probabilities, got 4",
    ),
    (BIF.replace("  (none) 0.9, 0.1;\n", ""), r"wet has no row for \(none\)"),
    (BIF.replace("(none)", "(heavy)"), r"row \(heavy\) of wet repeats an earlier row"),
    (BIF.replace("(none)", "(snow)"), "'snow', which is not a state of rain"),
    (BIF.replace("(none)", "(none, dry)"), "must name 1 states, got 2"),
    (BIF.replace("(none)", "default").replace("(heavy)", "default"), "wet has two default rows"),
    (BIF[: BIF.index("probability ( rain")], "rain has no table"),
    (BIF + BIF[BIF.index("probability ( rain") :], "rain has two tables"),
    (BIF[: BIF.index("0.333")], "line 15: expected '}' or 'table'.*got 'table '"),
    (BIF.replace("[ 3 ]", "[ 4 ]"), "rain declares 4 states, but lists 3"),
    (BIF.replace("discrete [ 2 ]", "continuous"), "line 4: expected .*'type discrete"),
    (BIF.replace("dry, wet", "wet, wet"), "wet has a duplicate state"),
    (BIF.replace("variable wet", "variable rain"), "two variables are named rain"),
    (BIF.replace("| rain", "| rain, rain"), "wet has a duplicate parent"),
    (BIF.replace("| rain", "| snow"), "'snow', which is not declared"),
    (BIF.replace("( rain )", "( rain | wet )").replace("table", "default"), "form a cycle"),
    (build_wide_default_table(70), "with v0, the tables exceed 16,777,216 entries"),
    ("Dear reader", "not readable as BIF: line 1: .*got 'Dear reader'"),
    ("", "declares no variable"),
    ("<BIF><NETWORK>", "not readable as XMLBIF.*line 1"),
    ("<html/>", "expected one <NETWORK>, got 0"),
    (XMLBIF.replace("<NAME>wet</NAME>", ""), "each <VARIABLE> must have one <NAME>, got 0"),
    (XMLBIF.replace("nature", "decision"), "wet must be a chance variable, got a decision"),
    (XMLBIF.replace(" 0 1<", "<"), "table of wet must have 6 probabilities, got 4"),
    (XMLBIF.replace("0.9", "0,9"), "must hold numbers, got '0,9'"),
    (XMLBIF.replace("<FOR>rain", "<FOR>snow"), "'snow', which is not declared"),
]


@pytest.mark.parametrize(("text", "message"), INVALID_FILES, ids=range(len(INVALID_FILES)))
def test_invalid_file_is_rejected_with_the_cause(tmp_path, text, message):
    with pytest.raises(ReadError, match=f"rain.bif: .*{message}"):
        read_content(tmp_path, text)


def test_missing_file_and_wrong_type_are_rejected(tmp_path):
    with pytest.raises(ReadError, match="No such file"):
        read_domain(tmp_path / "missing.bif")
    with pytest.raises(ReadError, match="got dict"):
        read_domain({})


def test_external_entity_is_not_read(tmp_path):
    (tmp_path / "name.txt").write_text("wet")
    doctype = f'<!DOCTYPE BIF [<!ENTITY name SYSTEM "{(tmp_path / "name.txt").as_uri()}">]>'
    with pytest.raises(ReadError, match="entity"):
        read_content(tmp_path, doctype + XMLBIF.replace("<NAME>wet", "<NAME>&name;"))


def run_command(directory, *arguments):
    command = [sys.executable, "-m", "prov_belief", *(str(argument) for argument in arguments)]
    return subprocess.check_output(command, cwd=directory, text=True)


def test_assess_uses_the_default_row(tmp_path):
    (tmp_path / "bound.ttl").write_text('<urn:c> <https://w3id.org/prov-belief#variable> "B" .')
    (tmp_path / "domain.bif").write_text(
        "variable A { type discrete [ 2 ] { yes, no }; }"
        "variable B { type discrete [ 2 ] { yes, no }; }"
        "probability ( A ) { table 0.2, 0.8; }"
        "probability ( B | A ) { default 0.3, 0.7; (yes) 0.9, 0.1; }"
    )
    output = run_command(tmp_path, "assess", "bound.ttl", "--domain", "domain.bif")
    assert f"{0.2 * 0.9 + 0.8 * 0.3:.4f}" in output


def test_network_command_exports_an_accented_label(tmp_path):
    (tmp_path / "accent.ttl").write_text(
        '<urn:c> <http://www.w3.org/2000/01/rdf-schema#label> "Épidémie" .'
        "<urn:a> <https://w3id.org/prov-belief#asserts> <urn:c> .",
        encoding="utf-8",
    )
    run_command(tmp_path, "network", "accent.ttl", "--claim", "urn:c", "-o", "network.bif")
    assert "Epidemie" in pyagrum.loadBN(str(tmp_path / "network.bif")).names()
