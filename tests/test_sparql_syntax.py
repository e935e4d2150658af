"""The position and the reason in the message for an invalid query."""

import pytest

from prov_belief.errors import UsageError
from prov_belief.sparql import Query


@pytest.mark.parametrize(
    ("marked_query", "reason"),
    [
        ("SELECT * {\n ?c pb:belief ?b§ # or }\n ?c pb:sources ?s\n}", 'expected "." after ?b'),
        ("ASK { ?c a pb:Claim§\n ?c pb:belief ?b\n ?c pb:sources ?s }", '"." after pb:Claim'),
        ("ASK { ?c pb:belief ?b§ pb:sources ?s }", 'expected ";" after ?b'),
        ("ASK { ?c pb:belief§ }", "expected a term after pb:belief"),
        ("SELECT ?a§, ?b { ?a pb:belief ?b }", 'unexpected ","'),
        ("ASK §{ ?c rdfs:label '}' ", '"{" is not closed'),
        ("ASK { FILTER§(?b < 0.5 }", '"(" is not closed'),
        ("ASK { }§}", '"}" closes nothing'),
        ('ASK { ?c rdfs:label §"abc }', "string is not closed"),
        ("PREFIX a: <urn:a> ASK { a:b §foo:c <x:y> }", '"foo:" is not declared'),
        ("PREFIX a: <urn:a>\n§SELCT * { }", "got SELCT"),
    ],
)
def test_message_gives_the_position_of_the_mistake(marked_query, reason):
    lines = marked_query.partition("§")[0].split("\n")
    with pytest.raises(UsageError) as error:
        Query(marked_query.replace("§", ""))
    assert f"at line {len(lines)}, column {len(lines[-1]) + 1}: " in str(error.value)
    assert reason in str(error.value)
