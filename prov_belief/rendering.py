"""Let results render in notebooks without importing the report layer."""

from collections.abc import Callable
from typing import ClassVar


class HtmlRenderable:
    """A result that Jupyter renders as HTML."""

    __slots__ = ()

    renderer: ClassVar[Callable[[HtmlRenderable], str]]
    """Set by the package's ``__init__``, which may import any layer."""

    def _repr_html_(self) -> str:
        return HtmlRenderable.renderer(self)
