"""The table of commands, and the one place where exceptions become exit statuses."""

from importlib import import_module
from typing import Any

import click

from prov_belief.cli.completion import add_path_completion
from prov_belief.cli.messages import ExitStatus, report_and_exit, show_error
from prov_belief.cli.repeated_options import reject_repeated_options
from prov_belief.errors import DataError, ProvBeliefError, UsageError
from prov_belief.version import __version__

# Each names a module in ``commands`` that defines ``command``. Help lists them in this order.
COMMANDS = (
    "assess",
    "diagnose",
    "facts",
    "query",
    "check",
    "learn",
    "evaluate",
    "explain",
    "timeline",
    "what-matters",
    "what-if",
    "impact",
    "hypotheses",
    "decide",
    "report",
    "network",
    "load",
    "unload",
    "serve",
    "export",
    "diff",
    "examples",
)


class _LazyCommandGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"prov_belief.cli.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        add_path_completion(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            name, command, arguments = super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:  # click suggests only the commands that it has loaded.
            raise click.NoSuchCommand(args[0], possibilities=COMMANDS, ctx=ctx) from error
        if command is not None and not ctx.resilient_parsing:
            reject_repeated_options(command, arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DataError as error:
            report_and_exit(error.problems)
            ctx.exit(ExitStatus.DATA_ERROR)
        except ProvBeliefError as error:
            show_error(str(error))
            ctx.exit(
                ExitStatus.USAGE_ERROR if isinstance(error, UsageError) else ExitStatus.DATA_ERROR
            )
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(ExitStatus.INTERRUPTED)


@click.group(cls=_LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(prog)s %(version)s")
def app() -> None:
    """How far to believe a claim or a file, given where it came from.

    Reads W3C PROV, OPM, RDF annotations, pipeline logs and spreadsheets, all as one graph.
    Results go to standard output, notes to standard error.

    \b
    Exit status:
      0  done
      1  an error in the data, even if the rest was answered
      2  a usage error
      3  a requirement was not met
    """
