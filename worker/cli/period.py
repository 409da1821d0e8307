"""The options that select labels by when they were given."""

from datetime import datetime

import click

from worker.cli.options import Command


def _parse_time(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError) as error:
        raise click.BadParameter("give a time such as 2026-03-01 or 2026-03-01T14:30+01:00") from error


def period_options(command: Command) -> Command:
    """Adds --since and --until, which the command gets as Unix times."""
    for flag, when in (("--until", "before this time"), ("--since", "from this time on")):
        click.option(flag, metavar="TIME", callback=_parse_time, help=f"Only those labelled {when}.")(command)
    return command
