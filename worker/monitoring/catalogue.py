"""Every metric. docs/metrics.md is checked against this file.

Each label takes its values from a fixed set, but for `label` and `teacher`, which hold a few at a time.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client import disable_created_metrics as _disable_created_metrics

_REQUEST_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_DELAY_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800, 3600)

_disable_created_metrics()
EVENTS = CollectorRegistry()
ProcessCollector(registry=EVENTS)


class Entry(NamedTuple):
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    labels: tuple[str, ...]
    meaning: str

    def reading(self, values: float | Mapping[tuple[str, ...], float | None] | None) -> Metric:
        """A value, or one for each combination of labels. None is unknown, and makes no series."""
        metric = Metric(self.name.removesuffix("_total"), self.meaning, self.kind)
        for labels, value in (values if isinstance(values, Mapping) else {(): values}).items():
            if value is not None:
                metric.add_sample(self.name, dict(zip(self.labels, labels, strict=True)), float(value))
        return metric


ENTRIES: list[Entry] = []


def _entry(name: str, meaning: str, *labels: str, histogram: bool = False) -> Entry:
    kind: Literal["counter", "gauge"] = "counter" if name.endswith("_total") else "gauge"
    ENTRIES.append(Entry(f"expert_pool_{name}", "histogram" if histogram else kind, labels, meaning))
    return ENTRIES[-1]


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(_entry(name, meaning, *labels).name, meaning, labels, registry=EVENTS)


def _histogram(name: str, buckets: tuple[float, ...], meaning: str, *labels: str) -> Histogram:
    entry = _entry(name, meaning, *labels, histogram=True)
    return Histogram(entry.name, meaning, labels, registry=EVENTS, buckets=buckets)


# What this process has done, counted once a batch.
RECORDS = _counter("records_total", "Records read from a topic.", "role")
BATCH_SECONDS = _histogram("batch_seconds", _REQUEST_BUCKETS, "Time spent on a batch.", "role")
DELAY_SECONDS = _histogram(
    "delay_seconds", _DELAY_BUCKETS, "From the timestamp of a batch's first record to its end.", "role"
)
OUTCOMES = _counter("outcomes_total", "What became of labels, feedback and instructions.", "outcome")
DEAD_LETTERS = _counter("dead_letters_total", "Records set aside.", "role", "reason")
VERDICTS = _counter(
    "verdicts_total",
    "Labels given rightly, given wrongly and missed, on documents about to be learned.",
    "documents",
    "learner",
    "result",
)
CHECKPOINT_SECONDS = _histogram("checkpoint_seconds", _REQUEST_BUCKETS, "Time to write a checkpoint.")
CHECKPOINT_BYTES = _counter("checkpoint_bytes_total", "Bytes written in checkpoints.")
FAILURES = _counter("failures_total", "Faults after which a loop paused and tried again.", "role")
REQUESTS = _counter("requests_total", "Requests answered.", "listener", "operation", "status")
FAILED_REQUESTS = _counter(
    "failed_requests_total", "Those that failed through no fault of the client.", "listener"
)
REQUEST_SECONDS = _histogram("request_seconds", _REQUEST_BUCKETS, "Time to answer a request.", "listener")

# How this process stands.
READY = _entry("ready", "1 if /readyz would pass.")
STALLED = _entry(
    "stalled", "1 if a loop has been silent, or has left its work waiting, for --stall-seconds.", "role"
)
REACHABLE = _entry("reachable", "1 if the store, or the topics, answered when last asked.", "server")
FOLLOWER_LAG = _entry("follower_lag_changes", "Changes that are stored, but not in this worker's copy.")
FOLLOWER_AGE = _entry("follower_age_seconds", "Time since this worker's copy last caught up.")
FOLLOWER_VERSION = _entry("follower_version", "The version that this worker classifies with.")
FOLLOWER_RELOADS = _entry("follower_reloads_total", "Times that this worker had to load a whole new copy.")

# How the model stands. Every worker reads these from the store and the topics, whatever its roles.
LAG = _entry("lag_records", "Records waiting to be learned or classified.", "topic")
APPENDED = _entry("appended_records_total", "Records ever put on a topic.", "topic")
LEASE_HELD = _entry("lease_held", "1 if some process is the learner, or the trainer.", "role")
DOCUMENTS = _entry("learned_documents", "Distinct documents learned, less those forgotten.")
LABELS = _entry("labels", "Labels that the model knows.")
WARMING_UP = _entry("warming_up", "1 while the model lacks the examples to be trusted.")
DISSENT = _entry(
    "teacher_disputed_labels", "Recent disputed labels of a teacher who disagrees with the rest.", "teacher"
)
POOL_PHRASES = _entry("pool_phrases", "Phrases in the pool.")
POOL_BYTES = _entry("pool_bytes", "The pool's size in memory.")
POOL_BOUND = _entry("pool_bound_bytes", "The size at which the pool evicts phrases. Absent with no bound.")
WINDOW = _entry("window_documents", "Documents kept for retraining.")
CHECKPOINT_AT = _entry("checkpoint_timestamp_seconds", "The last checkpoint. An idle learner writes none.")
VERSION = _entry("version", "The live version, or 0 before the first.")
VERSION_AT = _entry("version_timestamp_seconds", "When the live version was trained.")
VERSION_F1 = _entry("version_heldout_f1", "The live version's micro-F1 on documents held out in training.")
VERSION_HELD_BACK = _entry("version_held_back", "1 if the newest version was too poor to go live.")
RETRAIN_AT = _entry("retrain_timestamp_seconds", "When the last retrain ended, live or not.")
RETRAIN_SECONDS = _entry("retrain_duration_seconds", "How long it took.")
UNTRAINED = _entry("untrained_changes", "Changes that no retrain has seen.")
QUALITY = _entry("quality", "Recent precision, recall and F1 on new documents.", "learner", "measure")
LABEL_QUALITY = _entry(
    "label_quality", "The same of the combined verdict, for the commonest labels.", "label", "measure"
)
USUAL_F1 = _entry("quality_usual_f1", "The combined verdict's F1 over the longer run.")
DRIFT = _entry("quality_drift_ratio", "The share of the usual F1 that has lately been lost.")
TAGGED = _entry("tagged_ratio", "The share of classified documents that got a label.", "period")
TAGGED_MOVE = _entry("tagged_move_ratio", "How many times over the odds of that have lately risen or fallen.")
