"""A kafka-python producer that takes many records at a time.

Three quarters of the time of its own send() goes on checks, locks and a future for each record.
This fills the same queues of batches directly, and leaves ordering, idempotence and retries to its
sender. It reaches inside the library, which is why pyproject.toml holds that to one minor version.
"""

import random
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from kafka import KafkaProducer, TopicPartition, errors
from kafka.partitioner.default import murmur2
from kafka.producer.producer_batch import ProducerBatch
from kafka.record import MemoryRecordsBuilder

from producers.topics.seam import Pair


class Queued(NamedTuple):
    batch: ProducerBatch
    length: int  # Of the batch, as far as our last record. Others may add more.

    def end(self, seconds: float) -> int:
        """The offset after our last record, once the broker has it."""
        future = self.batch.produce_future
        if not future.wait(seconds):
            raise errors.KafkaTimeoutError(f"no answer to a write in {seconds:g} s")
        first_offset, _, error_of = future.value
        if error_of:
            raise error_of(0)
        return first_offset + self.length


class BulkProducer(KafkaProducer):
    def __init__(self, **config: object) -> None:
        super().__init__(**config)
        # The halves of a split batch would report only to futures of single records.
        self._sender._can_split = lambda *_: False

    def send_all(self, topic: str, records: Sequence[Pair]) -> list[Queued]:
        count = len(self.partitions_for(topic))
        anywhere = random.randrange(count)
        runs = defaultdict(list)
        for record in records:
            key = record[0]
            # The choice that Kafka's own producer makes, so that one key has one partition whoever sends it.
            runs[anywhere if key is None or count == 1 else (murmur2(key) & 0x7FFFFFFF) % count].append(
                record
            )
        queued = [
            each for number, run in runs.items() for each in self._queue(TopicPartition(topic, number), run)
        ]
        self._sender.wakeup()
        return queued

    def abandon(self) -> None:
        """close() alone would first wait to send what is queued, and give up without closing."""
        self._sender.force_close()
        self.close(timeout=1)

    def _queue(self, partition: TopicPartition, records: list[Pair]) -> list[Queued]:
        accumulator, config, now = self._accumulator, self.config, int(time.time() * 1000)
        with accumulator._tp_lock(partition):
            queue = accumulator._batches[partition]
            batches = [queue[-1]] if queue else []
            first_length = batches[0].record_count if batches else None
            for key, value in records:
                while not (batches and batches[-1].records.append(now, key, value)):
                    builder = MemoryRecordsBuilder(2, config["compression_attrs"], config["batch_size"])
                    batches.append(ProducerBatch(partition, builder))
                    queue.append(batches[-1])
                    accumulator._incomplete.add(batches[-1])
            if batches[0].record_count == first_length:  # It was full already.
                del batches[0]
            return [Queued(batch, batch.record_count) for batch in batches]
