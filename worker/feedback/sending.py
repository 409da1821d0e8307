"""Puts each record on the topic that it belongs on."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence

from expert_pool.records import Document, Record
from producers.topics.seam import Pair
from producers.wire import encode, record_key
from worker.connections import Connections
from worker.feedback.submission import complete
from worker.identity.checks import check_before_sending

_CHECK_SECONDS = 10


class Sender:
    def __init__(self, connections: Connections) -> None:
        self.counts: Counter[str] = Counter()  # Of acknowledged records, by topic.
        self._connections = connections
        self._next_check = 0.0

    def send(self, records: Sequence[Record]) -> None:
        """Returns once all are acknowledged."""
        connections, names = self._connections, self._connections.names
        by_topic: defaultdict[str, list[Pair]] = defaultdict(list)
        for record in records:
            topic = (
                names.unlabeled if isinstance(record, Document) and not record.is_labeled else names.labeled
            )
            by_topic[topic].append((record_key(record), encode(complete(connections, record))))
        if names.labeled in by_topic and time.monotonic() >= self._next_check:
            check_before_sending(connections)
            self._next_check = time.monotonic() + _CHECK_SECONDS
        connections.ensure(*by_topic.keys() - self.counts.keys())
        for topic, pairs in by_topic.items():
            connections.topics.append(topic, pairs).wait()
            self.counts[topic] += len(pairs)
