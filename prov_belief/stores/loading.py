"""Atomic loading, replacing and unloading of files.

A store equals one reading of all its files, in whatever order and batches they were loaded.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from dataclasses import replace as replace_fields
from pathlib import Path, PurePath

from prov_belief.errors import DataError, ReadError, UsageError
from prov_belief.formats import ReadOptions, read
from prov_belief.formats.cwlprov.notes import check_document_names, check_subworkflows
from prov_belief.formats.inputs import Input, InputFile, load_input
from prov_belief.formats.local_iris import compute_digest
from prov_belief.formats.reading import select_format
from prov_belief.notes import Note
from prov_belief.quads import Quads
from prov_belief.stores import conflicts, legacy
from prov_belief.stores.catalog import Catalog, StoredFile
from prov_belief.stores.derivation import (
    Deriver,
    add_prefixes,
    extract_file_quads,
    normalize_quads,
)
from prov_belief.stores.directory import destroy_store, is_store
from prov_belief.stores.file_versions import find_loaded_files, find_superseded_files, remove_files
from prov_belief.stores.live import LiveStore
from prov_belief.stores.state import decode_reader_notes
from prov_belief.terms import DEFAULT_GRAPH, Term


@dataclass(frozen=True)
class LoadResult:
    """The outcome of a load or an unload.

    Attributes:
        quad_count: The number of quads that the files gave; for an unload, the net number removed.
        notes: The notes of the readers, and the problems that the store did not have before.
        earlier_problem_count: The number of problems that it had before, and still has.
    """

    quad_count: int
    notes: list[Note]
    earlier_problem_count: int


@dataclass
class _IncomingFile:
    """A file of this load. ``quads`` is empty if the reader deferred it."""

    source: InputFile
    record: StoredFile
    quads: Quads


def load_files(
    path: str | os.PathLike[str],
    files: Sequence[Input],
    options: ReadOptions,
    profile: str | None,
    *,
    replace: bool = False,
    allow_conflicts: bool = False,
) -> LoadResult:
    """Call ``load_documents`` on the store in ``path``, which is created if the load succeeds."""
    is_new = not Path(path).exists()
    with LiveStore.open(path, create=True) as store:
        try:
            return load_documents(
                store,
                files,
                options,
                profile=profile,
                replace=replace,
                allow_conflicts=allow_conflicts,
            )
        except ReadError, DataError, UsageError:
            store.close()
            if is_new and is_store(path):
                destroy_store(path)
            raise


def load_documents(
    store: LiveStore,
    files: Sequence[Input],
    options: ReadOptions,
    *,
    profile: str | None = None,
    replace: bool = False,
    allow_conflicts: bool = False,
) -> LoadResult:
    """Add ``files`` to ``store`` in one transaction, which may be nested in the caller's.

    Args:
        profile: The name of a set of default ratings.
        replace: Remove what earlier versions of ``files`` gave, and let their ratings take the
            place of stored values.
        allow_conflicts: Report a rating with two values as a problem, instead of raising.

    Raises:
        ReadError: A file cannot be read.
        DataError: A rating would have two values.
    """
    with _edit_catalog(store) as catalog:
        earlier_problems = store.list_problems()
        incoming = _read_incoming(catalog, files, options, None, replace)
        for file in incoming:
            file.record.profile = profile or file.record.profile
        quad_count, notes = _add_files(catalog, incoming, options, replace)
        new_conflicts = conflicts.find_new_conflicts(store.list_problems(), earlier_problems)
        if new_conflicts and replace:
            notes += conflicts.override_ratings(catalog, new_conflicts, incoming[-1].record)
            new_conflicts = conflicts.find_new_conflicts(store.list_problems(), earlier_problems)
        if new_conflicts and not allow_conflicts:
            raise conflicts.make_conflict_error(new_conflicts, is_replacing=replace)
        return _make_result(store, quad_count, notes, earlier_problems)


def parse_document(
    store: LiveStore, file: InputFile, options: ReadOptions, graph: Term | None
) -> Quads:
    """Add ``file`` to ``graph`` without computing results; return its notes and prefixes."""
    summary = Quads()
    with _edit_catalog(store) as catalog:
        incoming = _read_incoming(catalog, [file], options, graph, replace=False)
        _, summary.notes = _add_files(catalog, incoming, options, replace=False)
    summary.prefixes = incoming[0].quads.prefixes
    return summary


def update_retained_files(store: LiveStore) -> None:
    """Read the retained tables and linked files again, after direct writes."""
    with _edit_catalog(store) as catalog:
        if catalog.files:
            Deriver(catalog, {}, ReadOptions()).update_contributions(())


def unload_documents(store: LiveStore, paths: Sequence[str]) -> LoadResult:
    """Remove what only the files ``paths`` gave to ``store``, in one transaction.

    Raises:
        UsageError: A path matches no loaded file, or several.
    """
    with _edit_catalog(store) as catalog:
        earlier_problems, earlier_notes = store.list_problems(), _get_reader_notes(store)
        files = [file for path in paths for file in find_loaded_files(catalog, path)]
        remove_files(catalog, files)
        Deriver(catalog, {}, ReadOptions()).update_contributions({file.kind for file in files})
        conflicts.restore_ratings(catalog, files)
        notes = [note for note in _get_reader_notes(store) if note not in earlier_notes]
        quad_count = max(0, catalog.removed_quad_count - len(catalog.added_quads))
        return _make_result(store, quad_count, notes, earlier_problems)


def clear_store(store: LiveStore) -> None:
    """Remove all quads, prefixes and file records from ``store``."""
    with store.transaction():
        for graph in (DEFAULT_GRAPH, *store.list_graphs()):
            store.remove_graph(graph)
        store.write_loaded({}, dict.fromkeys(store.get_metadata()))
        store.prefixes = {}


@contextmanager
def _edit_catalog(store: LiveStore) -> Iterator[Catalog]:
    """Yield a catalog in a transaction that also restores the prefixes on failure."""
    with store.transaction():
        old_prefixes = dict(store.prefixes)
        try:
            yield Catalog(store)
        except BaseException:
            store.prefixes = old_prefixes
            raise


def _read_incoming(
    catalog: Catalog,
    files: Sequence[Input],
    options: ReadOptions,
    graph: Term | None,
    replace: bool,
) -> list[_IncomingFile]:
    incoming, errors = [], []
    for file in files:
        try:
            source = load_input(file, options.limits)
            incoming.append(_read_file(catalog, source, options, graph, replace))
        except ReadError as error:
            errors.append(error)
    if errors:
        raise ReadError("\n".join(map(str, errors))) from errors[0]
    return incoming


def _read_file(
    catalog: Catalog, source: InputFile, options: ReadOptions, graph: Term | None, replace: bool
) -> _IncomingFile:
    """Read ``source`` alone, and make its record."""
    name = PurePath(source.location or source.path).name
    record = catalog.make_record(source.location, name, compute_digest(source.data))
    record.graph, record.is_stream = graph, source.is_stream
    copies = [file for file in catalog.files.values() if file.digest == record.digest]
    versions = [] if replace else list(filter(record.has_same_path, catalog.files.values()))
    if earlier := next(iter(copies + versions), None):
        record.scope, record.legacy_location = earlier.scope, earlier.legacy_location
    if (same := catalog.files.get(record.key)) and not replace:
        record.profile, record.overridden = same.profile, list(same.overridden)
        record.bound_prefixes = dict(same.bound_prefixes)
    format = source.format or select_format(source.data, name, options.format, True)
    source = replace_fields(source, format=format, digest=record.scope)
    quads = read([source], replace_fields(options, format=None), defer_dependent=True)
    if problems := [note for note in quads.notes if note.is_problem]:
        raise DataError(problems)
    (summary,) = quads.files
    if summary.is_dependent or summary.has_local_names:
        record.kind = "linked" if summary.kind == "graph" else summary.kind
        record.blob = catalog.retain_data(source.data)
        record.options = {
            "format": format,
            "depth": options.limits.depth,
            "size": options.limits.size,
            "contexts": {url: str(path.absolute()) for url, path in options.contexts.items()},
            "close_lists": options.close_lists,
            "graph_facts": options.graph_facts,
        }
    record.prefixes = quads.prefixes
    return _IncomingFile(source, record, quads)


def _add_files(
    catalog: Catalog, incoming: list[_IncomingFile], options: ReadOptions, replace: bool
) -> tuple[int, list[Note]]:
    """Add ``incoming``, and return the number of their quads and the notes of the readers."""
    store, records = catalog.store, [file.record for file in incoming]
    earlier_notes, notes = _get_reader_notes(store), list[Note]()
    superseded = [
        old
        for file in incoming
        for old in find_superseded_files(catalog, file.record, file.source, replace)
    ]
    if replace and catalog.is_migrated and not superseded:
        message = (
            "No earlier version of these files is recorded. If an earlier version of prov-belief "
            "loaded one, its triples remain: load that old file again, then replace or unload it."
        )
        notes.append(Note("unrecorded-file", message))
    if catalog.is_migrated:
        _recognize_legacy_files(catalog, incoming, options)
        notes += _recognize_legacy_tables(catalog, incoming, options)
    remove_files(catalog, superseded)
    catalog.save_files(records)
    old_prefixes = dict(store.prefixes)

    independent = [file for file in incoming if file.record.kind == "independent"]
    quads_by_key = {
        file.record.key: extract_file_quads(
            store, file.quads, range(len(file.quads)), file.record.graph
        )
        for file in independent
    }
    all_quads = [quad for quads in quads_by_key.values() for quad in quads]
    if catalog.is_migrated:
        legacy.reuse_legacy_blank_nodes(catalog, all_quads)
    metadata = store.get_metadata()
    reloaded = [quad for key in quads_by_key for quad in catalog.read_contribution(key, metadata)]
    catalog.set_contributions(
        quads_by_key, set(reloaded).intersection(all_quads if reloaded else ())
    )
    merged = Quads()
    for file in independent:
        notes += file.quads.notes
        add_prefixes(store, file.quads.prefixes)
        merged.extend(file.quads)
    notes += (*check_document_names(merged.origins), *check_subworkflows(merged))

    deriver = Deriver(catalog, {file.record.key: file.source for file in incoming}, options)
    derived_count = deriver.update_contributions({file.kind for file in records + superseded})
    conflicts.restore_ratings(catalog, superseded)
    for record in records:
        record.bound_prefixes |= store.prefixes.items() - old_prefixes.items()
    catalog.save_files(record for record in records if record.bound_prefixes)
    notes += (note for note in _get_reader_notes(store) if note not in earlier_notes)
    return len(all_quads) + derived_count, notes


def _recognize_legacy_files(
    catalog: Catalog, incoming: list[_IncomingFile], options: ReadOptions
) -> None:
    logs = []
    for file in incoming:
        record = file.record
        if record.kind in ("linked", "event-log") and record.key not in catalog.files:
            quads = normalize_quads(
                catalog.store, read([file.source], replace_fields(options, allow_unresolved=True))
            )
            if record.kind == "event-log":
                logs.append(quads)
            elif not record.legacy_location:
                record.legacy_location = legacy.find_legacy_location(catalog, record, quads)
    legacy.remove_legacy_events(catalog, logs)


def _recognize_legacy_tables(
    catalog: Catalog, incoming: list[_IncomingFile], options: ReadOptions
) -> list[Note]:
    notes: list[Note] = []
    for file in incoming:
        if file.record.kind != "table" or file.record.key in catalog.files:
            continue
        # Imported here, because most stores have no table.
        from prov_belief.stores.legacy_tables import adopt_legacy_table

        table = catalog.read_store_without([])
        start = len(table)
        # A table that cannot be read alone is new. The joint reading reports its errors.
        with suppress(ReadError):
            read([file.source], replace_fields(options, allow_unresolved=True), into=table)
            rows = range(start, len(table))
            quads = normalize_quads(catalog.store, table, rows, file.record.graph)
            notes += adopt_legacy_table(catalog, file.record.name, quads)
    return notes


def _get_reader_notes(store: LiveStore) -> dict[Note, None]:
    return dict.fromkeys(decode_reader_notes(store.get_metadata()))


def _make_result(
    store: LiveStore, quad_count: int, notes: list[Note], earlier_problems: list[Note]
) -> LoadResult:
    problems, earlier = store.list_problems(), set(earlier_problems)
    new_problems = [problem for problem in problems if problem not in earlier]
    notes = list(map(_downgrade_pending_rating, dict.fromkeys(notes + new_problems)))
    return LoadResult(quad_count, notes, len(problems) - len(new_problems))


def _downgrade_pending_rating(note: Note) -> Note:
    """Let a load succeed whose ratings precede their data. The store still has the problem."""
    if not note.is_pending:
        return note
    message = f"{note.message} This is a problem of the store until a later load resolves it."
    return replace_fields(note, message=message, is_problem=False)
