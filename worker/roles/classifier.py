"""The classifier role: its share of the unlabelled topic in, predictions out, each at least once."""

import logging
import threading
import time
from collections.abc import Collection
from contextlib import closing

import msgspec

from expert_pool.errors import InvalidRecordError
from expert_pool.predictions import Prediction
from expert_pool.records import Document, Record
from producers.fitting import fit
from producers.limits import MAX_RECORD_BYTES
from producers.topics.seam import Message, Pair, Reader, Receipt
from producers.wire import encode_prediction, record_key
from worker.connections import Connections
from worker.feedback.recent import RecentDocuments
from worker.monitoring import metrics
from worker.monitoring.health import health
from worker.positions import group_lag
from worker.roles.intake import Intake
from worker.roles.outbox import refusals, send_dead_letters
from worker.roles.pacing import Every
from worker.roles.service import Service

log = logging.getLogger(__name__)

CLASSIFIER = "classifier"

_BATCH = 1000
_IDLE_POLL_SECONDS = 0.25
_COMMIT_SECONDS = 1.0
_UNACKNOWLEDGED_BYTES = 16 << 20  # The producer's own buffer has no bound.
_LABELS_IN_A_REVIEW = 20
_KEY_BYTES = 8_000


class StreamClassifier:
    def __init__(self, connections: Connections, service: Service) -> None:
        self.share: Collection[int] | None = None  # Its partitions, once the group has shared them out.
        self._connections = connections
        self._settings = connections.settings
        self._names = names = connections.names
        self._service = service
        self._outputs = [names.predictions, names.dead_letters, *[names.review] * self._settings.review]
        self._intake = Intake(CLASSIFIER, names.unlabeled, connections.decoder)
        self._recent = RecentDocuments(connections)
        self._receipts: list[tuple[str, list[Message], Receipt]] = []
        self._unacknowledged_bytes = 0

    def run(self, stopping: threading.Event, until_idle: bool = False) -> None:
        """After a fault, call it again: it goes on from what the group has committed."""
        topics, topic, group = (
            self._connections.topics,
            self._names.unlabeled,
            self._settings.classifier_group,
        )
        self._connections.ensure(topic, *self._outputs)
        self._receipts.clear()
        self.share = None
        commits = Every(_COMMIT_SECONDS)
        with closing(topics.join(topic, group)) as reader:
            log.info("classifier: reading %s", topic)
            while not stopping.is_set():
                health.turned(CLASSIFIER)
                had_share = self.share is not None
                if messages := reader.poll(_BATCH, _IDLE_POLL_SECONDS):
                    self._classify(messages)
                self.share = None if reader.is_joining else reader.positions().keys()
                if not messages or commits.is_due() or self._unacknowledged_bytes > _UNACKNOWLEDGED_BYTES:
                    self._commit(reader)
                # The lag can be trusted only once a poll has compared the group's commits with the log.
                if until_idle and had_share and not messages and not group_lag(topics, topic, group):
                    return
            self._commit(reader)

    def _classify(self, polled: list[Message]) -> None:
        started, settings = time.monotonic(), self._settings
        messages, documents = self._intake.read(polled, _classifiable)
        predictions = self._service.classify(
            documents, all_scores=settings.all_scores, explain=settings.explain
        )
        self._service.tagging.add_predictions(predictions)

        # Pointers go first, so that feedback on a prediction always finds its document.
        self._recent.note(messages, documents)
        self._save_pointers()
        answers: list[tuple[Message, Pair]] = []
        reviews: list[tuple[Message, Pair]] = []
        for message, document, prediction in zip(messages, documents, predictions, strict=True):
            key = record_key(document) or _key_without_id(message)
            value = encode_prediction(prediction)
            if len(value) > MAX_RECORD_BYTES:
                self._intake.set_aside(message, "too_large", "its prediction is too large for one record")
            else:
                answers.append((message, (key, value)))
            if settings.review and prediction.unsure:
                reviews.append((message, (key, _for_review(document, prediction))))
        self._send(self._names.predictions, answers)
        self._send(self._names.review, reviews)
        self._send_dead_letters()
        metrics.processed(CLASSIFIER, polled, time.monotonic() - started)

    def _save_pointers(self) -> None:
        if self._service.is_current:  # Or each batch would wait for a store that is down.
            self._recent.save()

    def _send(self, topic: str, outputs: list[tuple[Message, Pair]]) -> None:
        if outputs:
            # Each message is kept for the dead letter that it needs if its output is refused.
            messages, pairs = [message for message, _ in outputs], [pair for _, pair in outputs]
            self._receipts.append((topic, messages, self._connections.topics.append(topic, pairs)))
            self._unacknowledged_bytes += sum(len(value or b"") for _, value in pairs)
            self._unacknowledged_bytes += sum(len(message.value or b"") for message in messages)

    def _send_dead_letters(self) -> None:
        send_dead_letters(
            self._connections.topics, self._names.dead_letters, self._intake.take_dead_letters()
        )

    def _commit(self, reader: Reader) -> None:
        """Only once everything written is durable."""
        for topic, messages, receipt in self._receipts:
            for place, reason in refusals(receipt).items():
                self._intake.set_aside(messages[place], "refused", f"{topic} refused its answer: {reason}")
        self._send_dead_letters()
        self._receipts.clear()
        self._unacknowledged_bytes = 0
        reader.commit()
        self._save_pointers()
        if not self._settings.kafka:
            topics = self._connections.topics
            topics.trim(self._names.unlabeled, reader.positions())
            for topic in self._outputs:
                topics.trim(topic, topics.ends(topic))


def _classifiable(record: Record) -> Document:
    if not isinstance(record, Document) or not record.has_text:
        raise InvalidRecordError("there is no text to classify; feedback belongs on the labelled topic")
    return record


def _key_without_id(message: Message) -> bytes:
    """A compacted topic takes nothing without a key. The time tells apart two records at a reused offset."""
    if message.key:
        return message.key[:_KEY_BYTES]
    return b"%d:%d:%d" % (message.partition, message.offset, round(message.timestamp * 1000))


def _for_review(document: Document, prediction: Prediction) -> bytes:
    """The document with our guess beside it: add `labels`, and it can go on the labelled topic as it is."""
    guess = {
        "labels": prediction.labels[:_LABELS_IN_A_REVIEW],
        "scores": dict(list(prediction.scores.items())[:_LABELS_IN_A_REVIEW]),
        "model_version": prediction.model_version,
    }
    # Chosen for being hard, it is no more a fair sample of quality than a correction is.
    return msgspec.json.encode(msgspec.to_builtins(fit(document)) | {"correction": True, "prediction": guess})
