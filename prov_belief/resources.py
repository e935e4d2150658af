"""The directories of the bundled ontologies and examples, and the triples of the ontologies."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds them inside the package, a checkout beside it.
_ROOT = _PACKAGE if (_PACKAGE / "ontologies").is_dir() else _PACKAGE.parent

ONTOLOGIES = _ROOT / "ontologies"
EXAMPLES = _ROOT / "examples"


@cache
def read_shipped_triples() -> tuple[tuple[str, str, str], ...]:
    """Return the triples of PROV-O and of the mappings to it, as N-Triples terms."""
    import pyoxigraph

    return tuple(
        (str(quad.subject), str(quad.predicate), str(quad.object))
        for name in ("prov.ttl", "dialects.ttl")
        for quad in pyoxigraph.parse(path=ONTOLOGIES / name)
    )
