"""Keys, CSR rows, index sets and relations, against Python's own containers."""

import random

import numpy as np
import pytest

from prov_belief.graph.csr import Csr
from prov_belief.graph.hashing import create_hash_table, intern_key
from prov_belief.graph.index_set import IndexSet
from prov_belief.graph.keys import MISSING, factorize, find_keys
from prov_belief.graph.relation import Relation

SEEDS = range(25)


def generate_pairs(rng):
    return {(rng.randrange(8), rng.randrange(8)) for _ in range(rng.randrange(20))}


def generate_lists(rng):
    return [rng.choices(range(3), k=rng.randrange(4)) for _ in range(rng.randrange(1, 30))]


def to_lists(csr):
    return [list(csr.get(row)) for row in range(csr.row_count)]


@pytest.mark.parametrize("max_key", [1, 5, 10**6, 2**40])
@pytest.mark.parametrize("seed", range(5))
def test_factorize_numbers_distinct_rows_in_sorted_order(seed, max_key):
    rng = random.Random(seed)
    values = [rng.randrange(max_key) for _ in range(4)]
    rows = [tuple(rng.choices(values, k=3)) for _ in range(50)]
    distinct = sorted(set(rows))
    numbers, first_rows = factorize(*np.array(rows).T)
    assert numbers.tolist() == list(map(distinct.index, rows))
    assert first_rows.tolist() == list(map(rows.index, distinct))


def test_find_keys_marks_absent_queries():
    indices = find_keys(np.array([2, 5, 9]), np.array([9, 1, 2, 10, 6]))
    assert indices.tolist() == [2, MISSING, 0, MISSING, MISSING]


def test_hash_table_keeps_the_first_value_of_each_key():
    rng = random.Random(0)
    keys = [rng.randrange(40) << 32 | rng.randrange(40) for _ in range(1000)]
    table, expected = create_hash_table(len(set(keys))).data, {}
    for value, key in enumerate(keys):
        assert intern_key(table, key, value) == expected.setdefault(key, value)


@pytest.mark.parametrize("seed", SEEDS)
def test_csr_operations_match_lists(seed):
    lists = generate_lists(random.Random(seed))
    csr = Csr.from_lists(lists)
    assert to_lists(csr.take_rows(np.arange(len(lists))[::-1])) == lists[::-1]
    assert to_lists(csr.append_rows(csr)) == lists + lists
    assert to_lists(csr.filter_values(csr.values > 0)) == [list(filter(None, r)) for r in lists]
    assert to_lists(csr.transpose(3)) == [
        [index for index, row in enumerate(lists) for other in row if other == value]
        for value in range(3)
    ]
    numbers, first_rows = csr.factorize_rows()
    assert first_rows[numbers].tolist() == list(map(lists.index, lists))


@pytest.mark.parametrize("seed", SEEDS)
def test_relation_operations_match_sets(seed):
    rng = random.Random(seed)
    left, right, nodes = generate_pairs(rng), generate_pairs(rng), set(rng.sample(range(6), 3))
    first, second = Relation.from_pairs(left), Relation.from_pairs(right)
    node_set, subjects = IndexSet.from_iterable(nodes), {a for a, _ in left}
    assert list(first | second) == sorted(left | right)
    assert list(first - second) == sorted(left - right)
    assert set(first.inverse) == {(b, a) for a, b in left}
    assert set(first.compose(second)) == {(a, d) for a, b in left for c, d in right if b == c}
    assert set(first.select_objects(node_set)) == {pair for pair in left if pair[1] in nodes}
    assert set(first.drop_subjects(node_set)) == {pair for pair in left if pair[0] not in nodes}
    assert set(first.fill_missing(second)) == left | {p for p in right if p[0] not in subjects}
    assert first.edges == {a: tuple(sorted(d for c, d in left if c == a)) for a in subjects}
    assert [node for node in range(-1, 12) if node in node_set] == sorted(nodes)
