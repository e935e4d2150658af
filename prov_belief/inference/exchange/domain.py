"""Read and validate a user-supplied Bayesian network."""

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from prov_belief.errors import ReadError
from prov_belief.extras import require_pgmpy
from prov_belief.inference.exchange.bif import parse_bif
from prov_belief.inference.exchange.builder import DomainBuilder
from prov_belief.inference.exchange.export import suppress_import_warnings
from prov_belief.inference.exchange.xmlbif import parse_xmlbif
from prov_belief.inference.model import DomainVariable, Table

# Files hold rounded probabilities, such as three times 0.333.
_ROW_SUM_TOLERANCE = 0.00101


def read_domain(source: object) -> list[DomainVariable]:
    """Return the variables of ``source`` in topological order, with normalized rows.

    Args:
        source: A pgmpy ``DiscreteBayesianNetwork``, or the path of an XMLBIF or BIF file.

    Raises:
        ReadError: ``source`` cannot be read, is not a complete Bayesian network, or has a row
            whose sum differs from 1 by more than 0.001.
    """
    path = Path(source) if isinstance(source, str | PathLike) else None
    try:
        variables = _read_file(path) if path else _convert_model(source)
        return list(map(_normalize_rows, _sort_topologically(variables)))
    except ReadError as error:
        location = source if path else "The domain model"
        raise ReadError(f"{location}: {str(error).removesuffix('.')}.") from error


def _read_file(path: Path) -> list[DomainVariable]:
    from ftfy import guess_bytes

    try:
        content = path.read_bytes()
        text = guess_bytes(content)[0].lstrip("\ufeff")
    except OSError as error:
        raise ReadError(str(error.strerror)) from error
    except UnicodeError as error:
        raise ReadError(f"not readable as text: {error}") from error
    # XMLBIF is often saved as .bif, so the content decides.
    return parse_xmlbif(content) if text.lstrip().startswith("<") else parse_bif(text)


def _convert_model(model: Any) -> list[DomainVariable]:
    require_pgmpy("A domain that is not the path of a file")
    with suppress_import_warnings():
        from pgmpy.models import DiscreteBayesianNetwork

    if not isinstance(model, DiscreteBayesianNetwork):
        raise ReadError(
            "expected a pgmpy DiscreteBayesianNetwork or the path of an XMLBIF or BIF file, "
            f"got {type(model).__name__}"
        )
    try:
        model.check_model()
    except ValueError as error:
        raise ReadError(str(error)) from error
    builder = DomainBuilder()
    for cpd in model.get_cpds():
        states = [str(state).strip() for state in cpd.state_names[cpd.variable]]
        builder.declare_variable(str(cpd.variable).strip(), states)
    for cpd in model.get_cpds():
        name, *parents = (str(variable).strip() for variable in cpd.variables)
        builder.add_table(name, parents, np.array(cpd.get_values(), float).T)
    return builder.build_variables()


def _sort_topologically(variables: list[DomainVariable]) -> list[DomainVariable]:
    variable_by_name = {variable.name: variable for variable in variables}
    sorter = TopologicalSorter({variable.name: variable.parents for variable in variables})
    try:
        return [variable_by_name[name] for name in sorter.static_order()]
    except CycleError as error:
        raise ReadError(f"its edges form a cycle: {' -> '.join(error.args[1])}") from error


def _normalize_rows(variable: DomainVariable) -> DomainVariable:
    rows = variable.table.probabilities
    sums = rows.sum(axis=1, keepdims=True)
    is_valid = ((rows >= 0) & (abs(sums - 1) <= _ROW_SUM_TOLERANCE)).all(axis=1)
    if not is_valid.all():
        raise ReadError(
            f"{variable.name} has the row {rows[is_valid.argmin()].tolist()}; "
            "probabilities must be at least 0 and sum to 1"
        )
    return replace(variable, table=Table(np.ascontiguousarray(rows / sums)))
