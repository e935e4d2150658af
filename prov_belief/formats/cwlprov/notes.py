"""Notes on cwltool documents that were read without the rest of their research object."""

from collections.abc import Iterable, Iterator

import numpy as np

from prov_belief.formats.mapping import PARTIAL_RUN
from prov_belief.formats.packages import CWLPROV_INFIX
from prov_belief.notes import Note, format_names
from prov_belief.quads import Quads
from prov_belief.terms import get_local_name, get_text, make_iri
from prov_belief.vocabulary import prov, rdf

WORKFLOW_RUN = make_iri("http://purl.org/wf4ever/wfprov#WorkflowRun")


def check_document_names(names: Iterable[str]) -> Iterator[Note]:
    """Yield a note if any of the file ``names`` is one document of a research object."""
    if documents := [name for name in names if CWLPROV_INFIX in name]:
        message = (
            f"{format_names(documents, len(documents))}: read as plain PROV, in which a parameter "
            "counts as a source. For the lineage of files alone, give the directory that cwltool "
            "wrote."
        )
        yield Note("research-object", message)


def check_subworkflows(quads: Quads) -> Iterator[Note]:
    """Yield a note if ``quads`` refer to the document of a sub-workflow that was not read."""
    if (predicate_id := quads.get_id(prov("has_provenance"))) is None:
        return
    rows, terms = quads.rows, quads.terms
    is_run = (rows[:, 1] == quads.get_id(rdf("type"))) & (rows[:, 2] == quads.get_id(WORKFLOW_RUN))
    links = rows[(rows[:, 1] == predicate_id) & ~np.isin(rows[:, 0], rows[is_run, 0])].tolist()
    missing_runs = {
        (get_local_name(terms[o]).rpartition(".")[0], get_text(terms[s]))
        for s, _, o, _ in links
        if CWLPROV_INFIX in terms[o]
    }
    if missing_runs:
        files = sorted(f"{name}.*" for name, _ in missing_runs)
        message = (
            f"The steps of a sub-workflow were not read, so its outputs count as made from every "
            f"input. They are in {format_names(files, len(files))}."
        )
        yield Note(PARTIAL_RUN, message, tuple(sorted({run for _, run in missing_runs})))
