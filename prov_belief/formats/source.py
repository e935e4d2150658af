"""The per-file state that every reader shares: name scoping, notes and errors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2s
from itertools import count
from urllib.parse import urljoin

from prov_belief.errors import ReadError
from prov_belief.formats import local_iris
from prov_belief.formats.identifiers import escape_iri_text, has_scheme, make_valid_iri
from prov_belief.formats.prefixes import merge_prefixes
from prov_belief.notes import Note, format_names
from prov_belief.quads import Quads
from prov_belief.terms import Term, make_iri

_UNSAFE_LABEL_CHARACTER = re.compile(r"[^A-Za-z0-9_-]|^-")
_MAX_EXCERPT_LENGTH = 120
_SCOPE_LENGTH = 16


def quote_excerpt(text: str) -> str:
    """Quote ``text`` for a message, truncated to one line."""
    return repr(text if len(text) <= _MAX_EXCERPT_LENGTH else text[:_MAX_EXCERPT_LENGTH] + "...")


def split_blank_node(blank: Term) -> tuple[str, str]:
    """Split a blank node that a ``Source`` made into its label and the scope of its file."""
    return blank[2 : -_SCOPE_LENGTH - 1], blank[-_SCOPE_LENGTH:]


@dataclass(eq=False)
class Source:
    """One input file: its name, the scope of its local names, and its reader's notes.

    Attributes:
        name: The file as notes and origins name it. It contains no directory.
        base: The IRI of the file, without a fragment. See ``local_iris``.
        notes: What the reader repaired or skipped.
        prefixes: Namespace by prefix, as the file declares them.
        path: The file as the user named it, which only errors show.
        is_lossy: Whether the file contains data that the reader did not convert to quads.
        is_crate: Whether the file is an RO-Crate, which defines the relative paths in it.
    """

    name: str
    base: str
    notes: list[Note] = field(default_factory=list)
    prefixes: dict[str, str] = field(default_factory=dict)
    path: str | None = None
    is_lossy: bool = False
    is_crate: bool = False
    _blank_counter: Iterator[int] = field(default_factory=count, init=False, repr=False)
    _repairs: dict[tuple[str, str], dict[str, None]] = field(
        default_factory=dict, init=False, repr=False
    )

    @property
    def digest(self) -> str:
        """The digest of the content; for a source that is not a file, its base IRI."""
        return local_iris.get_digest(self.base) if self._has_local_base else self.base

    @cached_property
    def _scope(self) -> str:
        return blake2s(self.digest.encode(), digest_size=_SCOPE_LENGTH // 2).hexdigest()

    @property
    def _has_local_base(self) -> bool:
        return self.base.startswith(local_iris.FILE_NAMESPACE)

    @property
    def parser_base(self) -> str:
        """The base IRI for an RDF parser, whose IRIs then go through ``convert_parser_iri``."""
        return local_iris.make_parser_base(self.base) if self._has_local_base else self.base

    def convert_parser_iri(self, iri: str) -> str:
        """Return the final form of an ``iri`` that was resolved against ``parser_base``."""
        is_relative = self._has_local_base and iri.startswith(local_iris.PARSER_SCHEME + "//")
        return local_iris.convert_parser_iri(iri, self.base) if is_relative else iri

    def make_blank_node(self, label: str) -> Term:
        """Return the blank node ``label``, scoped to this file's content."""
        safe_label = _UNSAFE_LABEL_CHARACTER.sub(lambda match: f"_.{ord(match[0]):x}.", label)
        return f"_:{safe_label}_{self._scope}"

    def make_fresh_node(self) -> Term:
        """Return a new blank node, for a node that has no label in the file."""
        return f"_:b{next(self._blank_counter)}-{self._scope}"

    def resolve(self, reference: str) -> Term:
        """Return the term for an IRI ``reference``, which may be relative or invalid."""
        if has_scheme(reference):
            iri = make_valid_iri(reference)
            if iri != reference:
                self.record_repair(
                    "invalid-iri", "percent-encoded what an IRI cannot hold in", reference
                )
            return make_iri(self.convert_parser_iri(iri))
        reference = escape_iri_text(reference).replace("%23", "#", 1)
        if not self._has_local_base:
            return make_iri(make_valid_iri(urljoin(self.base, reference)))
        # urljoin resolves only the schemes that it knows.
        base = self.parser_base.replace(local_iris.PARSER_SCHEME, "file:", 1)
        iri = urljoin(base, reference).replace("file:", local_iris.PARSER_SCHEME, 1)
        return make_iri(make_valid_iri(self.convert_parser_iri(iri)))

    def make_local_iri(self, name: str) -> Term:
        """Return the term for ``name``, which a neighbouring file writes as ``<FILE#name>``."""
        return make_iri(f"{self.base}#{escape_iri_text(name)}")

    def note(self, kind: str, message: str) -> None:
        """Record a note about this file, unless it is recorded already."""
        note = Note(kind, f"{self.name}: {message}")
        if note not in self.notes:
            self.notes.append(note)

    def record_repair(self, kind: str, action: str, example: str) -> None:
        """Record a repair. All repairs with one ``action`` give one note, with a few examples."""
        self._repairs.setdefault((kind, action), {})[quote_excerpt(example)] = None

    def list_notes(self) -> list[Note]:
        """Return the notes, followed by one note for each repair action."""
        return self.notes + [
            Note(kind, f"{self.name}: {action} {format_names(examples, len(examples))}.")
            for (kind, action), examples in self._repairs.items()
        ]

    def flush(self, quads: Quads) -> None:
        """Add the notes and prefixes of this file to ``quads``."""
        quads.notes += self.list_notes()
        merge_prefixes(quads.prefixes, self.prefixes)

    def error(self, message: str, line: int | None = None) -> ReadError:
        """Return the exception for an error in this file, at ``line`` if that is known."""
        path = self.path or self.name
        return ReadError(f"{path}, line {line}: {message}" if line else f"{path}: {message}")
