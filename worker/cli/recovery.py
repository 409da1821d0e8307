"""`reset` and `purge`: giving up a model, or the history from which it could be rebuilt."""

import tempfile
from pathlib import Path

import click

from expert_pool.errors import ExpertPoolError
from worker.cli.options import with_settings
from worker.cli.output import counted, note
from worker.cli.stored import existing
from worker.settings import Settings


@click.command()
@click.option("--replace", is_flag=True, help="Discard a model that is there already.")
@with_settings()
def reset(replace: bool, settings: Settings) -> None:
    """Begin an empty model, which learns only what is sent from now on.

    Stop the learner and trainer first. Running classifiers take up the empty model.
    """
    from expert_pool import Classifier
    from expert_pool.storage.archive import import_model
    from expert_pool.storage.lease import LEARNER, Lease
    from worker.connections import Connections
    from worker.identity.checks import ensure_labeled_topic
    from worker.roles.learning import Learner

    with Connections(settings) as connections, tempfile.TemporaryDirectory() as folder:
        ensure_labeled_topic(connections)
        Classifier().save(empty := Path(folder, "empty.model"))
        import_model(connections.store, empty, replace, settings.lease_seconds)
        with Lease(connections.store, LEARNER, settings.lease_seconds) as lease:
            if not lease.take():
                raise ExpertPoolError("a learner started during the reset: stop it, and reset again")
            Learner(connections, lease, "reset").close()
    note(f"{settings.location} is now empty")


@click.command()
@with_settings()
def purge(settings: Settings) -> None:
    """Delete the part of the labelled topic that has been learned.

    This removes the text of forgotten documents from Kafka. A lost model can then no longer be rebuilt from
    the topic, and older backups can no longer catch up with it, so `export` afterwards.
    """
    from expert_pool.storage.layout import read_root
    from worker.identity.checks import check_is_read
    from worker.positions import distance, learned_positions

    with existing(settings) as connections:
        topics, topic, head = connections.topics, connections.names.labeled, read_root(connections.store)[0]
        check_is_read(connections, head)
        learned = learned_positions(topics, topic, head.topic)
        count = distance(topics.starts(topic), learned)
        if count:
            topics.purge(topic, learned)
    note(f"deleted {counted(count, 'record')} from {topic}. Take a new backup with `export`")
