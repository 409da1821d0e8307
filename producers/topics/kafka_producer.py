"""Writing to Kafka, so that a record which a topic refuses takes no others with it.

A broker accepts or refuses a whole batch, and a refusal ends an idempotent producer. So whatever that
producer had not delivered is sent again, in order and with one record in each batch.
"""

import logging
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from kafka import TopicPartition, errors
from kafka.partitioner import murmur2

from expert_pool.errors import UnavailableError
from producers.topics.kafka_clients import KafkaClients, Shared
from producers.topics.kafka_internals import BulkProducer, Queued
from producers.topics.refusals import RefusedRecordsError
from producers.topics.seam import Pair, Positions, Receipt, checked_size

log = logging.getLogger(__name__)

_NO_TIME = -1
_RESENT_AT_ONCE = 200  # Each takes a round trip, and all must be answered within the timeout.
_REFUSALS = {
    errors.MessageSizeTooLargeError: "too large; raise the topic's max.message.bytes to 1 MiB or more",
    errors.RecordListTooLargeError: "too large; raise the topic's segment.bytes",
    errors.InvalidTimestampError: "its time is out of range; check the clocks and message.timestamp.*",
    errors.InvalidRecordError: "not valid there; a compacted topic takes only records with keys",
    errors.CorruptRecordError: "not valid there; a compacted topic takes only records with keys",
    errors.PolicyViolationError: "against the broker's policy",
}

Batches = list[tuple[Queued, list[int]]]  # Each with the places of its records in an append.


class KafkaWriter:
    def __init__(self, clients: KafkaClients) -> None:
        self.clients = clients
        self._in_bulk = Shared(clients, lambda: clients.producer(enable_idempotence=True))
        self._singly = Shared(
            clients,
            lambda: clients.producer(
                enable_idempotence=False, batch_size=0, retries=0, max_in_flight_requests_per_connection=1
            ),
        )
        self._unwritten: list[_Sending] = []

    def append(self, topic: str, records: Sequence[Pair]) -> Receipt:
        for key, value in records:
            checked_size(key, value)
        while True:
            with self._in_bulk.using() as producer:
                if _has_met_refusal(producer):
                    self.replace(producer)  # First, or these records would overtake those that it holds.
                    continue
                batches = _send(producer, topic, records, range(len(records)))
                self._unwritten = [
                    each for each in self._unwritten if each.producer is producer and not each.is_written
                ]
                self._unwritten.append(sending := _Sending(self, producer, topic, records, batches))
                return sending

    def replace(self, failed: BulkProducer) -> None:
        """What it still holds must not pile up behind the caller's next try."""
        if _has_met_refusal(failed):
            with self._in_bulk.using():
                unwritten = [each for each in self._unwritten if each.producer is failed]
                self._unwritten = [each for each in self._unwritten if each.producer is not failed]
                for sending in unwritten:
                    self._resend(sending)
        self._in_bulk.close(only=failed)

    def close(self) -> None:
        self._in_bulk.close()
        self._singly.close()

    def _resend(self, sending: "_Sending") -> None:
        seconds = self.clients.options.timeout_seconds
        written, places = [], []
        for queued, its_places in sending.batches:
            with suppress(errors.KafkaError):
                queued.end(seconds)
            if queued.is_written:
                written.append((queued, its_places))
            else:
                places += its_places
        with self._singly.using() as producer:
            for start in range(0, len(places), _RESENT_AT_ONCE):
                some = places[start : start + _RESENT_AT_ONCE]
                # The time is ours and not the record's, so a wrong clock would have every record refused.
                for is_timed in (True, False):
                    batches, some = _send(producer, sending.topic, sending.records, some, is_timed), []
                    for queued, [place] in batches:
                        try:
                            queued.end(seconds)
                            written.append((queued, [place]))
                        except tuple(_REFUSALS) as error:
                            if is_timed and isinstance(error, errors.InvalidTimestampError):
                                some.append(place)
                            else:
                                sending.refused[place] = _REFUSALS[type(error)]
        sending.batches, sending.was_resent = written, True


@dataclass
class _Sending:
    writer: KafkaWriter
    producer: BulkProducer
    topic: str
    records: Sequence[Pair]
    batches: Batches
    was_resent: bool = False
    refused: dict[int, str] = field(default_factory=dict)

    @property
    def is_written(self) -> bool:
        return all(queued.is_written for queued, _ in self.batches)

    def wait(self) -> Positions:
        with self.writer.clients.explaining():
            try:
                ends = self._ends()
            except errors.KafkaError as error:
                self.writer.replace(self.producer)
                if not _has_met_refusal(self.producer):
                    raise
                if not self.was_resent:
                    raise UnavailableError(f"a write to {self.topic} was interrupted") from error
                ends = self._ends()
        if self.refused:
            raise RefusedRecordsError(self.topic, self.refused)
        return ends

    def _ends(self) -> Positions:
        seconds = self.writer.clients.options.timeout_seconds
        return {queued.partition: queued.end(seconds) for queued, _ in self.batches}


def _has_met_refusal(producer: BulkProducer) -> bool:
    return type(producer.fatal_error) in _REFUSALS


def _send(
    producer: BulkProducer, topic: str, records: Sequence[Pair], places: Sequence[int], is_timed: bool = True
) -> Batches:
    if places and not is_timed:
        log.warning("%s refuses our time, so records go with none. Check this machine's clock", topic)
    time_ms = int(time.time() * 1000) if is_timed else _NO_TIME
    count = len(producer.partitions_for(topic))
    anywhere = random.randrange(count)
    runs = defaultdict(list)
    for place in places:
        key = records[place][0]
        # The choice that Kafka's own producer makes, so that one key has one partition whoever sends it.
        runs[anywhere if key is None or count == 1 else (murmur2(key) & 0x7FFFFFFF) % count].append(place)
    batches = []
    for partition, run in runs.items():
        remaining = iter(run)
        for queued in producer.send_all(
            TopicPartition(topic, partition), [records[place] for place in run], time_ms
        ):
            batches.append((queued, list(islice(remaining, queued.record_count))))
    return batches
