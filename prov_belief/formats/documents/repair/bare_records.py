"""Bare PROV-JSON records, each of which is one triple. They are most of a large file.

An element is bare if it has no attribute, and a relation if it has just its first two arguments
and no identifier. Decoding one with ``prov`` takes longer than assessing it.
"""

from itertools import compress
from operator import itemgetter, not_
from typing import NamedTuple

from prov_belief.formats.documents.repair.keywords import JsonObject, RecordSyntax


class BareRecords(NamedTuple):
    """Records of one ``keyword``: the identifiers of elements, or the two arguments of relations.

    Attributes:
        columns: One list of names for elements, and two for relations.
        namespaces: The namespace of each prefix in those names, ``""`` for the default.
    """

    keyword: str
    columns: list[list[str]]
    namespaces: dict[str, str]


def split_bare_records(
    syntax: RecordSyntax, batch: JsonObject, namespaces: dict[str, str]
) -> tuple[BareRecords, JsonObject]:
    """Return the bare records of ``batch``, which must satisfy ``is_conforming``, and the rest."""
    if syntax.is_element:
        is_bare = list(map(not_, batch.values()))
        columns = [list(compress(batch, is_bare))]
    else:
        # mentionOf requires three arguments, so it is never bare.
        first, second, *_ = syntax.arguments.values()
        is_bare = [
            len(record) == 2 and first in record and second in record and name.startswith("_:")
            for name, record in batch.items()
        ]
        records = list(compress(batch.values(), is_bare))
        columns = [list(map(itemgetter(key), records)) for key in (first, second)]
    others = {} if all(is_bare) else dict(compress(batch.items(), map(not_, is_bare)))
    return BareRecords(syntax.keyword, columns, namespaces), others
