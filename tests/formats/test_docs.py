import re
from pathlib import Path

from prov_belief.formats import FORMATS, Limits

PAGE = (Path(__file__).parents[2] / "docs/formats.md").read_text(encoding="utf-8")


def test_documented_formats_match_the_catalogue():
    rows = re.finditer(r"^\| ([^|]+) \| `(\w[\w-]*)` \|([^|]*)\|", PAGE, re.MULTILINE)
    read_only_start = PAGE.index("| Only read |")
    listed = {
        row[2]: (row[1], tuple(re.findall(r"`(.*?)`", row[3])), row.start() < read_only_start)
        for row in rows
    }
    assert listed == {
        name: (entry.title, entry.extensions, entry.writable) for name, entry in FORMATS.items()
    }


def test_the_stated_limits_are_the_defaults():
    assert f"| {Limits().depth} levels |" in PAGE
    assert f"| {Limits().size / 2**30:g} GiB |" in PAGE
