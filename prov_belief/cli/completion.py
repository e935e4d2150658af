"""Shell completion of file and directory names."""

import click
from click.shell_completion import CompletionItem
from click.types import StringParamType

_KIND_BY_METAVAR = dict.fromkeys(("FILE", "FILE...", "OLD NEW", "OUT", "RATINGS"), "file") | {
    "DIR": "dir"
}


class _PathText(StringParamType):
    """A path that is left to the command to check, since its messages say more than click's."""

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return [CompletionItem(incomplete, type=_KIND_BY_METAVAR[param.metavar or ""])]


def add_path_completion(command: click.Command) -> None:
    """Let the shell complete each text parameter of ``command`` whose metavar denotes a path."""
    for parameter in command.params:
        if parameter.type is click.STRING and parameter.metavar in _KIND_BY_METAVAR:
            parameter.type = _PathText()
