"""Convert results to JSON-compatible data."""

from typing import Any

from prov_belief.tabular import Tabular


def to_json(result: Tabular) -> dict[str, Any]:
    """Return ``result`` for ``json.dump``, as its command prints it with ``--format json``."""
    return result.build_json()
