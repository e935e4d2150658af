"""An rdflib in-memory store that is filled when its triples are first used.

Inserting a triple into rdflib costs far more than assessing it, and many callers never look at
the graph that ``load`` returns.
"""

from collections.abc import Callable
from threading import RLock
from typing import Any

from rdflib import Dataset
from rdflib.plugins.stores.memory import Memory

from prov_belief.formats.graphs import add_quads, bind_prefixes
from prov_belief.quads import Quads
from prov_belief.vocabulary import PREFIXES

_FILL_LOCK = RLock()


def _fill_first(name: str) -> Any:
    def call_method(self: LazyMemory, *arguments: Any, **options: Any) -> Any:
        LazyMemory.fill(self)
        return getattr(Memory, name)(self, *arguments, **options)

    return call_method


class LazyMemory(Memory):
    """Holds quads until a method needs triples; then it becomes a plain ``Memory``.

    Attributes:
        quads: The content, which must not be changed.
        write_results: Adds the results of the latest assessment of ``quads``.
    """

    quads: Quads
    write_results: Callable[[], None] | None = None
    _is_filling = False

    add, remove, triples = map(_fill_first, ("add", "remove", "triples"))
    contexts, add_graph, remove_graph = map(_fill_first, ("contexts", "add_graph", "remove_graph"))
    __len__, __reduce_ex__ = map(_fill_first, ("__len__", "__reduce_ex__"))

    def fill(self) -> None:
        with _FILL_LOCK:
            if not isinstance(self, LazyMemory) or self._is_filling:
                return
            self._is_filling = True
            try:
                add_quads(Dataset(self).default_graph, self.quads)
                if self.write_results:
                    self.write_results()
            finally:  # After an interrupt, the next call starts again.
                del self._is_filling
            self.write_results = None
            del self.quads
            self.__class__ = Memory  # type: ignore[assignment]


def create_lazy_dataset(quads: Quads) -> Dataset:
    """Return a Dataset of ``quads`` whose default graph is the union of all graphs."""
    dataset = Dataset(store := Memory(), default_union=True)
    bind_prefixes(dataset.default_graph, quads)
    dataset.bind("pb", PREFIXES["pb"], override=False)
    store.__class__ = LazyMemory
    vars(store)["quads"] = quads
    return dataset
