"""Time one job through each input path, beside the time of that path's library alone."""

import csv
import gc
import json
from collections import deque
from functools import partial
from tempfile import mkdtemp

import lxml.etree
import numpy
import pandas
import polars
import pyoxigraph
import python_calamine
import rdflib
from prov.model import ProvDocument

import prov_belief
from benchmarks.everything import pipelines
from benchmarks.everything.timing import (
    COST_COLUMNS,
    format_costs,
    measure_call,
    run_command,
    select_names,
)
from benchmarks.measuring import print_header, print_row
from prov_belief import PB
from tests.stores.remote.servers import run_oxigraph

_PROV_FORMATS = {"prov-json": "json", "prov-n": "provn", "prov-xml": "xml", "prov-jsonld": "jsonld"}


def benchmark_input_paths(directory, sizes, only):
    ways = {name: partial(_time_file, name) for name in pipelines.list_formats()} | {
        "small-files": _time_small_files,
        "rdflib-graph": _time_rdflib_graph,
        "prov-document": _time_prov_document,
        "pandas": partial(_time_frame, pandas),
        "polars": partial(_time_frame, polars),
        "recorder": _time_recorder,
        "live-store": _time_live_store,
        "disk-store": _time_disk_store,
        "endpoint": _time_endpoint,
    }
    print_header("Way in", *COST_COLUMNS, "Library's seconds at 10n")
    for name in select_names(ways, only):
        (small, _), (large, library) = (ways[name](directory, size) for size in sizes)
        print_row(name, *format_costs(small, large), f"{library.seconds:.2f}" if library else "-")


def _time_file(format, directory, size):
    path = pipelines.write_job(directory, format, size)
    return measure_call(run_command, "assess", path), measure_call(_read_with_library, format, path)


def _read_with_library(format, path):
    gc.disable()
    if format in _PROV_FORMATS:
        ProvDocument.deserialize(str(path), format=_PROV_FORMATS[format])
    elif format == "opm-xml":
        lxml.etree.parse(path)
    elif format in ("openlineage", "ro-crate"):
        list(map(json.loads, path.read_text().splitlines()))
    elif format == "csv":
        list(csv.reader(path.read_text().splitlines()))
    elif format == "xlsx":
        python_calamine.load_workbook(path).get_sheet_by_index(0).to_python()
    else:
        deque(pyoxigraph.parse(path=path), 0)


def _time_small_files(directory, size):
    paths = [directory / f"run{index}.ttl" for index in range(size)]
    for index, path in enumerate(paths):
        path.write_text(pipelines.format_turtle([index]))
    read = measure_call(lambda: [_read_with_library("turtle", path) for path in paths])
    return measure_call(run_command, "assess", *paths), read


def _parse_job(size):
    """Return the job's graph and its result triples."""
    graph = rdflib.Graph().parse(data=pipelines.format_turtle(range(size)))
    assessed = rdflib.Graph() + graph
    prov_belief.assess(assessed)
    return graph, list(set(assessed) - set(graph))


def _add_triples(graph, *batches):
    for triples in batches:
        graph.addN((*triple, graph) for triple in triples)
    return graph


def _time_rdflib_graph(_, size):
    graph, results = _parse_job(size)
    library = measure_call(lambda: (list(graph), _add_triples(graph, results)))
    return measure_call(prov_belief.assess, graph), library


def _time_prov_document(directory, size):
    document = ProvDocument.deserialize(str(pipelines.write_job(directory, "prov-json", size)))
    entities = {name for _, *ends in pipelines.iter_steps(range(size)) for name in ends}
    names = ("credibility", "effectiveSensitivity", "effectiveSpecificity")

    def run_library():
        deque((record.attributes for record in document.get_records()), 0)
        for name in entities:
            document.entity(f"ex:{name}", {f"pb:{term}": 0.5 for term in names})

    return measure_call(prov_belief.assess, document), measure_call(run_library)


def _time_frame(library, _, size):
    titles, *rows = pipelines.iter_rows(range(size))
    frame = library.DataFrame(dict(zip(titles, map(list, zip(*rows, strict=True)), strict=True)))
    return measure_call(lambda: prov_belief.assess(prov_belief.load(frame)).to_pandas()), None


def _time_recorder(_, size):
    """Record steps whose inputs and outputs are arrays, and check and report each result."""

    def record_pipelines():
        recorder = prov_belief.Recorder()
        increment = recorder.step("increment")(lambda array: array + 1)
        for index in range(size):
            array = numpy.array([index * (pipelines.STEPS + 1)])
            for _ in range(pipelines.STEPS):
                array = increment(array)
            recorder.check(array, index % 100 > 0)
            recorder.report(f"claim {index}", entity=array)
        recorder.belief("claim 0")
        recorder.integrity(array)

    return measure_call(record_pipelines), None


def _time_live_store(_, size):
    graph, _ = _parse_job(size)

    def run_live_store():
        list(_add_triples(rdflib.Graph(store="ProvBelief"), graph).subject_objects(PB.belief))

    return measure_call(run_live_store), measure_call(
        lambda: _add_triples(rdflib.Graph(store="Oxigraph"), graph)
    )


def _time_disk_store(directory, size):
    graph, results = _parse_job(size)

    everything = _add_triples(rdflib.Graph(), graph, results).serialize(format="nt")

    def run_disk_store():
        target = rdflib.Graph(store="ProvBelief")
        target.open(mkdtemp(dir=directory), create=True)
        list(_add_triples(target, graph).subject_objects(PB.belief))
        target.close()

    def run_library():
        pyoxigraph.Store(mkdtemp(dir=directory)).load(everything, pyoxigraph.RdfFormat.N_TRIPLES)

    return measure_call(run_disk_store), measure_call(run_library)


def _time_endpoint(_, size):
    with run_oxigraph() as server:
        server.load(pipelines.format_turtle(range(size)))
        url = server.base + server.query_path
        whole = measure_call(prov_belief.assess_endpoint, url)
        return whole, measure_call(server.select, "SELECT * { GRAPH ?g { ?s ?p ?o } }")
