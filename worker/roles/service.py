"""The live model that the classifier role and the listeners share, and their way in for labels."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from expert_pool.errors import ExpertPoolError, UnavailableError
from expert_pool.predictions import Prediction
from expert_pool.records import Document, Outcome, Record
from expert_pool.settings import LearnerName
from expert_pool.storage.follower import Follower
from expert_pool.storage.layout import DamagedModelError
from worker.connections import Connections
from worker.feedback import submission
from worker.identity.checks import check_before_classifying, check_is_read, ensure_labeled_topic
from worker.monitoring.health import health
from worker.monitoring.status import Status, read_status
from worker.monitoring.tagging import TaggingCounter
from worker.roles.pacing import Every

log = logging.getLogger(__name__)

FOLLOWER = "follower"

_POLL_SECONDS = 0.05
_SHORTEST_WAIT_SECONDS = 0.001
_SILENCE_SECONDS = 3.0
_TAGGING_SAVE_SECONDS = 2.0


class Submitted(Struct, frozen=True):
    visible: bool  # Whether the live model has learned the records, which are durable either way.
    outcomes: list[Outcome]  # One for each record if visible, and otherwise empty.


class Service:
    """Safe to share between threads. One of them runs `follow`."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        check_before_classifying(connections)
        self.follower = Follower(connections.store, connections.settings.decision)
        self.tagging = TaggingCounter()
        self._caught_up_at = time.monotonic()
        self._is_awaited = threading.Event()
        self._has_topic = False
        self._version_checked: int | None = -1

    def follow(self, stopping: threading.Event) -> None:
        saves = Every(_TAGGING_SAVE_SECONDS)
        while not stopping.is_set():
            health.turned(FOLLOWER)
            try:
                self.catch_up()
            except DamagedModelError as error:  # The copy in memory is then the best that there is.
                raise UnavailableError(f"{error}. The last model stays in use") from error
            if saves.is_due():
                self.tagging.save(self._connections.store)
            self._is_awaited.wait(_POLL_SECONDS)
            self._is_awaited.clear()
        self.tagging.save(self._connections.store)

    def catch_up(self) -> None:
        self.follower.catch_up()
        self._caught_up_at = time.monotonic()
        if self._version_checked != self.follower.catalog.live:
            self._version_checked = self.follower.catalog.live
            with self.follower.lock:
                unmet = self.follower.model.unmet_target
            if unmet:
                log.warning("classifier: %s", unmet)

    @property
    def seconds_since_caught_up(self) -> float:
        return time.monotonic() - self._caught_up_at

    @property
    def is_current(self) -> bool:
        """Whether the store has answered lately."""
        return self.seconds_since_caught_up < _SILENCE_SECONDS

    @property
    def label_counts(self) -> dict[str, int]:
        with self.follower.lock:
            return self.follower.model.label_counts

    @property
    def documents_learned(self) -> int:
        return self.follower.head.summary.documents_learned

    def classify(
        self,
        documents: Sequence[Document],
        *,
        learner: LearnerName = "combined",
        all_scores: bool = False,
        explain: bool = False,
        user: str | None = None,
    ) -> list[Prediction]:
        with self.follower.lock:
            return self.follower.model.classify(
                documents, learner=learner, all_scores=all_scores, explain=explain, user=user
            )

    def submit(self, records: Sequence[Record], wait_seconds: float) -> Submitted:
        """Raises UnavailableError unless the records are durable, and InvalidRecordError if one is bad."""
        self._check_topic()
        sent = submission.submit(self._connections, records)
        started = time.monotonic()
        with suppress(UnavailableError):
            while (outcomes := sent.outcomes_in(self.follower.head, self._connections.store)) is None:
                if (waited := time.monotonic() - started) >= wait_seconds:
                    break
                self._is_awaited.set()
                time.sleep(min(_SHORTEST_WAIT_SECONDS + waited / 10, _POLL_SECONDS))
            if outcomes is not None and len(outcomes) == len(records):
                return Submitted(True, outcomes)
        return Submitted(False, [])

    def status(self) -> Status:
        return read_status(self._connections)

    def _check_topic(self) -> None:
        try:
            check_is_read(self._connections, self.follower.head)
            if not self._has_topic:
                ensure_labeled_topic(self._connections)
                self._has_topic = True
        except ExpertPoolError as error:  # The client should keep its labels until an operator has acted.
            raise UnavailableError(str(error)) from error
