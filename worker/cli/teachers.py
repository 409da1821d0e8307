"""`teachers` and `undo`: who gave the labels, and taking one teacher's back."""

import click

from expert_pool.errors import ExpertPoolError
from expert_pool.records import Outcome, Undo
from worker.cli.options import json_option, with_settings
from worker.cli.output import counted, local_time, note, print_json, print_table
from worker.cli.period import period_options
from worker.cli.stored import change_model, existing
from worker.settings import Settings


@click.command()
@json_option
@with_settings()
def teachers(as_json: bool, settings: Settings) -> None:
    """List who gave how many labels, and how many of those are disputed.

    A label is disputed while the model or other teachers contradict it, and then counts only for its teacher.
    """
    from expert_pool.storage.snapshot import read_without_pool

    with existing(settings) as connections:
        found = read_without_pool(connections.store, ["window", "ledger"]).teachers()
    found.sort(key=lambda teacher: (-teacher.disputed, -teacher.labels, teacher.name))
    if as_json:
        return print_json(found)
    return print_table(
        ("teacher", "labels", "disputed", "last taught"),
        ((one.name or '""', one.labels, one.disputed, local_time(one.last_at)) for one in found),
    )


@click.command()
@click.option("--teacher", required=True, metavar="NAME", help="Whose labels, as `teachers` lists them.")
@period_options
@with_settings()
def undo(teacher: str, since: float | None, until: float | None, settings: Settings) -> None:
    """Take back a teacher's labels, restore those that they replaced, and retrain.

    Times are ISO 8601, and local unless they have an offset. With neither, all of the teacher's labels go.
    """
    delivery = change_model(settings, [Undo(teacher, since, until)])
    if not delivery.outcomes[Outcome.APPLIED]:
        period = "" if since is None and until is None else " in that period"
        raise ExpertPoolError(
            f"no stored label is from {teacher!r}{period}; `teachers` lists who taught, and when"
        )
    before, after = delivery.document_counts
    note(f"undone: the model had {counted(before, 'document')}, and now has {after:,}")
