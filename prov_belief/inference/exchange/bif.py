"""Read and write BIF, the text form of the Bayesian Interchange Format.

pgmpy's reader is not used: it misreads ``default`` rows and depends on where lines break.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import product
from math import prod

import numpy as np

from prov_belief.errors import ReadError
from prov_belief.graph.arrays import FloatArray
from prov_belief.inference.dag import Dag
from prov_belief.inference.exchange.builder import DomainBuilder, check_entry_count, parse_numbers
from prov_belief.inference.exchange.export import (
    export_variables,
    format_identifier,
    format_numbers,
    pad_single_states,
)
from prov_belief.inference.model import DomainVariable, Network

_KEYWORDS = frozenset(
    {"default", "discrete", "network", "probability", "table", "type", "variable"}
)

_QUOTED = r'"[^"\n]*+"'
# The slashes of an IRI start no comment.
_QUOTED_OR_COMMENT = re.compile(rf"({_QUOTED})|/\*.*?(?:\*/|\Z)|(?<!:)//[^\n]*", re.DOTALL)
_BLOCK_START = re.compile(rf"(network|variable|probability)\b((?:{_QUOTED}|[^{{}};])*+)\{{")
_BLOCK_END = re.compile(r"\}\s*;?")
_PROPERTY = re.compile(rf"property\b(?:{_QUOTED}|[^;}}])*+;")
_TYPE = re.compile(rf"type\s+discrete\s*\[\s*(\d{{1,9}})\s*\]\s*\{{((?:{_QUOTED}|[^}}])*+)\}}\s*;?")
_ROW = re.compile(
    rf"(?:(table|default)\b|\(((?>{_QUOTED}|[^;{{}}])*)\))([^;{{}}()]*+)(?:;|(?=\}}))"
)
_WHITESPACE = re.compile(r"\s*")

_STATEMENT_BY_BLOCK = {
    "network": (_PROPERTY, "a property"),
    "variable": (_TYPE, "'type discrete [ N ] { STATES };'"),
    "probability": (_ROW, "'table', 'default' or '(STATES)' with probabilities and ';'"),
}

Statements = list[re.Match[str]]


def to_bif(
    network: Dag | Network, names: Sequence[str], state_names: Sequence[Sequence[str]]
) -> str:
    """Return the network of ``to_xmlbif`` as BIF, with names transliterated to ASCII.

    Raises:
        WriteError: The plain tables would be too large.
    """
    variables = pad_single_states(export_variables(network, names, state_names, _format_name))
    lines = ["network belief {", "}"]
    for variable in variables:
        lines.append(f"variable {variable.name} {{")
        states = ", ".join(variable.states)
        lines.append(f"  type discrete [ {len(variable.states)} ] {{ {states} }};")
        if variable.evidence is not None:
            lines.append(f"  property evidence = {variable.evidence} ;")
        lines.append("}")
    for variable in variables:
        parents = ", ".join(variables[parent].name for parent in variable.parents)
        lines.append(f"probability ( {variable.name}{' | ' if parents else ''}{parents} ) {{")
        combinations = product(*(variables[parent].states for parent in variable.parents))
        for parent_states, row in zip(combinations, variable.rows, strict=True):
            label = f"({', '.join(parent_states)})" if parents else "table"
            lines.append(f"  {label} {format_numbers(row, ', ')};")
        lines.append("}")
    return "\n".join([*lines, ""])


def _format_name(label: str) -> str:
    from anyascii import anyascii

    # pgmpy matches these keywords inside a name, if the next character could start a number.
    name = re.sub(r"(table|default)(?=[\deE])", r"\1_", format_identifier(anyascii(label)))
    # It also takes "property" anywhere in a variable block for the keyword.
    return f"{name}_" if name in _KEYWORDS else name.replace("property", "Property")


def parse_bif(text: str) -> list[DomainVariable]:
    """Return the variables of the BIF document ``text``, in the order of their declarations.

    Raises:
        ReadError: The syntax is invalid, or a declaration or table is missing or inconsistent.
    """
    blocks = list(_iter_blocks(text))
    builder = DomainBuilder()
    for keyword, header, statements in blocks:
        if keyword == "variable":
            _declare_variable(builder, _unquote_name(header), statements)
    for keyword, header, statements in blocks:
        if keyword == "probability":
            name, *parents = _parse_family(builder, header)
            builder.add_table(name, parents, _parse_table(builder, name, parents, statements))
    return builder.build_variables()


def _iter_blocks(text: str) -> Iterator[tuple[str, str, Statements]]:
    """Yield the keyword, the header and the statements of each block, skipping properties."""
    text = _QUOTED_OR_COMMENT.sub(lambda match: match[1] or " " + "\n" * match[0].count("\n"), text)
    position = len(text) - len(text.lstrip())

    def accept(pattern: re.Pattern[str]) -> re.Match[str] | None:
        nonlocal position
        if (match := pattern.match(text, position)) and (
            gap := _WHITESPACE.match(text, match.end())
        ):
            position = gap.end()
        return match

    def expect(pattern: re.Pattern[str], description: str) -> re.Match[str]:
        if match := accept(pattern):
            return match
        line, excerpt = text.count("\n", 0, position) + 1, text[position : position + 40]
        actual = repr(excerpt.splitlines()[0]) if excerpt else "the end of the file"
        raise ReadError(f"not readable as BIF: line {line}: expected {description}, got {actual}")

    while position < len(text):
        keyword, header = expect(_BLOCK_START, "a network, variable or probability block").groups()
        pattern, description = _STATEMENT_BY_BLOCK[keyword]
        statements = []
        while not accept(_BLOCK_END):
            if not accept(_PROPERTY):
                statements.append(expect(pattern, f"'}}' or {description}"))
        yield keyword, header, statements


def _unquote_name(text: str) -> str:
    return text.strip().strip('"').strip()


def _split_names(text: str, *, is_single: bool) -> list[str]:
    """Split ``text`` at commas if it has any, else at whitespace unless ``is_single``."""
    has_commas = "," in re.sub(_QUOTED, "", text)
    pattern = rf"(?:{_QUOTED}|[^,])+" if has_commas or is_single else rf"{_QUOTED}|\S+"
    return [name for name in map(_unquote_name, re.findall(pattern, text)) if name]


def _declare_variable(builder: DomainBuilder, name: str, statements: Statements) -> None:
    if len(statements) != 1:
        raise ReadError(f"{name} must have one 'type discrete' statement, got {len(statements)}")
    state_count = int(statements[0][1])
    states = _split_names(statements[0][2], is_single=state_count == 1)
    if len(states) != state_count:
        raise ReadError(f"{name} declares {state_count} states, but lists {len(states)}")
    builder.declare_variable(name, states)


def _parse_family(builder: DomainBuilder, header: str) -> list[str]:
    """Return the variable and then its parents, from ``( a | b, c )`` or ``( a b c )``."""
    text = header.strip().removeprefix("(").removesuffix(")")
    names = [
        builder.resolve_name(name)
        for side in re.findall(rf"(?:{_QUOTED}|[^|])+", text)
        for name in _split_names(side, is_single=_unquote_name(side) in builder.states)
    ]
    if not names:
        raise ReadError("a probability block names no variable")
    return names


def _parse_table(
    builder: DomainBuilder, name: str, parents: list[str], statements: Statements
) -> FloatArray:
    """Return the entries of a probability block, shape (parent states..., states)."""
    shape = builder.get_shape(name, parents)
    entries, is_defined = np.empty(shape), np.zeros(shape[:-1], bool)
    default_row = None
    index: tuple[int, ...]
    for keyword, labels, numbers in (statement.groups() for statement in statements):
        values = parse_numbers(name, numbers.replace(",", " ").split())
        description = f"the {keyword or f'row ({labels.strip()})'} of {name}"
        check_entry_count(description, values, prod(shape) if keyword == "table" else shape[-1])
        if keyword == "default":
            if default_row is not None:
                raise ReadError(f"{name} has two default rows")
            default_row = values
            continue
        if keyword == "table":
            # Unlike in XMLBIF, the variable's own state varies slowest.
            index, values = (), values.reshape(shape[-1], -1).T.reshape(shape)
        else:
            index = _find_row(builder, parents, labels, description)
        if is_defined[index].any():
            raise ReadError(f"{description} repeats an earlier row")
        entries[index], is_defined[index] = values, True
    if default_row is not None:
        entries[~is_defined] = default_row
    elif not is_defined.all():
        missing = np.unravel_index(is_defined.argmin(), is_defined.shape)
        states = ", ".join(builder.states[p][i] for p, i in zip(parents, missing, strict=True))
        raise ReadError(f"{name} has no {f'row for ({states})' if parents else 'table'}")
    return entries


def _find_row(
    builder: DomainBuilder, parents: list[str], labels: str, description: str
) -> tuple[int, ...]:
    """Return the index of each parent's state in the row label ``labels``."""
    states = _split_names(labels, is_single=len(parents) == 1)
    if len(states) != len(parents):
        raise ReadError(f"{description} must name {len(parents)} states, got {len(states)}")
    index = []
    for parent, state in zip(parents, states, strict=True):
        if state not in builder.states[parent]:
            raise ReadError(f"{description} names {state!r}, which is not a state of {parent}")
        index.append(builder.states[parent].index(state))
    return tuple(index)
