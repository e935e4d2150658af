"""Ratings to which a load would give two values."""

from collections.abc import Iterable
from dataclasses import replace

from prov_belief.errors import DataError
from prov_belief.notes import Note
from prov_belief.stores.catalog import Catalog, StoredFile
from prov_belief.terms import get_local_name, get_text
from prov_belief.vocabulary import pb


def find_new_conflicts(problems: Iterable[Note], earlier_problems: Iterable[Note]) -> list[Note]:
    """Return the ``problems`` about a rating that has several values, and had not before."""
    # The wording of an earlier problem changes with the prefixes and labels.
    earlier_ratings = set(_list_ratings(earlier_problems))
    return [problem for problem in problems if set(_list_ratings([problem])) - earlier_ratings]


def _list_ratings(problems: Iterable[Note]) -> list[tuple[str, str]]:
    """Return the node and the property name of each of ``problems`` that is a conflict."""
    return [
        (problem.nodes[0], problem.property_name)
        for problem in problems
        if problem.kind == "two-values" and len(problem.nodes) == 1 and problem.property_name
    ]


def make_conflict_error(conflicts: list[Note], *, is_replacing: bool) -> DataError:
    """Return the error that rejects a load for ``conflicts``."""
    advice = (
        "--replace cannot choose between these values: correct a file, or unload one."
        if is_replacing
        else "To let the new values take the place of the stored ones, load with --replace."
    )
    summary = replace(conflicts[0], message=f"Nothing was loaded. {advice}", nodes=())
    return DataError([*conflicts, summary])


def override_ratings(catalog: Catalog, conflicts: list[Note], file: StoredFile) -> list[Note]:
    """Remove the older values in ``conflicts``, and record them in ``file`` for ``unload``.

    Returns:
        A note for each removed value.
    """
    store, added_quads = catalog.store, set(catalog.added_quads)
    ratings = {(node, pb(name)) for node, name in _list_ratings(conflicts)}
    new_value_by_old_quad = {
        quad: o
        for s, p, o, _ in catalog.added_quads
        if (get_text(s), p) in ratings
        for quad in store.match((s, p, None, None))
        if quad not in added_quads
    }
    old_quads = list(new_value_by_old_quad)
    file.overridden += zip(
        old_quads, map(bool, catalog.count_contributions(old_quads)), strict=True
    )
    catalog.save_files([file])
    store.write_loaded(dict.fromkeys(old_quads, False), {})
    return [
        Note(
            "replaced-value",
            f"pb:{get_local_name(p)} of {get_local_name(s)} is {get_text(new_value)} in place of "
            f"{get_text(o)}.",
            (get_text(s),),
        )
        for (s, p, o, _), new_value in new_value_by_old_quad.items()
    ]


def restore_ratings(catalog: Catalog, deleted_files: Iterable[StoredFile]) -> None:
    """Restore the values that ``deleted_files`` displaced, unless a rating has another one."""
    store = catalog.store
    for file in deleted_files:
        for (s, p, o, g), was_contributed in file.overridden:
            is_withdrawn = was_contributed and not catalog.count_contributions([(s, p, o, g)])[0]
            if not (is_withdrawn or any(store.match((s, p, None, None)))):
                store.write_loaded({(s, p, o, g): True}, {})
