"""Derives the quads of the retained files, whose reading depends on the other files."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from prov_belief.assessment import add_profile
from prov_belief.assessment.triples import mark_stored_result_rows
from prov_belief.errors import ReadError
from prov_belief.formats import Limits, ReadOptions, read
from prov_belief.formats.inputs import InputFile
from prov_belief.formats.linking import find_document_iris
from prov_belief.formats.local_iris import make_file_iri
from prov_belief.formats.prefixes import merge_prefixes
from prov_belief.notes import Note
from prov_belief.quads import FileRecord, Quads
from prov_belief.stores.blank_labels import assign_stable_labels
from prov_belief.stores.catalog import Catalog, StoredFile, StoredKind
from prov_belief.stores.legacy import check_unretained_runs, reuse_legacy_blank_nodes
from prov_belief.stores.live import LiveStore
from prov_belief.stores.state import READER_NOTES_KEY, encode_note
from prov_belief.terms import DEFAULT_GRAPH, Quad, Term, is_literal, make_iri
from prov_belief.vocabulary import pb

UNKNOWN_NODE = "unknown-node"
"""The kind of the problem for a name in a table that no file has defined."""

_PROFILE = "profile"
_UNRETAINED_RUNS = "unretained-runs"
_STATEMENT_PREDICATES = frozenset(map(pb, ("asserts", "denies", "estimates", "confidence")))


def normalize_quads(
    store: LiveStore, quads: Quads, rows: range | None = None, graph: Term | None = None
) -> list[Quad]:
    """Return the distinct ``rows`` of ``quads`` as ``store`` holds them, without results.

    Args:
        graph: The graph that takes all triples, or None to keep their graphs.
    """
    rows = range(len(quads)) if rows is None else rows
    window = slice(rows.start, rows.stop)
    is_data = ~mark_stored_result_rows(quads)[window]
    terms = np.array(quads.terms, object)
    for index in np.unique(quads.rows[window, 2]).tolist():
        if is_literal(terms[index]):
            terms[index] = store.normalize_literal(terms[index])
    columns = [terms[column].tolist() for column in quads.rows[window][is_data].T]
    if graph is not None:
        columns[3] = [graph] * len(columns[3])
    return list(dict.fromkeys(zip(*columns, strict=True)))


def extract_file_quads(
    store: LiveStore, quads: Quads, rows: range, graph: Term | None
) -> list[Quad]:
    """Return ``normalize_quads`` for the ``rows`` of one file, with stable blank node labels."""
    normalized = normalize_quads(store, quads, rows, graph)
    return assign_stable_labels(normalized, is_export=quads.get_id(pb("Assessment")) is not None)


def add_prefixes(store: LiveStore, prefixes: Mapping[str, str]) -> None:
    """Add ``prefixes`` to ``store``; a prefix that is taken gets a number."""
    merged = dict(store.prefixes)
    merge_prefixes(merged, prefixes)
    store.prefixes = merged


class Deriver:
    """Reads the retained files of ``catalog`` together, and updates their contributions.

    Args:
        incoming: The files of this load, by key, as they were given.
        options: The options of this load.
    """

    def __init__(
        self, catalog: Catalog, incoming: Mapping[str, InputFile], options: ReadOptions
    ) -> None:
        self._catalog, self._store = catalog, catalog.store
        self._incoming, self._options = incoming, options

    def update_contributions(self, changed_kinds: Collection[StoredKind]) -> int:
        """Derive again what a change to files of ``changed_kinds`` can affect.

        Empty ``changed_kinds`` stands for unknown direct writes.

        Returns:
            The number of quads that the incoming files gave; for tables and logs, the new ones.
        """
        quad_count = 0
        if "event-log" in changed_kinds:
            quad_count += self._update_contribution("event-log")
        if "linked" in changed_kinds or self._may_change_links(changed_kinds):
            quad_count += self._update_contribution("linked")
        if "table" in changed_kinds or self._catalog.list_files("table"):
            quad_count += self._update_tables(has_new_tables="table" in changed_kinds)
        self._update_profile()
        self._update_unretained_runs_note(has_changed_logs="event-log" in changed_kinds)
        return quad_count

    def _may_change_links(self, changed_kinds: Collection[StoredKind]) -> bool:
        """Return False if there is no linked file, or the change only added unrelated IRIs."""
        catalog = self._catalog
        if not catalog.list_files("linked"):
            return False
        if not changed_kinds or "table" in changed_kinds or catalog.removed_quad_count:
            return True
        return bool(find_document_iris({term for quad in catalog.added_quads for term in quad}))

    def _update_tables(self, has_new_tables: bool) -> int:
        # Imported here, because most stores have no table.
        from prov_belief.stores.table_context import TableContext

        files = self._catalog.list_files("table")
        limits = self._merge_options(files).limits if files else Limits()
        context = TableContext(self._catalog, list(map(self._make_input, files)), limits)
        self._table_context = context
        is_affected = has_new_tables or context.apply_changes()
        quad_count = self._update_contribution("table") if is_affected else 0
        context.save()
        return quad_count

    def _update_contribution(self, kind: StoredKind) -> int:
        catalog, store = self._catalog, self._store
        old_quads = catalog.read_contribution(kind)
        is_stored = store.contains_quads(old_quads)
        if old_quads and not any(is_stored):
            # Direct removals, such as DROP ALL, have taken all that these files gave.
            files = catalog.list_files(kind)
            catalog.delete_files(file for file in files if file.key not in self._incoming)
        files = catalog.list_files(kind)
        quads, table = self._read_files(kind, files, old_quads)
        removed_quads = set(old_quads).difference(compress(old_quads, is_stored))
        incoming_files = [file for file in files if file.key in self._incoming]
        if removed_quads and len(incoming_files) < len(files):
            # A quad that was removed directly returns only if a file of this load gives it.
            try:
                removed_quads &= set(self._read_files(kind, incoming_files, old_quads)[0])
            except ReadError:
                removed_quads = set()
        if kind == "linked" and catalog.is_migrated:
            reuse_legacy_blank_nodes(catalog, quads)
        catalog.set_contributions({kind: quads}, removed_quads.intersection(quads))
        if kind == "table" and catalog.is_migrated:
            from prov_belief.stores.legacy_tables import remove_orphaned_declarations

            remove_orphaned_declarations(catalog, set(old_quads).difference(quads))
        add_prefixes(store, table.prefixes)
        self._save_notes(kind, table.notes)
        if kind == "linked":
            pairs = zip(files, table.files, strict=False)
            return sum(len(record.rows) for file, record in pairs if file.key in self._incoming)
        return len(set(quads).difference(compress(old_quads, is_stored))) if incoming_files else 0

    def _read_files(
        self, kind: StoredKind, files: Sequence[StoredFile], old_quads: list[Quad]
    ) -> tuple[list[Quad], Quads]:
        """Return the normalised quads of ``files``, and the table that they were read into."""
        if not files:
            return [], Quads()
        inputs, options = list(map(self._make_input, files)), self._merge_options(files)
        if kind == "linked":
            return self._read_linked_files(files, inputs, options)
        if kind == "table":
            table, start = self._read_tables(inputs, options)
        else:
            table, start = read(inputs, options, into=Quads()), 0
        quads = normalize_quads(self._store, table, range(start, len(table)))
        # A report whose input is unknown would count as an independent source.
        unresolved = {
            make_iri(node)
            for note in table.notes
            if note.kind == UNKNOWN_NODE
            for node in note.nodes
        }
        if unresolved:
            quads = [q for q in quads if not (q[0] in unresolved and q[1] in _STATEMENT_PREDICATES)]
        if any(file.graph for file in files):
            # A jointly derived triple stays in its graph; a new one goes to the latest file's.
            graph_by_triple = {quad[:3]: quad[3] for quad in old_quads}
            graph = files[-1].graph or DEFAULT_GRAPH
            quads = [(*quad[:3], graph_by_triple.get(quad[:3], graph)) for quad in quads]
        return quads, table

    def _read_tables(self, inputs: list[InputFile], options: ReadOptions) -> tuple[Quads, int]:
        """Return the other data followed by that of ``inputs``, and the first row of the latter."""
        if (table := self._table_context.read_excerpt()) is not None:
            start = len(table)
            # The message of an error suggests names from the whole store.
            with suppress(ReadError):
                if not any(note.is_problem for note in read(inputs, options, into=table).notes):
                    return table, start
        table = self._table_context.read_all()
        start = len(table)
        return read(inputs, options, into=table), start

    def _read_linked_files(
        self, files: Sequence[StoredFile], inputs: list[InputFile], options: ReadOptions
    ) -> tuple[list[Quad], Quads]:
        # A copy at the legacy location makes the reader reuse the IRIs that format 1 gave.
        legacy_copies = [
            replace(source, location=file.legacy_location)
            for file, source in zip(files, inputs, strict=True)
            if file.legacy_location
        ]
        legacy_iris = [make_iri(Path(str(copy.location)).as_uri()) for copy in legacy_copies]

        def get_context_terms() -> Iterable[Term]:
            return [*self._catalog.read_store_without(["linked", "table"]).terms, *legacy_iris]

        table = read(
            inputs + legacy_copies,
            options,
            context_files=list(map(_make_table_record, self._catalog.list_files("table"))),
            get_context_terms=get_context_terms,
        )
        quads = [
            quad
            for file, record in zip(files, table.files, strict=False)
            for quad in extract_file_quads(self._store, table, record.rows, file.graph)
        ]
        return list(dict.fromkeys(quads)), table

    def _make_input(self, file: StoredFile) -> InputFile:
        """Return ``file`` for the reader. Its versions share a path, which shows no directory."""
        paths = [
            source.path
            for key, source in self._incoming.items()
            if key == file.key or self._catalog.files[key].has_same_path(file)
        ]
        first_version = next(filter(file.has_same_path, self._catalog.files.values()), file)
        return InputFile(
            paths[0] if paths else f"loaded-{first_version.key[-6:]}/{file.name}",
            file.location,
            self._catalog.read_data(file),
            format=file.options["format"],
            is_stream=file.is_stream,
            digest=file.scope if file.kind == "linked" else None,
        )

    def _merge_options(self, files: Sequence[StoredFile]) -> ReadOptions:
        saved = [file.options for file in files]
        contexts = {url: Path(path) for item in saved for url, path in item["contexts"].items()}
        return ReadOptions(
            limits=Limits(
                max(item["depth"] for item in saved), max(item["size"] for item in saved)
            ),
            contexts=contexts | dict(self._options.contexts),
            close_lists=any(item["close_lists"] for item in saved),
            graph_facts=any(item.get("graph_facts") for item in saved),
            allow_unresolved=True,
        )

    def _save_notes(self, key: str, new_notes: Iterable[Note]) -> None:
        metadata = self._store.get_metadata()
        old_notes = metadata.get(READER_NOTES_KEY, {})
        notes = old_notes | {key: list(map(encode_note, dict.fromkeys(new_notes)))}
        if notes[key] != old_notes.get(key, []):
            self._store.write_loaded({}, {READER_NOTES_KEY: notes})

    def _update_unretained_runs_note(self, has_changed_logs: bool) -> None:
        """Store the note, so that every assessment shows it until the runs have their logs."""
        has_note = self._store.get_metadata().get(READER_NOTES_KEY, {}).get(_UNRETAINED_RUNS)
        if has_changed_logs or has_note:
            has_logs = bool(self._catalog.list_files("event-log"))
            notes = check_unretained_runs(self._catalog) if has_logs else []
            self._save_notes(_UNRETAINED_RUNS, notes)

    def _update_profile(self) -> None:
        """Add the default ratings of the latest profile, except those that the data sets."""
        catalog, store = self._catalog, self._store
        profiles = [file.profile for file in catalog.files.values() if file.profile]
        old_quads = set(catalog.read_contribution(_PROFILE))
        if not (profiles or old_quads):
            return
        stored = [
            quad
            for node in {pb("Source"), pb("Process"), *(quad[0] for quad in old_quads)}
            for quad in store.match((node, None, None, None))
        ]
        counts = zip(stored, catalog.count_contributions(stored), strict=True)
        table = Quads(quad for quad, count in counts if quad not in old_quads or count > 1)
        start = len(table)
        if profiles:
            add_profile(table, profiles[-1])
        quads = normalize_quads(store, table, range(start, len(table)))
        is_requested = any(catalog.files[key].profile for key in self._incoming)
        catalog.set_contributions({_PROFILE: quads}, quads if is_requested else ())


def _make_table_record(file: StoredFile) -> FileRecord:
    iri = make_file_iri(file.digest, file.name)
    return FileRecord(file.name, file.location, file.digest, iri, "table", has_local_names=True)
