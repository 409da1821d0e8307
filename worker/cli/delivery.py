"""How a command changes a model: by itself when the lease is free, and otherwise through the live learner."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Self

from expert_pool.errors import ExpertPoolError
from expert_pool.records import Outcome, Record
from expert_pool.storage import layout
from expert_pool.storage.layout import Head
from expert_pool.storage.lease import LEARNER, RETRY_SECONDS, Lease
from worker.connections import Connections
from worker.feedback import submission
from worker.roles.learner import Learner

_STALL_SECONDS = 300  # A live learner that takes longer than this over one checkpoint is stuck.


class Delivery:
    """When the block ends without an error, every record sent is in the stored model."""

    def __init__(self, connections: Connections) -> None:
        self.outcomes: Counter[Outcome] = Counter()
        self.document_counts = (0, 0)  # In the model, before and after the last `send`.
        self.learner: Learner | None = None  # Our own, once we have had the lease.
        self.store = connections.store
        self._connections = connections
        self._lease = Lease(connections.store, LEARNER, connections.settings.lease_seconds)

    def __enter__(self) -> Self:
        self._connections.ensure(self._connections.names.labeled, self._connections.names.dead_letters)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._lease:
            if self.learner and kind is None:
                self.learner.checkpoint()

    def send(self, records: Sequence[Record]) -> None:
        if not self.learner:
            self._check_live_learner()
        before = self._documents_learned()
        if self.learner:
            self.outcomes.update(self.learner.learn(records))
            if self.learner.has_much_to_write:
                self.learner.checkpoint()
        else:
            sent = submission.submit(self._connections, records)
            self._wait_for(sent.is_in, "The records are on the topic, and will be learned when it goes on")
            self.outcomes.update(sent.outcomes(self.store))
        self.document_counts = (before, self._documents_learned())

    def _documents_learned(self) -> int:
        if self.learner:
            return self.learner.model.documents_learned
        return layout.read_root(self.store)[0].summary.documents_learned

    def _check_live_learner(self) -> None:
        """It must read the topic that we would write to, with the settings that we were given."""
        connections, settings = self._connections, self._connections.settings
        head = self._wait_for(lambda head: head.writer == self.store.holder(LEARNER), "Nothing was sent")
        if self.learner:
            return
        if head.topic.identity != connections.topics.identity(connections.names.labeled):
            raise ExpertPoolError(
                f"the live learner, {head.writer}, reads {head.topic.name} from elsewhere:"
                " give this command the same --kafka, --state and --labeled-topic as that worker"
            )
        if settings.model_settings(head.settings) != head.settings:
            names = ", ".join(f"--{name.replace('_', '-')}" for name in settings.model_overrides)
            raise ExpertPoolError(
                f"a learner is running with other settings: stop it first, or leave out {names}"
            )

    def _wait_for(self, is_enough: Callable[[Head], bool], if_stuck: str) -> Head:
        """Until the live learner's checkpoint is enough, or it goes and we can take over."""
        seen, deadline = None, 0.0
        while True:
            head = layout.read_root(self.store)[0]
            if self._lease.try_to_take():
                self._take_over()
                return head
            if is_enough(head):
                return head
            if head.token != seen:
                seen, deadline = head.token, time.monotonic() + _STALL_SECONDS
            if time.monotonic() > deadline:
                raise ExpertPoolError(f"the learner has the lease but is not storing anything. {if_stuck}")
            time.sleep(RETRY_SECONDS / 5)

    def _take_over(self) -> None:
        self.learner = learner = Learner(self._connections, self._lease)
        if learner.follows_another_topic:
            learner.checkpoint()
        else:
            learner.bind_topic()
            # What was sent earlier comes first, or `forget` could miss it.
            learner.read_topic(threading.Event(), only_what_is_there=True)
