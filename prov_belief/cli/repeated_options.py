"""Reject several values for a single-value option, of which click would silently keep the last."""

from copy import copy

import click


def reject_repeated_options(command: click.Command, arguments: list[str]) -> None:
    """Raise a usage error if ``arguments`` gives a single-value option different values."""
    collector = copy(command)
    collector.params = list(map(copy, command.params))
    options = [
        option
        for option in collector.params
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag)
    ]
    for option in options:
        option.multiple = True
    # Other errors in the arguments are left to the real parse.
    context = click.Context(command, click.get_current_context(silent=True), resilient_parsing=True)
    values_by_name, _, _ = collector.make_parser(context).parse_args(list(arguments))
    for option in options:
        if (count := len(set(values_by_name.get(option.name or "", ())))) > 1:
            raise click.UsageError(
                f"{' / '.join(option.opts)} takes one value, but was given {count} different ones."
            )
