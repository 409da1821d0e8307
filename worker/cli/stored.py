"""The stored model, for commands that read it or make one change to it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from expert_pool.errors import ExpertPoolError
from expert_pool.records import DeclareLabel, DefineLabel, Document, Record
from worker.cli.batching import batches
from worker.cli.findings import findings
from worker.cli.output import note
from worker.settings import Settings

if TYPE_CHECKING:
    from expert_pool.model import Model
    from expert_pool.storage.layout import Catalog
    from worker.cli.delivery import Delivery
    from worker.connections import Connections


@contextmanager
def existing(settings: Settings) -> Iterator["Connections"]:
    """Connections to a model that is there, so that a mistyped name is not taken for an empty model."""
    from worker.connections import Connections

    with Connections(settings) as connections:
        _check_exists(connections)
        yield connections


def _check_exists(connections: "Connections") -> None:
    from expert_pool.storage.layout import read_root

    if not (connections.has_store and read_root(connections.store)[0].token):
        location = connections.settings.location
        raise ExpertPoolError(f"there is no {location}: check the name, or `learn` some documents")


def load_model(settings: Settings) -> "Model":
    from expert_pool.storage.follower import Follower

    with existing(settings) as connections:
        return Follower(connections.store, settings.decision).model


def change_model(settings: Settings, records: Sequence[Record]) -> "Delivery":
    """Apply instructions, and bring the live rules and prototypes into line with them."""
    from worker.cli.delivery import Delivery
    from worker.connections import Connections

    with Connections(settings) as connections:
        # A model may begin with its labels, or as records that wait on its topic.
        is_sent_to = connections.has_topics and connections.topics.identity(connections.names.labeled)
        if not (is_sent_to or isinstance(records[0], DeclareLabel | DefineLabel)):
            _check_exists(connections)
        with Delivery(connections) as delivery:
            for batch in batches(records):
                delivery.send(batch)
        retrain_after(delivery)
    return delivery


def retrain_after(delivery: "Delivery", unlabeled: Sequence[Document] = ()) -> None:
    from worker.roles.trainer import retrain_if_stale

    if catalog := retrain_if_stale(delivery.store, unlabeled):
        note_newest(catalog)


def note_newest(catalog: "Catalog") -> None:
    from expert_pool.storage.versions import describe_newest

    note(describe_newest(catalog))
    for finding in findings(catalog.entries[-1].info):
        note(finding)
