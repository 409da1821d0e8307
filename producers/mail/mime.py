"""The standard library's MIME parser, within limits."""

import re
from email.feedparser import BytesFeedParser
from email.message import Message
from email.policy import Compat32
from itertools import count
from typing import Any

from expert_pool.errors import InvalidRecordError
from producers import limits

END_OF_HEADERS = re.compile(rb"\n\r?\n")
_CHUNK_BYTES = 65_536
_MAX_PARAMETERS = 50


class _Part(Message):
    depth = 0

    def attach(self, payload: Any) -> None:
        # The parser attaches a part before it reads it, so this stops it on the way down.
        payload.depth = self.depth + 1
        if payload.depth > limits.MAX_MIME_DEPTH:
            raise InvalidRecordError(
                f"MIME parts are nested deeper than the limit of {limits.MAX_MIME_DEPTH}"
            )
        super().attach(payload)

    def get_boundary(self, failobj: Any = None) -> Any:
        try:
            return super().get_boundary(failobj)
        except (TypeError, ValueError):  # RFC 2231 pieces that are misnumbered, or in an unusable charset.
            return failobj


class _RawHeaders(Compat32):
    """Headers as they were written, 8-bit bytes included, but cut to a size that is cheap to parse."""

    def header_source_parse(self, sourcelines: list[str]) -> tuple[str, str]:
        name, value = super().header_source_parse(sourcelines)
        if value.count(";") > _MAX_PARAMETERS:  # Parsing them takes time quadratic in their number.
            value = ";".join(value.split(";", _MAX_PARAMETERS)[:-1])
        return name, value[: 4 * limits.MAX_HEADER_TEXT]

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value


_POLICY = _RawHeaders()


def parse(raw: bytes) -> Message:
    """The message's tree of parts, with headers left as they were written."""
    if len(raw) > limits.MAX_MESSAGE_BYTES:
        raise limits.too_large("the message", limits.MAX_MESSAGE_BYTES)
    if len(raw) > limits.MAX_MESSAGE_LINES and _line_count(raw) > limits.MAX_MESSAGE_LINES:
        raise InvalidRecordError(f"the message has more than the limit of {limits.MAX_MESSAGE_LINES:,} lines")
    blank_line = END_OF_HEADERS.search(raw)
    if (blank_line.end() if blank_line else len(raw)) > limits.MAX_HEADER_BYTES:
        raise limits.too_large("the message's header", limits.MAX_HEADER_BYTES)

    parser = _parser()
    for start in range(0, len(raw), _CHUNK_BYTES):
        parser.feed(raw[start : start + _CHUNK_BYTES])
    return parser.close()


def _line_count(raw: bytes) -> int:
    return raw.count(b"\n") + raw.count(b"\r") - raw.count(b"\r\n")


def _parser() -> BytesFeedParser:
    parts = count(-1)  # The parser makes one to try the factory out, and one for the message itself.

    def new_part(**options: Any) -> Message:
        if next(parts) > limits.MAX_MIME_PARTS:
            raise InvalidRecordError(
                f"the message has more than the limit of {limits.MAX_MIME_PARTS:,} parts"
            )
        return _Part(**options)

    return BytesFeedParser(new_part, policy=_POLICY)
