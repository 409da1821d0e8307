"""Learns the labelled topic into a model, and checkpoints the model with its place in the topic.

After any fault a Learner is thrown away. The next one starts from the last checkpoint and reads the topic
from the positions stored there, which is what makes each label count once.
"""

import logging
import math
import threading
import time
from collections.abc import Sequence

from msgspec.structs import replace

from expert_pool.errors import EncoderError
from expert_pool.records import Document, Outcome, Record
from expert_pool.storage import layout
from expert_pool.storage.journal import Journal
from expert_pool.storage.layout import Entry
from expert_pool.storage.lease import LEARNER, Lease
from expert_pool.storage.snapshot import read_whole
from expert_pool.storage.versions import read_version
from producers.topics.seam import Message, PositionLostError, Positions
from worker.connections import Connections
from worker.feedback import submission
from worker.feedback.recent import RecentDocuments
from worker.identity.binding import Binding, Purpose
from worker.identity.checks import GAP_ADVICE
from worker.monitoring import metrics
from worker.monitoring.health import health
from worker.monitoring.quality import QualityRecord
from worker.positions import distance, learned_positions, no_further_than
from worker.roles.intake import Intake
from worker.roles.outbox import send_dead_letters
from worker.roles.pacing import Every

log = logging.getLogger(__name__)

_BATCH = 1000
_IDLE_POLL_SECONDS = 0.25
_CHECKPOINT_BYTES = 4 << 20  # Of changed cells. Larger writes would hold Redis up.
_CHECKPOINT_RECORDS = 5_000
_COMMAND_CHECKPOINT_SECONDS = 5.0
_UPKEEP_SECONDS = 3.0


class Learner:
    def __init__(self, connections: Connections, lease: Lease, purpose: Purpose = "worker") -> None:
        self._connections = connections
        self._settings = settings = connections.settings
        self._lease = lease
        self._topic = connections.names.labeled
        self._checkpoint_seconds = (
            settings.checkpoint_seconds if purpose == "worker" else _COMMAND_CHECKPOINT_SECONDS
        )
        self._intake = Intake(LEARNER, self._topic, connections.decoder)
        self._recent = RecentDocuments(connections)
        self._upkeep = Every(_UPKEEP_SECONDS)
        self._live: Entry | None = None
        self._unreported: dict[bytes, Outcome | None] = {}  # By ticket.
        self._own_tickets: set[bytes] = set()
        self._own_outcomes: list[Outcome | None] = []
        self._unstored = 0
        self._checkpointed_at = 0.0

        connections.ensure(connections.names.identity, connections.names.dead_letters)
        stored = read_whole(connections.store, layout.TABLES)
        self._binding = binding = Binding(connections, stored.head, purpose)
        self.model = stored.to_model(settings.decision)
        self.model.take_quality()  # Begins the counting.
        self._journal = Journal(lease, self.model, stored)
        self._place = binding.place
        self._use_due_settings()
        self._checkpoint()
        binding.register()
        self._rebuild_ends = connections.topics.ends(self._topic) if self._place.rebuilding else {}
        if self._place.rebuilding:
            log.warning("learner: the stored model was lost; rebuilding it from %s", self._topic)
        self._reader = connections.topics.read(self._topic, self._place.positions, self._place.epochs)

    def close(self) -> None:
        self._reader.close()

    def step(self, wait_seconds: float = _IDLE_POLL_SECONDS) -> int:
        """Learn one batch from the topic, checkpoint if that is due, and return the size of the batch."""
        health.turned(LEARNER)
        self._lease.check()
        polled = self._poll(
            min(wait_seconds, max(self._seconds_to_wait, 0)) if self._is_dirty else wait_seconds
        )
        self._learn_messages(polled)
        self._move_to(self._place.positions | self._reader.positions())
        is_due = self._is_dirty and (
            self._unreported or self._has_much_to_write or self._seconds_to_wait <= 0
        )
        # While the store is full it reads on, as a `forget` further along may make room.
        if is_due and not (polled and self._journal.is_waiting_for_room()):
            self._checkpoint()
        if self._upkeep.is_due():
            self._keep_up()
        return len(polled)

    def catch_up(self, stopping: threading.Event | None = None) -> int:
        """Learn what is on the topic now, and return how many records that was."""
        topics, topic = self._connections.topics, self._topic
        count = self.step(0)  # Even with nothing waiting, this finds a position that is lost.
        starts, ends = topics.starts(topic), topics.ends(topic)

        def is_behind() -> bool:
            # Positions that look far enough may be in a part of the log that the broker has lost.
            return bool(
                distance(starts | self._place.positions, ends)
                or distance(starts | learned_positions(topics, topic, self._place), ends)
            )

        while is_behind() and not (stopping and stopping.is_set()):
            if not (learned := self.step()):
                ends = no_further_than(ends, topics.ends(topic))
            count += learned
        return count

    def learn_submitted(self, sent: submission.Submission) -> list[Outcome] | None:
        """Read as far as our own command's records, or give None if the topic turns out to lack some."""
        self._own_tickets, self._own_outcomes = set(sent.tickets), []
        deadline = math.inf
        while self._own_tickets:
            if sent.is_passed(self._place.positions):
                deadline = min(deadline, time.monotonic() + submission.REWIND_SECONDS)
            if not self.step() and (time.monotonic() > deadline or sent.is_cut_off(self._connections)):
                return None
        return [outcome for outcome in self._own_outcomes if outcome]

    def finish(self) -> None:
        """Store all that has been learned."""
        if self._is_dirty:
            self._checkpoint()
        self._record_quality()
        self._trim()

    def _poll(self, seconds: float) -> list[Message]:
        limit = self._binding.schedule.records_until_change(self._place.positions, _BATCH)
        try:
            return self._reader.poll(limit, seconds)
        except PositionLostError as error:
            raise PositionLostError(f"{error}. {GAP_ADVICE}") from error

    def _learn_messages(self, polled: list[Message]) -> None:
        if not polled:
            return
        started = time.monotonic()
        messages, records = self._intake.read(polled, submission.learnable)
        for message, record in zip(messages, records, strict=True):
            if isinstance(record, Document) and record.labeled_at is None:
                record.labeled_at = message.timestamp  # The same on a replay, as the clock would not be.
        outcomes = submission.ticketed_outcomes(messages, self._learn(records))
        if len(messages) < len(polled):
            outcomes = submission.ticketed_outcomes(polled, [None] * len(polled)) | outcomes
        if self._own_tickets:
            self.model.take_quality()  # An archive that is being loaded says nothing of live quality.
        for ticket, outcome in outcomes.items():
            if ticket in self._own_tickets:
                self._own_tickets.remove(ticket)
                self._own_outcomes.append(outcome)
            else:
                self._unreported[ticket] = outcome
        metrics.processed(LEARNER, polled, time.monotonic() - started)

    def _learn(self, records: Sequence[Record]) -> list[Outcome]:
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

    def _move_to(self, positions: Positions) -> None:
        if distance(positions, self._place.positions):
            self._binding.register_lost_history()
        rebuilding = self._place.rebuilding and bool(distance(positions, self._rebuild_ends))
        self._place = replace(
            self._place, positions=positions, epochs=self._reader.epochs(), rebuilding=rebuilding
        )
        self._use_due_settings()

    def _use_due_settings(self) -> None:
        schedule = self._binding.schedule
        schedule.advance(self._place.positions)
        if schedule.current != self.model.settings:
            self.model.configure(schedule.current)
        self._place = replace(self._place, registrations_read=schedule.registrations_read)

    def _checkpoint(self) -> None:
        """Whatever must not be lost comes first: a crash before the last step only repeats it."""
        connections, started = self._connections, time.monotonic()
        if letters := self._intake.take_dead_letters():
            send_dead_letters(connections.topics, connections.names.dead_letters, letters)
        if self._unreported:
            submission.report(connections.store, self._unreported, self._journal.head.last + 1)
            self._unreported = {}
        size = self._journal.checkpoint(self._place)
        self._unstored, self._checkpointed_at = 0, time.monotonic()
        metrics.checkpointed(size, self._checkpointed_at - started)
        self._use_live_version()

    @property
    def _is_dirty(self) -> bool:
        # Records that follow a cut in the log can bring the positions back to where they were.
        return self._unstored > 0 or self._place != self._journal.head.topic

    @property
    def _has_much_to_write(self) -> bool:
        return self.model.pool.changed_bytes >= _CHECKPOINT_BYTES or self._unstored >= _CHECKPOINT_RECORDS

    @property
    def _seconds_to_wait(self) -> float:
        return self._checkpointed_at + self._checkpoint_seconds - time.monotonic()

    def _keep_up(self) -> None:
        self._journal.verify()
        if self._place.rebuilding:
            self._rebuild_ends = no_further_than(
                self._rebuild_ends, self._connections.topics.ends(self._topic)
            )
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
            topics.trim(self._topic, self._journal.head.topic.positions)
            topics.trim(dead_letters, topics.ends(dead_letters))

    def _use_live_version(self) -> None:
        """The combiner learns from the live version's verdicts, and quality is measured by them."""
        catalog = layout.read_root(self._connections.store)[1]
        live = catalog.find(catalog.live)
        # A retrain that outlived the store can publish a version which is ahead of the rebuilt model.
        if live and live != self._live and live.revision <= self.model.revision:
            try:
                self.model.use(read_version(self._connections.store, live))
            except EncoderError:  # Unless the model has just been given another, and a retrain is due.
                if live.settings and live.settings.encoder == self.model.settings.encoder:
                    raise
            self._live = live
