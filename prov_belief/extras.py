"""Check for the optional dependencies of a feature."""

import sys
from importlib.util import find_spec

from prov_belief.errors import UsageError


def require_extra(extra: str, *modules: str) -> None:
    """Raise UsageError, naming the ``extra`` to install, if one of ``modules`` is missing."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise UsageError(
            f"This needs {' and '.join(missing)}, from the extra '{extra}': "
            f"pip install 'prov-belief[{extra}]'"
        )


def require_pgmpy(feature: str) -> None:
    """Raise UsageError if pgmpy, which ``feature`` needs, is missing."""
    if find_spec("pgmpy") is None:
        raise UsageError(
            f"{feature} needs pgmpy, which is not installed: pgmpy 1.1 supports Python up to 3.14, "
            f"and this is {sys.version_info.major}.{sys.version_info.minor}. Install prov-belief "
            "on Python 3.14 to use it. The native engine, and XMLBIF and BIF files, need no pgmpy."
        )
