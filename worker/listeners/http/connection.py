"""uvicorn's HTTP connection with the limits it lacks: on a request's size and on its time to arrive.

This is the one file that uses uvicorn's private API, and the reason for its cap in pyproject.toml. The public
options and ASGI cannot do the job. They put no limit on headers that come slowly, and no exact one on their
size. They drop a client that closes its half after the request, and reset one that asked for
`Connection: close` and is still sending when it is refused.
"""

import asyncio
import time
from http import HTTPStatus
from typing import Any

import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from worker.listeners.limits import FULL, MAX_HEAD_BYTES
from worker.listeners.listener import Listener
from worker.monitoring.request_events import OTHER_OPERATION, RequestEvent


class HttpConnection(HttpToolsProtocol):
    def __init__(self, listener: Listener, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._listener = listener
        self._began_at = time.perf_counter()
        self._head_room: int | None = MAX_HEAD_BYTES  # None while a body is arriving.
        self._body_bytes = 0
        self._is_mid_request = False
        self._has_refused = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._listener.clients.admit(self)

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._listener.clients.remove(self)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._head_room is not None and not self._has_refused:
            head, data = data[: self._head_room], data[self._head_room :]
            self._head_room -= len(head)
            super().data_received(head)
            if self._head_room == 0:
                reason = f"the request headers pass {MAX_HEAD_BYTES:,} bytes"
                self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, reason)
        if data and not self._has_refused:
            super().data_received(data)

    def eof_received(self) -> bool:  # type: ignore[override]
        """Returning True keeps our half open, for a client that closes its own after the request."""
        if self._is_mid_request:
            self._refuse(HTTPStatus.BAD_REQUEST, "the request was cut short")
        if self._has_refused or not self._is_answering():
            return False
        self.cycle.keep_alive = False
        return True

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._began_at, self._body_bytes, self._is_mid_request = time.perf_counter(), 0, True
        self._listener.clients.await_request(self)

    def on_headers_complete(self) -> None:
        self._head_room = None
        if self._fits(int(dict(self.headers).get(b"content-length", 0))):
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._body_bytes += len(body)
        if not self._listener.clients.has_room(self, self._body_bytes):
            self.turn_away()
        if self._fits(self._body_bytes):
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_room, self._is_mid_request = MAX_HEAD_BYTES, False
        if not self._has_refused:
            super().on_message_complete()
            if self._is_answering():
                self._listener.clients.await_answer(self)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        # One that is still reading a long answer keeps the answer's deadline.
        if not (self._is_answering() or self.transport.is_closing() or self.flow.write_paused):
            self._listener.clients.await_request(self)

    def send_400_response(self, msg: str) -> None:
        self._refuse(HTTPStatus.BAD_REQUEST, "the request is not valid HTTP")

    def time_out(self) -> None:
        if self._is_mid_request:  # An idle connection just closes.
            seconds = self._listener.options.max_request_seconds
            self._refuse(HTTPStatus.REQUEST_TIMEOUT, f"the request took more than {seconds:g} s to arrive")

    def turn_away(self) -> None:
        if self._is_mid_request or self.cycle is None:
            self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, FULL)

    def abort(self) -> None:
        self.transport.abort()

    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _fits(self, size: int) -> bool:
        if size > (limit := self._listener.options.max_request_bytes):
            self._refuse(HTTPStatus(413), f"the request passes --max-request-megabytes ({limit:,} bytes)")
        return not self._has_refused

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        if self._has_refused or self.transport.is_closing():
            return
        self._has_refused = True
        has_answer = self._head_room is None and self.cycle is not None and self.cycle.scope is self.scope
        if not (has_answer and self.cycle.response_started):
            self.transport.write(_last_response(status, reason))
            seconds = time.perf_counter() - self._began_at
            self._listener.on_request(RequestEvent("http", OTHER_OPERATION, str(status.value), seconds))
        if self._is_answering():
            self.cycle.disconnected = True
            self.cycle.message_event.set()
        # Closing on a client that is still sending resets the connection, and it loses the reply.
        self.transport.write_eof()
        self.flow.resume_reading()


def _last_response(status: HTTPStatus, reason: str) -> bytes:
    body = msgspec.json.encode({"detail": reason})
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: application/json\r\n"
    return f"{head}content-length: {len(body)}\r\nconnection: close\r\n\r\n".encode() + body
