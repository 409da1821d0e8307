"""`forget` and `rebuild`: taking documents back out of a model."""

from contextlib import closing
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from expert_pool.errors import ExpertPoolError
from expert_pool.records import Forget, Outcome, Rebuild
from worker.cli.options import with_settings
from worker.cli.output import counted, note
from worker.cli.period import period_options
from worker.cli.stored import change_model, existing
from worker.settings import Settings

if TYPE_CHECKING:
    from expert_pool.storage.store import Store

_LEFT_IN_KAFKA = (
    "Kafka still holds the records. `purge` deletes the learned part of the labelled topic, and the other"
    " topics keep theirs until their retention ends"
)


@click.command()
@click.argument("ids", nargs=-1)
@click.option("--id", "more_ids", multiple=True, help="The same as an argument.")
@click.option("--source", metavar="NAME", help="Only documents from this source, or this spamd user.")
@period_options
@with_settings()
def forget(
    ids: tuple[str, ...],
    more_ids: tuple[str, ...],
    source: str | None,
    since: float | None,
    until: float | None,
    settings: Settings,
) -> None:
    """Remove stored documents, erase their text, and retrain.

    A document must meet every condition given. Times are ISO 8601, and local unless they have an offset.
    What the documents taught the phrase pool stays in it until `rebuild`.
    """
    given_here = map(
        click.get_current_context().get_parameter_source, ("more_ids", "source", "since", "until")
    )
    if not ids and ParameterSource.COMMANDLINE not in given_here:  # A file's `source` is meant for `learn`.
        raise click.UsageError("say what to forget: ids, --source, --since or --until")
    instructions = [Forget(id, source, since, until) for id in ids + more_ids or [None]]
    # A source or a period names no ids, and the topic may no longer hold the records that would.
    forgotten = set() if ids or more_ids else _stored_identities(settings)
    delivery = change_model(settings, instructions)
    forgotten -= _stored_identities(settings) if forgotten else set()
    has_forgotten = bool(delivery.outcomes[Outcome.FORGOTTEN])
    erased = _erase(settings, instructions, forgotten, has_forgotten)
    if not (has_forgotten or erased):
        raise ExpertPoolError("no stored document matches")
    if has_forgotten:
        before, after = delivery.document_counts
        note(f"forgotten: the model had {counted(before, 'document')}, and now has {after:,}")
        note("`rebuild` removes the trace that stays in the phrase pool")
    note(_LEFT_IN_KAFKA if settings.kafka else f"erased {counted(erased, 'record')} from the topics")
    if has_forgotten and (unknown := delivery.outcomes[Outcome.UNKNOWN_ID]):
        raise ExpertPoolError(f"{counted(unknown, 'id')} matched no stored document")


def _stored_identities(settings: Settings) -> set[bytes]:
    from worker.connections import Connections
    from worker.feedback.erasure import stored_identities

    with Connections(settings) as connections:
        return stored_identities(connections) if connections.has_store and not settings.kafka else set()


def _erase(settings: Settings, wanted: list[Forget], forgotten: set[bytes], has_forgotten: bool) -> int:
    """Remove the text from old versions and from the state folder, and return how many records held it."""
    from expert_pool.storage.sqlite_file import SqliteFile
    from producers.topics.sqlite_topics import SqliteTopics
    from worker.connections import Connections
    from worker.feedback.erasure import Erasure

    erased = 0
    with Connections(settings) as connections:
        if has_forgotten:
            _keep_only_newest_version(connections.store)
        if isinstance(topics := connections.topics, SqliteTopics):
            erasure = Erasure(connections, topics, wanted, forgotten)
            # An earlier `forget`, or one that was sent as a record, may have left this undone.
            if (erased := erasure.erase_labeled()) and not has_forgotten:
                _keep_only_newest_version(connections.store)
            erased += erasure.erase_the_rest()
    if not (settings.kafka and settings.redis):
        with closing(SqliteFile(settings.state_file, "")) as file:
            file.scrub()
    return erased


def _keep_only_newest_version(store: "Store") -> None:
    """The rules of older ones may spell a forgotten document's words, so even a rollback has to move on."""
    from expert_pool.storage import versions
    from expert_pool.storage.layout import read_root

    catalog = read_root(store)[1]
    if not catalog.entries:
        return
    revision, newest = max((entry.revision, entry.info.number) for entry in catalog.entries)
    if (live := catalog.find(catalog.live)) and live.revision < revision:
        versions.roll_back(store, newest)
        if not catalog.pinned:
            versions.release(store)
        note(f"version {newest} takes the place of version {catalog.live}, which may quote forgotten text")
    versions.drop_versions_before(store, revision)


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
