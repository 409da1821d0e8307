"""Finds a recently classified document by its id, through a pointer into the unlabelled topic."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from msgspec.structs import replace

from expert_pool.errors import InvalidRecordError, UnavailableError
from expert_pool.examples.example import Example
from expert_pool.records import Document, is_older
from producers.topics.seam import Message
from worker.connections import Connections

_POINTERS = "pointers"
_POINTER = struct.Struct("<IQ")  # A partition and an offset.
_POINTERS_PER_WRITE = 5_000


class RecentDocuments:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._limit = connections.settings.recent_documents
        self._unsaved: dict[bytes, bytes] = {}

    def note(self, messages: Sequence[Message], documents: Sequence[Document]) -> None:
        if len(self._unsaved) < self._limit:
            self._unsaved |= {
                document.identity(): _POINTER.pack(message.partition, message.offset)
                for message, document in zip(messages, documents, strict=True)
                if document.id is not None
            }

    def save(self) -> None:
        """Classifying goes on while the store is down, and the pointers wait."""
        with suppress(UnavailableError):
            pointers = iter(self._unsaved.items())
            while some := dict(islice(pointers, _POINTERS_PER_WRITE)):
                self._connections.store.remember(_POINTERS, some, self._limit)
            self._unsaved = {}

    def with_text(self, feedback: Document, learned: Example | None) -> Document:
        """Feedback that has only an id, with the document's text if that can still be found.

        `learned` is the window's example, whose text serves unless a newer revision has been classified.
        """
        if learned and learned.version is None:
            return feedback
        connections = self._connections
        pointer = connections.store.recall(_POINTERS, feedback.identity())
        message = pointer and connections.topics.fetch(connections.names.unlabeled, *_POINTER.unpack(pointer))
        with suppress(InvalidRecordError):
            found = connections.decoder.decode(message.value) if message else None
            # The topic may have been made anew, with something else in that place.
            if isinstance(found, Document) and found.identity() == feedback.identity():
                is_newer = not learned or is_older(learned.version, found.version)
                if not is_newer or (learned and is_older(feedback.version, found.version)):
                    return feedback
                version = found.version if feedback.version is None else feedback.version
                texts = {"title": found.title, "text": found.text, "fields": found.fields}
                return replace(
                    feedback, **texts, version=version, correction=feedback.correction is not False
                )
        return feedback
