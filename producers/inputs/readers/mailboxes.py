"""Messages in files. The standard `mailbox` indexes a whole mbox first, and cannot read a stream."""

import re
from collections.abc import Iterator
from itertools import chain

from expert_pool.errors import InvalidRecordError
from expert_pool.records import Document
from producers import limits
from producers.inputs.source import Source
from producers.mail import ENVELOPE_LINE, HEADER_LINE, looks_like_mail
from producers.mail.message import read
from producers.mail.mime import END_OF_HEADERS

# Not every writer quotes a body's "From " lines, so an envelope must have a time and a header after it.
_NEXT_MESSAGE = re.compile(rb"\n(?=" + ENVELOPE_LINE.pattern + rb">?" + HEADER_LINE.pattern + rb")")
_LONGEST_SEPARATOR = 512
# Mail programs leave a message that was moved to Junk in the inbox's file, with one of these flags.
_DELETED = re.compile(rb"\nX-(?:Mozilla-Status: [0-9a-fA-F]{3}[89a-fA-F]\b|Status: [A-Z]*D)")


def read_eml(source: Source) -> Iterator[Document]:
    yield _document(source.whole("the message", limits.MAX_MESSAGE_BYTES), {"file": source.name})


def read_mbox(source: Source) -> Iterator[Document]:
    for line, raw in _split(source):
        end = END_OF_HEADERS.search(raw)
        if _DELETED.search(raw, 0, end.start() if end else len(raw)):
            source.report.note("messages marked as deleted, skipped")
        elif raw and not raw.isspace():
            try:
                yield _document(raw, {"file": source.name, "line": line})
            except InvalidRecordError as error:
                source.problem(line, error)


def _document(raw: bytes, place: dict[str, object]) -> Document:
    if not looks_like_mail(raw, usual_headers=0):
        raise InvalidRecordError("this does not start with mail headers in ASCII or UTF-8")
    document = read(raw, from_mailbox=True)
    document.meta = place  # Its id is a hash, which would not help anyone to find it.
    return document


def _split(source: Source) -> Iterator[tuple[int, bytes]]:
    """Each message with its first line's number. One that is too large is reported and left out."""
    held = bytearray()
    line, too_large = 1, False
    for chunk in chain(source.chunks(), [None]):
        searched = max(len(held) - _LONGEST_SEPARATOR, 0)
        held += chunk or b""
        ends = [len(held)] if chunk is None else [m.end() for m in _NEXT_MESSAGE.finditer(held, searched)]
        start = 0
        for end in ends:
            if not too_large:
                yield line, bytes(memoryview(held)[start:end])
            line += held.count(b"\n", start, end)
            start, too_large = end, False
        if len(held) - start > limits.MAX_MESSAGE_BYTES:
            if not too_large:
                source.problem(line, limits.too_large("the message", limits.MAX_MESSAGE_BYTES))
            end, too_large = len(held) - _LONGEST_SEPARATOR, True
            line += held.count(b"\n", start, end)
            start = end
        del held[:start]
