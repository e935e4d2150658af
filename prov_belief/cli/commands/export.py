"""``prov-belief export``."""

import click

from prov_belief.cli.messages import report_and_exit
from prov_belief.cli.output import check_writable, print_bytes
from prov_belief.cli.progress import show_progress
from prov_belief.formats import get_output_format, write
from prov_belief.formats.nquads import serialize_nquads
from prov_belief.terms import DEFAULT_GRAPH


@click.command("export")
@click.option("--store", metavar="DIR", required=True, help="The store on disk.")
@click.option(
    "-o", "--output", metavar="OUT", help="Write to this file, in the format of its extension."
)
def command(store: str, output: str | None) -> None:
    """Write all of a store, with current results, as N-Quads.

    load reads it back, as one file: the records of the loaded files are not exported.

    \b
    Examples:
      prov-belief export --store beliefs/ > backup.nq
      prov-belief export --store beliefs/ -o backup.trig.gz
    """
    from prov_belief.stores import LiveStore
    from prov_belief.stores.exporting import export_quads

    if output is not None:
        get_output_format(output)
        check_writable(output)
    with show_progress("reading"), LiveStore.open(store) as live:
        quads = export_quads(live)
    if output is None:
        for chunk in serialize_nquads(quads.terms, quads.rows, (), DEFAULT_GRAPH):
            print_bytes(chunk)
    else:
        with show_progress("writing"):
            notes = write(quads, output)
        report_and_exit(notes)
