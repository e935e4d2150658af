"""IRIs for file-local names and relative references that contain no directory.

``FILE_NAMESPACE + "DIGEST/run.json#step1"`` is a name defined by the file with that content
digest. ``PATH_NAMESPACE + "DIGEST/data/a.csv"`` is the path ``data/a.csv`` relative to the file
with that digest. ``linking`` decides which of these IRIs denote the same node.
"""

import re
from hashlib import sha256
from urllib.parse import quote

FILE_NAMESPACE = "urn:x-prov-belief:file:"
PATH_NAMESPACE = "urn:x-prov-belief:path:"
PARENT_SEGMENT = "%2E%2E/"
DIGEST_LENGTH = 20

# Parsers resolve references against a base inside nested dummy directories, so that the number of
# remaining dummy segments gives the number of ``..`` segments in the reference.
PARSER_SCHEME = "x-prov-belief:"
_DUMMY_SEGMENT = "~~/"
_DUMMY_DEPTH = 24
_DUMMY_PATH = re.compile(rf"{PARSER_SCHEME}///((?:{_DUMMY_SEGMENT}){{1,{_DUMMY_DEPTH}}})")


def compute_digest(data: bytes) -> str:
    """Hash a file's content, ignoring a UTF-8 byte-order mark and CRLF line endings."""
    data = data.removeprefix(b"\xef\xbb\xbf")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
    return sha256(data).hexdigest()[:DIGEST_LENGTH]


def make_file_iri(digest: str, file_name: str) -> str:
    """Return the base IRI of the file with content ``digest`` and base name ``file_name``."""
    encoded_name = quote(file_name.removesuffix(".gz"), errors="surrogateescape")
    return f"{FILE_NAMESPACE}{digest}/{encoded_name}"


def get_digest(iri: str) -> str:
    """Return the digest in an IRI in ``FILE_NAMESPACE`` or ``PATH_NAMESPACE``."""
    return iri[len(FILE_NAMESPACE) : len(FILE_NAMESPACE) + DIGEST_LENGTH]


def get_relative_path(iri: str) -> str:
    """Return what follows the digest in an IRI in ``FILE_NAMESPACE`` or ``PATH_NAMESPACE``."""
    return iri[len(FILE_NAMESPACE) + DIGEST_LENGTH + 1 :]


def make_parser_base(file_iri: str) -> str:
    """Return the base against which a parser resolves references in the file ``file_iri``."""
    return f"{PARSER_SCHEME}///{_DUMMY_SEGMENT * _DUMMY_DEPTH}{get_relative_path(file_iri)}"


def convert_parser_iri(iri: str, file_iri: str) -> str:
    """Convert an ``iri`` that was resolved against ``make_parser_base(file_iri)``."""
    match = _DUMMY_PATH.match(iri)
    if match is None:
        # The reference spelled out an absolute path.
        return "file:" + iri.removeprefix(PARSER_SCHEME)
    parent_count = _DUMMY_DEPTH - len(match[1]) // len(_DUMMY_SEGMENT)
    reference = PARENT_SEGMENT * parent_count + iri[match.end() :]
    path, separator, fragment = reference.partition("#")
    if path == get_relative_path(file_iri):
        return file_iri + separator + fragment
    return f"{PATH_NAMESPACE}{get_digest(file_iri)}/{reference}"
