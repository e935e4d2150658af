"""Decide which file-local names and relative references of several files are the same node.

File locations are compared with each other here, and never become part of an IRI. A "document IRI"
is an IRI without its fragment.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from urllib.parse import unquote, urljoin

import numpy as np

from prov_belief.formats.local_iris import (
    FILE_NAMESPACE,
    PARENT_SEGMENT,
    PATH_NAMESPACE,
    get_digest,
    get_relative_path,
)
from prov_belief.formats.packages import CRATE_DESCRIPTORS
from prov_belief.notes import Note, format_names
from prov_belief.quads import FileRecord, Quads
from prov_belief.terms import Term, map_iris
from prov_belief.vocabulary import PREFIXES, pb

_STATEMENT_PROPERTIES = (pb("asserts"), pb("denies"), pb("estimates"))
_ANNOTATION_PREFIXES = (f"<{PREFIXES['pb']}", f"<{PREFIXES['rdfs']}")
_MARKER = "file:"
_LINKED_PREFIXES = (FILE_NAMESPACE, PATH_NAMESPACE, "file:")


def find_document_iris(terms: Iterable[Term]) -> set[str]:
    """Return the ``file:``, file-local and relative document IRIs that occur in ``terms``."""
    candidates = [
        term
        for term in terms
        if not term.startswith("<h") and (_MARKER in term or PATH_NAMESPACE in term)
    ]
    iris: set[str] = set()

    def collect_iri(iri: str) -> str:
        if iri.startswith(_LINKED_PREFIXES):
            iris.add(iri.partition("#")[0])
        return iri

    for term in candidates:
        map_iris(term, collect_iri)
    return iris


def list_references(file_iri: str, document_iris: Iterable[str]) -> list[str]:
    """Return those of ``document_iris`` that are relative paths in the file ``file_iri``."""
    prefix = f"{PATH_NAMESPACE}{get_digest(file_iri)}/"
    return sorted(iri for iri in document_iris if iri.startswith(prefix))


def find_rated_files(quads: Quads, document_iris: Iterable[str]) -> set[str]:
    """Return the file IRIs among ``document_iris`` whose names ``quads`` only annotate.

    Such a file is referenced, as by learned ratings, and not contained, as in an earlier output.
    """
    file_iris = {iri for iri in document_iris if iri.startswith(FILE_NAMESPACE)}
    if not file_iris:
        return file_iris
    terms, rows = quads.terms, quads.rows
    lineage_ids = [
        term_id
        for term_id in np.unique(rows[:, 1]).tolist()
        if terms[term_id] in _STATEMENT_PROPERTIES
        or not terms[term_id].startswith(_ANNOTATION_PREFIXES)
    ]
    node_ids = np.unique(rows[np.isin(rows[:, 1], lineage_ids)][:, ::2]).tolist()
    return file_iris - find_document_iris(terms[term_id] for term_id in node_ids)


class Linker:
    """Map the document IRIs of each file to IRIs that all files share.

    Args:
        files: Each file's record and the relative paths in it, as ``list_references`` gives them.
        explicit_iris: The document IRIs that the data spells out, such as in an earlier output.

    Attributes:
        matched_by_name: The relative paths that were matched with an explicit IRI by name alone.
    """

    def __init__(
        self, files: Sequence[tuple[FileRecord, Sequence[str]]], explicit_iris: set[str]
    ) -> None:
        self._explicit_iris = explicit_iris
        self._file_iris = self._choose_file_iris([record for record, _ in files])
        self._records = [record for record, _ in files]
        self._parents: dict[str, str] = {}
        self._crate_iris: dict[str, str] = {}
        self._path_iris: dict[str, str] = {}
        self.matched_by_name: list[str] = []
        for record, references in files:
            if record.is_crate:
                for iri in references:
                    self._crate_iris[self._join_location(record, iri)] = iri
        for record, references in files:
            for iri in () if record.is_crate else references:
                if self._find_target(record, iri) is None:
                    self._join_location(record, iri)
        self._choose_path_iris()

    def link_file(self, record: FileRecord, quads: Quads) -> None:
        """Rewrite the terms and prefixes of ``quads``, which were read from the file ``record``."""

        def link_iri(iri: str) -> str:
            document_iri, separator, fragment = iri.partition("#")
            return self._link_document_iri(record, document_iri) + separator + fragment

        _map_local_iris(quads, link_iri)

    def get_file_iri(self, record: FileRecord) -> str:
        """Return the base IRI that ``record`` shares with all copies of it."""
        return self._file_iris[record.digest]

    def _link_document_iri(self, record: FileRecord, iri: str) -> str:
        if iri == record.iri:
            return self._file_iris[record.digest]
        if not iri.startswith(f"{PATH_NAMESPACE}{record.digest}/"):
            return iri
        target = None if record.is_crate else self._find_target(record, iri)
        return target or self._path_iris.get(iri, iri)

    @cached_property
    def _files_by_path(self) -> dict[str, str]:
        return {
            _get_file_key(Path(record.location).as_uri()): self._file_iris[record.digest]
            for record in self._records
            if record.location and record.has_local_names
        }

    def _choose_file_iris(self, records: Sequence[FileRecord]) -> dict[str, str]:
        """Choose one base IRI per digest, whatever the copies are called."""
        candidates = defaultdict(list)
        for iri in self._explicit_iris:
            if iri.startswith(FILE_NAMESPACE):
                candidates[get_digest(iri)].append((0, iri))
        for record in records:
            candidates[record.digest].append((2 if record.is_stream else 1, record.iri))
            # as_uri imports urllib.request, which takes longer than reading a small file.
            if record.has_local_names and record.location and self._explicit_iris:
                location_iri = Path(record.location).as_uri()
                if location_iri in self._explicit_iris:
                    candidates[record.digest].append((0, location_iri))
        return {digest: min(ranked_iris)[1] for digest, ranked_iris in candidates.items()}

    def _find_target(self, record: FileRecord, iri: str) -> str | None:
        """Return the IRI of the input file or the crate's item at the relative path ``iri``."""
        location = _resolve_location(record, iri)
        if crate_iri := self._crate_iris.get(location):
            return self._path_iris.get(crate_iri, crate_iri)
        return self._files_by_path.get(_get_file_key(location))

    def _join_location(self, record: FileRecord, iri: str) -> str:
        """Merge ``iri`` with the location that it denotes, and return that location."""
        location = _resolve_location(record, iri)
        self._parents[self._find_root(location)] = self._find_root(iri)
        return location

    def _find_root(self, key: str) -> str:
        while (parent := self._parents.setdefault(key, key)) != key:
            self._parents[key] = self._parents[parent]
            key = parent
        return key

    def _choose_path_iris(self) -> None:
        """Choose one IRI for each group of references that denote the same location."""
        groups = defaultdict(list)
        for key in list(self._parents):
            groups[self._find_root(key)].append(key)
        unclaimed_iris = defaultdict(list)
        for iri in self._explicit_iris - self._parents.keys():
            if iri.startswith(PATH_NAMESPACE):
                unclaimed_iris[get_relative_path(iri)].append(iri)
        unmatched_groups = defaultdict(list)
        for group in groups.values():
            references = [key for key in group if key.startswith(PATH_NAMESPACE)]
            explicit_iris = self._explicit_iris.intersection(group)
            chosen_iri = min(explicit_iris or references)
            self._path_iris.update(dict.fromkeys(references, chosen_iri))
            if not explicit_iris and self._crate_iris.keys().isdisjoint(group):
                unmatched_groups[get_relative_path(chosen_iri)].append(references)
        for path, matches in unclaimed_iris.items():
            if len(matches) == len(unmatched_groups[path]) == 1:
                self._path_iris.update(dict.fromkeys(unmatched_groups[path][0], matches[0]))
                self.matched_by_name.append(path)


def link_by_file_name(quads: Quads, document_iris: set[str], matched_paths: list[str]) -> None:
    """Link each remaining ``<FILE#name>`` to the only file of that name in ``document_iris``.

    This applies where the file is not an input at that relative path: its names come from an
    earlier output, or its directory has moved. It also applies to the IRIs of a version of the file
    that is not in ``document_iris``. ``matched_paths`` are listed in the same note.
    """
    file_iris = defaultdict(list)
    for iri in document_iris:
        if iri.startswith(FILE_NAMESPACE):
            file_iris[_get_file_key(get_relative_path(iri))].append(iri)
    iris_by_digest = {get_digest(iri): iri for iris in file_iris.values() for iri in iris}
    paths, ambiguous_paths = set(matched_paths), set()

    def link_iri(iri: str) -> str:
        document_iri, _, fragment = iri.partition("#")
        is_unresolved = iri.startswith(PATH_NAMESPACE) or document_iri not in document_iris
        if not (fragment and is_unresolved and iri.startswith((FILE_NAMESPACE, PATH_NAMESPACE))):
            return iri
        if iri.startswith(FILE_NAMESPACE) and (copy_iri := iris_by_digest.get(get_digest(iri))):
            return f"{copy_iri}#{fragment}"
        path = get_relative_path(document_iri)
        matches = file_iris.get(_get_file_key(posixpath.basename(path)), [])
        if len(matches) == 1:
            paths.add(path)
            return f"{matches[0]}#{fragment}"
        if matches:
            ambiguous_paths.add(path)
        return iri

    if file_iris:
        _map_local_iris(quads, link_iri)
    if paths:
        message = "Matched by name alone with data that was read from another location or version: "
        quads.notes.append(Note("relative-iri", f"{message}{_format_paths(paths)}."))
    if ambiguous_paths:
        message = (
            f"Several different files are called {_format_paths(ambiguous_paths)}, and none is an "
            "input at that relative path, so the reference matches none. Write the full IRI."
        )
        quads.notes.append(Note("relative-iri", message))


def _format_paths(paths: set[str]) -> str:
    return format_names((f"<{unquote(path)}>" for path in sorted(paths)), len(paths))


def _map_local_iris(quads: Quads, map_iri: Callable[[str], str]) -> None:
    replacements = {
        term: linked_term
        for term in quads.terms
        if (FILE_NAMESPACE in term or PATH_NAMESPACE in term)
        and (linked_term := map_iris(term, map_iri)) != term
    }
    quads.replace_terms(replacements)
    quads.prefixes = {prefix: map_iri(iri) for prefix, iri in quads.prefixes.items()}


def _resolve_location(record: FileRecord, iri: str) -> str:
    """Return the ``file:`` IRI of the relative path ``iri``; without a location, ``iri`` itself."""
    if record.location is None:
        return iri
    path = get_relative_path(iri)
    parent_count = 0
    while path.startswith(PARENT_SEGMENT):
        path, parent_count = path.removeprefix(PARENT_SEGMENT), parent_count + 1
    location = record.location
    # Crates with other file names may share a directory, so each counts as a directory itself.
    if record.is_crate and not location.removesuffix(".gz").endswith(CRATE_DESCRIPTORS):
        location += "/" + CRATE_DESCRIPTORS[0]
    return _get_ancestor_iri(location, parent_count) + path


@lru_cache(maxsize=256)
def _get_ancestor_iri(location: str, parent_count: int) -> str:
    return urljoin(Path(location).as_uri(), "./" + "../" * parent_count)


def _get_file_key(iri: str) -> str:
    return unquote(iri).removesuffix(".gz")
