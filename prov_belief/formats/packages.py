"""Inputs of several files: RO-Crates, cwltool research objects, dbt artifacts and events."""

import os
import re
from collections.abc import Callable, Collection
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, BinaryIO, cast

from prov_belief.formats import content
from prov_belief.formats.json_directories import (
    DBT_ARTIFACTS,
    join_json_members,
    list_json_members,
)
from prov_belief.formats.options import Limits
from prov_belief.formats.source import Source

CRATE_DESCRIPTORS = ("ro-crate-metadata.json", "ro-crate-metadata.jsonld")
CWLPROV_INFIX = ".cwlprov."
PROVENANCE_DIRECTORY = "metadata/provenance"
FAILED_JOBS_PATH = "failed-jobs.txt"
"""A member that is added to a loaded research object: the names of its failed jobs, one a line."""
WORKFLOW_PATH = "workflow/packed.cwl"
ZIP_MAGIC = b"PK\x03\x04"

_CRATE_PATHS = (*CRATE_DESCRIPTORS, *(f"data/{name}" for name in CRATE_DESCRIPTORS))
# cwltool writes each run in several equivalent formats. The fastest to parse comes first.
_CWLPROV_EXTENSIONS = ("ttl", "nt", "json", "provn", "xml", "jsonld")
_CWLTOOL_LOGS = "metadata/logs/engine*.txt"
_FAILED_JOB = re.compile(rb"\[[^]]*\] \[job (.+)\] completed (?:permanent|temporary)Fail\s*")

Package = tuple[str, bytes]
"""A path inside the package and its content.

A research object has the path "" and is a ZIP. Concatenated JSON files have the path ".".
"""


def is_package_directory(directory: str | os.PathLike[str]) -> bool:
    """Return whether ``directory`` is read as one input."""
    return bool(list_package_files(Path(directory)))


def list_package_files(directory: Path) -> list[Path]:
    """Return the files that are read for the input ``directory``."""
    return [directory / name for name in _list_metadata(directory) or list_json_members(directory)]


def load_package(path: Path, source: Source, limits: Limits) -> Package | None:
    """Load the metadata of the directory or ZIP archive at ``path``, if it is a package.

    The payload files are not read, so ``limits.size`` does not apply to them.
    """
    if path.is_dir():
        names = _list_metadata(path)
        json_names = [] if names else list_json_members(path)
        package = _load_members(
            names, json_names, lambda name: (path / name).open("rb"), source, limits
        )
        if package is None and (path / PROVENANCE_DIRECTORY).is_dir():
            raise source.error(f"{PROVENANCE_DIRECTORY} contains no *{CWLPROV_INFIX}* document")
        return package
    # Reading the start of a pipe would consume it.
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        is_zip = stream.read(len(ZIP_MAGIC)) == ZIP_MAGIC
        return load_archive(stream, source, limits) if is_zip else None


def load_archive(stream: BinaryIO, source: Source, limits: Limits) -> Package | None:
    """Load the metadata in a ZIP archive; return None for any other archive, like a workbook."""
    import zipfile
    import zlib

    errors = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError
    try:
        archive = zipfile.ZipFile(stream)
    except errors:
        return None
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    # Archiving a directory puts its name before every member.
    top_names = {name.partition("/")[0] for name in names}
    for root in ("", *([f"{top_names.pop()}/"] if len(top_names) == 1 else [])):

        def open_member(name: str, root: str = root) -> IO[bytes]:
            return archive.open(root + name)

        try:
            members = [name.removeprefix(root) for name in names]
            artifacts = [name for name in DBT_ARTIFACTS if name in members]
            if package := _load_members(members, artifacts, open_member, source, limits):
                return package
        except errors as error:
            raise source.error(f"invalid ZIP archive: {error}") from error
    return None


def unpack_research_object(data: bytes) -> dict[str, bytes]:
    """Return the content of each member of a research object that ``load_archive`` loaded."""
    import zipfile

    with zipfile.ZipFile(BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _list_metadata(directory: Path) -> list[str]:
    """Return the relative paths of the metadata of an RO-Crate or a research object."""
    files = [directory / name for name in _CRATE_PATHS]
    if provenance_files := sorted((directory / PROVENANCE_DIRECTORY).glob("*")):
        files += (
            *provenance_files,
            directory / WORKFLOW_PATH,
            *sorted(directory.glob(_CWLTOOL_LOGS)),
        )
    return [file.relative_to(directory).as_posix() for file in files if file.is_file()]


def _load_members(
    names: Collection[str],
    json_names: Collection[str],
    open_member: Callable[[str], IO[bytes]],
    source: Source,
    limits: Limits,
) -> Package | None:
    """Load the research object or RO-Crate among ``names``, else concatenate ``json_names``."""

    def read_member(name: str) -> bytes:
        with open_member(name) as stream:
            return content.read_bytes(cast(BinaryIO, stream), source, limits)

    if documents := _select_cwlprov_documents(names):
        import zipfile

        buffer = BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in documents + [n for n in (WORKFLOW_PATH, FAILED_JOBS_PATH) if n in names]:
                # A bare ZipInfo has a constant timestamp, so copies get the same digest.
                archive.writestr(zipfile.ZipInfo(name), read_member(name))
                content.check_size(buffer.tell(), source, limits)
            logs = (name for name in names if PurePosixPath(name).full_match(_CWLTOOL_LOGS))
            if jobs := [
                job for log in logs for job in _list_failed_jobs(open_member(log), source, limits)
            ]:
                archive.writestr(zipfile.ZipInfo(FAILED_JOBS_PATH), b"\n".join(sorted(jobs)))
        return "", buffer.getvalue()
    if descriptor := next((name for name in _CRATE_PATHS if name in names), None):
        return descriptor, read_member(descriptor)
    members = ((name, read_member(name)) for name in json_names)
    return (".", join_json_members(members, source, limits)) if json_names else None


def _list_failed_jobs(log: IO[bytes], source: Source, limits: Limits) -> list[bytes]:
    """Return the names of the failed jobs in ``log``, and close it. The PROV has no status."""
    with log:
        lines = content.read_bytes(cast(BinaryIO, log), source, limits).splitlines()
    return [match[1] for line in lines if (match := _FAILED_JOB.fullmatch(line))]


def _select_cwlprov_documents(names: Collection[str]) -> list[str]:
    """Return one document for the run, and one for each sub-workflow."""
    documents: dict[str, str] = {}
    for extension in _CWLPROV_EXTENSIONS:
        for name in names:
            if PurePosixPath(name).full_match(
                f"{PROVENANCE_DIRECTORY}/*{CWLPROV_INFIX}{extension}"
            ):
                documents.setdefault(name.partition(CWLPROV_INFIX)[0], name)
    return [documents[run] for run in sorted(documents)]
