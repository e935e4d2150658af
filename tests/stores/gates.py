"""Pipelines that only a shared agent couples, and the verdict of each gate on them."""

from tests.cli.running import run_cli

PIPELINES = """
@prefix : <http://example.org/> .
@prefix pb: <https://w3id.org/prov-belief#> .
@prefix prov: <http://www.w3.org/ns/prov#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
pb:Source pb:faultRate 0 . pb:Process pb:faultRate 0 .
:loader rdfs:label "loader" ; pb:faultRate 0.1 .
:orders1 rdfs:label "orders" ; prov:wasAttributedTo :loader ; pb:overwrittenBy :orders2 .
:orders2 a prov:Entity ; rdfs:label "orders" .
:test pb:checks :orders1 ; pb:passed false .
:payments rdfs:label "payments" ; prov:wasAttributedTo :loader .
:staff rdfs:label "staff" ; prov:wasGeneratedBy :export .
:export prov:used :script ; pb:failed false .
:script a pb:NonEvidence ; rdfs:label "script" ; prov:wasDerivedFrom :template .
:template rdfs:label "template" ; pb:faultRate 0.2 .
"""
# Only the loader can explain the failed check, so payments has integrity 0. Staff has 0.8.
STATUS_BY_GATE = {
    ("--fail-on-fault",): 3,
    ("--min-integrity", "0.5"): 3,
    ("--min-integrity", "0"): 0,
    ("--require", "integrity of payments > 0"): 3,
    ("--require", "integrity of orders >= 1"): 0,
    ("--require", "integrity of orders1 >= 1"): 0,
    ("--require", "integrity of staff >= 0.8"): 0,
    ("--require", "integrity of staff > 0.8"): 3,
}


def assert_gates_equal_local_ones(path, *arguments):
    """Compare ``assess`` with ``arguments`` to ``assess`` on ``path``, which has ``PIPELINES``."""
    for gate, status in STATUS_BY_GATE.items():
        local, other = (
            run_cli("assess", *source, *gate, "--notes", "none", status=status).stderr
            for source in ([path], arguments)
        )
        assert other == local
