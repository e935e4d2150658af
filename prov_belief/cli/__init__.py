"""The ``prov-belief`` command. Each module in ``commands`` is one subcommand."""

import gc
import io
import sys

from prov_belief.cli.app import app

__all__ = ["main"]


def main() -> None:
    """Run the command line as the main program of this process."""
    # A run allocates millions of objects and frees few. Long-running commands re-enable the GC.
    gc.disable()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="prov-belief")
    finally:
        gc.freeze()  # Skips the full collection at interpreter exit.
