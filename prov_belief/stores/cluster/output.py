"""Write the output directory atomically."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from prov_belief.assessment import build_assessment_record
from prov_belief.errors import UsageError, WriteError
from prov_belief.formats.catalogue import find_format_by_extension
from prov_belief.formats.nquads import serialize_nquads
from prov_belief.instants import Instant
from prov_belief.quads import Quads, reify_subjects
from prov_belief.stores.cluster.execution import ScratchDirectory
from prov_belief.terms import Term, Triple

_RECORD_FILE_NAME = "assessment.nq"
_PART_FILE_NAME = re.compile(r"part-\d+\.nq")


@contextmanager
def open_scratch(output: Path | None) -> Iterator[ScratchDirectory]:
    """Yield a scratch directory beside ``output``, so that results can be renamed into it."""
    parent = output.parent if output else Path(tempfile.gettempdir())
    try:
        # After a failure, a task that is still running may write while the directory is removed.
        with tempfile.TemporaryDirectory(
            prefix=".prov-belief-", dir=parent, ignore_cleanup_errors=True
        ) as directory:
            yield ScratchDirectory(Path(directory))
    except OSError as error:
        raise WriteError(f"cannot write in {parent}: {error.strerror or error}") from error


def check_output_directory(output: str | os.PathLike[str]) -> Path:
    """Return the real path of ``output``, which must be new, empty, or an earlier output."""
    directory = Path(os.path.realpath(output))
    if not directory.parent.is_dir():
        raise UsageError(f"cannot write {output}: there is no directory {Path(output).parent}")
    if not os.access(directory.parent, os.W_OK):
        raise UsageError(f"cannot write {output}: permission denied")
    if not directory.is_dir():
        if directory.exists() or find_format_by_extension(output):
            raise UsageError(f"On a cluster the output is a directory, and {output} names a file.")
        return directory
    names = {path.name for path in directory.iterdir()}
    if names and {name for name in names if not _PART_FILE_NAME.fullmatch(name)} != {
        _RECORD_FILE_NAME
    }:
        raise UsageError(f"{output} is replaced whole, and holds files that are not results.")
    return directory


def write_triples(path: Path, triples: Sequence[Triple], graph: Term) -> None:
    with path.open("xb") as stream:
        stream.writelines(serialize_nquads([], Quads().rows, reify_subjects(triples), graph))
        stream.flush()
        os.fsync(stream.fileno())


def publish_results(
    files: Sequence[Path],
    graph: Term,
    scratch: ScratchDirectory,
    directory: Path,
    as_of: Instant | None,
) -> list[Path]:
    """Replace ``directory`` with ``files`` and the record of this assessment in ``graph``."""
    staging, backup = scratch.make_unique_path(), scratch.make_unique_path()
    staging.mkdir()
    for number, file in enumerate(files):
        file.rename(staging / f"part-{number:05}.nq")
    write_triples(staging / _RECORD_FILE_NAME, build_assessment_record(as_of), graph)
    try:
        if check_output_directory(directory).exists():
            staging.chmod(directory.stat().st_mode)
            directory.rename(backup)
        staging.rename(directory)
    finally:
        if backup.exists() and not directory.exists():
            backup.rename(directory)
    return sorted(directory.iterdir())
