"""`retrain`, `versions` and `rollback`: the published rules and prototypes."""

from typing import TYPE_CHECKING

import click
import msgspec

from worker.cli.findings import findings
from worker.cli.options import json_option, with_settings
from worker.cli.output import local_time, note, print_json, print_table
from worker.cli.stored import existing, note_newest
from worker.settings import Settings
from worker.terminal import printable

if TYPE_CHECKING:
    from expert_pool.storage.layout import Catalog, Entry


@click.command()
@with_settings()
def retrain(settings: Settings) -> None:
    """Train and publish rules and prototypes now."""
    from worker.roles import trainer

    with existing(settings) as connections:
        note_newest(trainer.retrain(connections.store))


@click.command()
@json_option
@with_settings()
def versions(as_json: bool, settings: Settings) -> None:
    """List the versions that are kept."""
    from expert_pool.storage.layout import read_root

    with existing(settings) as connections:
        catalog = read_root(connections.store)[1]
    listed = [(entry.info, _standing(entry, catalog)) for entry in catalog.entries]
    if as_json:
        return print_json([msgspec.to_builtins(info) | {"status": standing} for info, standing in listed])
    print_table(
        ("version", "trained", "documents", "labels", "rules", "held-out F1", "status"),
        (
            (
                info.number,
                local_time(info.trained_at),
                info.documents,
                info.labels,
                info.rules,
                info.heldout_f1,
                status,
            )
            for info, status in listed
        ),
    )
    for info, _ in listed:
        for finding in findings(info):
            click.echo(printable(f"Version {info.number}: {finding}"))
    return None


@click.command()
@click.argument("version", type=int, required=False)
@click.option("--release", is_flag=True, help="End the rollback, so that new versions go live again.")
@with_settings()
def rollback(version: int | None, release: bool, settings: Settings) -> None:
    """Go back to an earlier version, and stay there until released.

    By default, to the one before. The phrase pool is not part of a version, and goes on learning.
    """
    from expert_pool.storage import versions

    if release and version is not None:
        raise click.UsageError("give a version or --release, not both")
    with existing(settings) as connections:
        catalog = (
            versions.release(connections.store) if release else versions.roll_back(connections.store, version)
        )
    holding = ", and stays so until `rollback --release`" * catalog.pinned
    note(f"version {catalog.live} is live{holding}" if catalog.live else "no version has been trained yet")


def _standing(entry: "Entry", catalog: "Catalog") -> str:
    if entry.info.number == catalog.live:
        return "pinned" if catalog.pinned else "live"
    return "held back" if entry.held_back else "kept"
