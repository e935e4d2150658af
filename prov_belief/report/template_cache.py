"""Store compiled templates beside the package's own bytecode, which saves 0.2 s for each report."""

import sys
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

import jinja2
from jinja2.bccache import Bucket


class TemplateCache(jinja2.FileSystemBytecodeCache):
    """Uses the ``__pycache__`` of the module at ``module_path``, which configures the environment.

    An entry is stale after a change to its template, to that module or to Jinja's version.
    """

    def __init__(self, module_path: Path) -> None:
        super().__init__(str(Path(cache_from_source(module_path)).parent))
        self._configuration = jinja2.__version__ + module_path.read_text(encoding="utf-8")

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(self._configuration + source)

    def load_bytecode(self, bucket: Bucket) -> None:
        """Fill ``bucket``, or leave it empty if its file is unreadable or corrupt."""
        # Unpickling corrupt data can raise any exception.
        with suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        """Write ``bucket`` if the directory is writable, and Python writes bytecode too."""
        if not sys.dont_write_bytecode:
            with suppress(OSError):
                super().dump_bytecode(bucket)
