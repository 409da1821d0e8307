"""What a model and its topics are doing, read without loading the model."""

from contextlib import suppress

from expert_pool.version_info import VersionInfo
from msgspec import Struct

from expert_pool.errors import UnavailableError
from expert_pool.settings import ModelSettings
from expert_pool.storage import layout
from expert_pool.storage.layout import Catalog, Head
from expert_pool.storage.lease import LEARNER, TRAINER
from worker.connections import Connections
from worker.positions import group_lag, learner_lag


class Status(Struct, kw_only=True):
    model: str
    location: str
    documents_learned: int
    outcomes: dict[str, int]
    labels: int
    warming_up: str | None
    phrases: int
    pool_bytes: int
    pool_digest: str | None = None  # Only the `status` command loads the pool to work it out.
    window_documents: int
    checkpoint_at: float | None
    settings: ModelSettings | None
    model_version: int
    version: VersionInfo | None
    pinned: bool
    held_back: int | None  # The newest version, if it was too poor to go live.
    learner: str | None = None  # The process that has the lease.
    trainer: str | None = None
    labeled_lag: int | None = None  # None if the topics cannot be reached, or are not the model's.
    unlabeled_lag: int | None = None


def read_status(connections: Connections, head: Head | None = None) -> Status:
    """`head`, if given, is the checkpoint to describe."""
    settings = connections.settings
    newest, catalog = layout.read_root(connections.store) if connections.has_store else (Head(), Catalog())
    head = head or newest
    summary, live = head.summary, catalog.find(catalog.live)
    status = Status(
        model=settings.model,
        location=settings.location,
        documents_learned=summary.documents_learned,
        outcomes=summary.outcomes,
        labels=summary.labels,
        warming_up=summary.warming_up if head.token else "nothing has been learned yet",
        phrases=summary.phrases,
        pool_bytes=summary.pool_bytes,
        window_documents=head.rows.get("window", 0),
        checkpoint_at=head.written_at or None,
        settings=head.settings,
        model_version=catalog.live or 0,
        version=live.info if live else None,
        pinned=catalog.pinned,
        held_back=next((entry.info.number for entry in catalog.entries[-1:] if entry.held_back), None),
    )
    if connections.has_store:
        status.learner, status.trainer = map(connections.store.holder, (LEARNER, TRAINER))
    if connections.has_topics:
        with suppress(UnavailableError):
            topics, names = connections.topics, connections.names
            if not head.topic.is_bound_elsewhere(topics.identity(names.labeled)):
                status.labeled_lag = learner_lag(topics, names.labeled, head.topic)
                status.unlabeled_lag = group_lag(topics, names.unlabeled, settings.classifier_group)
    return status
