"""The beliefs in facts follow each write to the server."""

import pytest

from tests.server.serving import build_report

FUNCTIONAL = ":bornIn a <http://www.w3.org/2002/07/owl#FunctionalProperty>"


def test_beliefs_in_annotated_triples_stay_current(flood):
    def query_beliefs(**parameters):
        query = "SELECT ?b { ?fact rdf:subject :ada ; rdf:object ?o ; pb:belief ?b } ORDER BY ?o"
        return [float(belief) for (belief,) in flood.select_rows(query, **parameters)]

    flood.update(
        """INSERT DATA { :x pb:accuracy 0.95 . :y pb:accuracy 0.6 .
        :ada :bornIn :leeds {| prov:wasDerivedFrom :x ; prov:generatedAtTime "2021-01-01" |} .
        :ada :bornIn :york {| prov:wasDerivedFrom :y |} }"""
    ).raise_for_status()
    assert query_beliefs() == [0.95, 0.6]
    flood.update(f"INSERT DATA {{ {FUNCTIONAL} }}").raise_for_status()
    assert query_beliefs() == pytest.approx([76 / 85, 6 / 85])
    assert query_beliefs(as_of="2020-01-01") == pytest.approx([0.6])
    assert flood.ask("<< :ada :bornIn :leeds >> pb:belief ?belief")
    flood.update("DELETE WHERE { ?r prov:wasDerivedFrom :y ; rdf:reifies ?t }").raise_for_status()
    assert query_beliefs() == pytest.approx([0.95])


def test_retraction_takes_the_time_of_its_named_graph(flood):
    flood.update(
        f"""INSERT DATA {{ {build_report("ann")} :annSays prov:generatedAtTime "2021-01-01" .
        :np <http://www.nanopub.org/nschema#hasAssertion> :notice ; dcterms:created "2021-03-01" .
        GRAPH :notice {{ :ann <http://purl.org/nanopub/x/retracts> :annSays }} }}"""
    ).raise_for_status()
    assert flood.get_belief() == 0.5
    query = "SELECT ?b { :flood pb:belief ?b }"
    assert flood.select_rows(query, as_of="2021-02-01") == [("0.8",)]
    timeline = flood.http.get("timeline", params={"claim": "Flood"}).raise_for_status().json()
    assert [point["belief"] for point in timeline["points"]] == [0.8, 0.5]
