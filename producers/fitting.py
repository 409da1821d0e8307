"""Cuts a document's texts until it fits in one record on a topic."""

import msgspec
from msgspec.structs import replace

from expert_pool.errors import InvalidRecordError
from expert_pool.records import Document
from producers import limits

_ROOM_FOR_THE_REST = 300_000  # The most that ids, labels and meta can take together, with a margin.


def fit(document: Document) -> Document:
    """The document itself if it fits in a record, or else a copy with its longest texts cut."""
    texts = [document.title, document.text]
    if document.fields:
        texts += [f'{name}":"{text}' for name, text in document.fields.items()]
    if 6 * sum(map(len, texts)) + _ROOM_FOR_THE_REST <= limits.MAX_RECORD_BYTES:
        return document
    length = max(map(len, texts))
    while (size := len(msgspec.json.encode(document))) > limits.MAX_RECORD_BYTES:
        length = int(length * min(0.95, limits.MAX_RECORD_BYTES / size))
        if not length:
            raise InvalidRecordError(f"the document cannot be cut to {limits.MAX_RECORD_BYTES:,} bytes")
        fields = document.fields and {name: text[:length] for name, text in document.fields.items()}
        document = replace(
            document, title=document.title[:length], text=document.text[:length], fields=fields
        )
    return document
