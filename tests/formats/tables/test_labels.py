"""Tables that label claims."""

import pytest

from prov_belief.errors import ReadError
from prov_belief.vocabulary import pb

REPORTS = "source,claim,value\nAnn,1,yes\nAnn,2,red"


@pytest.mark.parametrize("header", ["claim,label", "Question,Description"])
def test_labels_replace_ids_in_claims_answers_and_reports(read_files, header):
    result = read_files(reports=REPORTS, labels=f"{header}\n1,Rain\n2,Colour\n3,Unreported")
    assert result.pairs(pb("asserts")) == {
        ("Ann on Rain", "Rain"),
        ("Ann on Colour", "Colour = red"),
    }
    assert not result.notes


def test_several_columns_are_joined_and_ids_still_name_the_claims(read_files):
    result = read_files(
        reports=REPORTS,
        labels="claim,day,flight,note\n1,20111201,AA-1,x\n2,20111201,AA-2,",
        ratings="node,prior\n1,0.2\n2 = red,0.3",
    )
    assert result.pairs(pb("prior")) == {("20111201 AA-1", "0.2"), ("20111201 AA-2 = red", "0.3")}
    (note,) = result.notes
    assert '"day", "flight" were joined' in note


@pytest.mark.parametrize(
    "table",
    [
        "claim,gold\n1,yes\n2,red",
        "claim,label\n1,yes\n2,no",
        "claim,label\n1,red\n2,red",
        "claim,low,high\n1,0.1,20%",
        "claim,who,said\n1,Ann,yes\n1,Bo,no",
    ],
)
def test_mistitled_truths_and_reports_are_not_read_as_labels(read_files, table):
    with pytest.raises(ReadError, match="make no known table"):
        read_files(reports=REPORTS, other=table)


def test_two_labels_of_one_claim_are_rejected(read_files):
    with pytest.raises(ReadError, match='"1" has the labels "Rain" and "Snow"'):
        read_files(reports=REPORTS, first="claim,label\n1,Rain", second="claim,label\n1,Snow")
