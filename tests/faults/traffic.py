"""A seeded stream of labels, documents and poison, sent all the while that faults are happening."""

import random
import threading
from contextlib import contextmanager

from expert_pool.records import Document, Forget
from producers.wire import encode, record_key
from tests.waiting import eventually

LABELS = [f"topic-{n}" for n in range(8)]
POISON = [
    None,
    b"",
    b"\xff\xfe not text",
    b'{"text": "cut sho',
    b"[1, 2]",
    b'{"text": {"a": 1}, "labels": 7}',
    b"[" * 5000,
]
_BATCH = 8
_PAUSE_SECONDS = 0.1


class Traffic:
    def __init__(self, topics, names, seed):
        self.labeled_ids = []
        self.unlabeled_ids = []
        self._topics = topics
        self._names = names
        self._random = random.Random(seed)
        self._turn = threading.RLock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._flow, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()

    @contextmanager
    def paused(self):
        with self._turn:
            assert self._thread.is_alive()
            yield

    def send_poison(self):
        for topic in (self._names.labeled, self._names.unlabeled):
            self._append(topic, [(b"poison %d" % n, value) for n, value in enumerate(POISON)])

    def send_labeled(self, count):
        with self._turn:
            self._send(self._names.labeled, [self._lesson() for _ in range(count)])

    def send_unlabeled(self, count):
        with self._turn:
            documents = [self._document(self.unlabeled_ids, "story") for _ in range(count)]
            for document in documents:
                document.labels = None
            self._send(self._names.unlabeled, documents)
        return documents

    def _flow(self):
        while not self._stopping.wait(_PAUSE_SECONDS):
            self.send_labeled(_BATCH)
            self.send_unlabeled(_BATCH)

    def _lesson(self):
        """Corrections and forgetting make the order of records matter, and a replay show."""
        draw = self._random.random()
        if draw < 0.85 or not self.labeled_ids:
            return self._document(self.labeled_ids, "lesson")
        earlier = self._random.choice(self.labeled_ids[-50:])
        if draw < 0.98:
            return Document(id=earlier, text=self._text(0), labels=[self._random.choice(LABELS)])
        return Forget(id=earlier)

    def _document(self, ids, prefix):
        ids.append(f"{prefix}-{len(ids)}")
        topic = self._random.randrange(len(LABELS))
        return Document(id=ids[-1], text=self._text(topic), labels=[LABELS[topic]])

    def _text(self, topic):
        """Words that are ever new fill the pool, so that dropping phrases is tested too."""
        telling = [f"t{topic}w{self._random.randrange(40)}" for _ in range(2)]
        return " ".join(telling + [f"w{int(self._random.paretovariate(0.3))}" for _ in range(30)])

    def _send(self, topic, records):
        self._append(topic, [(record_key(record), encode(record)) for record in records])

    def _append(self, topic, pairs):
        eventually(lambda: self._topics.append(topic, pairs).wait(), f"{topic} to take records")
