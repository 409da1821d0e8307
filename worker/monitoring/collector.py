"""One scrape: what this process has counted, how it stands, and how its model stands."""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Protocol

from prometheus_client import Metric

from expert_pool.storage.follower import Follower
from expert_pool.storage.layout import Head
from worker.connections import Connections
from worker.monitoring import catalogue
from worker.monitoring.health import health
from worker.monitoring.probe import Probe
from worker.monitoring.quality import Quality
from worker.monitoring.status import Backlog, Status, read_backlogs, read_model_status
from worker.monitoring.tagging import Tagging


class LiveModel(Protocol):
    """What a scrape reads from this process's copy of the model."""

    follower: Follower

    @property
    def seconds_since_caught_up(self) -> float: ...


class Collector:
    def __init__(self, connections: Connections, service: Callable[[], LiveModel | None]) -> None:
        """`service` gives this process's copy of the model, once it has one."""
        _ = connections.store, connections.topics  # Opened before threads can race to do it.
        self._settings = connections.settings
        self._service = service
        self._head: Head | None = None
        self._store = Probe(lambda: read_model_status(connections))
        self._topics = Probe(lambda: read_backlogs(connections, self._head))

    def collect(self) -> Iterator[Metric]:
        model = {"model": self._settings.model}
        for metric in chain(catalogue.EVENTS.collect(), self._readings()):
            metric.samples = [sample._replace(labels=sample.labels | model) for sample in metric.samples]
            yield metric

    def _readings(self) -> Iterator[Metric]:
        head, status = self._store.latest() or (None, None)
        # In an outage of the store nothing is learned, so lag is rightly counted from its last answer.
        self._head = head or self._head
        backlogs = self._topics.latest()
        yield catalogue.REACHABLE.reading({("store",): bool(status), ("topics",): backlogs is not None})
        yield from _of_health(self._settings.stall_seconds)
        yield from _of_backlogs(backlogs or {})
        if service := self._service():
            yield from _of_follower(service, head)
        if status:
            yield from _of_model(status)
            yield from _of_versions(status)
            yield from _of_quality(status.quality)
            yield from _of_tagging(status.tagging)


def _of_health(stall_seconds: float) -> Iterator[Metric]:
    yield catalogue.READY.reading(not health.why_not_ready(stall_seconds))
    stalls = health.stalls(stall_seconds)
    yield catalogue.STALLED.reading({(loop,): bool(stall) for loop, stall in stalls.items()})


def _of_backlogs(backlogs: Mapping[str, Backlog]) -> Iterator[Metric]:
    yield catalogue.LAG.reading({(topic,): backlog.waiting for topic, backlog in backlogs.items()})
    yield catalogue.APPENDED.reading({(topic,): backlog.appended for topic, backlog in backlogs.items()})


def _of_follower(service: LiveModel, head: Head | None) -> Iterator[Metric]:
    follower = service.follower
    yield catalogue.FOLLOWER_AGE.reading(service.seconds_since_caught_up)
    yield catalogue.FOLLOWER_VERSION.reading(follower.catalog.live or 0)
    yield catalogue.FOLLOWER_RELOADS.reading(follower.reloads)
    if head:
        yield catalogue.FOLLOWER_LAG.reading(max(head.summary.revision - follower.head.summary.revision, 0))


def _of_model(status: Status) -> Iterator[Metric]:
    bound = status.settings.pool_megabytes if status.settings else None
    yield catalogue.LEASE_HELD.reading(
        {("learner",): bool(status.learner), ("trainer",): bool(status.trainer)}
    )
    yield catalogue.DOCUMENTS.reading(status.documents_learned)
    yield catalogue.LABELS.reading(status.labels)
    yield catalogue.WARMING_UP.reading(bool(status.warming_up))
    yield catalogue.DISSENT.reading({(teacher,): count for teacher, count in status.dissenters.items()})
    yield catalogue.POOL_PHRASES.reading(status.phrases)
    yield catalogue.POOL_BYTES.reading(status.pool_bytes)
    yield catalogue.POOL_BOUND.reading(bound and bound * 2**20)
    yield catalogue.WINDOW.reading(status.window_documents)
    yield catalogue.CHECKPOINT_AT.reading(status.checkpoint_at)


def _of_versions(status: Status) -> Iterator[Metric]:
    yield catalogue.VERSION.reading(status.model_version)
    yield catalogue.VERSION_HELD_BACK.reading(bool(status.held_back))
    yield catalogue.UNTRAINED.reading(status.untrained_changes)
    if live := status.version:
        yield catalogue.VERSION_AT.reading(live.trained_at)
        yield catalogue.VERSION_F1.reading(live.heldout_f1)
    if newest := status.newest_version:
        yield catalogue.RETRAIN_AT.reading(newest.trained_at)
        yield catalogue.RETRAIN_SECONDS.reading(newest.seconds)


def _of_quality(quality: Quality | None) -> Iterator[Metric]:
    if quality is None:
        return
    for entry, rows in ((catalogue.QUALITY, quality.learners), (catalogue.LABEL_QUALITY, quality.labels)):
        yield entry.reading({(name, key): value for name, row in rows.items() for key, value in row.items()})
    yield catalogue.USUAL_F1.reading(quality.usual_f1)
    yield catalogue.DRIFT.reading(quality.drift)


def _of_tagging(tagging: Tagging | None) -> Iterator[Metric]:
    if tagging:
        yield catalogue.TAGGED.reading({("recent",): tagging.recent_share, ("usual",): tagging.usual_share})
        yield catalogue.TAGGED_MOVE.reading(tagging.move)
