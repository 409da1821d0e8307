"""Takes forgotten documents off the embedded topics, once the learner has dropped them from the model."""

import base64
import re
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from expert_pool.errors import InvalidRecordError
from expert_pool.records import Document, Forget, Record
from expert_pool.storage.layout import read_root
from producers.topics.seam import Message
from producers.topics.sqlite_topics import SqliteTopics
from producers.wire import encode
from worker.connections import Connections
from worker.positions import learned_positions

_TABLES = ("window", "ledger")  # Between them they hold every document that `forget` can match.


def stored_identities(connections: Connections) -> set[bytes]:
    return {identity for table in _TABLES for identity, _ in connections.store.scan(table)}


class Erasure:
    """`forgotten` holds the identities that left the model. Their records may be found by those alone."""

    def __init__(
        self, connections: Connections, topics: SqliteTopics, wanted: Sequence[Forget], forgotten: set[bytes]
    ) -> None:
        self._connections = connections
        self._topics = topics
        self._names = connections.names
        self._conditions = wanted[0]  # They differ only in their ids.
        self._named_ids = {each.id for each in wanted if each.id is not None}
        self._identities = set(forgotten)
        self._ids = set(self._named_ids)
        self._contents: set[bytes] = set()  # So that a copy which was classified without its id goes too.
        self._has_nameless = False
        id_field = re.escape(connections.settings.topic_id_field.rpartition(".")[2].encode())
        self._id_pattern = re.compile(rb'"(?:id|%b)"\s*:\s*(?:"((?:[^"\\]|\\.)*)"|([-\d.]+))' % id_field)

    def erase_labeled(self) -> int:
        """Call this first, as it finds out which documents are meant. Returns how many records went."""
        connections, topic = self._connections, self._names.labeled
        learned = learned_positions(self._topics, topic, read_root(connections.store)[0].topic).get(0, 0)
        for message in self._topics.scan(topic, learned):
            record = self._decode(message.value)
            if isinstance(record, Document) and record.is_labeled and self._matches(record, message):
                self._identities.add(record.identity())
        # One that was labelled again since, or outside the period, is still part of the model's history.
        candidates = list(self._identities)
        for table in _TABLES:
            rows = connections.store.get(table, candidates)
            self._identities -= {identity for identity, row in zip(candidates, rows, strict=True) if row}

        edits: dict[int, bytes | None] = {}
        for message in self._topics.scan(topic, learned):
            record = self._decode(message.value)
            if isinstance(record, Document) and record.identity() in self._identities:
                self._note(record)
                # A restored backup may hold an earlier labelling, which the conditions would not match.
                has_id = record.id is not None
                edits[message.offset] = encode(Forget(record.id, record.source)) if has_id else None
        self._topics.rewrite(topic, edits)
        return len(edits)

    def erase_the_rest(self) -> int:
        names, count = self._names, 0
        place = read_root(self._connections.store)[0].topic
        learned = learned_positions(self._topics, names.labeled, place).get(0, 0)
        count += self._edit(names.labeled, self._unless_unusable_and_meant, learned)
        for topic in (names.unlabeled, names.review):
            count += self._edit(topic, self._unless_meant)
        count += self._edit(names.dead_letters, self._dead_letter_unless_meant)
        return count + self._edit(names.predictions, self._prediction_unless_meant)

    def _edit(self, topic: str, edited: Callable[[Message], bytes | None], before: int | None = None) -> int:
        messages = self._topics.scan(topic, before)
        edits = {each.offset: value for each in messages if (value := edited(each)) != each.value}
        self._topics.rewrite(topic, edits)
        return len(edits)

    def _unless_meant(self, message: Message) -> bytes | None:
        return None if self._is_meant(message.key, message.value) else message.value

    def _unless_unusable_and_meant(self, message: Message) -> bytes | None:
        record = self._decode(message.value)
        is_unusable = record is None or (isinstance(record, Document) and not record.is_labeled)
        return self._unless_meant(message) if is_unusable else message.value

    def _dead_letter_unless_meant(self, message: Message) -> bytes | None:
        letter = msgspec.json.decode(message.value or b"{}")
        return None if self._is_meant(_unquoted(letter, "key"), _unquoted(letter, "value")) else message.value

    def _prediction_unless_meant(self, message: Message) -> bytes | None:
        prediction = msgspec.json.decode(message.value or b"{}")
        if prediction.get("id") is not None:
            document = Document(id=prediction["id"], source=prediction.get("source", ""))
            return None if self._is_known_as(document) else message.value
        # Nothing says which document one without an id is about, and its explanation quotes the text.
        if self._has_nameless and prediction.pop("explanation", None):
            return msgspec.json.encode(prediction)
        return message.value

    def _is_meant(self, key: bytes | None, value: bytes | None) -> bool:
        record = self._decode(value)
        if record is None:
            quoted = (text or number for text, number in self._id_pattern.findall(value or b""))
            return any(name.decode(errors="replace") in self._ids for name in (key or b"", *quoted))
        if not isinstance(record, Document):
            return False
        if is_meant := self._is_known_as(record) or record.content_hash() in self._contents:
            self._identities.add(record.identity())
            self._note(record)
        return is_meant

    def _is_known_as(self, document: Document) -> bool:
        """A source or a period selects among what was learned. An id reaches what was classified, too."""
        conditions = self._conditions
        is_named = document.id in self._named_ids and conditions.source in (None, document.source)
        has_period = conditions.since is not None or conditions.until is not None
        return (is_named and not has_period) or document.identity() in self._identities

    def _matches(self, document: Document, message: Message) -> bool:
        conditions = self._conditions
        labeled_at = message.timestamp if document.labeled_at is None else document.labeled_at
        return (
            (not self._named_ids or document.id in self._named_ids)
            and conditions.source in (None, document.source)
            and (conditions.since is None or conditions.since <= labeled_at)
            and (conditions.until is None or labeled_at < conditions.until)
        )

    def _note(self, document: Document) -> None:
        if document.has_text:
            self._contents.add(document.content_hash())
        if document.id is None:
            self._has_nameless = True
        else:
            self._ids.add(document.id)

    def _decode(self, value: bytes | None) -> Record | None:
        try:
            return self._connections.decoder.decode(value)
        except InvalidRecordError:
            return None


def _unquoted(letter: dict[str, Any], name: str) -> bytes:
    if f"{name}_base64" in letter:
        return base64.b64decode(letter[f"{name}_base64"])
    return (letter.get(name) or "").encode()
