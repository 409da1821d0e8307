"""`export` and `import`: a whole model as one file."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from worker.cli.options import with_settings
from worker.cli.output import counted, note
from worker.cli.stored import existing
from worker.settings import Settings


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@with_settings()
def export(file: Path, settings: Settings) -> None:
    """Write the whole model, training text included, to one file."""
    from expert_pool.storage.archive import export_model

    with _cleaning_up_on_sigterm(), existing(settings) as connections:
        head = export_model(connections.store, file)
    note(f"exported {settings.location}: {counted(head.summary.documents_learned, 'document')} learned")


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--replace", is_flag=True, help="Overwrite a model that is there already.")
@with_settings()
def import_(file: Path, replace: bool, settings: Settings) -> None:
    """Store a model that `export` wrote, embedded or in Redis."""
    from expert_pool.storage.archive import import_model
    from worker.connections import Connections
    from worker.identity.binding import register_import

    with _cleaning_up_on_sigterm(), Connections(settings) as connections:
        head = import_model(connections.store, file, replace, settings.lease_seconds)
        register_import(connections, head.topic)
    note(f"imported {settings.location}: {counted(head.summary.documents_learned, 'document')} learned")


@contextmanager
def _cleaning_up_on_sigterm() -> Iterator[None]:
    """Ending by an exception, as Ctrl-C does, removes what is half written."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
