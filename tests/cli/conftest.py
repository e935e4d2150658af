import pytest

from tests.cli.running import TURTLE_PREFIXES


@pytest.fixture
def turtle(tmp_path):
    """A function that writes Turtle statements, with the usual prefixes, and returns the path."""

    def write_turtle(statements, name="data.ttl"):
        path = tmp_path / name
        path.write_text(TURTLE_PREFIXES + statements, encoding="utf-8")
        return path

    return write_turtle
