"""``prov-belief unload``."""

from collections.abc import Sequence

import click

from prov_belief.cli.commands.load import print_load_result
from prov_belief.cli.messages import notes_option
from prov_belief.cli.progress import show_progress
from prov_belief.display import format_count


@click.command("unload")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--store", metavar="DIR", required=True, help="The store on disk.")
@notes_option
def command(files: Sequence[str], store: str) -> None:
    """Remove from a store what loaded files gave it, and bring its beliefs up to date.

    A triple stays if another file or a direct write also gave it. FILE is matched by its path,
    else by its content, else by its name; it need not exist any more.

    \b
    Example:
      prov-belief unload week1.csv --store beliefs/
    """
    from prov_belief.stores import LiveStore
    from prov_belief.stores.loading import unload_documents

    with show_progress("unloading"), LiveStore.open(store) as live:
        result = unload_documents(live, files)
    print_load_result(f"Removed {format_count(result.quad_count, 'triple')} from {store}.", result)
