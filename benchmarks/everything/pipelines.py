"""One job in every format: many short pipelines, whose last output states a claim if it can."""

import csv
import json

import openpyxl

from benchmarks.workload import PREFIXES
from prov_belief import formats

STEPS = 5
TURTLE_HEADER = "".join(f"@prefix {prefix}: <{iri}> .\n" for prefix, iri in PREFIXES.items())


def iter_steps(pipelines):
    """Yield (run, input, output) for each step."""
    for pipeline in pipelines:
        for step in range(STEPS):
            yield f"run{pipeline}_{step}", f"e{pipeline}_{step}", f"e{pipeline}_{step + 1}"


def format_turtle(pipelines):
    lines = [
        f"ex:{run} prov:used ex:{used} . ex:{generated} prov:wasGeneratedBy ex:{run} .\n"
        for run, used, generated in iter_steps(pipelines)
    ]
    lines += (f"ex:e{pipeline}_{STEPS} pb:asserts ex:c{pipeline} .\n" for pipeline in pipelines)
    return TURTLE_HEADER + "".join(lines)


def list_formats():
    """Return the names of the formats in which ``write_job`` can write."""
    return [name for name, format in formats.FORMATS.items() if format.writable or name in _WRITERS]


def write_job(directory, format, count):
    """Write ``count`` pipelines in ``format``, and return the path."""
    pipelines, source = range(count), directory / "source.ttl"
    path = directory / f"job{(*formats.FORMATS[format].extensions, '.json')[0]}"
    if format in _WRITERS:
        _WRITERS[format](path, pipelines)
    else:
        source.write_text(format_turtle(pipelines))
        formats.write(formats.read([source]), path)
    return path


def _write_opm_xml(path, pipelines):
    runs = list(iter_steps(pipelines))
    names = dict.fromkeys(name for _, *ends in runs for name in ends)
    processes = "".join(f'<process id="{run}"/>' for run, _, _ in runs)
    artifacts = "".join(f'<artifact id="{name}"/>' for name in names)
    edges = "".join(
        f'<used><effect ref="{run}"/><cause ref="{used}"/></used>'
        f'<wasGeneratedBy><effect ref="{generated}"/><cause ref="{run}"/></wasGeneratedBy>'
        for run, used, generated in runs
    )
    path.write_text(
        f'<opmGraph xmlns="http://openprovenance.org/model/opmx#"><processes>{processes}'
        f"</processes><artifacts>{artifacts}</artifacts><dependencies>{edges}</dependencies>"
        "</opmGraph>"
    )


def _write_openlineage(path, pipelines):
    events = (
        {
            "eventType": "COMPLETE",
            "eventTime": f"2026-01-01T0{run[-1]}:00:00Z",
            "run": {"runId": run},
            "job": {"namespace": "jobs", "name": run},
            "inputs": [{"namespace": "db", "name": used}],
            "outputs": [{"namespace": "db", "name": generated}],
        }
        for run, used, generated in iter_steps(pipelines)
    )
    path.write_text("\n".join(map(json.dumps, events)))


def _write_ro_crate(path, pipelines):
    actions = [
        {"@id": f"#{run}", "@type": "CreateAction", "object": {"@id": i}, "result": {"@id": o}}
        for run, i, o in iter_steps(pipelines)
    ]
    context = "https://w3id.org/ro/crate/1.1/context"
    path.write_text(json.dumps({"@context": context, "@graph": actions}))


def iter_rows(pipelines):
    yield "id", "source", "claim", "value", "derived from"
    for pipeline in pipelines:
        for step in range(STEPS + 1):
            before = f"e{pipeline}_{step - 1}" if step else ""
            yield f"e{pipeline}_{step}", f"outlet {step}", f"claim {pipeline}", "yes", before


def _write_csv(path, pipelines):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(iter_rows(pipelines))


def _write_xlsx(path, pipelines):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for cells in iter_rows(pipelines):
        sheet.append(cells)
    book.save(path)


_WRITERS = {
    "opm-xml": _write_opm_xml,
    "openlineage": _write_openlineage,
    "ro-crate": _write_ro_crate,
    "csv": _write_csv,
    "xlsx": _write_xlsx,
}
