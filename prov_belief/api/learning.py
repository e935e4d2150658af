"""Learn ratings from reports, and cross-validate them."""

from collections.abc import Sequence

from prov_belief.api.inputs import Data, Domain, read_domain_variables, to_quads
from prov_belief.api.options import apply_options
from prov_belief.assessment import Name
from prov_belief.errors import DataError
from prov_belief.instants import Cutoff
from prov_belief.learning import (
    DEFAULT_FOLD_COUNT,
    Evaluation,
    Learning,
    LearnOptions,
    evaluate_quads,
    learn_quads,
)


def learn(
    data: Data,
    *,
    tables: Sequence[Name] = (),
    shared_error: float | None = None,
    strict: bool = True,
    profile: str | None = None,
    domain: Domain | None = None,
    as_of: Cutoff | None = None,
) -> Learning:
    """Learn ratings, base rates and correlated errors from verified claims and from agreement.

    Checks in ``data`` give fault rates.
    ``data`` is not changed. To apply the result, add its ``graph()`` and assess.

    Args:
        data: An rdflib Graph or Dataset, or a ProvDocument. Its stated ratings are fixed.
        tables: Steps, or their activities, that get a full probability table instead of a rating.
        shared_error: A ``pb:sharedError`` to use in place of a learned correlation; 0 for none.
        strict: Raise on validation errors, instead of learning from the valid claims.
        profile: Bundled default ratings to start from, such as ``"pipeline"``.
        domain: A pgmpy model, or an XMLBIF or BIF file; ``pb:variable`` binds claims to it.
        as_of: Use only what was reported by this time, or by the end of this date.

    Raises:
        DataError: The data is invalid, or has neither reports nor checks.
    """
    quads = apply_options(to_quads(data), profile=profile, as_of=as_of).quads
    result = learn_quads(quads, _build_options(tables, shared_error, domain))
    if strict:
        result.raise_for_problems()
    return result


def evaluate(
    data: Data,
    *,
    folds: int = DEFAULT_FOLD_COUNT,
    tables: Sequence[Name] = (),
    shared_error: float | None = None,
    strict: bool = True,
    profile: str | None = None,
    domain: Domain | None = None,
    as_of: Cutoff | None = None,
) -> Evaluation:
    """Cross-validate the learned beliefs on verified claims, with a majority vote as baseline.

    Args:
        folds: The number of cross-validation folds. The other arguments are those of ``learn``.

    Raises:
        DataError: The data is invalid, or no claim is both reported and verified.
    """
    options = _build_options(tables, shared_error, domain)
    quads = apply_options(to_quads(data), profile=profile, as_of=as_of).quads
    result = evaluate_quads(quads, options, folds)
    if strict and (problems := [note for note in result.notes if note.is_problem]):
        raise DataError(problems)
    return result


def _build_options(
    tables: Sequence[Name], shared_error: float | None, domain: Domain | None
) -> LearnOptions:
    names = [tables] if isinstance(tables, str) else tables
    return LearnOptions(names, shared_error, read_domain_variables(domain))
