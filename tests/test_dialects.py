"""Each mapped vocabulary gives the results of the equivalent PROV, computed by hand."""

import re

import pytest

import prov_belief
from prov_belief import PB
from prov_belief.resources import ONTOLOGIES
from tests.formats.events import make_dataset, make_event
from tests.formats.labelled import LabelledGraph
from tests.formats.test_rocrate import STEPS, WORKFLOW, make_crate

PREFIXES = (
    "".join(re.findall(r"@prefix.*\n", (ONTOLOGIES / "dialects.ttl").read_text()))
    + f"@prefix : <http://example.org/> . @prefix pb: <{PB}> ."
)
ACCURACIES = {":in": 0.7, ":who": 0.6, ":plan": 0.8}


def compute_chain_accuracy(*accuracies):
    """Return the accuracy of a chain of symmetric binary channels with `accuracies`."""
    chain_accuracy = 1.0
    for accuracy in accuracies:
        chain_accuracy = chain_accuracy * accuracy + (1 - chain_accuracy) * (1 - accuracy)
    return chain_accuracy


def compute_credibilities(*paths):
    graph = prov_belief.load(*paths)
    prov_belief.assess(graph)
    return {str(node): float(value) for node, value in graph.subject_objects(PB.credibility)}


def build_opm_edge_forms(prefix, kind, effect, cause):
    """Return an edge in each of the three forms that the OPM ontologies allow."""
    inverse = "Inverse" if prefix == "opmo" else "-1"
    return [
        f"[] a {prefix}:{kind}; {prefix}:effect {effect}; {prefix}:cause {cause} .",
        f"[] {prefix}:effect{kind} {effect}; {prefix}:cause{kind} {cause} .",
        f"{effect} {prefix}:effect{kind}{inverse} [ {prefix}:cause{kind} {cause} ] .",
    ]


def build_statement_forms(subject, properties, value, *, opm=None, context=""):
    stated = [f"{subject} {term} {value} ." for term in properties.split()]
    if opm:
        stated += build_opm_edge_forms("opmo", opm, subject, value) + build_opm_edge_forms(
            "opm", opm, subject, value
        )
    return [f"{term} {context}" for term in stated]


GENERATION, USAGE = ":out prov:wasGeneratedBy :act .", ":act prov:used :in ."
DERIVATION_FORMS = [
    *build_statement_forms(
        ":out",
        """prov:wasDerivedFrom opmv:wasDerivedFrom opmo:wasDerivedFromStar opm:_wasDerivedFrom
        opm:_wasDerivedFrom_star pav:derivedFrom pav:importedFrom pav:retrievedFrom
        pav:previousVersion pav:sourceAccessedAt pav1:importedFromSource pav1:previousVersion
        dcterms:source dc:source prov:derivedByInsertionFrom prov:derivedByRemovalFrom
        prv:usedData dcterms:isFormatOf dcterms:references dcterms:isVersionOf dcterms:replaces
        <http://www.w3.org/ns/provwasDerivedFrom> <https://www.w3.org/ns/prov-o#wasDerivedFrom>
        <https://purl.org/dc/terms/source> <http://purl.org/net/opmv/nswasDerivedFrom>""",
        ":in",
        opm="WasDerivedFrom",
    ),
    *build_statement_forms(
        ":in",
        "dcterms:hasFormat dcterms:isReferencedBy dcterms:hasVersion dcterms:isReplacedBy",
        ":out",
    ),
    f"{GENERATION} {USAGE} :act prov:used :script . :script a <http://www.w3.org/ns/provPlan> .",
    ":out prov:wasDerivedFrom :in ; prov:wasInfluencedBy [ a voprov:Parameter ] .",
    ":out prov:wasDerivedFrom :in ; prov:specificEntity :x ; prov:state 1 ; prov:influencee :y .",
    *build_statement_forms(
        ":out", "prov:qualifiedInsertion prov:qualifiedRemoval", "[ prov:dictionary :in ]"
    ),
    *build_statement_forms(
        ":act",
        "prov:used opmv:used opmo:usedStar opm:_used opm:_used_star wfprov:usedInput",
        ":in",
        opm="Used",
        context=GENERATION,
    ),
    *build_statement_forms(":in", "prov:usedBy", ":act", context=GENERATION),
    *build_statement_forms(
        ":out",
        """opmv:wasGeneratedBy opmo:wasGeneratedByStar opm:_wasGeneratedBy
        opm:_wasGeneratedBy_star wfprov:wasOutputFrom""",
        ":act",
        opm="WasGeneratedBy",
        context=USAGE,
    ),
    *build_statement_forms(
        ":act",
        "dcterms:isPartOf wfprov:wasPartOfWorkflowRun provone:wasPartOf",
        ":run",
        context=f"{GENERATION} {USAGE} :out prov:wasGeneratedBy :run . :run prov:used :other .",
    ),
    f"{GENERATION} {USAGE} :act prov:used :script . :script a wfdesc:Workflow .",
    f"{GENERATION} {USAGE} :act prov:used :a, :b ."
    " :a a provone:Program . :b a opmw:WorkflowTemplate .",
]
ATTRIBUTION_FORMS = [
    *build_statement_forms(
        ":out",
        """prov:wasAttributedTo pav:createdBy pav:createdWith pav:contributedBy pav:authoredBy
        pav:curatedBy pav:importedBy pav:retrievedBy pav1:authoredBy dcterms:creator
        dcterms:contributor dcterms:publisher dc:creator dcterms:rightsHolder pav:authoredby
        foaf:maker""",
        ":who",
    ),
    *build_statement_forms(":who", "pav:curates foaf:made", ":out"),
    *build_statement_forms(
        ":act",
        """prov:wasAssociatedWith opmv:wasControlledBy opmv:wasPerformedBy opm:_wasControlledBy
        wfprov:wasEnactedBy""",
        ":who",
        opm="WasControlledBy",
        context=GENERATION,
    ),
    ":out prov:wasInfluencedBy :who . :who a foaf:Person .",
]
PLAN_FORMS = build_statement_forms(
    ":act",
    """prov:hadPlan wfprov:describedByProcess wfprov:describedByWorkflow p-plan:correspondsToStep
    opmw:correspondsToTemplateProcess opmw:hasExecutableComponent""",
    ":plan",
    context=f"{GENERATION} {USAGE}",
)
COMMUNICATION_FORMS = build_statement_forms(
    ":act",
    "prov:wasInformedBy opmv:wasTriggeredBy opm:_wasTriggeredBy",
    ":before",
    opm="WasTriggeredBy",
    context=f"{GENERATION} :before prov:used :in .",
)
TRANSITIVELY_CLOSED = [
    f"{GENERATION} :act opmv:used :mid . :mid opmv:wasGeneratedBy :first ."
    f" :first opmv:used :in . {edge}"
    for edge in (
        ":out opmo:wasDerivedFromStar :mid, :in .",
        ":act opm:_used_star :mid, :in .",
        ":out opmo:wasGeneratedByStar :act, :first .",
    )
]
ALIAS_FORMS = [
    ":out prov:hadDictionaryMember [ prov:pairEntity :in ] .",
    *build_statement_forms(
        ":out",
        "pav:hasVersion pav:hasCurrentVersion pav:hasEarlierVersion opmv:wasEncodedBy",
        ":in",
        context=":in prov:wasAttributedTo :anyone .",
    ),
]
ENTITY_DECLARATIONS = [f":out a {p}:Artifact ." for p in ("opmv", "opm", "wfprov")] + [
    ":out a provone:Data ."
]


@pytest.mark.parametrize(
    ("turtle", "expected"),
    [
        (turtle, expected)
        for group, expected in (
            (DERIVATION_FORMS, compute_chain_accuracy(0.7, 0.9)),
            (TRANSITIVELY_CLOSED, compute_chain_accuracy(0.7, 0.9, 0.9)),
            (ATTRIBUTION_FORMS, 0.6),
            (PLAN_FORMS, compute_chain_accuracy(0.7, 0.8)),
            (COMMUNICATION_FORMS, compute_chain_accuracy(0.7, 0.9, 0.9)),
            (ALIAS_FORMS, 0.7),
            (ENTITY_DECLARATIONS, 0.9),
        )
        for turtle in group
    ],
)
def test_term_counts_as_its_prov_equivalent(tmp_path, turtle, expected):
    ratings = [f"{node} pb:accuracy {p} ." for node, p in ACCURACIES.items() if node in turtle]
    path = tmp_path / "run.ttl"
    path.write_text(" ".join([PREFIXES, turtle, *ratings]))
    assert compute_credibilities(path)["http://example.org/out"] == pytest.approx(expected)


@pytest.fixture
def compute_credibility(tmp_path):
    def compute_credibility(name, **files):
        read = LabelledGraph(
            tmp_path, {key.replace("_", "."): value for key, value in files.items()}
        )
        return compute_credibilities(*read.paths)[read.names.find_node(name)[1:-1]]

    return compute_credibility


def test_openlineage_jobs_and_datasets_are_rated_by_name(compute_credibility):
    events = [
        make_event("load", 1, ["raw"], ["orders"]),
        make_event(
            "sum",
            2,
            ["orders", "other"],
            [
                make_dataset(name, lineage={"inputs": [make_dataset(origin)]})
                for name, origin in (("totals", "orders"), ("x", "other"))
            ],
        ),
        make_event("load", 3, ["raw"], ["orders"]),
    ]
    ratings = "node,accuracy\nraw,0.7\norders,0.6\nsum,0.8"
    actual = compute_credibility("totals", events_json=events, ratings_csv=ratings)
    assert actual == pytest.approx(compute_chain_accuracy(0.7, 0.6, 0.8))


def test_crate_result_derives_from_steps_and_not_from_parameters(compute_credibility):
    actual = compute_credibility(
        "out.txt", crate_json=make_crate(WORKFLOW, *STEPS), ratings_csv="node,accuracy\nsort,0.8"
    )
    assert actual == pytest.approx(compute_chain_accuracy(0.9, 0.9, 0.8))


def test_opm_in_xml_and_in_rdf_give_the_same_numbers(shared):
    xml, rdf = (
        {re.split("[#/]", node)[-1]: value for node, value in compute_credibilities(path).items()}
        for path in (shared / "corpus/opm-toolbox" / f"pc1-full.{end}" for end in ("xml", "n3"))
    )
    assert len(xml) == 33
    assert xml == pytest.approx(rdf)
