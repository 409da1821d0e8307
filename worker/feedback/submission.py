"""Puts records on the labelled topic with tickets, by which the learner reports what became of each."""

import re
import secrets
from collections.abc import Mapping, Sequence

from msgspec import Struct, msgpack
from msgspec.structs import replace

from expert_pool.errors import InvalidRecordError
from expert_pool.examples.example import Example
from expert_pool.features.limits import clipped_fields
from expert_pool.records import Document, Outcome, Record, check_document
from expert_pool.storage.layout import Head
from expert_pool.storage.store import Store
from producers.fitting import fit
from producers.topics.seam import Message, Positions
from producers.wire import encode, record_key
from worker.connections import Connections
from worker.feedback.recent import RecentDocuments
from worker.positions import distance

REWIND_SECONDS = 60  # For a learner to notice that the end of the log was lost, and to go back.

_OUTCOMES = "outcomes"
_OUTCOMES_KEPT = 20_000
_TICKETED = re.compile(rb'\{"ticket":"([0-9a-f]{16}-[0-9]{1,9})",')


class Submission(Struct, frozen=True):
    """Records that are durable on the labelled topic."""

    tickets: list[bytes]
    ends: Positions

    def is_passed(self, positions: Positions) -> bool:
        """No proof that they were learned: a broker that has lost the end of its log uses offsets again."""
        return not distance(positions, self.ends)

    def is_cut_off(self, connections: Connections) -> bool:
        """Whether the topic now ends before these records."""
        return not self.is_passed(connections.topics.ends(connections.names.labeled, uncommitted=True))

    def outcomes_in(self, head: Head, store: Store) -> list[Outcome] | None:
        """None unless that checkpoint holds every record. Those that became dead letters are left out."""
        if not self.is_passed(head.topic.positions):
            return None
        outcomes = []
        for ticket in self.tickets:
            if (report := store.recall(_OUTCOMES, ticket)) is None:
                return None
            outcome, _, checkpoint = report.partition(b" ")
            if int(checkpoint or 0) > head.last:
                return None
            outcomes += [Outcome(outcome.decode())] if outcome else []
        return outcomes


def submit(connections: Connections, records: Sequence[Record]) -> Submission:
    for record in records:
        if isinstance(record, Document):
            check_document(record)
        learnable(record)
    batch = secrets.token_hex(8).encode()
    tickets = [b"%s-%d" % (batch, index) for index in range(len(records))]
    try:
        pairs = [
            (record_key(record), b'{"ticket":"%s",%s' % (ticket, encode(complete(connections, record))[1:]))
            for ticket, record in zip(tickets, records, strict=True)
        ]
    except UnicodeEncodeError:
        raise InvalidRecordError("an id, source or label is not valid UTF-8") from None
    return Submission(tickets, connections.topics.append(connections.names.labeled, pairs).wait())


def learnable(record: Record) -> Record:
    if isinstance(record, Document) and not record.is_labeled:
        raise InvalidRecordError('the document has no labels; to say that none applies, send "labels": []')
    return record


def complete(connections: Connections, record: Record) -> Record:
    """Give feedback its text now, as the pointer may be gone by the time that the learner gets to it."""
    if not isinstance(record, Document):
        return record
    if record.fields and fit(record) is not record:
        # Or the cut that makes room for the fields could reach into the text that the model reads.
        return replace(record, fields=clipped_fields(record.fields))
    if record.has_text or not connections.has_store:
        return record
    [stored] = connections.store.get("window", [record.identity()])
    learned = msgpack.decode(stored, type=Example) if stored else None
    return RecentDocuments(connections).with_text(record, learned)


def ticketed_outcomes(
    messages: Sequence[Message], outcomes: Sequence[Outcome | None]
) -> dict[bytes, Outcome | None]:
    matches = (_TICKETED.match(message.value or b"") for message in messages)
    return {match[1]: outcome for match, outcome in zip(matches, outcomes, strict=True) if match}


def report(store: Store, outcomes: Mapping[bytes, Outcome | None], checkpoint: int) -> None:
    """`checkpoint` is the number of the first that will hold these records. None is a dead letter."""
    reports = {ticket: f"{outcome or ''} {checkpoint}".encode() for ticket, outcome in outcomes.items()}
    store.remember(_OUTCOMES, reports, _OUTCOMES_KEPT)
