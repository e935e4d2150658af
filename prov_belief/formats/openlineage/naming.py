"""Dataset and job names, and which spellings denote the same dataset."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from prov_belief.formats.mapping import format_scalar, get_object, list_values

JOB_PREFIX = "job:"
"""Starts the namespace of a placeholder for data that a job wrote to no named dataset."""
DBT_NAMESPACE = "dbt"
"""The namespace of the tables in dbt's artifacts, which do not identify the warehouse."""

_CANONICAL_SCHEMES = {
    "s3a": "s3",
    "s3n": "s3",
    "gcs": "gs",
    "abfs": "abfss",
    "wasb": "wasbs",
    "postgresql": "postgres",
    "sqlserver": "mssql",
}
_PATH_SCHEMES = frozenset({"s3", "gs", "abfss", "wasbs", "hdfs", "dbfs", "file"})
_CASE_INSENSITIVE_SCHEMES = frozenset(
    {"snowflake", "redshift", "oracle", "hive", "trino", "awsathena", "duckdb", "mssql", "teradata"}
)
_DEFAULT_PORTS = {
    "postgres": 5432,
    "mysql": 3306,
    "mssql": 1433,
    "oracle": 1521,
    "redshift": 5439,
    "kafka": 9092,
    "hdfs": 8020,
}


class ResourceName(NamedTuple):
    """The identity of a job or a dataset."""

    namespace: str
    name: str


def parse_name(description: object) -> ResourceName | None:
    """Return the namespace and name in the JSON object ``description``, if it has a name."""
    if not isinstance(description, dict) or not (name := format_scalar(description.get("name"))):
        return None
    return ResourceName(format_scalar(description.get("namespace")), name)


class DatasetIndex:
    """A union-find of dataset names. A dataset's key is the least normalized name of it."""

    def __init__(self) -> None:
        self._normalized_names: dict[ResourceName, ResourceName] = {}
        self._parents: dict[ResourceName, ResourceName] = {}

    def find_key(self, name: ResourceName) -> ResourceName:
        """Register ``name`` and return its key, which is final after the last merge."""
        if (key := self._normalized_names.get(name)) is None:
            key = self._normalized_names[name] = _normalize_name(name)
        while (parent := self._parents.get(key)) is not None:
            self._parents[key] = self._parents.get(parent, parent)
            key = parent
        return key

    def add_dataset(self, name: ResourceName, description: object) -> None:
        """Register ``name``, merged with the names in the ``symlinks`` of its ``description``."""
        self.find_key(name)
        if symlinks := get_object(description, "facets", "symlinks"):
            for alias in filter(None, map(parse_name, list_values(symlinks.get("identifiers")))):
                self._merge_names(name, alias)

    def merge_dbt_names(self) -> None:
        """Merge each table in ``DBT_NAMESPACE`` with the only other dataset of that name."""
        dbt_names = [name for name in self._normalized_names if name.namespace == DBT_NAMESPACE]
        keys_by_table = defaultdict(set)
        for name in self._normalized_names if dbt_names else ():
            if name.namespace != DBT_NAMESPACE:
                keys_by_table[name.name.casefold()].add(self.find_key(name))
        for name in dbt_names:
            if len(keys := keys_by_table[name.name.casefold()]) == 1:
                self._merge_names(name, min(keys))

    def _merge_names(self, *names: ResourceName) -> None:
        first, second = sorted(map(self.find_key, names))
        if first != second:
            self._parents[second] = first

    def group_names(self) -> dict[ResourceName, list[ResourceName]]:
        """Return the registered names by key."""
        names_by_key = defaultdict(list)
        for name in self._normalized_names:
            names_by_key[self.find_key(name)].append(name)
        return names_by_key

    def find_directories(self) -> dict[ResourceName, list[ResourceName]]:
        """Return, by key, the keys of the datasets whose paths contain that dataset's path."""
        paths = {path: name for name, path in self._normalized_names.items() if is_path(path)}
        directories: dict[ResourceName, list[ResourceName]] = defaultdict(list)
        for (namespace, path), name in sorted(paths.items()):
            key, ancestor = self.find_key(name), path
            while ancestor := ancestor.rpartition("/")[0]:
                directory = paths.get(ResourceName(namespace, ancestor))
                if directory and self.find_key(directory) not in (key, *directories[key]):
                    directories[key].append(self.find_key(directory))
        return directories


def is_path(name: ResourceName) -> bool:
    """Return whether ``name`` is in a file system or an object store."""
    return _parse_namespace(name.namespace)[0] in _PATH_SCHEMES


def _normalize_name(name: ResourceName) -> ResourceName:
    scheme, authority, prefix = _parse_namespace(name.namespace)
    if not scheme:
        return name
    if scheme not in _PATH_SCHEMES:
        table = name.name.casefold() if scheme in _CASE_INSENSITIVE_SCHEMES else name.name
        return ResourceName(f"{scheme}://{authority}/{prefix}", table)
    path = f"{prefix}/{name.name}"
    if ":/" in name.name and (uri := _parse_namespace(name.name))[0] == scheme:
        _, authority, path = uri
    segments = (segment for segment in path.split("/") if segment not in ("", "."))
    return ResourceName(f"{scheme}://{authority}", "/".join(segments))


@lru_cache(maxsize=1024)
def _parse_namespace(namespace: str) -> tuple[str, str, str]:
    """Return the normalized scheme, authority and path; three empty strings if it is no URI."""
    scheme, _, location = namespace.partition(":")
    scheme = _CANONICAL_SCHEMES.get(scheme.lower(), scheme.lower())
    if not location.startswith("//"):
        return (scheme, "", location) if scheme in ("file", "dbfs") else ("", "", "")
    authority, _, path = location[2:].partition("/")
    authority = authority.lower().removesuffix(f":{_DEFAULT_PORTS.get(scheme, '')}")
    is_local = (scheme, authority) == ("file", "localhost")
    return scheme, "" if is_local else authority, path.rstrip("/")
