"""The catalogue of metrics. The roles call these functions once a batch."""

import time
from collections import Counter as Tally
from collections.abc import Sequence
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, start_http_server

from expert_pool.errors import ExpertPoolError
from expert_pool.records import Outcome
from expert_pool.settings import LEARNERS
from expert_pool.storage.layout import Head
from worker.addresses import parse_address

if TYPE_CHECKING:
    import numpy as np

REGISTRY = CollectorRegistry()

_RECORDS = Counter("expert_pool_records", "Records read from a topic.", ["role"], registry=REGISTRY)
_BATCH_SECONDS = Histogram("expert_pool_batch_seconds", "Time spent on a batch.", ["role"], registry=REGISTRY)
_LAST_TURN = Gauge(
    "expert_pool_last_turn_timestamp_seconds", "When a loop last came round.", ["role"], registry=REGISTRY
)
_FAILURES = Counter("expert_pool_failures", "Faults that a role waited out.", ["role"], registry=REGISTRY)
_OUTCOMES = Counter(
    "expert_pool_outcomes", "What became of labelled records.", ["outcome"], registry=REGISTRY
)
_DEAD_LETTERS = Counter("expert_pool_dead_letters", "Records set aside.", ["role"], registry=REGISTRY)
_CHECKPOINT_SECONDS = Histogram("expert_pool_checkpoint_seconds", "Time to checkpoint.", registry=REGISTRY)
_CHECKPOINT_BYTES = Counter("expert_pool_checkpoint_bytes", "Bytes written to the store.", registry=REGISTRY)
_POOL_BYTES = Gauge("expert_pool_pool_bytes", "The phrase pool's size in memory.", registry=REGISTRY)
_QUALITY = Counter(
    "expert_pool_verdicts",
    "Verdicts on labelled documents before they were learned.",
    ["documents", "learner", "result"],
    registry=REGISTRY,
)


def serve(address_text: str) -> None:
    address = parse_address(address_text)
    try:
        start_http_server(address.port, address.host, REGISTRY)
    except OSError as error:
        raise ExpertPoolError(f"cannot listen on {address}: {error.strerror}") from error


def turned(role: str) -> None:
    _LAST_TURN.labels(role).set(time.time())


def failed(role: str) -> None:
    _FAILURES.labels(role).inc()


def processed(role: str, records: int, seconds: float) -> None:
    _RECORDS.labels(role).inc(records)
    _BATCH_SECONDS.labels(role).observe(seconds)


def learned(outcomes: Sequence[Outcome]) -> None:
    for outcome, count in Tally(outcomes).items():
        _OUTCOMES.labels(outcome).inc(count)


def set_aside(role: str, reason: str) -> None:
    _DEAD_LETTERS.labels(role).inc()


def checkpointed(head: Head, size: int, seconds: float) -> None:
    _CHECKPOINT_SECONDS.observe(seconds)
    _CHECKPOINT_BYTES.inc(size)
    _POOL_BYTES.set(head.summary.pool_bytes)


def scored(labels: Sequence[str], counts: "np.ndarray") -> None:
    """`counts` is what `Classifier.take_quality` returns."""
    for documents, by_learner in zip(("new", "correction"), counts.sum(axis=2), strict=True):
        for learner, results in zip(LEARNERS, by_learner, strict=True):
            for result, count in zip(("right", "false_alarm", "miss"), results, strict=True):
                _QUALITY.labels(documents, learner, result).inc(int(count))
