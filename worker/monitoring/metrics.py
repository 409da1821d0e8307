"""The calls by which the roles and listeners count what they do."""

import time
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Literal, get_args

from expert_pool.records import Outcome
from expert_pool.settings import LEARNERS
from producers.topics.seam import Message
from worker.monitoring import catalogue
from worker.monitoring.request_events import RequestEvent

if TYPE_CHECKING:
    import numpy as np

DeadLetterKind = Literal["empty", "unreadable", "wrong_topic", "too_large", "refused"]

_OUR_FAULTS = ("500", "503", "EX_SOFTWARE", "EX_TEMPFAIL")
_VERDICTS = list(product(("new", "corrected"), LEARNERS, ("right", "false_alarm", "miss")))


def start_at_zero() -> None:
    """Prometheus sees no increase in a series that it first meets above zero."""
    for role in ("learner", "classifier"):
        for metric in (catalogue.RECORDS, catalogue.BATCH_SECONDS, catalogue.DELAY_SECONDS):
            metric.labels(role)
        for kind in get_args(DeadLetterKind):
            catalogue.DEAD_LETTERS.labels(role, kind)
    for role in ("learner", "classifier", "trainer", "follower"):
        catalogue.FAILURES.labels(role)
    for listener in ("spamd", "http"):
        catalogue.FAILED_REQUESTS.labels(listener)
    for outcome in Outcome:
        catalogue.OUTCOMES.labels(outcome)
    for labels in _VERDICTS:
        catalogue.VERDICTS.labels(*labels)


def processed(role: str, messages: Sequence[Message], seconds: float) -> None:
    catalogue.RECORDS.labels(role).inc(len(messages))
    catalogue.BATCH_SECONDS.labels(role).observe(seconds)
    catalogue.DELAY_SECONDS.labels(role).observe(max(time.time() - messages[0].timestamp, 0))


def learned(outcomes: Sequence[Outcome]) -> None:
    for outcome, count in Counter(outcomes).items():
        catalogue.OUTCOMES.labels(outcome).inc(count)


def scored(counts: "np.ndarray") -> None:
    """`counts` is what `Model.take_quality` returns."""
    for labels, count in zip(_VERDICTS, counts.sum(axis=2).ravel().tolist(), strict=True):
        catalogue.VERDICTS.labels(*labels).inc(count)


def set_aside(role: str, kind: DeadLetterKind) -> None:
    catalogue.DEAD_LETTERS.labels(role, kind).inc()


def checkpointed(size: int, seconds: float) -> None:
    catalogue.CHECKPOINT_SECONDS.observe(seconds)
    catalogue.CHECKPOINT_BYTES.inc(size)


def failed(role: str) -> None:
    catalogue.FAILURES.labels(role).inc()


def answered(event: RequestEvent) -> None:
    catalogue.REQUESTS.labels(event.listener, event.operation, event.status).inc()
    catalogue.REQUEST_SECONDS.labels(event.listener).observe(event.seconds)
    if event.status in _OUR_FAULTS:
        catalogue.FAILED_REQUESTS.labels(event.listener).inc()
