"""Makes ``Graph.parse`` one transaction on a ProvBelief store, through rdflib's plugin registry.

A parser reaches a store as separate additions, with no signal for its end or its failure. So each
parser is registered again as a subclass, which only delegates for a graph on any other store.
"""

import inspect
from contextlib import nullcontext
from typing import Any, cast

from rdflib import Graph, plugin
from rdflib.parser import InputSource, Parser

_CLASS_PREFIX = "AtomicParser"
_original_plugins: list[plugin.Plugin[Parser]] = []


def register_atomic_parsers() -> None:
    """Wrap each registered parser that is not wrapped yet. No parser is imported."""
    for original in list(plugin.plugins(kind=Parser)):
        if getattr(original, "module_path", None) != __name__:
            _original_plugins.append(original)
            class_name = f"{_CLASS_PREFIX}{_original_plugins.index(original)}"
            plugin.register(original.name, Parser, __name__, class_name)


def __getattr__(name: str) -> type[Parser]:
    """Build the class ``name`` when rdflib first asks for it."""
    if not name.startswith(_CLASS_PREFIX):
        raise AttributeError(name)
    base: Any = _original_plugins[int(name.removeprefix(_CLASS_PREFIX))].getClass()

    def parse(self: Any, source: InputSource, sink: Graph, *arguments: Any, **options: Any) -> Any:
        begin_parse = getattr(getattr(sink, "store", None), "begin_parse", nullcontext)
        with begin_parse(sink):
            return super(wrapper, self).parse(source, sink, *arguments, **options)

    is_class_method = inspect.ismethod(base.parse)
    members = {"parse": classmethod(parse) if is_class_method else parse, "__doc__": base.__doc__}
    wrapper: Any = type(base.__name__, (base,), members)
    return cast(type[Parser], wrapper)
