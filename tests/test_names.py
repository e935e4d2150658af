import pytest

from prov_belief.errors import UsageError
from prov_belief.names import NameIndex, fold_name, suggest_names
from prov_belief.quads import Quads
from prov_belief.vocabulary import dcterms, owl, pb, prov, rdf, rdfs


def make_example_iri(name):
    return f"<http://example.org/{name}>"


def build_index(*triples):
    quads = Quads((*triple, "") for triple in triples)
    quads.prefixes["ex"] = "http://example.org/"
    return NameIndex(quads)


@pytest.fixture
def names():
    return build_index(
        (make_example_iri("clinic"), rdfs("label"), '"Village Clinic"'),
        (make_example_iri("bulletin"), prov("wasAttributedTo"), make_example_iri("clinic")),
        (make_example_iri("bulletin"), dcterms("title"), '"Caf\\u00e9 news"@en'),
        (make_example_iri("scan%201"), rdf("type"), pb("NonEvidence")),
        ("<urn:uuid:1234>", prov("wasDerivedFrom"), "_:b1"),
    )


@pytest.mark.parametrize(
    ("name", "node"),
    [
        ("http://example.org/clinic", make_example_iri("clinic")),
        (" <http://example.org/clinic> ", make_example_iri("clinic")),
        ("ex:clinic", make_example_iri("clinic")),
        ("EX:Clinic", make_example_iri("clinic")),
        ("Village Clinic", make_example_iri("clinic")),
        (" village\u00a0 CLINIC ", make_example_iri("clinic")),
        ("clinic", make_example_iri("clinic")),
        ("Clinic", make_example_iri("clinic")),
        ("cafe\u0301 news", make_example_iri("bulletin")),
        ("scan 1", make_example_iri("scan%201")),
        ("pb:NonEvidence", pb("NonEvidence")),
        ("1234", "<urn:uuid:1234>"),
        ("_:b1", "_:b1"),
    ],
)
def test_every_spelling_finds_the_node(names, name, node):
    assert names.find_node(name) == node


@pytest.mark.parametrize("name", ['"Village Clinic"', "wasAttributedTo", "", "ex:nothing"])
def test_literals_predicates_and_unknown_names_do_not_match(names, name):
    with pytest.raises(UsageError, match="No node is named"):
        names.find_node(name)


@pytest.mark.parametrize(
    ("name", "suggestion"),
    [
        ("vilage clinic", '"Village Clinic"'),
        ("ex:buletin", '"ex:bulletin"'),
        ("<http://other.example/bulletin>", '"ex:bulletin"'),
    ],
)
def test_similar_name_is_suggested(names, name, suggestion):
    with pytest.raises(UsageError, match=f"Did you mean {suggestion}"):
        names.find_node(name)


def test_label_precedes_local_name_and_exact_precedes_folded():
    names = build_index(
        (make_example_iri("a"), rdfs("label"), '"b"'), (make_example_iri("b"), rdfs("label"), '"A"')
    )
    assert [names.find_node(name) for name in "abAB"] == [
        make_example_iri("a"),
        make_example_iri("a"),
        make_example_iri("b"),
        make_example_iri("a"),
    ]


def test_a_shared_label_is_ambiguous_until_narrowed():
    labels = [(make_example_iri(node), rdfs("label"), '"7"') for node in ("source", "claim")]
    names = build_index(*labels)
    with pytest.raises(UsageError, match="names 2 nodes; write one of ex:claim, ex:source"):
        names.find_node("7")
    assert names.find_node("7", among={make_example_iri("source")}) == make_example_iri("source")
    with pytest.raises(UsageError, match=r'named "ex:claim"\.$'):
        names.find_node("ex:claim", among={make_example_iri("source")})
    assert build_index(
        *labels, (make_example_iri("source"), owl("sameAs"), make_example_iri("claim"))
    ).find_node("7") == make_example_iri("claim")


def test_preferred_label_does_not_depend_on_triple_order():
    labels = [
        (make_example_iri("a"), rdfs("label"), '"Arzt"@de'),
        (make_example_iri("a"), rdfs("label"), '"medic"'),
        (make_example_iri("a"), rdfs("label"), '"doctor"@en-GB'),
        (make_example_iri("a"), dcterms("title"), '"A title"'),
    ]
    assert (
        build_index(*labels).get_label(make_example_iri("a"))
        == build_index(*labels[::-1]).get_label(make_example_iri("a"))
        == "doctor"
    )


def test_display_falls_back_on_the_short_name(names):
    assert names.get_label(make_example_iri("scan%201")) is None
    assert names.get_display_name(make_example_iri("scan%201")) == "ex:scan%201"
    assert names.get_display_name(make_example_iri("clinic")) == "Village Clinic"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Village Clinic", "VILLAGE  clinic"),
        ("McDonald", "MCDONALD"),
        ("YouTube", "youtube"),
        ("COVID-19 cases", "Covid-19 Cases"),
        ("3 Dead at 5 PM", "3 dead at 5 pm"),
        ("Straße", "STRASSE"),
        ("1ST round", "1st Round"),
    ],
)
def test_case_is_folded_in_words(first, second):
    assert fold_name(first) == fold_name(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("aB3", "Ab3"),
        ("W1", "w1"),
        ("abcDEF", "ABCdef"),
        ("user_A", "user_a"),
        ("5 mW", "5 MW"),
        ("link at 8 Mb/s", "link at 8 MB/s"),
        ("2 Mm", "2 mm"),
        ("1 Mbar", "1 mbar"),
        ("bit.ly/Abc", "bit.ly/abc"),
        ("10³", "103"),
    ],
)
def test_identifiers_and_units_stay_distinct(first, second):
    assert fold_name(first) != fold_name(second)


@pytest.mark.parametrize("name", ["Ab3", "ab3", "ex:AB3"])
def test_identifier_in_another_case_is_suggested_but_not_matched(name):
    names = build_index((make_example_iri("aB3"), rdf("type"), prov("Agent")))
    with pytest.raises(UsageError, match='Did you mean "ex:aB3"'):
        names.find_node(name)


def test_suggestions_are_ranked_by_similarity_then_case():
    assert suggest_names("Claimm", ["clam", "claim", "Claim", "x"]) == ["Claim", "claim", "clam"]
    assert suggest_names("Claimm", ["clam", "claim"], min_similarity=0.9) == ["claim"]
