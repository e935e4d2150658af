"""Decode a file's bytes to text, JSON values or an XML tree, within limits and with no fetching."""

import json
import re
from dataclasses import replace
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from prov_belief.errors import ReadError
from prov_belief.formats.options import Limits
from prov_belief.formats.rdf import MAX_TRIPLE_TERM_DEPTH
from prov_belief.formats.source import Source

if TYPE_CHECKING:
    from lxml.etree import _Element

_BLOCK_BYTES = 2**22
_GZIP_MAGIC = b"\x1f\x8b"
_DEPTH_STEPS = np.zeros(256, np.int8)
_DEPTH_STEPS[list(b"[{(")] = 1
_DEPTH_STEPS[list(b"]})")] = -1
_JSON_WHITESPACE = re.compile(r"\s*")
# The group matches an unpaired surrogate escape. The literal prefix lets `re` scan quickly.
_JSON_SURROGATE = re.compile(
    r"\\(?:\\|u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)
# Strings, IRIs, comments and escapes are matched only to skip them.
_TURTLE_BRACKET = re.compile(
    rb"""(<<|>>|[][(){}])|<[^<>\n]*+>|\#[^\n\r]*+|\\.
    |"{3}(?:[^"\\]++|\\.|"(?!""))*+(?:"{3})?|'{3}(?:[^'\\]++|\\.|'(?!''))*+(?:'{3})?
    |"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?""",
    re.VERBOSE | re.DOTALL,
)


def read_bytes(stream: BinaryIO, source: Source, limits: Limits) -> bytes:
    """Read ``stream`` to its end, and decompress it if it is gzip, within ``limits.size``."""
    blocks, size = [], 0
    while block := stream.read(_BLOCK_BYTES):
        blocks.append(block.encode() if isinstance(block, str) else block)
        check_size(size := size + len(blocks[-1]), source, limits)
    data = b"".join(blocks)
    if not data.startswith(_GZIP_MAGIC):
        return data
    import gzip
    import zlib

    try:
        # Seeking measures the size without holding the data in memory.
        with gzip.GzipFile(fileobj=BytesIO(data)) as gzip_stream:
            check_size(gzip_stream.seek(limits.size + 1), source, limits)
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise source.error(f"invalid gzip data: {error}") from error


def as_utf8(data: bytes, source: Source) -> bytes:
    """Convert UTF-8, UTF-16 or UTF-32 ``data`` to UTF-8 without a byte-order mark."""
    encoding = json.detect_encoding(data)
    if encoding == "utf-8" and data.isascii():
        return data
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise source.error("not Unicode text; save the file as UTF-8", line) from error
    if encoding != "utf-8":
        source.note("encoding", "read past a byte-order mark, or text that is not UTF-8.")
    return text.encode()


def parse_json(data: bytes, source: Source, limits: Limits) -> list[Any]:
    """Parse the JSON values in UTF-8 ``data``: one, or several as in JSON Lines.

    A key that is repeated in an object gets a list of all its values.
    """
    delimiters = _filter_bytes(data.replace(b"\\\\", b"").replace(b'\\"', b""), b'"[]{}')
    if (
        _compute_depth(delimiters[~np.logical_xor.accumulate(delimiters == ord('"'))])
        > limits.depth
    ):
        raise _make_depth_error(source, limits)
    text = _JSON_SURROGATE.sub(partial(_replace_lone_surrogate, source), data.decode())
    decoder = json.JSONDecoder(
        object_pairs_hook=partial(_merge_repeated_keys, source), strict=False
    )
    values: list[Any] = []
    position = 0
    try:
        while (position := _skip_whitespace(text, position)) < len(text):
            value, position = decoder.raw_decode(text, position)
            values.append(value)
    except json.JSONDecodeError as error:
        raise source.error(f"not valid JSON: {error.msg}", error.lineno) from error
    except ValueError as error:
        raise source.error(f"not valid JSON: {error}") from error
    return values


def as_list(value: Any) -> list[Any]:
    """Return the JSON ``value`` if it is an array, else an array that contains it."""
    return value if isinstance(value, list) else [value]


def parse_xml(data: bytes, source: Source, limits: Limits) -> "_Element":
    """Parse ``data`` and return the root element. Only internal entities are expanded."""
    from lxml import etree

    try:
        root = _parse_xml_root(data)
    except etree.XMLSyntaxError as error:
        if "Excessive depth" in error.msg:
            raise _make_depth_error(source, limits) from error
        if "amplification" in error.msg:
            raise source.error("its XML entities expand past the size limit") from error
        raise source.error(f"not valid XML: {error.msg}", error.lineno) from error
    source.is_lossy |= b"<!--" in data
    level = [root]
    for _ in range(limits.depth):
        if not (level := [child for element in level for child in element]):
            break
    else:
        raise _make_depth_error(source, limits)
    if root.getroottree().docinfo.doctype:
        check_size(len(etree.tostring(root)), source, limits)
    return root


def _parse_xml_root(data: bytes, *, recover: bool = False) -> "_Element":
    from lxml import etree

    parser = etree.XMLParser(
        resolve_entities="internal",
        no_network=True,
        huge_tree=True,
        remove_comments=True,
        remove_pis=True,
        recover=recover,
    )
    try:
        return etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError:
        error_types = {entry.type_name for entry in parser.error_log.filter_from_errors()}
        # libxml2 requires each namespace to be a URI, without spaces or non-ASCII letters.
        if recover or error_types != {"WAR_NS_URI"}:
            raise
    root = _parse_xml_root(data, recover=True)
    # lxml writes a tag as {namespace}name.
    if any("}" in name for element in root.iter() for name in element.nsmap.values()):
        raise etree.XMLSyntaxError("a namespace contains a brace", 0, 0, 0)
    return root


def check_turtle_depth(data: bytes, source: Source, limits: Limits) -> None:
    """Raise ReadError if brackets in ``data`` nest deeper than ``limits.depth``."""
    # Tokenizing is slow, so an estimate comes first. A bracket in a string can make it too low,
    # which is harmless: only triple terms make the parser recurse.
    delimiters = _filter_bytes(data, b"[](){}<>")
    triple_term_count = delimiters.tobytes().count(b"<<")
    if triple_term_count > MAX_TRIPLE_TERM_DEPTH:
        limits = replace(limits, depth=min(limits.depth, MAX_TRIPLE_TERM_DEPTH))
    if max(_compute_depth(delimiters), triple_term_count) <= limits.depth:
        return
    brackets = b"".join(_TURTLE_BRACKET.findall(data))
    # A triple term opens with "<<(", which is one level.
    brackets = re.sub(rb"\)?>>", b")", re.sub(rb"<<\(?", b"(", brackets))
    if _compute_depth(np.frombuffer(brackets, np.uint8)) > limits.depth:
        raise _make_depth_error(source, limits)


def _make_depth_error(source: Source, limits: Limits) -> ReadError:
    return source.error(
        f"nested too deeply; the limit is {limits.depth:,} levels, and --max-depth sets it"
    )


def check_size(size: int, source: Source, limits: Limits) -> None:
    """Raise ReadError if ``size``, in bytes, exceeds ``limits.size``."""
    if size > limits.size:
        raise source.error(
            f"too large; the limit is {limits.size:,} bytes once expanded, and --max-size sets it"
        )


def _filter_bytes(data: bytes, allowed: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(data.translate(None, bytes(set(range(256)) - set(allowed))), np.uint8)


def _compute_depth(brackets: NDArray[np.uint8]) -> int:
    return int(_DEPTH_STEPS[brackets].cumsum(dtype=np.int32).max(initial=0))


def _skip_whitespace(text: str, position: int) -> int:
    match = _JSON_WHITESPACE.match(text, position)
    return match.end() if match else position


def _replace_lone_surrogate(source: Source, escape: re.Match[str]) -> str:
    if not escape[1]:
        return escape[0]
    source.record_repair("encoding", "put U+FFFD for the half character", escape[0])
    return "\ufffd"


def _merge_repeated_keys(source: Source, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) == len(pairs):
        return members
    values: dict[str, list[Any]] = {}
    for key, value in pairs:
        values.setdefault(key, []).append(value)
    for key, key_values in values.items():
        if any(value != key_values[0] for value in key_values[1:]):
            source.record_repair("repeated-key", "kept every value of the repeated key", key)
            members[key] = [item for value in key_values for item in as_list(value)]
    return members
