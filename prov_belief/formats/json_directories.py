"""Directories of JSON files that are read as one: dbt's ``target``, and one file per event."""

from collections.abc import Iterable
from pathlib import Path

from prov_belief.errors import ReadError
from prov_belief.formats import content
from prov_belief.formats.catalogue import find_format_by_extension
from prov_belief.formats.options import Limits
from prov_belief.formats.source import Source

DBT_ARTIFACTS = ("manifest.json", "run_results.json", "sources.json", "freshness.json")


def list_json_members(directory: Path) -> list[str]:
    """Return the relative paths of the dbt artifacts or OpenLineage events in ``directory``.

    The list is empty for any other directory, and for one that mixes events with other input.
    """
    try:
        prefix = "target/" if (directory / "dbt_project.yml").is_file() else ""
        artifacts = [prefix + name for name in DBT_ARTIFACTS]
        artifacts = [name for name in artifacts if (directory / name).is_file()]
        if artifacts and _has_key(directory / artifacts[0], "dbt_schema_version"):
            return artifacts
        paths = [
            path
            for path in sorted(directory.iterdir())
            if not path.name.startswith(".") and (path.is_dir() or find_format_by_extension(path))
        ]
        is_json = all(
            path.is_file()
            and (format := find_format_by_extension(path))
            and format.syntax == "json"
            for path in paths
        )
        # A file is empty while the transport creates it.
        paths = [path for path in paths if is_json and path.stat().st_size]
        is_log = all(_has_key(path, "eventTime") for path in paths)
        return [path.name for path in paths] if is_log else []
    except OSError, ReadError:
        return []


def join_json_members(
    members: Iterable[tuple[str, bytes]], source: Source, limits: Limits
) -> bytes:
    """Concatenate ``members``, pairs of a name and its content, as a sequence of JSON values.

    Raises:
        ReadError: A member is empty or not valid JSON, or all together exceed ``limits.size``.
    """
    texts, size = [], 0
    for name, data in members:
        member = Source(str(Path(source.name, name)), "")
        texts.append(content.as_utf8(data, member).rstrip())
        content.check_size(size := size + len(texts[-1]), source, limits)
        if not content.parse_json(texts[-1], member, limits):
            raise member.error("this file is empty")
    return b"\n".join(texts)


def _has_key(path: Path, key: str) -> bool:
    source = Source(path.name, "")
    with path.open("rb") as stream:
        data = content.read_bytes(stream, source, Limits())
    return f'"{key}"'.encode() in content.as_utf8(data, source)
