"""`phrases`: the sleeping experts that speak most strongly for each label."""

import click

from expert_pool.errors import ExpertPoolError
from worker.cli.options import json_option, with_settings
from worker.cli.output import print_json, print_table
from worker.cli.stored import existing
from worker.settings import Settings


@click.command()
@click.argument("labels", nargs=-1)
@click.option(
    "--limit", type=click.IntRange(1), default=10, show_default=True, help="Phrases for each label."
)
@json_option
@with_settings()
def phrases(labels: tuple[str, ...], limit: int, as_json: bool, settings: Settings) -> None:
    """Show the phrases that count most for some labels, or for all.

    The pool holds only hashes, so these are the phrases that the training window can spell out.
    """
    from expert_pool.storage.snapshot import read_whole

    with existing(settings) as connections:
        model = read_whole(connections.store, ["window"]).to_model(settings.decision)
    if unknown := set(labels) - set(model.labels):
        raise ExpertPoolError(f"there is no label {min(unknown)!r}; `labels` lists them")
    found = {label: model.top_phrases(label, limit) for label in labels or sorted(model.labels)}
    if as_json:
        print_json(found)
    else:
        rows = ((label, item.text, item.weight) for label, items in found.items() for item in items)
        print_table(("label", "phrase", "weight"), rows)
