"""From spreadsheets alone to beliefs, against hand arithmetic."""

import pytest

from prov_belief.assessment import assess_quads
from prov_belief.errors import UsageError
from tests.formats.tables.conftest import INDEPENDENT_SOURCES

HEADER = "source,claim,value\n"


def test_copies_and_repeated_rows_add_no_evidence(read_files):
    result = read_files(
        reports="source,claim,value,derived from\n"
        "Ann,flu,yes\nAnn,flu,yes\nBo,flu,yes,Ann\nCy,flu,no",
        ratings="node;sensitivity;specificity;prior\nAnn;85%;0,95\nflu;;;0,02",
    )
    true, false = 0.02 * 0.85 * 0.1, 0.98 * 0.05 * 0.9
    assert assess_quads(result.quads).belief("flu") == pytest.approx(true / (true + false))


def test_single_reported_answer_has_the_accuracy_of_its_source(read_files):
    result = read_files(reports=f"{HEADER}Ann,colour,red")
    assert assess_quads(result.quads).belief("colour = red") == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("close_lists", "expected"), [(True, 9 / 10), (False, 36**2 / (36**2 + 36 + 3))]
)
def test_two_reports_outweigh_one(read_files, close_lists, expected):
    result = read_files(
        reports=f"{HEADER}Ann,c,red\nBo,c,red\nCy,c,blue",
        ratings=INDEPENDENT_SOURCES,
        close_lists=close_lists,
    )
    assert assess_quads(result.quads).belief("c = red") == pytest.approx(expected)


def test_invalid_cell_is_located_and_suppresses_only_dependent_results(read_files):
    result = read_files(
        reports=f"{HEADER}Ann,flu,yes\nBo,rain,yes", ratings="node,accuracy\nAnn,85"
    )
    result = assess_quads(result.quads)
    (problem,) = result.problems
    assert 'ratings.csv, row 2, column "accuracy": "Ann" pb:accuracy "85"' in problem.message
    assert result.belief("flu") is None
    assert result.belief("rain") == pytest.approx(0.9)


def test_notes_use_labels_instead_of_minted_iris(read_files):
    result = read_files(reports="id,source,claim,value\nr1,Zoë,Road shut,yes\nr2,Zoë,Road shut,no")
    (note,) = assess_quads(result.quads).notes
    assert note.message.startswith('On "Road shut", ')
    assert '"r1 (Zoë)", "r2 (Zoë)"' in note.message


def test_belief_in_a_question_names_its_answers(read_files):
    assessment = assess_quads(read_files(r=f"{HEADER}Ann,colour,red").quads)
    with pytest.raises(UsageError, match=r'"colour" has no belief .* "colour = red"'):
        assessment.belief("colour")
