"""Records as bytes on a topic. docs/wire-format.md is the specification."""

import base64
import re
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from expert_pool.errors import InvalidRecordError
from expert_pool.predictions import Prediction
from expert_pool.records import Document, Forget, Record
from producers import limits
from producers.fitting import fit
from producers.mail import looks_like_mail, read_message
from producers.objects import as_object, checked, look_up, parse_json, record_from
from producers.topics.seam import Message

_OPEN_BRACE = ord("{")
_MSGPACK_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*[{\[]")
_DEAD_LETTER_VALUE_BYTES = 128 * 1024  # Escaping can make it six times as long.
_DEAD_LETTER_KEY_BYTES = 1024

_to_json = msgspec.json.Encoder().encode
_document_from_json = msgspec.json.Decoder(Document).decode
_document_from_msgpack = msgspec.msgpack.Decoder(Document).decode


class FieldNames(Struct, frozen=True):
    """Where a pipeline's records keep each part of a document. A dot steps into a nested object."""

    id: str = "id"
    title: str = "title"
    text: str = "text"
    labels: str = "labels"


class Decoder:
    """Reads JSON, msgpack and raw RFC 5322 records, telling them apart by their first bytes."""

    def __init__(self, names: FieldNames | None = None) -> None:
        self._renamed = {
            ours: theirs for ours, theirs in asdict(names or FieldNames()).items() if ours != theirs
        }

    def decode(self, value: bytes | None) -> Record:
        if not value:
            raise InvalidRecordError("the record is a tombstone" if value is None else "the record is empty")
        if not self._renamed and len(value) <= limits.MAX_JSON_ITEMS:
            # The usual record has our names and types, and needs no Python code to build it.
            usual = _document_from_json if value[0] == _OPEN_BRACE else _document_from_msgpack
            try:
                document = usual(value)
            except (ValueError, RecursionError):
                pass
            else:
                if document.text or document.title:
                    return checked(document)
        return self._decode_liberally(value)

    def _decode_liberally(self, value: bytes) -> Record:
        is_json = _JSON_START.match(value) is not None
        if not is_json and value[0] not in _MSGPACK_MAPS:
            if looks_like_mail(value):
                return read_message(value)
            raise InvalidRecordError("the record is not a JSON object, a msgpack map or a mail message")
        if len(value) > limits.MAX_ROW_BYTES:
            raise limits.too_large("the record", limits.MAX_ROW_BYTES)
        values = as_object(_parse_json(value) if is_json else _parse_msgpack(value))
        # Our own names still count where theirs are absent: `send` and feedback use the same topics.
        found = {ours: look_up(values, theirs) for ours, theirs in self._renamed.items()}
        return record_from(values | {ours: item for ours, item in found.items() if item is not None})


def _parse_json(value: bytes) -> Any:
    try:
        return parse_json(value.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InvalidRecordError(f"not valid JSON: byte {error.start} is not UTF-8") from None


def _parse_msgpack(value: bytes) -> Any:
    try:
        return msgspec.msgpack.decode(value)
    except RecursionError:
        raise limits.too_deep() from None
    except UnicodeDecodeError:
        raise InvalidRecordError("not valid msgpack: a string is not UTF-8") from None
    except ValueError as error:
        raise InvalidRecordError(f"not valid msgpack: {error}") from None


def encode(record: Record) -> bytes:
    """One line of JSON that fits in a Kafka record."""
    value = _to_json(record)
    if len(value) > limits.MAX_RECORD_BYTES and isinstance(record, Document):
        return _to_json(fit(record))
    return value


def record_key(record: Record) -> bytes | None:
    """The id, so that a document's revisions and its `forget` share a partition and keep their order."""
    if isinstance(record, Document | Forget) and record.id is not None:
        return record.id.encode(errors="replace")
    return None


def encode_prediction(prediction: Prediction) -> bytes:
    return _to_json(prediction)


def dead_letter(reason: str, topic: str, message: Message) -> bytes:
    """Why a record was set aside, where it was, and as much of it as fits."""
    value = message.value or b""
    letter = {
        "reason": reason,
        "topic": topic,
        "partition": message.partition,
        "offset": message.offset,
        "timestamp": message.timestamp,
        "size": len(value),
        "truncated": len(value) > _DEAD_LETTER_VALUE_BYTES,
    }
    key = _quoted("key", message.key, _DEAD_LETTER_KEY_BYTES)
    return _to_json(letter | key | _quoted("value", message.value, _DEAD_LETTER_VALUE_BYTES))


def _quoted(name: str, data: bytes | None, limit: int) -> dict[str, str | None]:
    """Readable where the bytes are text, and exact either way."""
    if data is None:
        return {name: None}
    try:
        return {name: data[:limit].decode()}
    except UnicodeDecodeError:
        return {f"{name}_base64": base64.b64encode(data[:limit]).decode()}
