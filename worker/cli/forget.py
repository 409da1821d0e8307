"""`forget` and `rebuild`: taking documents back out of a model."""

from datetime import datetime

import click
from click.core import ParameterSource

from expert_pool.errors import ExpertPoolError
from expert_pool.records import Forget, Outcome, Rebuild
from worker.cli.options import with_settings
from worker.cli.output import counted, note
from worker.cli.stored import change_model, existing
from worker.settings import Settings


def _parse_time(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    try:
        return None if text is None else datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError) as error:
        raise click.BadParameter("give a time such as 2026-03-01 or 2026-03-01T14:30+01:00") from error


@click.command()
@click.argument("ids", nargs=-1)
@click.option("--id", "more_ids", multiple=True, help="The same as an argument.")
@click.option("--source", metavar="NAME", help="Only documents from this source, or this spamd user.")
@click.option("--since", metavar="TIME", callback=_parse_time, help="Only those labelled from this time on.")
@click.option("--until", metavar="TIME", callback=_parse_time, help="Only those labelled before this time.")
@with_settings()
def forget(
    ids: tuple[str, ...],
    more_ids: tuple[str, ...],
    source: str | None,
    since: float | None,
    until: float | None,
    settings: Settings,
) -> None:
    """Remove stored documents, and retrain.

    A document must meet every condition given. Times are ISO 8601, and local unless they have an offset.
    What the documents taught the phrase pool stays in it until `rebuild`.
    """
    given_here = map(
        click.get_current_context().get_parameter_source, ("more_ids", "source", "since", "until")
    )
    if not ids and ParameterSource.COMMANDLINE not in given_here:  # A file's `source` is meant for `learn`.
        raise click.UsageError("say what to forget: ids, --source, --since or --until")
    instructions = [Forget(id, source, since, until) for id in ids + more_ids or [None]]
    delivery = change_model(settings, instructions)
    if not delivery.outcomes[Outcome.FORGOTTEN]:
        raise ExpertPoolError("no stored document matches")
    before, after = delivery.document_counts
    note(f"forgotten: the model had {counted(before, 'document')}, and now has {after:,}")
    note("`rebuild` removes the trace that stays in the phrase pool")
    if unknown := delivery.outcomes[Outcome.UNKNOWN_ID]:
        raise ExpertPoolError(f"{counted(unknown, 'id')} matched no stored document")


@click.command()
@with_settings()
def rebuild(settings: Settings) -> None:
    """Learn the phrase pool afresh from the training window.

    This removes every trace of forgotten documents from the pool, and also whatever it had learned from
    documents that have left the window.
    """
    with existing(settings):
        change_model(settings, [Rebuild()])
    note("rebuilt the phrase pool from the training window")
