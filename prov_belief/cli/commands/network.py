"""``prov-belief network``."""

from collections.abc import Iterable
from pathlib import Path

import click

from prov_belief.assessment import NodeLookup, build_named_network
from prov_belief.cli.inputs import Inputs, add_input_options
from prov_belief.cli.messages import report_and_exit
from prov_belief.cli.output import check_writable, print_data
from prov_belief.errors import DataError, UsageError
from prov_belief.formats import open_atomic
from prov_belief.inference.exchange import to_bif, to_xmlbif
from prov_belief.notes import Note

_SERIALIZERS = {".xmlbif": to_xmlbif, ".bifxml": to_xmlbif, ".xml": to_xmlbif, ".bif": to_bif}


@click.command("network")
@click.option(
    "--claim",
    required=True,
    metavar="NAME",
    help="A claim or question: its IRI, prefixed name or label.",
)
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    help="The file to write: .xmlbif or .bif. Without it, XMLBIF is printed.",
)
@add_input_options
def command(inputs: Inputs, claim: str, output: str | None) -> None:
    """Export a claim's Bayesian network for other tools.

    The network includes the claims linked to this one. A variable that is observed has the
    property "evidence = STATE"; set those states in your tool to get the same belief.

    \b
    Example:
      prov-belief network hiker.ttl --claim "Dengue outbreak" -o net.xmlbif
    """
    serialize = _SERIALIZERS.get(".xmlbif" if output is None else Path(output).suffix.lower())
    if serialize is None:
        raise UsageError(f"cannot write {output}: use one of {', '.join(_SERIALIZERS)}")
    if output is not None:
        check_writable(output, inputs.paths)
    compiler = inputs.create_compiler()
    tables = compiler.tables
    network_notes: Iterable[Note]
    try:
        network = build_named_network(compiler, NodeLookup(tables), claim)
    except DataError as error:
        network_notes = error.problems
    else:
        network_notes = network.compiled.collect_diagnostics().iter_notes(tables.nodes)
        text = serialize(network.network, network.names, network.state_names)
        if output is None:
            print_data(text)
        else:
            with open_atomic(output) as stream:
                stream.write(text.encode())
    report_and_exit([*inputs.quads.notes, *tables.graph.notes, *network_notes])
