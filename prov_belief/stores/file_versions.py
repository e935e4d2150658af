"""Finds the loaded files that a path refers to or that a new version supersedes."""

import os
from contextlib import suppress
from pathlib import Path, PurePath

from prov_belief.errors import ReadError, UsageError
from prov_belief.formats import Limits
from prov_belief.formats.inputs import InputFile, load_input
from prov_belief.formats.local_iris import compute_digest
from prov_belief.formats.packages import CRATE_DESCRIPTORS
from prov_belief.stores.catalog import Catalog, StoredFile
from prov_belief.stores.derivation import add_prefixes


def find_superseded_files(
    catalog: Catalog, record: StoredFile, source: InputFile, replace: bool
) -> list[StoredFile]:
    """Return the earlier versions of ``record`` that it replaces, or that it only appends to."""
    versions = list(filter(record.has_same_path, catalog.files.values()))
    if not replace:
        return [
            version
            for version in versions
            if version.kind in ("event-log", "table")
            and version.graph == record.graph
            and version.key != record.key
            and source.data.startswith(catalog.read_data(version).rstrip(b"\r\n"))
        ]
    has_moved_namesake = any(
        other.name == record.name
        and other.digest != record.digest
        and not other.is_stream
        and other.location
        and not os.path.lexists(other.location)
        for other in catalog.files.values()
    )
    if has_moved_namesake and not versions:
        raise UsageError(
            f"The store has a {record.name} from a path that no longer exists, so it is unclear "
            f"whether {source.path} replaces it. If so, run `unload {record.name}` first; "
            "then load without --replace."
        )
    return versions


def find_loaded_files(catalog: Catalog, path: str) -> list[StoredFile]:
    """Return all versions of the file that matches ``path``: by path, by content, or by name."""
    location, digest = os.path.abspath(path), ""  # noqa: PTH100 (keeps symlinks, like the reader)
    with suppress(ReadError):
        source = load_input(path, Limits())
        location, digest = source.location or location, compute_digest(source.data)
    target = catalog.make_record(location, PurePath(location).name, digest)
    files = list(catalog.files.values())
    crate_locations = [str(Path(location, name)) for name in CRATE_DESCRIPTORS]
    matches = (
        list(filter(target.has_same_path, files))
        # An RO-Crate is recorded under the path of its metadata file.
        or [file for file in files if file.location in crate_locations]
        or [file for file in files if file.digest == digest]
        or [file for file in files if file.name == path]
    )
    if not matches:
        names = ", ".join(sorted({file.name for file in files})) or "none"
        raise UsageError(f"No loaded file matches {path}. The loaded files are: {names}.")
    if len({file.digest for file in matches}) > 1 and not all(
        map(matches[0].has_same_path, matches)
    ):
        raise UsageError(f"Several loaded files are called {path}. Give the path of one.")
    return matches


def remove_files(catalog: Catalog, files: list[StoredFile]) -> None:
    """Delete ``files``, and unbind the prefixes that their loads added."""
    if not files:
        return
    store = catalog.store
    catalog.delete_files(files)
    unbound = {item for file in files for item in file.bound_prefixes.items()}
    unbound -= {item for file in catalog.files.values() for item in file.bound_prefixes.items()}
    store.prefixes = dict(item for item in store.prefixes.items() if item not in unbound)
    # A remaining file that declares one of these takes it over.
    for file in list(catalog.files.values()):
        if shared := unbound.intersection(file.prefixes.items()):
            add_prefixes(store, dict(shared))
            file.bound_prefixes = file.bound_prefixes | dict(shared)
            catalog.save_files([file])
