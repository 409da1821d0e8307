"""One spamd connection, which carries one request."""

import asyncio
import time
from collections.abc import Callable, Sequence
from functools import partial
from ipaddress import IPv4Network, IPv6Network, ip_address
from typing import cast

from expert_pool.errors import InvalidRecordError, UnavailableError
from worker.listeners.failures import report_failure
from worker.listeners.limits import FULL
from worker.listeners.listener import Listener
from worker.listeners.spamd.protocol import Request, RequestReader, SpamdError, Status, decompress
from worker.listeners.spamd.verbs import Verbs
from worker.monitoring.request_events import OTHER_OPERATION, RequestEvent

_ZLIB_MAX_EXPANSION = 1032


class SpamdConnection(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self, listener: Listener, verbs: Verbs, networks: Sequence[IPv4Network | IPv6Network]):
        self._listener = listener
        self._verbs = verbs
        self._networks = networks
        self._reader = RequestReader(listener.options.max_request_bytes)
        self._opened_at = time.perf_counter()
        self._answering: asyncio.Task[None] | None = None
        self._bytes_received = 0
        self._has_replied = False
        self._client_is_done = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if self._is_allowed():
            self._listener.clients.admit(self)
        else:
            # A stranger gets no slot, so it cannot push out a client that is allowed.
            self._refuse(SpamdError(Status.EX_NOPERM, "this address is not in --spamd-allow"))
            transport.close()

    def data_received(self, data: bytes) -> None:
        self._bytes_received += len(data)
        self._read(partial(self._reader.feed, data))

    def eof_received(self) -> bool:
        """spamc and Exim close their half after the request. Returning True keeps ours open."""
        self._client_is_done = True
        if self._has_replied or not self._bytes_received:  # A port check is no failed request.
            return False
        self._read(self._reader.finish)
        return True

    def connection_lost(self, error: Exception | None) -> None:
        # A request being answered still takes memory, so it keeps its slot until it ends.
        if self._answering is None or self._has_replied:
            self._listener.clients.remove(self)

    def time_out(self) -> None:
        seconds = self._listener.options.max_request_seconds
        self._refuse(SpamdError(Status.EX_PROTOCOL, f"the request took more than {seconds:g} s to arrive"))

    def turn_away(self) -> None:
        self._refuse(SpamdError(Status.EX_TEMPFAIL, FULL))

    def abort(self) -> None:
        self._transport.abort()

    def _is_allowed(self) -> bool:
        if not self._networks:
            return True
        peer = self._transport.get_extra_info("peername")  # None if the client has gone already.
        return peer is not None and any(ip_address(peer[0]) in network for network in self._networks)

    def _read(self, step: Callable[[], Request | None]) -> None:
        if self._answering or self._has_replied:
            return
        try:
            self._make_room(self._bytes_received)
            request = step()
        except SpamdError as error:
            self._refuse(error)
            return
        if request is not None:
            self._listener.clients.await_answer(self)
            self._answering = asyncio.create_task(self._answer(request))

    def _make_room(self, size: int) -> None:
        if not self._listener.clients.has_room(self, size):
            raise SpamdError(Status.EX_TEMPFAIL, FULL)

    async def _answer(self, request: Request) -> None:
        try:
            if "compress" in request.headers:
                inflate = partial(decompress, request, self._listener.options.max_request_bytes)
                request.body = await self._listener.service.compute(
                    inflate, len(request.body) * _ZLIB_MAX_EXPANSION
                )
                self._make_room(len(request.body))
            reply = await self._verbs.answer(request)
        except Exception as error:
            self._refuse(_as_refusal(error))
        else:
            self._reply(Status.EX_OK, reply)

    def _refuse(self, error: SpamdError) -> None:
        if not self._has_replied:
            self._reply(error.status, error.reply())

    def _reply(self, status: Status, reply: bytes) -> None:
        self._has_replied = True
        verb = self._reader.request.verb if self._reader.request else OTHER_OPERATION
        self._reader.release()
        seconds = time.perf_counter() - self._opened_at
        self._listener.on_request(RequestEvent("spamd", verb, status.name, seconds))
        if self._transport.is_closing():
            self._listener.clients.remove(self)
            return
        self._transport.write(reply)
        if self._client_is_done:
            self._transport.close()
        else:
            # Closing on a client that is still sending resets the connection, and it loses the reply.
            self._transport.write_eof()


def _as_refusal(error: Exception) -> SpamdError:
    if isinstance(error, SpamdError):
        return error
    if isinstance(error, InvalidRecordError):
        return SpamdError(Status.EX_DATAERR, str(error))
    status = Status.EX_TEMPFAIL if isinstance(error, UnavailableError) else Status.EX_SOFTWARE
    return SpamdError(status, report_failure(error))
