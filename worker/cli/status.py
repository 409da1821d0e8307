"""`status`: what the model has learned, and whether the stream is keeping up."""

import click

from worker.cli.options import json_option, with_settings
from worker.cli.output import describe_outcomes, print_json, print_table
from worker.settings import Settings


@click.command()
@json_option
@with_settings()
def status(as_json: bool, settings: Settings) -> None:
    """Show what the model has learned, and whether the stream is keeping up."""
    from expert_pool.storage.layout import Head
    from expert_pool.storage.snapshot import Snapshot, read_whole
    from worker.connections import Connections
    from worker.status import read_status

    with Connections(settings) as connections:
        stored = read_whole(connections.store, ()) if connections.has_store else Snapshot(Head())
        found = read_status(connections, stored.head)
    found.pool_digest = stored.to_model(settings.decision).pool.digest()
    if as_json:
        return print_json(found)
    rows = {
        "model": found.location,
        "documents learned": f"{found.documents_learned:,}",
        "outcomes": describe_outcomes(found.outcomes),
        "labels": f"{found.labels:,}",
        "warming up": found.warming_up,
        "pool": f"{found.phrases:,} phrases, {found.pool_bytes / 2**20:.1f} MB, digest {found.pool_digest}",
        "version": f"{found.model_version}{' (held by a rollback)' * found.pinned}",
        "held back": found.held_back and f"version {found.held_back}",
        "learner": found.learner or "not running",
        "trainer": found.trainer or "not running",
        "waiting to be learned": found.labeled_lag and f"{found.labeled_lag:,}",
        "waiting to be classified": found.unlabeled_lag and f"{found.unlabeled_lag:,}",
    }
    return print_table(("", ""), (row for row in rows.items() if row[1]), show_headings=False)
