"""Puts records on the labelled topic with tickets, by which the learner reports what became of each."""

import re
import secrets
from collections.abc import Sequence

from msgspec import Struct, msgpack

from expert_pool.errors import InvalidRecordError
from expert_pool.memory.example import Example
from expert_pool.records import Document, Outcome, Record, check_document
from expert_pool.storage.layout import Head
from expert_pool.storage.store import Store
from producers.topics.seam import Message, Positions
from producers.wire import encode, record_key
from worker.connections import Connections
from worker.feedback.recent import RecentDocuments
from worker.positions import distance

_OUTCOMES = "outcomes"
_OUTCOMES_KEPT = 20_000
_TICKETED = re.compile(rb'\{"ticket":"([0-9a-f]{16}-[0-9]{1,9})",')


class Submission(Struct, frozen=True):
    """Records that are durable on the labelled topic."""

    tickets: list[bytes]
    topic_identity: str
    ends: Positions

    def is_in(self, head: Head) -> bool:
        return head.topic.identity == self.topic_identity and not distance(head.topic.positions, self.ends)

    def outcomes(self, store: Store) -> list[Outcome]:
        """Leaves out any that the store no longer remembers."""
        found = (store.recall(_OUTCOMES, ticket) for ticket in self.tickets)
        return [Outcome(outcome.decode()) for outcome in found if outcome]


def submit(connections: Connections, records: Sequence[Record]) -> Submission:
    topics, topic = connections.topics, connections.names.labeled
    for record in records:
        if isinstance(record, Document):
            check_document(record)
        learnable(record)
    batch = secrets.token_hex(8).encode()
    tickets = [b"%s-%d" % (batch, index) for index in range(len(records))]
    pairs = [
        (record_key(record), b'{"ticket":"%s",%s' % (ticket, encode(complete(connections, record))[1:]))
        for ticket, record in zip(tickets, records, strict=True)
    ]
    return Submission(tickets, topics.identity(topic), topics.append(topic, pairs).wait())


def learnable(record: Record) -> Record:
    if isinstance(record, Document) and not record.is_labeled:
        raise InvalidRecordError('the document has no labels; to say that none applies, send "labels": []')
    return record


def complete(connections: Connections, record: Record) -> Record:
    """Give feedback its text now, as the pointer may be gone by the time that the learner gets to it."""
    if not isinstance(record, Document) or record.has_text or not connections.has_store:
        return record
    [stored] = connections.store.get("window", [record.identity()])
    learned = msgpack.decode(stored, type=Example) if stored else None
    return RecentDocuments(connections).with_text(record, learned)


def ticketed_outcomes(messages: Sequence[Message], outcomes: Sequence[Outcome]) -> dict[bytes, bytes]:
    matches = (_TICKETED.match(message.value or b"") for message in messages)
    return {match[1]: outcome.encode() for match, outcome in zip(matches, outcomes, strict=True) if match}


def report(store: Store, outcomes: dict[bytes, bytes]) -> None:
    store.remember(_OUTCOMES, outcomes, _OUTCOMES_KEPT)
