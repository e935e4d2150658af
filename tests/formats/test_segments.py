"""A large document parsed on several cores equals the same document parsed on one."""

import pytest

from prov_belief import ReadError, formats
from prov_belief.forking import allow_forking
from prov_belief.formats.segments import MIN_SEGMENT_BYTES
from tests.formats.samples import HEAD, save_file

# Other tests leave threads behind, which the forked work does not touch.
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")

PADDING = f'_:shared :text "{"x" * 990}" ; :next [ :in <#part> ], <a> .\n' * (
    MIN_SEGMENT_BYTES // 1000
)
DOCUMENTS = {
    "plain": PADDING * 2,
    "prefix redefined early": f":a :b :c . @prefix : <urn:other:> .\n{PADDING * 2}",
    "prefix added late": f"{PADDING * 2} @prefix late: <urn:late:> . late:a :b :c .",
    "base changed": f":a :b :c . @base <http://example.org/base/> .\n{PADDING * 2}",
    "statements inside a string": f":a :b '''\n{PADDING * 2}''' .",
    "named graph": f":g {{\n{PADDING * 2}}}",
    "invalid IRI": f"{PADDING * 2} <http://example.org/a b> :b :c .",
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_segments_give_the_same_quads_and_prefixes(tmp_path, name):
    path = save_file(tmp_path, "large.ttl", HEAD + DOCUMENTS[name])
    expected = formats.read([path])
    with allow_forking():
        actual = formats.read([path])
    assert list(actual) == list(expected)
    assert (actual.prefixes, actual.notes) == (expected.prefixes, expected.notes)


def test_syntax_error_in_a_later_segment_has_its_line_number(tmp_path):
    text = HEAD + PADDING * 2
    path = save_file(tmp_path, "large.ttl", text + ":a :b ; .")
    with allow_forking(), pytest.raises(ReadError, match=f"line {text.count('\n') + 1}:"):
        formats.read([path])
