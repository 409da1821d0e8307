"""Requests and replies of the spamd protocol, as spamc and Exim write and read them."""

import re
import zlib
from enum import IntEnum

from msgspec import Struct

from worker.listeners.limits import MAX_HEAD_BYTES
from worker.listeners.spamd.verdict import THRESHOLD, Verdict

VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL", "PING", "SKIP")
PONG = b"SPAMD/1.5 0 PONG\r\n"

_VERBS_WITHOUT_MESSAGE = ("PING", "SKIP")
_REQUEST_LINE = re.compile(rb"([A-Z_]+) SPAMC/([0-9]{1,3})\.([0-9]{1,3})[ \t]*\r?\n")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_MAX_STATUS_BYTES = 200
_LENGTH = re.compile(r"[0-9]{1,18}")


class Status(IntEnum):
    """From sysexits.h. `spamc -x` exits with these."""

    EX_OK = 0
    EX_DATAERR = 65
    EX_UNAVAILABLE = 69
    EX_SOFTWARE = 70
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77


class SpamdError(Exception):
    """Ends a request with one status line."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status

    def reply(self) -> bytes:
        line = f"SPAMD/1.0 {self.status.value} {self.status.name}: {self}"
        return line.encode("unicode_escape")[:_MAX_STATUS_BYTES] + b"\r\n"


class Request(Struct):
    verb: str
    version: tuple[int, int]
    headers: dict[str, str] = {}  # Names are in lower case.
    body: bytes = b""

    @property
    def is_old(self) -> bool:
        """Whether the client speaks a version before 1.3, as Exim does."""
        return self.version < (1, 3)


class RequestReader:
    """Gathers one request from the pieces in which it arrives."""

    def __init__(self, max_bytes: int) -> None:
        self.request: Request | None = None  # Known from the first line on.
        self._max_bytes = max_bytes
        self._buffer = bytearray()
        self._has_head = False
        self._length: int | None = None

    def feed(self, data: bytes) -> Request | None:
        """Return the request once it is whole."""
        self._buffer += data
        if self.request is None and b"\n" in self._buffer:
            self.request = _parse_request_line(self._buffer)
        if self.request is not None and not self._has_head:
            self._take_head(self.request)
        if self.request is None or not self._has_head:
            if len(self._buffer) > MAX_HEAD_BYTES:
                raise SpamdError(Status.EX_PROTOCOL, f"the request headers pass {MAX_HEAD_BYTES} bytes")
            return None
        if self._length is None:
            _check_size(len(self._buffer), self._max_bytes)
            return None
        return self._complete(self.request) if len(self._buffer) >= self._length else None

    def finish(self) -> Request:
        """The client has stopped sending, which ends a message that has no Content-length."""
        if self.request is not None and self.request.verb in _VERBS_WITHOUT_MESSAGE:
            return self.request
        if self.request is None or not self._has_head:
            raise SpamdError(Status.EX_PROTOCOL, "the request ended inside its headers")
        if self._length is not None:
            reason = f"the message ended after {len(self._buffer)} of {self._length} bytes"
            raise SpamdError(Status.EX_PROTOCOL, reason)
        return self._complete(self.request)

    def release(self) -> None:
        """Free the message, as a client may keep its connection long after the reply."""
        self._buffer, self.request = bytearray(), None

    def _take_head(self, request: Request) -> None:
        end = _END_OF_HEAD.search(self._buffer, 0, MAX_HEAD_BYTES)
        if end is None:
            return
        request.headers = _parse_headers(self._buffer[: end.start()].decode(errors="replace"))
        del self._buffer[: end.end()]
        self._has_head = True
        if request.verb in _VERBS_WITHOUT_MESSAGE:
            self._length = 0
        elif (length := request.headers.get("content-length")) is not None:
            if not _LENGTH.fullmatch(length):
                raise SpamdError(Status.EX_PROTOCOL, "Content-length is not a number of bytes")
            self._length = int(length)
            _check_size(self._length, self._max_bytes)

    def _complete(self, request: Request) -> Request:
        request.body = bytes(memoryview(self._buffer)[: self._length])
        self._buffer = bytearray()
        return request


def _parse_request_line(buffer: bytearray) -> Request:
    match = _REQUEST_LINE.match(buffer)
    if match is None:
        raise SpamdError(Status.EX_PROTOCOL, "the first line is not VERB SPAMC/VERSION")
    if (verb := match[1].decode()) not in VERBS:
        raise SpamdError(Status.EX_PROTOCOL, f"the verb is not one of {', '.join(VERBS)}")
    return Request(verb, (int(match[2]), int(match[3])))


def _parse_headers(head: str) -> dict[str, str]:
    headers = {}
    for line in head.split("\n")[1:]:
        name, colon, value = line.partition(":")
        if not colon:
            raise SpamdError(Status.EX_PROTOCOL, "a request header has no colon")
        headers[name.strip().lower()] = value.strip()
    return headers


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise SpamdError(
            Status.EX_DATAERR, f"the message passes --max-request-megabytes ({max_bytes:,} bytes)"
        )


def decompress(request: Request, max_bytes: int) -> bytes:
    if request.headers["compress"].lower() != "zlib":
        raise SpamdError(Status.EX_PROTOCOL, "Compress must be zlib")
    inflater = zlib.decompressobj()
    try:
        message = inflater.decompress(request.body, max_bytes + 1)
    except zlib.error:
        raise SpamdError(Status.EX_PROTOCOL, "the message is not valid zlib") from None
    _check_size(len(message), max_bytes)
    if not inflater.eof:
        raise SpamdError(Status.EX_PROTOCOL, "the compressed message is cut short")
    return message


def success_reply(headers: list[str], body: bytes = b"") -> bytes:
    return "\r\n".join(["SPAMD/1.1 0 EX_OK", *headers, "", ""]).encode() + body


def verdict_reply(request: Request, verdict: Verdict, body: bytes | None = None) -> bytes:
    spam = f"Spam: {verdict.is_spam} ; {verdict.points:.1f} / {THRESHOLD:.1f}"
    if body is None:
        return success_reply([spam])
    length = f"Content-length: {len(body)}"
    if not request.is_old:
        return success_reply([length, spam], body)
    # Older clients take one header only. Exim is one, and defers the mail if it gets both.
    if request.verb == "SYMBOLS":
        return success_reply([spam], body + b"\r\n")
    return success_reply([length if request.verb in ("PROCESS", "HEADERS") else spam], body)
