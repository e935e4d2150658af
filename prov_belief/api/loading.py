"""Load files and data frames as one rdflib Dataset."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from prov_belief.api.inputs import LOADED_QUADS_ATTRIBUTE, is_frame
from prov_belief.assessment import add_profile
from prov_belief.errors import DataError, UsageError
from prov_belief.formats import Limits, ReadOptions, read

if TYPE_CHECKING:
    from rdflib import Dataset

type DataFrame = Any
"""A pandas ``DataFrame`` or ``Series``, or a Polars ``DataFrame`` or ``LazyFrame``."""


def load(
    *sources: str | PathLike[str] | BinaryIO | DataFrame,
    columns: Mapping[Any, str | None] | None = None,
    format: str | None = None,
    profile: str | None = None,
    close_lists: bool = False,
    graph_facts: bool = False,
    contexts: Mapping[str, str | PathLike[str]] | None = None,
    limits: Limits | None = None,
    strict: bool = True,
) -> "Dataset":
    """Read provenance, spreadsheets and data frames as one graph. Nothing is fetched.

    Notes on repaired input are returned with those of the next call on the Dataset.

    Args:
        sources: Paths, binary streams, or data frames of pandas or Polars. A cwltool research
            object or an RO-Crate may be a directory.
        columns: From a title in the data frames to the title to read it as, such as
            ``{"annotator_id": "source"}``; or to None, to ignore that column.
        format: The format of the files, if it cannot be detected from extension and content.
        profile: Bundled default ratings to add, such as ``"pipeline"``.
        close_lists: Treat the answers that a table reports to a question as exhaustive.
        graph_facts: Treat the triples in each named graph that has provenance as facts.
        contexts: The local file that holds each remote JSON-LD context, by its URL.
        limits: The nesting and expanded size that a file may not exceed.
        strict: Raise on an error in a table, such as a rating for a node that does not exist.

    Raises:
        ReadError: Some files cannot be read; the message lists them all.
        DataError: A table is invalid.
        UsageError: A key of ``columns`` is the title of no column.
    """
    from prov_belief.formats.lazy_store import create_lazy_dataset

    for source in sources:
        if not (isinstance(source, str | PathLike) or is_frame(source) or hasattr(source, "read")):
            raise UsageError(
                "Each source must be a path, a binary stream or a data frame, got "
                f"{type(source).__name__}. Pass several as separate arguments."
            )
    inputs, frame_columns = list(sources), dict[str, Any]()
    if (frames := list(filter(is_frame, sources))) or columns:
        from prov_belief.formats.tables.frames import convert_frames

        files, frame_columns = convert_frames(frames, columns or {})
        inputs = [files.pop(0) if is_frame(source) else source for source in sources]
    context_paths = {url: Path(path) for url, path in (contexts or {}).items()}
    options = ReadOptions(
        format, limits or Limits(), context_paths, close_lists, graph_facts=graph_facts
    )
    quads = read(inputs, options)
    quads.frame_columns = frame_columns
    if strict and (problems := [note for note in quads.notes if note.is_problem]):
        raise DataError(problems)
    if profile is not None:
        add_profile(quads, profile)
    dataset = create_lazy_dataset(quads)
    setattr(dataset, LOADED_QUADS_ATTRIBUTE, quads)
    return dataset
