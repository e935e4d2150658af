"""Read and write XMLBIF 0.3, the XML form of the Bayesian Interchange Format."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from prov_belief.errors import ReadError
from prov_belief.inference.dag import Dag
from prov_belief.inference.exchange.builder import DomainBuilder, parse_numbers
from prov_belief.inference.exchange.export import (
    export_variables,
    format_identifier,
    format_numbers,
    pad_single_states,
)
from prov_belief.inference.model import DomainVariable, Network

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element


def to_xmlbif(
    network: Dag | Network, names: Sequence[str], state_names: Sequence[Sequence[str]]
) -> str:
    """Return the network of ``to_model`` as XMLBIF, to be saved as UTF-8.

    Names become identifiers. An observed variable has the property ``evidence = STATE``.

    Raises:
        WriteError: The plain tables would be too large.
    """
    variables = pad_single_states(export_variables(network, names, state_names, format_identifier))
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<BIF VERSION="0.3">', "<NETWORK>"]
    lines.append("<NAME>belief</NAME>")
    for variable in variables:
        lines += ['<VARIABLE TYPE="nature">', f"  <NAME>{variable.name}</NAME>"]
        lines += [f"  <OUTCOME>{state}</OUTCOME>" for state in variable.states]
        if variable.evidence is not None:
            lines.append(f"  <PROPERTY>evidence = {variable.evidence}</PROPERTY>")
        lines.append("</VARIABLE>")
    for variable in variables:
        lines += ["<DEFINITION>", f"  <FOR>{variable.name}</FOR>"]
        lines += [f"  <GIVEN>{variables[parent].name}</GIVEN>" for parent in variable.parents]
        lines += [f"  <TABLE>{format_numbers(variable.rows, ' ')}</TABLE>", "</DEFINITION>"]
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""])


def parse_xmlbif(content: bytes) -> list[DomainVariable]:
    """Return the variables of the XMLBIF document ``content``, in the order of their declarations.

    Raises:
        ReadError: The XML is invalid, or a declaration or table is missing or inconsistent.
    """
    # This parser loads no external entity or DTD.
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise ReadError(f"not readable as XMLBIF: {error}") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].upper()
    networks = list(root.iter("NETWORK"))
    if len(networks) != 1:
        raise ReadError(f"not readable as XMLBIF: expected one <NETWORK>, got {len(networks)}")
    builder = DomainBuilder()
    for variable in networks[0].iterfind("VARIABLE"):
        name = _get_text(variable, "NAME")
        if (kind := variable.get("TYPE", "nature").lower()) in ("decision", "utility"):
            raise ReadError(f"{name} must be a chance variable, got a {kind} variable")
        builder.declare_variable(name, _list_texts(variable, "OUTCOME"))
    for definition in networks[0].iterfind("DEFINITION"):
        name = builder.resolve_name(_get_text(definition, "FOR"))
        parents = list(map(builder.resolve_name, _list_texts(definition, "GIVEN")))
        tokens = " ".join(_list_texts(definition, "TABLE")).split()
        builder.add_table(name, parents, parse_numbers(name, tokens))
    return builder.build_variables()


def _list_texts(element: Element, tag: str) -> list[str]:
    return ["".join(child.itertext()).strip() for child in element.iterfind(tag)]


def _get_text(element: Element, tag: str) -> str:
    texts = _list_texts(element, tag)
    if len(texts) != 1:
        raise ReadError(f"each <{element.tag}> must have one <{tag}>, got {len(texts)}")
    return texts[0]
