"""Prepare JSON-LD for Oxigraph. Remote contexts come from local files and are never fetched."""

import json
from typing import Any

from prov_belief.formats.content import as_list, as_utf8, parse_json, read_bytes
from prov_belief.formats.options import ReadOptions
from prov_belief.formats.source import Source, quote_excerpt

_KEYWORDS = frozenset(
    {"@base", "@container", "@context", "@direction", "@graph", "@id", "@import", "@included"}
    | {"@index", "@language", "@list", "@nest", "@none", "@prefix", "@propagate", "@protected"}
    | {"@reverse", "@set", "@type", "@value", "@version", "@vocab"}
)


def prepare_jsonld(document: Any, source: Source, options: ReadOptions) -> bytes:
    """Serialize ``document`` with its contexts inlined."""
    return json.dumps(_ContextInliner(source, options).inline_value(document)).encode()


class _ContextInliner:
    """Replace each reference to a remote context with the content of its local file."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._source = source
        self._options = options
        self._url_stack: list[str] = []
        self._contexts_by_url: dict[str, list[Any]] = {}

    def inline_value(self, value: Any) -> Any:
        """Return a copy of the JSON ``value`` with every context in it inlined."""
        if isinstance(value, list):
            return [self.inline_value(item) for item in value]
        if not isinstance(value, dict) or "@value" in value:
            return value
        for key in value:
            if key.startswith("@") and key not in _KEYWORDS:
                self._source.is_lossy = True
                self._source.record_repair(
                    "undefined-key", "left out the unknown JSON-LD keyword", key
                )
        return {
            key: self._inline_contexts(member) if key == "@context" else self.inline_value(member)
            for key, member in value.items()
        }

    def _inline_contexts(self, contexts: Any) -> list[Any]:
        inlined_contexts: list[Any] = []
        for context in as_list(contexts):
            if isinstance(context, str):
                inlined_contexts += self._load_contexts(context)
            elif isinstance(context, dict) and isinstance(context.get("@import"), str):
                merged_context: dict[str, Any] = {}
                for part in [*self._load_contexts(context["@import"]), self.inline_value(context)]:
                    merged_context |= part if isinstance(part, dict) else {}
                del merged_context["@import"]
                inlined_contexts.append(merged_context)
            else:
                inlined_contexts.append(self.inline_value(context))
        return inlined_contexts

    def _load_contexts(self, url: str) -> list[Any]:
        if url in self._url_stack:
            raise self._source.error(f"the JSON-LD context {quote_excerpt(url)} includes itself")
        if url not in self._contexts_by_url:
            self._url_stack.append(url)
            self._contexts_by_url[url] = self._inline_contexts(self._read_context_file(url))
            self._url_stack.pop()
        return self._contexts_by_url[url]

    def _read_context_file(self, url: str) -> Any:
        path = self._options.contexts.get(url)
        if path is None:
            raise self._source.error(
                f"needs the JSON-LD context {quote_excerpt(url)}, and nothing is fetched. "
                "Save it to a file, and give that with --context URL=FILE "
                "(in Python, contexts={URL: FILE})"
            )
        file, limits = Source(str(path), self._source.base), self._options.limits
        try:
            with open(path, "rb") as stream:  # noqa: PTH123 (callers pass strings too)
                values = parse_json(as_utf8(read_bytes(stream, file, limits), file), file, limits)
        except OSError as error:
            raise file.error(error.strerror or str(error)) from error
        if len(values) != 1 or not isinstance(values[0], dict):
            raise file.error("a JSON-LD context must be one JSON object")
        return values[0].get("@context", values[0])
