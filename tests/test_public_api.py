import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import prov_belief

DOCS = " ".join(
    page.read_text(encoding="utf-8") for page in (Path(__file__).parents[1] / "docs").glob("*.md")
)
NAMES = [name for name in prov_belief.__all__ if not name.startswith("_")]
STABLE_NAMES = """
    PB Assessment Check ClaimResult DataError EntityResult Limits Note ProvBeliefError ReadError
    Unrated UsageError WriteError assess check load to_pgmpy
"""


def test_stable_names_are_exported():
    assert set(STABLE_NAMES.split()) <= set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_a_public_name_exists_and_is_documented(name):
    assert inspect.getdoc(getattr(prov_belief, name))
    assert f"`{name}" in DOCS


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(prov_belief, "asses")


def test_importing_the_package_imports_no_dependency():
    script = (
        "import sys; old = set(sys.modules); import prov_belief; print(*set(sys.modules) - old)"
    )
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name.partition(".")[0] for name in imported} - sys.stdlib_module_names == {
        "prov_belief"
    }
