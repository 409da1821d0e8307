"""What a model and its topics are doing, read without loading the model."""

from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct

from expert_pool.errors import UnavailableError
from expert_pool.settings import ModelSettings
from expert_pool.storage import layout
from expert_pool.storage.layout import Catalog, Head
from expert_pool.storage.lease import LEARNER, TRAINER
from expert_pool.storage.versions import changes_untrained
from expert_pool.version_info import VersionInfo
from worker.connections import Connections
from worker.identity import registry
from worker.monitoring.quality import Quality, QualityRecord
from worker.monitoring.tagging import Tagging, TaggingRecord
from worker.positions import group_lag, learner_lag


class Status(Struct, kw_only=True):
    model: str
    location: str
    documents_learned: int
    outcomes: dict[str, int]
    labels: int
    warming_up: str | None
    dissenters: dict[str, int]  # Teachers who lately disagree with the rest, and their disputed labels.
    phrases: int
    pool_bytes: int
    pool_digest: str | None = None  # Only `status --json` loads the pool to work it out.
    window_documents: int
    checkpoint_at: float | None
    settings: ModelSettings | None
    model_version: int
    version: VersionInfo | None
    newest_version: VersionInfo | None
    untrained_changes: int
    pinned: bool
    held_back: int | None  # The newest version, if it was too poor to go live.
    rebuilding: bool  # The store was lost, and the learner is reading the labelled topic again.
    vanished: bool = False  # The topics know of a model that the store does not hold.
    quality: Quality | None = None
    tagging: Tagging | None = None
    learner: str | None = None  # The process that has the lease.
    trainer: str | None = None
    labeled_lag: int | None = None  # None if the topics cannot be reached, or are not the model's.
    unlabeled_lag: int | None = None


class Backlog(NamedTuple):
    waiting: int
    appended: int


def read_status(connections: Connections, head: Head | None = None) -> Status:
    """`head`, if given, is the checkpoint to describe."""
    head, status = read_model_status(connections, head)
    with suppress(UnavailableError):
        status.vanished = not head.token and connections.has_topics and bool(registry.newest(connections))
        if backlogs := read_backlogs(connections, head):
            status.labeled_lag = backlogs["labeled"].waiting
            status.unlabeled_lag = backlogs["unlabeled"].waiting
    return status


def read_model_status(connections: Connections, head: Head | None = None) -> tuple[Head, Status]:
    """All that the store can tell, which leaves out the lags."""
    settings = connections.settings
    latest, catalog = layout.read_root(connections.store) if connections.has_store else (Head(), Catalog())
    head = head or latest
    summary, live = head.summary, catalog.find(catalog.live)
    newest = catalog.entries[-1] if catalog.entries else None
    status = Status(
        model=settings.model,
        location=settings.location,
        documents_learned=summary.documents_learned,
        outcomes=summary.outcomes,
        labels=summary.labels,
        warming_up=summary.warming_up if head.token else "nothing has been learned yet",
        dissenters=summary.dissenters,
        phrases=summary.phrases,
        pool_bytes=summary.pool_bytes,
        window_documents=head.rows.get("window", 0),
        checkpoint_at=head.written_at or None,
        settings=head.settings,
        model_version=catalog.live or 0,
        version=live.info if live else None,
        newest_version=newest.info if newest else None,
        untrained_changes=max(changes_untrained(head, catalog), 0),
        pinned=catalog.pinned,
        held_back=newest.info.number if newest and newest.held_back else None,
        rebuilding=head.topic.rebuilding,
    )
    if connections.has_store:
        status.learner, status.trainer = map(connections.store.holder, (LEARNER, TRAINER))
        status.quality = QualityRecord.read(connections.store).summary()
        status.tagging = TaggingRecord.read(connections.store).summary()
    return head, status


def read_backlogs(connections: Connections, head: Head | None) -> dict[str, Backlog]:
    """Nothing if the topics are not the model's. Only `head` knows how much has been learned."""
    if not connections.has_topics:
        return {}
    topics, names = connections.topics, connections.names
    if head and head.topic.is_bound_elsewhere(topics.identity(names.labeled)):
        return {}
    lags = {
        "unlabeled": group_lag(
            topics, names.unlabeled, connections.settings.classifier_group, uncommitted=True
        )
    }
    if head:
        lags["labeled"] = learner_lag(topics, names.labeled, head.topic, uncommitted=True)
    return {
        name: Backlog(lag, sum(topics.ends(getattr(names, name), uncommitted=True).values()))
        for name, lag in lags.items()
    }
