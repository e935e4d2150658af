import random

import numpy as np
import pytest

from prov_belief.joined_terms import JoinedTerms
from prov_belief.term_index import MAX_SCAN_COUNT, MIN_DEFERRED_COUNT, TermIndex
from prov_belief.terms import get_text, list_texts


@pytest.mark.parametrize("seed", range(10))
def test_ids_equal_those_of_a_dict(seed):
    rng, index, expected = random.Random(seed), TermIndex(), {}
    for step in range(4):
        block = [f"<urn:{step}:{number}>" for number in range(MIN_DEFERRED_COUNT * (step + 1))]
        block += rng.choice([[], [], block[:1], [f"<urn:{step - 1}:7>"], ["<urn:small:0>"]])
        small = [f"<urn:small:{step}>", *rng.sample(block, rng.choice([0, 0, 1]))]
        for intern, terms in ((index.intern_distinct, block), (index.intern, small)):
            ids = [expected.setdefault(term, len(expected)) for term in terms]
            assert intern(terms).tolist() == ids
        queries = ["<urn:absent>", *rng.sample(block, rng.choice([3, MAX_SCAN_COUNT + 1]))]
        assert list(map(index.get_id, queries)) == list(map(expected.get, queries))
    assert (index.terms, len(index)) == (list(expected), len(expected))


def build_column(heads, separator=" on "):
    rows = np.arange(MIN_DEFERRED_COUNT)
    tails = [f'{name}{number}"' for number in rows[::2] for name in ("c", "on c")]
    column = JoinedTerms((heads, rows % len(heads)), (tails, rows // len(heads)), separator)
    return column, [heads[row % len(heads)] + tails[row // len(heads)] for row in rows]


@pytest.mark.parametrize(
    ("earlier", "heads", "later", "stays_unbuilt"),
    [
        (['"x on c0"'], ['"a on ', '"b on '], ['"y on c0"'], True),
        (['"a on c0"'], ['"a on ', '"b on '], [], False),
        ([], ['"a on ', '"b on '], ['"b on c2"'], False),
        ([], ['"a on ', '"a on '], [], False),
        ([], ['"a on ', '"a on on '], [], False),
    ],
)
def test_joined_terms_get_the_ids_of_a_dict(earlier, heads, later, stays_unbuilt):
    index, (column, terms) = TermIndex(), build_column(heads)
    ids = [*index.intern(earlier), *index.intern_joined(column), *index.intern(later)]
    expected = list(dict.fromkeys(all_terms := [*earlier, *terms, *later]))
    assert index.take_terms(np.array(ids)) == all_terms
    assert bool(index.unbuilt_columns) == stays_unbuilt
    assert index.copy().terms == expected
    assert index.get_id(terms[7]) == expected.index(terms[7])
    assert (index.terms, len(index)) == (expected, len(expected))


def test_equal_terms_of_columns_with_different_separators_share_an_id():
    index = TermIndex()
    (first, terms), (second, others) = build_column(['"a = '], " = "), build_column(['"a = on '])
    first_ids, second_ids = index.intern_joined(first), index.intern_joined(second)
    assert terms[1] == others[0]
    assert first_ids[1] == second_ids[0]
    assert index.terms == list(dict.fromkeys(terms + others))


@pytest.mark.parametrize("first", ["<urn:a>", '"a"'])
@pytest.mark.parametrize(
    "other", ["<urn:b>", '"b"', '""', '"b"@en', '"1"^^<urn:t>', r'"\"\n\""', "_:b", "<<( _:b )>>"]
)
def test_list_texts_equals_get_text(first, other):
    for terms in ([first, other], [other, first], [first, other, first], [other], []):
        assert list_texts(terms) == list(map(get_text, terms))
