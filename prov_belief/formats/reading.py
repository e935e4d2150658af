"""Read files and streams of any format into one table of quads."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path, PurePath
from typing import Any

from prov_belief.errors import ReadError
from prov_belief.fact_terms import GRAPH_FACTS_QUAD
from prov_belief.formats import linking, packages
from prov_belief.formats.catalogue import Syntax, find_format_by_extension, get_format
from prov_belief.formats.cwlprov.notes import check_document_names, check_subworkflows
from prov_belief.formats.detection import detect_syntax
from prov_belief.formats.inputs import (
    Input,
    InputFile,
    get_input_path,
    list_display_names,
    load_input,
)
from prov_belief.formats.local_iris import PATH_NAMESPACE, compute_digest, make_file_iri
from prov_belief.formats.options import ReadOptions
from prov_belief.formats.parsing import parse_file
from prov_belief.formats.prefixes import merge_prefixes
from prov_belief.formats.source import Source
from prov_belief.quads import FileKind, FileRecord, Quads
from prov_belief.terms import Term

__all__ = ["Input", "read"]


@dataclass
class _ParsedFile:
    """One input, before its names are linked with those of the others.

    Attributes:
        deferred: The content of a table or the events of a log, which are converted later.
        references: The document IRIs of the relative paths in ``quads``.
        explicit_iris: The other document IRIs in ``quads`` that linking considers.
    """

    record: FileRecord
    source: Source
    quads: Quads
    deferred: Any = None
    references: list[str] = field(default_factory=list)
    explicit_iris: set[str] = field(default_factory=set)


def read(
    sources: Sequence[Input],
    options: ReadOptions | None = None,
    *,
    into: Quads | None = None,
    context_files: Sequence[FileRecord] = (),
    get_context_terms: Callable[[], Iterable[Term]] | None = None,
    before_tables: Callable[[Quads], None] | None = None,
    defer_dependent: bool = False,
) -> Quads:
    """Read files and binary streams as one graph, with a record for each in ``Quads.files``.

    Args:
        sources: Files in any of ``FORMATS``, gzipped or not; ``"-"`` for standard input; a
            cwltool research object, an RO-Crate or dbt's ``target`` as a directory or a ZIP
            archive; or a directory of OpenLineage events.
        options: The format and the limits.
        into: A table to add to. After a failure it contains the files that were readable.
        context_files: Files that were read earlier, which relative references may denote.
        get_context_terms: Returns terms outside ``into`` that local names may match by name, such
            as a store's. Called only if a source has local names or relative references.
        before_tables: Adds the further nodes that tables may name. Called only for tables.
        defer_dependent: Add only the record of a file with ``FileRecord.is_dependent``, for a
            caller that reads those files together later.

    Raises:
        ReadError: With a line for each source that cannot be read.
        UsageError: ``options.format`` is unknown.
    """
    options = options or ReadOptions()
    if options.format:
        get_format(options.format)
    quads = Quads() if into is None else into
    context_files = [*context_files, *quads.files]
    names = list_display_names(
        [get_input_path(source) for source in sources], (file.name for file in context_files)
    )
    files: list[_ParsedFile] = []
    errors: list[ReadError] = []
    is_batch = len(sources) > 1 or defer_dependent or get_context_terms is not None
    for source, name in zip(sources, names, strict=True):
        try:
            files.append(_parse_input(load_input(source, options.limits), name, options, is_batch))
        except ReadError as error:
            errors.append(error)
    if defer_dependent:
        quads.files += [file.record for file in files if file.record.is_dependent]
        files = [file for file in files if not file.record.is_dependent]
    _link_and_merge(files, quads, context_files, get_context_terms)
    try:
        _read_event_logs(_select_distinct(files, "event-log"), options, quads)
    except ReadError as error:
        errors.append(error)
    # Tables name the nodes of other files, so without those they would report spurious errors.
    if len(errors) > 1:
        raise ReadError("\n".join(map(str, errors))) from errors[0]
    if errors:
        raise errors[0]
    if not defer_dependent:
        quads.notes += (*check_document_names(quads.origins), *check_subworkflows(quads))
    if tables := _select_distinct(files, "table"):
        if before_tables:
            before_tables(quads)
        _read_tables(tables, options, quads)
    return quads


def _parse_input(file: InputFile, name: str, options: ReadOptions, is_batch: bool) -> _ParsedFile:
    data, location, is_research_object = file.data, file.location, False
    if data.startswith(packages.ZIP_MAGIC) and (
        package := packages.load_archive(BytesIO(data), Source(file.path, ""), options.limits)
    ):
        member_path, data = package
        location = location and str(Path(location, member_path))
        is_research_object = not member_path
    digest = file.digest or compute_digest(data)
    file_name = "research-object" if is_research_object else PurePath(location or file.path).name
    source = Source(name, make_file_iri(digest, file_name), path=file.path)
    quads = Quads()
    kind: FileKind = "graph"
    deferred: Any = None
    if is_research_object:
        from prov_belief.formats.cwlprov.reading import read_research_object

        read_research_object(data, source, options, quads)
    elif file.sheet is not None:
        kind, deferred = "table", file.sheet
    else:
        format = file.format or select_format(data, file_name, options.format, is_batch)
        syntax = get_format(format).syntax if format else detect_syntax(data, file_name)
        if syntax == "table":
            kind, deferred = "table", data
        elif deferred := parse_file(data, syntax, source, replace(options, format=format), quads):
            kind = "event-log"
    if options.graph_facts and kind == "graph":
        quads.add([GRAPH_FACTS_QUAD])
    document_iris = linking.find_document_iris(quads.terms)
    references = linking.list_references(source.base, document_iris)
    rated_files = linking.find_rated_files(quads, document_iris - {source.base})
    record = FileRecord(
        name=name,
        location=location,
        digest=digest,
        iri=source.base,
        kind=kind,
        has_local_names=kind == "table" or source.base in document_iris,
        has_references=bool(rated_files)
        or any(iri.startswith(PATH_NAMESPACE) for iri in document_iris),
        is_crate=source.is_crate,
        is_stream=file.is_stream,
        is_lossy=source.is_lossy,
    )
    explicit_iris = document_iris - {source.base, *references, *rated_files}
    return _ParsedFile(record, source, quads, deferred, references, explicit_iris)


def select_format(data: bytes, file_name: str, format: str | None, is_batch: bool) -> str | None:
    """Return ``format``, unless in a batch the extension and content agree on another syntax."""
    extension_format = find_format_by_extension(file_name)
    if not (format and is_batch and extension_format):
        return format
    syntax: Syntax = extension_format.syntax
    is_overruled = get_format(format).syntax != syntax == detect_syntax(data, file_name)
    return None if is_overruled else format


def _link_and_merge(
    files: Sequence[_ParsedFile],
    quads: Quads,
    context_files: Sequence[FileRecord],
    get_context_terms: Callable[[], Iterable[Term]] | None,
) -> None:
    """Link the local names and relative references of ``files``, and append them to ``quads``."""
    linker, document_iris = None, set()
    if any(file.record.has_local_names or file.record.has_references for file in files):
        document_iris = linking.find_document_iris(quads.terms)
        if get_context_terms and any(file.record.kind == "graph" for file in files):
            document_iris |= linking.find_document_iris(get_context_terms())
        document_iris.update(*(file.explicit_iris for file in files))
        document_iris.update(file.iri for file in context_files if file.has_local_names)
        context = [(record, list[str]()) for record in context_files]
        parsed = [(file.record, file.references) for file in files]
        linker = linking.Linker(context + parsed, document_iris)
    for file in files:
        record = file.record
        if linker:
            linker.link_file(record, file.quads)
            record = replace(record, iri=linker.get_file_iri(record))
            file.source.base = record.iri
            if record.has_local_names:
                document_iris.add(record.iri)
        quads.files.append(replace(record, rows=range(len(quads), len(quads) + len(file.quads))))
        quads.extend(file.quads)
        quads.notes += file.quads.notes
        merge_prefixes(quads.prefixes, file.quads.prefixes)
    if linker:
        linking.link_by_file_name(quads, document_iris, linker.matched_by_name)


def _select_distinct(files: Sequence[_ParsedFile], kind: FileKind) -> list[_ParsedFile]:
    """Return the files of that ``kind``, without copies."""
    files_by_digest: dict[str, _ParsedFile] = {}
    for file in files:
        if file.record.kind == kind:
            files_by_digest.setdefault(file.record.digest, file)
    return list(files_by_digest.values())


def _read_event_logs(logs: Sequence[_ParsedFile], options: ReadOptions, quads: Quads) -> None:
    if logs:
        from prov_belief.formats import dbt, openlineage

        origin = logs[0].source.name if len(logs) == 1 else None
        documents = [(log.deferred, log.source) for log in logs]
        events = dbt.replace_artifacts(documents, options.allow_unresolved)
        quads.add(openlineage.convert_logs(events), origin)
    for log in logs:
        log.source.flush(quads)


def _read_tables(files: Sequence[_ParsedFile], options: ReadOptions, quads: Quads) -> None:
    from prov_belief.formats.tables.reading import read_tables

    contents = [(file.source, file.deferred) for file in files]
    read_tables(
        contents,
        quads,
        close_lists=options.close_lists,
        limits=options.limits,
        allow_unresolved=options.allow_unresolved,
    )
    for file in files:
        file.source.flush(quads)
