"""Read the documents of a research object as one graph."""

from dataclasses import replace
from pathlib import PurePosixPath

from prov_belief.formats import content
from prov_belief.formats.cwlprov.lineage import build_lineage
from prov_belief.formats.cwlprov.steps import WorkflowSteps
from prov_belief.formats.detection import detect_syntax
from prov_belief.formats.local_iris import compute_digest, make_file_iri
from prov_belief.formats.options import ReadOptions
from prov_belief.formats.packages import FAILED_JOBS_PATH, WORKFLOW_PATH, unpack_research_object
from prov_belief.formats.parsing import parse_file
from prov_belief.formats.source import Source
from prov_belief.quads import Quads


def read_research_object(data: bytes, source: Source, options: ReadOptions, quads: Quads) -> None:
    """Add the lineage in the research object ``data``, as ``load_package`` gives it."""
    documents = Quads()
    steps = WorkflowSteps([])
    failed_jobs: set[str] = set()
    for path, member_data in unpack_research_object(data).items():
        name = PurePosixPath(path).name
        member = Source(
            name, make_file_iri(compute_digest(member_data), name), path=f"{source.path}/{path}"
        )
        if path == WORKFLOW_PATH:
            text = content.as_utf8(member_data, member)
            steps = WorkflowSteps(content.parse_json(text, member, options.limits))
        elif path == FAILED_JOBS_PATH:
            failed_jobs.update(member_data.decode(errors="replace").splitlines())
        else:
            syntax = detect_syntax(member_data, name)
            parse_file(member_data, syntax, member, replace(options, format=None), documents)
    quads.add(build_lineage(documents, steps, failed_jobs, source), source.name)
    quads.notes += documents.notes
    source.prefixes.update(documents.prefixes)
    source.is_lossy = True
    source.flush(quads)
