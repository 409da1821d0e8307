"""From a request's body to records."""

import re
from collections.abc import Callable
from typing import Any

from starlette.exceptions import HTTPException

from expert_pool.errors import InvalidRecordError
from expert_pool.records import Document, Instruction, Record
from producers.fitting import fit
from producers.mail import read_message
from producers.objects import as_object, parse_json, record_from

JSON, MAIL, TEXT = "application/json", "message/rfc822", "text/plain"
MAX_DOCUMENTS = 10_000

# fetch() calls a string text/plain unless told otherwise, and its JSON must not pass for a text.
_JSON_DOCUMENT_START = re.compile(rb'\s*(?:\[\s*)?\{\s*"')


def documents_to_classify(body: bytes, media_type: str) -> Document | list[Document]:
    if media_type == MAIL:
        return read_message(body)
    if media_type == TEXT and not _JSON_DOCUMENT_START.match(body):
        return _with_text(Document(text=_as_text(body)))
    return _one_or_many(body, _with_text)


def documents_to_learn(body: bytes, media_type: str) -> list[Document]:
    _require_json(media_type)
    documents = _one_or_many(body, _with_labels)
    return documents if isinstance(documents, list) else [documents]


def instruction(kind: type[Instruction], body: bytes, media_type: str) -> Record:
    _require_json(media_type)
    conditions = as_object(parse_json(_as_text(body)))
    # Ignoring a misspelt condition would take out more than was meant.
    if unknown := conditions.keys() - set(kind.__struct_fields__):
        raise InvalidRecordError(f"{min(unknown)!r:.60} is not one of {', '.join(kind.__struct_fields__)}")
    return record_from(conditions | {"type": kind.__struct_config__.tag})


def _require_json(media_type: str) -> None:
    """A page on another origin cannot send this type without a consent that we never give."""
    if media_type != JSON:
        raise HTTPException(415, f"send JSON, with 'Content-Type: {JSON}'")


def _one_or_many(body: bytes, check: Callable[[Document], Document]) -> Document | list[Document]:
    value = parse_json(_as_text(body))
    if not isinstance(value, list):
        return check(_as_document(value))
    if len(value) > MAX_DOCUMENTS:
        raise HTTPException(413, f"the request has {len(value):,} documents; the limit is {MAX_DOCUMENTS:,}")
    documents: list[Document] = []
    try:
        for item in value:
            documents.append(check(_as_document(item)))
    except InvalidRecordError as error:
        raise InvalidRecordError(f"document {len(documents) + 1} of {len(value)}: {error}") from None
    return documents


def _as_text(body: bytes) -> str:
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidRecordError(f"the body must be UTF-8, and byte {error.start} is not") from None


def _as_document(value: Any) -> Document:
    record = record_from(as_object(value))
    if not isinstance(record, Document):
        raise InvalidRecordError("expected a document, not an instruction")
    return record


def _with_text(document: Document) -> Document:
    if not document.has_text:
        raise InvalidRecordError("a document to classify needs a title, text or fields")
    return fit(document)  # As on a topic. It also bounds how long one document can hold the model.


def _with_labels(document: Document) -> Document:
    if not document.is_labeled:
        raise InvalidRecordError('a document to learn needs "labels"; give [] if none applies')
    return document
