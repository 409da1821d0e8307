"""The learner: the one process that changes a model, and checkpoints it with its place in the topic.

After any fault a Learner is thrown away. The next one starts from the last checkpoint and reads the topic
from the positions stored there, which is what makes each label count once.
"""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import closing

from msgspec.structs import replace

from expert_pool.errors import ExpertPoolError
from expert_pool.records import Document, Outcome, Record
from expert_pool.storage import layout
from expert_pool.storage.journal import Journal
from expert_pool.storage.layout import Entry, Head, TopicPlace
from expert_pool.storage.lease import LEARNER, Lease
from expert_pool.storage.snapshot import read_whole
from expert_pool.storage.versions import read_version
from producers.topics.seam import Message, PositionLostError, Reader
from worker.connections import Connections
from worker.feedback import submission
from worker.feedback.recent import RecentDocuments
from worker.monitoring import metrics
from worker.monitoring.health import health
from worker.monitoring.quality import QualityRecord
from worker.positions import distance, learner_lag
from worker.roles.intake import Intake
from worker.roles.pacing import Every

log = logging.getLogger(__name__)

_BATCH = 1000
_IDLE_POLL_SECONDS = 0.25
_CHECKPOINT_BYTES = 4 << 20  # Of changed cells. Larger writes would hold Redis up.
_CHECKPOINT_RECORDS = 5_000
_UPKEEP_SECONDS = 3.0
_GAP_ADVICE = (
    "Labels that were never learned may be lost. If this is the right topic, run the worker once with"
    " --accept-gap to go on from its oldest record"
)


class LearnerRole:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._last_seen = Head()

    def run(self, stopping: threading.Event, until_idle: bool = False) -> None:
        """Stand by until the lease is free, then learn. After a fault, call it again."""
        connections, topic = self._connections, self._connections.names.labeled
        connections.ensure(topic, connections.names.dead_letters)

        def is_idle(head: Head) -> bool:
            return until_idle and not learner_lag(connections.topics, topic, head.topic)

        with Lease(connections.store, LEARNER, connections.settings.lease_seconds) as lease:
            if holder := connections.store.holder(LEARNER):
                log.info("learner: standing by while %s has the lease", holder)
            while not lease.try_to_take():
                health.turned(LEARNER)
                if is_idle(self._read_head()) or stopping.wait(_IDLE_POLL_SECONDS):
                    return
            self._read_head()
            learner = Learner(connections, lease)
            learner.bind_topic()
            log.info("learner: reading %s, with %d documents learned", topic, learner.model.documents_learned)
            try:
                while not (stopping.is_set() or is_idle(learner.head)):
                    learner.read_topic(stopping, only_what_is_there=until_idle)
            finally:
                self._last_seen = learner.head

    def _read_head(self) -> Head:
        head = layout.read_root(self._connections.store)[0]
        head.check_has_not_vanished(self._last_seen)
        self._last_seen = head
        return head


class Learner:
    def __init__(self, connections: Connections, lease: Lease) -> None:
        self._connections = connections
        self._settings = settings = connections.settings
        self._lease = lease
        stored = read_whole(connections.store, layout.TABLES)
        self.model = stored.to_model(settings.decision)
        self.place = stored.head.topic
        self._journal = Journal(lease, self.model, stored)
        self.model.configure(settings.model_settings(stored.head.settings))

        self._topic = connections.names.labeled
        self._intake = Intake(LEARNER, self._topic, connections.decoder)
        self._recent = RecentDocuments(connections)
        self._live: Entry | None = None
        self._awaited: dict[bytes, bytes] = {}
        self._unstored = 0
        self._checkpointed_at = 0.0
        self._use_live_version()

    @property
    def head(self) -> Head:
        return self._journal.head

    @property
    def follows_another_topic(self) -> bool:
        return self.place.is_bound_elsewhere(self._connections.topics.identity(self._topic))

    def bind_topic(self) -> None:
        """Record which topic the positions belong to, so that a recreated one is never mistaken for it."""
        topics, place = self._connections.topics, self.place
        if self.follows_another_topic and not self._settings.accept_gap:
            raise ExpertPoolError(
                f"the model has learned from {place.name}, and {self._topic} here is another topic, or was"
                f" deleted and made again. Check --kafka and --labeled-topic. {_GAP_ADVICE}"
            )
        identity = topics.identity(self._topic)
        positions = place.positions if identity == place.identity else {}
        if self._settings.accept_gap:
            starts, ends = topics.starts(self._topic), topics.ends(self._topic)
            positions = {p: at for p, at in positions.items() if starts.get(p, 0) <= at <= ends.get(p, -1)}
        epochs = {partition: epoch for partition, epoch in place.epochs.items() if partition in positions}
        self.place = TopicPlace(self._topic, identity, positions, epochs)
        self.checkpoint()

    def read_topic(self, stopping: threading.Event, only_what_is_there: bool) -> None:
        topics, upkeep = self._connections.topics, Every(_UPKEEP_SECONDS)
        starts, ends = topics.starts(self._topic), topics.ends(self._topic)
        with closing(topics.read(self._topic, self.place.positions, self.place.epochs)) as reader:
            while not stopping.is_set():
                if only_what_is_there and not distance(starts | self.place.positions, ends):
                    break
                health.turned(LEARNER)
                self._lease.check()
                self._learn_messages(self._poll(reader))
                self.place = replace(
                    self.place, positions=self.place.positions | reader.positions(), epochs=reader.epochs()
                )
                if self._is_dirty and (self._awaited or self.has_much_to_write or self._seconds_to_wait <= 0):
                    self.checkpoint()
                if upkeep.is_due():
                    self._keep_up()
        if self._is_dirty:
            self.checkpoint()
        self._record_quality()
        self._trim()

    def learn(self, records: Sequence[Record]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        run: list[Record] = []
        for record in records:
            if isinstance(record, Document) and not record.has_text:
                # Whether the model has its text depends on the records before it.
                outcomes += self.model.learn(run)
                run = []
                record = self._recent.with_text(record, self.model.tables["window"].get(record.identity()))
            run.append(record)
        outcomes += self.model.learn(run)
        self._unstored += len(records)
        metrics.learned(outcomes)
        return outcomes

    @property
    def has_much_to_write(self) -> bool:
        return self.model.pool.changed_bytes >= _CHECKPOINT_BYTES or self._unstored >= _CHECKPOINT_RECORDS

    def checkpoint(self) -> None:
        """Whatever must not be lost comes first: a crash before the last step only repeats it."""
        connections, started = self._connections, time.monotonic()
        if letters := self._intake.take_dead_letters():
            connections.topics.append(connections.names.dead_letters, letters).wait()
        if self._awaited:
            submission.report(connections.store, self._awaited)
            self._awaited = {}
        size = self._journal.checkpoint(self.place)
        self._unstored, self._checkpointed_at = 0, time.monotonic()
        metrics.checkpointed(size, self._checkpointed_at - started)
        self._use_live_version()

    @property
    def _is_dirty(self) -> bool:
        return self.place != self.head.topic

    @property
    def _seconds_to_wait(self) -> float:
        return self._checkpointed_at + self._settings.checkpoint_seconds - time.monotonic()

    def _poll(self, reader: Reader) -> list[Message]:
        try:
            return reader.poll(
                _BATCH, max(self._seconds_to_wait, 0) if self._is_dirty else _IDLE_POLL_SECONDS
            )
        except PositionLostError as error:
            raise PositionLostError(f"{error}. {_GAP_ADVICE}") from error

    def _learn_messages(self, polled: list[Message]) -> None:
        if not polled:
            return
        started = time.monotonic()
        messages, records = self._intake.read(polled, submission.learnable)
        for message, record in zip(messages, records, strict=True):
            if isinstance(record, Document) and record.labeled_at is None:
                record.labeled_at = message.timestamp  # The same on a replay, as the clock would not be.
        self._awaited |= submission.ticketed_outcomes(messages, self.learn(records))
        metrics.processed(LEARNER, polled, time.monotonic() - started)

    def _keep_up(self) -> None:
        self._journal.verify()
        self._use_live_version()
        self._record_quality()
        self._trim()

    def _record_quality(self) -> None:
        counts = self.model.take_quality()
        metrics.scored(counts)
        if (of_new_documents := counts[0]).any():  # Corrections are errors by selection.
            store = self._connections.store
            QualityRecord.read(store).then(self.model.label_counts, of_new_documents, time.time()).write(
                store
            )

    def _trim(self) -> None:
        topics, dead_letters = self._connections.topics, self._connections.names.dead_letters
        if not self._settings.kafka:
            topics.trim(self._topic, self.head.topic.positions)
            topics.trim(dead_letters, topics.ends(dead_letters))

    def _use_live_version(self) -> None:
        """The learner weighs the live rules, and measures quality with them."""
        catalog = layout.read_root(self._connections.store)[1]
        if (live := catalog.find(catalog.live)) and live != self._live:
            self.model.use(read_version(self._connections.store, live))
            self._live = live
