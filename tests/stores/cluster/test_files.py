"""Input files and the output directory of a cluster assessment."""

import gzip
import json
from pathlib import Path

import pytest

from prov_belief import ReadError, UsageError, WriteError
from prov_belief.formats import ReadOptions
from prov_belief.resources import EXAMPLES
from prov_belief.stores.cluster.pipeline import ClusterRequest, assess_request
from tests.stores.cluster.support import (
    DECLARATIONS,
    assert_same_results,
    assess_in_process,
    assess_locally,
)
from tests.stores.random_graphs import parse_triples


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(DECLARATIONS + text if name.endswith(".ttl") else text, encoding="utf-8")
        return path

    return write_file


def make_nquads(claims=12):
    """Each blank node is first named at the start of the file, and again at its end."""
    patterns = (
        "ex:r# prov:qualifiedAttribution _:q#",
        "ex:r# pb:asserts ex:c#",
        'ex:g# pb:accuracy "0.6#"',
        "_:q# prov:agent ex:g#",
    )
    text = ", ".join(item.replace("#", str(n)) for item in patterns for n in range(claims))
    return "".join(" ".join(triple) + " <urn:graph> .\n" for triple in parse_triples(text))


ENCODERS = {
    "plain.nq": str.encode,
    "windows.nq": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "wide.nq": lambda text: text.encode("utf-16"),
    "unended.nt": lambda text: ("# a remark\n" * 99 + text.strip()).encode(),
    "packed.nq.gz": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("size", [1, 7])
@pytest.mark.parametrize("name", ENCODERS)
def test_chunks_of_a_large_file_share_blank_nodes(name, size, tmp_path):
    (path := tmp_path / name).write_bytes(ENCODERS[name](make_nquads(4)))
    result = assess_in_process([path], partition_size=size)
    assert (result.triples, result.belief("c3")) == (16, pytest.approx(0.63))
    assert_same_results(result, assess_locally([path]))


@pytest.mark.parametrize("name", ["plain.nq", "packed.nq.gz"])
def test_syntax_error_in_a_chunk_has_its_line_in_the_file(name, tmp_path):
    (path := tmp_path / name).write_bytes(ENCODERS[name](make_nquads() + "<urn:a> oops .\n"))
    with pytest.raises(ReadError, match=f"{name}, line 49: not valid"):
        assess_in_process([path], partition_size=3)


def test_truncated_gzip_file_is_an_error(tmp_path):
    (path := tmp_path / "cut.nq.gz").write_bytes(gzip.compress(make_nquads(200).encode())[:-200])
    with pytest.raises(ReadError, match=r"cut\.nq\.gz: cannot be read to its end"):
        assess_in_process([path], partition_size=99)


@pytest.mark.parametrize("size", [1, 1000])
def test_blank_nodes_and_relative_names_belong_to_their_file(write_file, size):
    text = "_:r pb:asserts ex:c . <#r> pb:asserts ex:c . <shared> pb:asserts ex:c ."
    files = [
        write_file("a.ttl", text),
        write_file("b.ttl", f"{text} # Not a copy."),
        write_file("c.ttl", text),
    ]
    result = assess_in_process(files, partition_size=size)
    assert result.claim("ex:c").sources == 5
    assert_same_results(result, assess_locally(files))


def test_relative_references_and_renamed_copies_link_across_tasks(write_file):
    report = "<#r> pb:asserts ex:c ."
    files = [
        write_file("in/b.ttl", report),
        write_file("in/ratings.ttl", "<b.ttl#r> pb:accuracy 0.7 ."),
        write_file("moved/a.ttl", report),
    ]
    result = assess_in_process(files, partition_size=1)
    assert (result.claim("ex:c").sources, result.belief("ex:c")) == (1, pytest.approx(0.7))


def test_a_ratings_table_names_nodes_in_any_file(write_file):
    files = [
        write_file(
            "a.ttl", "ex:r pb:asserts ex:c . ex:s pb:denies ex:d ; prov:wasAttributedTo ex:bob ."
        ),
        write_file(
            "b.ttl", 'ex:g rdfs:label "Clinic" . ex:c rdfs:label "Clinic" . ex:h owl:sameAs ex:i .'
        ),
        write_file("c.ttl", 'ex:r prov:wasAttributedTo ex:g . ex:j rdfs:label "Clinic" .'),
        write_file("d.ttl", "ex:g owl:sameAs ex:h . ex:i owl:sameAs ex:j ."),
        write_file(
            "ratings.csv", "node,accuracy,prior\nclinic,0.8,\nBob,0.7,\nClinic,,0.2\nCy,0.6,\n"
        ),
    ]
    result = assess_in_process(files, partition_size=1)
    assert (result.belief("ex:c"), result.belief("ex:d")) == pytest.approx((0.5, 0.3))
    assert 'row 5, column "node": No node is named "Cy"' in result.problems[0].message
    assert_same_results(result, assess_locally(files))


def test_a_reports_table_answers_the_questions_of_other_files(write_file):
    files = [
        write_file(
            "a.ttl", 'ex:q rdfs:label "Colour" . ex:x rdf:value "Red" . ex:memo a prov:Entity .'
        ),
        write_file("b.ttl", "ex:q pb:answer ex:x, ex:y . ex:memo prov:wasAttributedTo ex:ann ."),
        write_file("c.ttl", 'ex:y rdf:value "Blue" . ex:ann pb:accuracy 0.6 .'),
        write_file(
            "reports",
            "source,claim,value,derived from\nAnn,Colour,red,\nBob,Colour,blue,memo; Ann\n"
            "Bob,Other,RED,\n",
        ),
    ]
    result = assess_in_process(files, partition_size=1)
    assert result.claim("Other = Red").belief > 0.5
    assert_same_results(result, assess_locally(files))


def test_events_in_several_files_are_read_together(write_file):
    def event(number, **datasets):
        return json.dumps(
            {
                "eventType": "COMPLETE",
                "eventTime": f"2024-01-0{number}T00:00:00Z",
                "run": {"runId": f"run-{number}"},
                "job": {"namespace": "jobs", "name": f"job{number}"},
            }
            | {key: [{"namespace": "db", "name": name}] for key, name in datasets.items()}
        )

    files = [
        write_file("1.json", event(1, inputs="raw", outputs="clean")),
        write_file("2.json", event(2, inputs="clean", outputs="chart")),
    ]
    result = assess_in_process(files, partition_size=1)
    # Three channels of 0.9: (1 + 0.8 ** 3) / 2
    assert min(item.credibility for item in result.entities) == pytest.approx(0.756)
    assert_same_results(result, assess_locally(files))


def test_format_option_does_not_apply_to_a_table(write_file):
    files = [write_file("data", make_nquads(2)), write_file("ratings.csv", "node,prior\nc0,0.4\n")]
    result = assess_in_process(files, options=ReadOptions("nquads"), partition_size=1)
    assert result.belief("c0") == pytest.approx(0.5)


def test_a_research_object_is_one_input():
    run = EXAMPLES / "cwl-run"
    assert_same_results(assess_in_process([run]), assess_locally([run]))


def test_directory_is_read_without_marker_files_and_earlier_results(write_file, tmp_path):
    data = write_file("in/part-0.nq", make_nquads(3))
    write_file("in/_SUCCESS", "done"), write_file("in/.part-0.nq.crc", "1f")
    for _ in range(2):
        result = assess_in_process([data.parent], output=data.parent / "out", graph="urn:results")
        assert result.claims == assess_locally([data]).claims
        assert not result.problems
    lines = [line for file in result.files for line in file.read_text().splitlines()]
    assert sum("#Assessment>" in line for line in lines) == 1
    assert all(line.endswith(" <urn:results> .") for line in lines)


def test_notes_on_the_whole_input_are_not_repeated(write_file):
    data, unused_file = (
        write_file("a.nq", make_nquads(4)),
        write_file("b.ttl", "ex:a ex:colour ex:b ; pb:belief 1 ."),
    )
    assert set(assess_in_process([data, unused_file]).notes) == set(
        assess_locally([data, unused_file]).notes
    )
    for text in ("ex:a ex:colour ex:b, ex:c .", "ex:a a prov:Agent . ex:b a prov:Activity .", ""):
        files = [write_file("c.ttl", text)]
        kinds = [
            [(note.kind, note.is_problem) for note in result.notes]
            for result in (assess_in_process(files, partition_size=1), assess_locally(files))
        ]
        assert kinds[0] == kinds[1]


def test_every_unreadable_file_is_named_and_nothing_is_written(write_file, tmp_path):
    files = [
        write_file("a.ttl", "ex:a ex:b"),
        write_file("b.nq", make_nquads(1)),
        tmp_path / "missing.nq",
    ]
    with pytest.raises(ReadError, match=r"a\.ttl, line \d+.*\n.*missing\.nq: No such file"):
        assess_in_process(files, output=tmp_path / "out", partition_size=1)
    assert sorted(item.name for item in tmp_path.iterdir()) == ["a.ttl", "b.nq"]


@pytest.mark.parametrize("name", ["-", "/dev/stdin", "s3://bucket/a.nq"])
def test_stream_or_url_is_rejected(name):
    with pytest.raises(UsageError, match="files that they can all see"):
        assess_in_process([name])


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def test_new_results_replace_all_earlier_ones(write_file, tmp_path):
    assert (
        len(assess_in_process([write_file("a.nq", make_nquads())], output=tmp_path / "out").files)
        == 7
    )
    data = write_file("a.nq", make_nquads(1))
    result = assess_in_process([data], output=tmp_path / "out")
    assert sorted((tmp_path / "out").iterdir()) == result.files
    assert_same_results(result, assess_locally([data]))


@pytest.mark.parametrize("step", ["assessing", "renaming"])
def test_a_failure_leaves_the_earlier_results(write_file, tmp_path, monkeypatch, step):
    request = ClusterRequest(
        [write_file("a.nq", make_nquads())], tmp_path / "out", partition_size=8
    )
    assess_in_process(request.sources, output=request.output)
    before, rename = read_tree(tmp_path), Path.rename

    def run(stage, collection):
        items = list(collection)
        if stage == step:
            raise OSError(28, "No space left on device")
        return items

    def fail_once(path, target):
        if target == request.output:
            monkeypatch.undo()
            raise OSError(28, "No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", fail_once)
    with pytest.raises(WriteError, match="No space left"):
        assess_request(request, lambda _: run)
    assert read_tree(tmp_path) == before


def test_output_with_other_files_is_not_replaced(write_file, tmp_path):
    data = write_file("in/part-00000.nq", make_nquads(1))
    assess_in_process([data], output=tmp_path / "out")
    write_file("out/notes.txt", "mine")
    before = read_tree(tmp_path)
    for output, message in (
        (data.parent, "not results"),
        (tmp_path / "out", "not results"),
        (data, "names a file"),
        (tmp_path / "new.ttl", "names a file"),
        (tmp_path / "no" / "out", "there is no directory"),
    ):
        with pytest.raises(UsageError, match=message):
            assess_in_process([data], output=output)
    assert read_tree(tmp_path) == before
