"""Graphs for the report's tests."""

import rdflib

import prov_belief
from prov_belief.resources import EXAMPLES
from tests.cli.running import TURTLE_PREFIXES

HOSTILE = (
    "</script><script>window.broken = 1</script>",
    '"><img src="x.png" onerror="window.broken = 1">',
    "</title></svg><a href='javascript:window.broken = 1'>x</a>",
    "{{ 7 * 7 }} &amp; ]]> <!-- $x$",
    'a \\N " -> n0 [color=red]; `<b>`',
)
HOSTILE_IRI = "javascript:window.broken='1'&amp;"
PIPELINE = """
    :orders pb:faultRate 0.01 . :payments pb:faultRate 0.01 ; rdfs:label "payments" .
    :revenue prov:wasGeneratedBy :join ; rdfs:label "revenue" . :join prov:used :orders, :payments .
    :volume prov:wasGeneratedBy :count . :count prov:used :orders .
    :dashboard prov:wasGeneratedBy :publish ; rdfs:label "dashboard" .
    :publish prov:used :revenue, :volume .
"""
LOG = f"""id,date,source,claim,value,supersedes,status,url,quote
r1,2026-03-02 08:00,Ann,flood,no,,,https://example.org/a?b=1&c=2,The road is dry
r2,2026-03-02 09:30,Bo,flood,no,,retracted,javascript:window.broken=1,
r3,2026-03-03,Ann,flood,yes,r1,,,
r4,2026-03-02 10:00,Bo,colour,red,,,HTTP://example.org/{"long" * 30},{HOSTILE[0]}
r5,2026-03-02 11:00,Cy,colour,blue,,,,
r6,2026-03-02 12:00,Ann,colour,red,,,,
r7,2026-03-02 13:00,Cy,colour,green,r5,,,
r8,2026-03-02 14:00,Dee,fire,yes,,,,
r9,2026-03-02 15:00,Bo,fire,no,,,,
"""
FAILED_CHECK = ":test pb:checks :revenue ; pb:passed false ."


def parse_turtle(statements):
    return rdflib.Graph().parse(data=TURTLE_PREFIXES + statements, format="turtle")


def load_hiker():
    return prov_belief.load(EXAMPLES / "hiker.ttl", EXAMPLES / "hiker-decision.csv")


def load_log(directory):
    """Return a log with dates, a correction, a retraction, quotations and links."""
    (directory / "log.csv").write_text(LOG, encoding="utf-8")
    (directory / "grades.csv").write_text("source,reliability\nAnn,A\nBo,C\nCy,C")
    return prov_belief.load(directory / "log.csv", directory / "grades.csv")


def build_hostile_graph(labels=HOSTILE):
    """Return a graph with ``labels`` on a claim, a report, an activity, a source and its author."""
    graph = parse_turtle(f"""
        <{HOSTILE_IRI}> pb:prior 0.3 .
        :report pb:asserts <{HOSTILE_IRI}> ; prov:wasGeneratedBy :step .
        :other pb:denies <{HOSTILE_IRI}> ; prov:wasDerivedFrom :tip .
        :step prov:used :tip ; pb:accuracy 0.8 .
        :tip prov:wasAttributedTo :author . :author pb:accuracy 0.7 .
    """)
    names = ("report", "step", "tip", "author")
    nodes = (HOSTILE_IRI, *(f"http://example.org/{name}" for name in names))
    for node, label in zip(nodes, labels, strict=True):
        graph.add((rdflib.URIRef(node), rdflib.RDFS.label, rdflib.Literal(label)))
    return graph


def format_copied_reports(count):
    """Return Turtle for ``count`` posts that repeat one tip, and an engineer who denies it."""
    return """
        :dam rdfs:label "The dam has failed" ; pb:prior 0.1 .
        :tip rdfs:label "Anonymous tip" ; pb:accuracy 0.7 .
        :engineer pb:denies :dam .
    """ + "".join(f":post{n} prov:wasDerivedFrom :tip ; pb:asserts :dam .\n" for n in range(count))


def build_graded_claims(count):
    """Claim n has the prior n / (count + 1), and one uninformative report."""
    return parse_turtle(
        ":coin pb:accuracy 0.5 ."
        + "".join(
            f':c{n} rdfs:label "Café {n}" ; pb:prior {n / (count + 1):.9f} . '
            f":r{n} pb:asserts :c{n} ; prov:wasAttributedTo :coin ."
            for n in range(1, count + 1)
        )
    )
