"""``prov-belief query``."""

from functools import partial
from typing import TextIO

import click

from prov_belief.analysis.advice import build_depth_notes
from prov_belief.cli.formatting import format_option
from prov_belief.cli.inputs import Inputs, add_inference_options, add_input_options
from prov_belief.cli.messages import report_and_exit
from prov_belief.cli.output import print_data
from prov_belief.cli.progress import show_progress
from prov_belief.cli.solutions import format_results
from prov_belief.errors import UsageError
from prov_belief.inference import Settings
from prov_belief.sparql import Query, build_query_store


@click.command("query")
@click.option("-q", "--query", "text", metavar="SPARQL", help="The query.")
@click.option(
    "-f",
    "--query-file",
    type=click.File(encoding="utf-8-sig", errors="surrogateescape"),
    metavar="FILE",
    help="The file that holds the query.",
)
@format_option
@add_input_options
@add_inference_options
def command(
    inputs: Inputs, settings: Settings, text: str | None, query_file: TextIO | None, format: str
) -> None:
    """Assess, then answer a SPARQL query over data and results.

    SELECT, ASK, CONSTRUCT and DESCRIBE work; SERVICE and updates are refused. The query sees all
    named graphs, and knows the files' prefixes, pb:, prov:, rdf:, rdfs:, owl:, xsd: and dcterms:.
    JSON and CSV are the W3C result formats. Triples are printed as Turtle, JSON-LD or CSV.

    \b
    Examples:
      prov-belief query hiker.ttl -q 'SELECT * { ?claim pb:belief ?belief }'
      prov-belief query hiker.ttl -f queries/beliefs.rq --format csv
    """
    if (text is None) == (query_file is None):
        raise click.UsageError("Give the query with -q, or its file with -f.")
    if text and text.endswith((".rq", ".sparql")) and "{" not in text:
        raise click.UsageError(f"-q takes the query itself. For a file, write -f {text}")
    text = query_file.read() if query_file else text or ""
    uses_stored_results = (
        inputs.is_plain_store
        and settings == Settings()
        and not inputs.profile
        and inputs.as_of is None
    )
    if inputs.store and uses_stored_results and _answer_from_store(inputs.store, text, format):
        return
    query = Query(text, inputs.quads.prefixes)
    result = inputs.assess(settings)
    with show_progress("querying"):
        store = build_query_store(inputs.quads, result.build_query_change())
        answer = query.run(store, partial(format_results, format=format, prefixes=query.prefixes))
    print_data(answer)
    report_and_exit([*result.notes, *build_depth_notes(result)])


def _answer_from_store(path: str, text: str, format: str) -> bool:
    """Print the answer from the store at ``path``; return False if that needs a copy of it."""
    from prov_belief.stores import LiveStore

    with show_progress("querying"), LiveStore.open(path) as store:
        query = Query(text, store.prefixes)
        format_answer = partial(format_results, format=format, prefixes=query.prefixes)
        try:
            answer = store.query(query, format_answer, None)
        except UsageError:
            return False
        problems = store.list_problems()
    print_data(answer)
    report_and_exit(problems)
    return True
