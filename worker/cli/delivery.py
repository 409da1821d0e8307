"""How a command changes a model: it appends to the labelled topic, and waits until that is learned.

When no learner is running, the command takes the lease and learns the topic itself.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import Self

from expert_pool.errors import ExpertPoolError
from expert_pool.records import Outcome, Record
from expert_pool.storage import layout
from expert_pool.storage.layout import Head
from expert_pool.storage.lease import LEARNER, RETRY_SECONDS, Lease
from worker.connections import Connections
from worker.feedback import submission
from worker.identity.checks import check_is_read, ensure_labeled_topic
from worker.roles.learning import Learner
from worker.roles.pacing import Every

_STALL_SECONDS = 300  # A live learner that takes longer than this over one checkpoint is stuck.
_LOOK_SECONDS = 2


class Delivery:
    """When the block ends without an error, every record sent is in the stored model."""

    def __init__(self, connections: Connections) -> None:
        self.outcomes: Counter[Outcome] = Counter()
        self.document_counts = (0, 0)  # In the model, before and after the last `send`.
        self.learner: Learner | None = None  # Our own, once we have had the lease.
        self.store = connections.store
        self._connections = connections
        self._lease = Lease(connections.store, LEARNER, connections.settings.lease_seconds)
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        connections = self._connections
        check_is_read(connections, layout.read_root(self.store)[0])
        ensure_labeled_topic(connections)
        self._stack.enter_context(self._lease)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            learner, self.learner = self.learner, None  # So that its pool is freed before any retrain.
            if learner and kind is None:
                learner.finish()

    def send(self, records: Sequence[Record]) -> None:
        if not self.learner:
            self._check_live_learner()
        before = self._documents_learned()
        sent = submission.submit(self._connections, records)
        outcomes = self.learner.learn_submitted(sent) if self.learner else self._wait_for_outcomes(sent)
        if outcomes is None:
            raise ExpertPoolError(
                "the broker has lost records that it had acknowledged: run the command again, which is safe"
            )
        self.outcomes.update(outcomes)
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
        check_is_read(connections, head)
        if settings.model_settings(head.settings) != head.settings:
            names = ", ".join(f"--{name.replace('_', '-')}" for name in settings.model_overrides)
            raise ExpertPoolError(
                f"a learner is running with other settings: stop it first, or leave out {names}"
            )

    def _wait_for_outcomes(self, sent: submission.Submission) -> list[Outcome] | None:
        advice = "The records are on the topic, and will be learned when it goes on"
        looks, deadline = Every(_LOOK_SECONDS), None

        def is_passed_or_lost(head: Head) -> bool:
            return sent.is_passed(head.topic.positions) or (
                looks.is_due() and sent.is_cut_off(self._connections)
            )

        while True:
            head = self._wait_for(is_passed_or_lost, advice)
            if (outcomes := sent.outcomes_in(head, self.store)) is not None:
                return outcomes
            deadline = deadline or time.monotonic() + submission.REWIND_SECONDS
            if time.monotonic() > deadline or (
                not sent.is_passed(head.topic.positions) and sent.is_cut_off(self._connections)
            ):
                return None
            time.sleep(RETRY_SECONDS)

    def _wait_for(self, is_enough: Callable[[Head], bool], if_stuck: str) -> Head:
        """Until a checkpoint is enough: the live learner's, or our own if that one goes."""
        seen, deadline = None, 0.0
        while True:
            if not self.learner and self._lease.try_to_take():
                learner = Learner(self._connections, self._lease, "command")
                self.learner = self._stack.enter_context(closing(learner))
            if self.learner:
                self.learner.catch_up()
            head = layout.read_root(self.store)[0]
            if is_enough(head):
                return head
            if self.learner:
                self.learner.finish()
            if head.token != seen:
                seen, deadline = head.token, time.monotonic() + _STALL_SECONDS
            if time.monotonic() > deadline:
                raise ExpertPoolError(f"the learner has the lease but is not storing anything. {if_stuck}")
            time.sleep(RETRY_SECONDS / 5)
