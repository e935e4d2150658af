"""The note on sampled results that are less precise than the tolerance asks."""

from prov_belief.graph.arrays import FloatArray, IntArray
from prov_belief.inference import Settings
from prov_belief.notes import Note
from prov_belief.provenance.nodes import NodeTable

# Reported errors are rounded.
_ROUNDING_MARGIN = 1 + 1e-9


def list_tolerance_notes(
    nodes: NodeTable, result_name: str, subjects: IntArray, errors: FloatArray, settings: Settings
) -> list[Note]:
    """Return a note on the ``subjects`` whose ``errors`` exceed the tolerance, if there are any.

    Args:
        result_name: Such as "belief in".
        errors: The half-width of each subject's 95% interval; NaN or 0 where it is exact.
    """
    is_missed = errors > settings.tolerance * _ROUNDING_MARGIN
    if not is_missed.any():
        return []
    missed = list(dict.fromkeys(subjects[is_missed].tolist()))
    message = (
        f"Sampling reached its work limit before the tolerance of ±{settings.tolerance:g}: the "
        f"{result_name} {nodes.format_nodes(missed)} has an error of up to "
        f"±{errors[is_missed].max():.2g}."
    )
    return [Note("tolerance-missed", message, nodes.get_identifiers(missed))]
