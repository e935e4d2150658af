"""Identify text, bytes, arrays and data frames by the hash of their content."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from rdflib import PROV, RDF, RDFS, Literal, URIRef

from prov_belief.api.inputs import is_frame
from prov_belief.api.recording.files import HASH_NAMESPACE, RdflibTriple
from prov_belief.errors import UsageError

_LABEL_DIGIT_COUNT = 8
_PLAIN_POLARS_DTYPE = re.compile(r"(?:U?Int|Float)(?:8|16|32|64)|Boolean")


@dataclass(frozen=True)
class Text:
    """A string that is content, even if it reads as a path or an IRI."""

    value: str


def is_content(value: object) -> bool:
    """Return whether ``value`` is content by its type alone, which a plain string is not."""
    is_eager_frame = is_frame(value) and hasattr(value, "to_numpy")
    return is_eager_frame or isinstance(value, Text | bytes | bytearray | np.ndarray)


def describe_content(value: Any) -> tuple[URIRef, list[RdflibTriple]]:
    """Return the node of ``value``, and its type and default label, which shows no content."""
    digest = hashlib.sha256()
    value = value.value if isinstance(value, Text) else value
    if isinstance(value, str):
        kind = "text"
        digest.update(value.encode(errors="surrogatepass"))
    elif isinstance(value, bytes | bytearray):
        kind = "bytes"
        digest.update(value)
    elif isinstance(value, np.ndarray):
        kind = "array"
        _hash_array(digest, value)
    elif is_content(value):
        kind = "data frame"
        _hash_frame(digest, value)
    else:
        raise UsageError(
            f"value must be text, bytes, a NumPy array or a data frame, got {type(value).__name__}."
        )
    node = URIRef(HASH_NAMESPACE + digest.hexdigest())
    label = Literal(f"{kind} {_get_label_suffix(node)}")
    return node, [(node, RDF.type, PROV.Entity), (node, RDFS.label, label)]


def describes_text(description: list[RdflibTriple]) -> bool:
    """Return whether ``description`` is that of text, and not of a file or other content."""
    return any(
        value == Literal(f"text {_get_label_suffix(node)}") for node, _, value in description
    )


def is_default_label(node: object, label: object) -> bool:
    return str(node).startswith(HASH_NAMESPACE) and str(label).endswith(_get_label_suffix(node))


def _get_label_suffix(node: object) -> str:
    return str(node).removeprefix(HASH_NAMESPACE)[:_LABEL_DIGIT_COUNT]


def _hash_frame(digest: Any, frame: Any) -> None:
    from prov_belief.formats.tables.frames import list_series

    for title, series in list_series(frame, with_unnamed_index=True):
        digest.update(repr((title, str(series.dtype))).encode())
        # NumPy would round integers that are beside a missing value, and lacks some dtypes.
        if isinstance(series.dtype, np.dtype) or _is_plain_polars_column(series):
            _hash_array(digest, series.to_numpy())
        else:
            _hash_items(digest, series.to_list())


def _is_plain_polars_column(series: Any) -> bool:
    is_plain = hasattr(series, "has_nulls") and not series.has_nulls()
    return is_plain and _PLAIN_POLARS_DTYPE.fullmatch(str(series.dtype)) is not None


def _hash_array(digest: Any, array: Any) -> None:
    digest.update(repr((str(array.dtype), array.shape)).encode())
    if array.dtype.hasobject or hasattr(array, "mask"):
        _hash_items(digest, array.tolist())
    else:
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8))


def _hash_items(digest: Any, items: Any) -> None:
    try:
        text = json.dumps(items, default=_convert_item)
    except TypeError, ValueError:  # A dict has a key that JSON lacks, or contains itself.
        text = repr(items)
    digest.update(text.encode(errors="surrogatepass"))


def _convert_item(item: Any) -> Any:
    if isinstance(item, set | frozenset):
        return sorted(map(repr, item))
    # The repr of a nested array or frame would omit its middle.
    return describe_content(item)[0] if is_content(item) else repr(item)
