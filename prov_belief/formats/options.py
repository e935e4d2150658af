"""Options and limits for reading."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Limits:
    """The limits on one input file.

    Attributes:
        depth: Levels of nesting, in JSON, XML and Turtle.
        size: Bytes, once gzip and XML entities are expanded.
    """

    depth: int = 200
    size: int = 2**30


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """The options of ``read``.

    Attributes:
        format: A name in ``FORMATS``, which overrides extension and content. Among several
            files, one whose extension and content agree on another syntax is read as that.
        limits: The limits on each file.
        contexts: The file that holds each remote JSON-LD context, by its URL.
        close_lists: Whether the answers that a table reports to a question are all there are.
        allow_unresolved: Whether a table or dbt results may name nodes that no file defines yet.
        graph_facts: Whether the triples in each named graph that has provenance are facts.
    """

    format: str | None = None
    limits: Limits = Limits()
    contexts: Mapping[str, Path] = field(default_factory=dict)
    close_lists: bool = False
    allow_unresolved: bool = False
    graph_facts: bool = False
