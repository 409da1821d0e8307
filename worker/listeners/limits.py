"""Bounds on time, connections and memory, so that no client can hold up the rest."""

import asyncio
from typing import Protocol

from worker.listeners.options import ListenerOptions

MAX_HEAD_BYTES = 16 * 1024
FULL = "the listener is full or stopping; try again"
# How long a connection may stay open after its request and the wait for the learner.
_ANSWER_SECONDS = 90.0
# A listener holds this many of the largest requests at once. Small ones always find room.
_LARGEST_REQUESTS_HELD = 4
_SMALL_REQUEST_BYTES = 512 * 1024


class Client(Protocol):
    def time_out(self) -> None:
        """Say that the request took too long."""

    def turn_away(self) -> None:
        """Say that the listener is full."""

    def abort(self) -> None:
        """Hang up."""


class ClientLimits:
    """Gives each open connection a deadline, and keeps their number and their bytes within the limits."""

    def __init__(self, options: ListenerOptions) -> None:
        self._options = options
        self._deadlines: dict[Client, asyncio.TimerHandle] = {}
        self._waiting: dict[Client, None] = {}  # Those that we wait for, longest first.
        self._large: dict[Client, int] = {}

    def __len__(self) -> int:
        return len(self._deadlines)

    def admit(self, client: Client) -> None:
        """When full, the slowest sender gives way, or idle sockets could lock everyone out."""
        self.await_request(client)
        if len(self) > self._options.max_connections:
            self._turn_away(next(iter(self._waiting)))

    def await_request(self, client: Client) -> None:
        self.remove(client)
        self._waiting[client] = None
        loop = asyncio.get_running_loop()
        self._deadlines[client] = loop.call_later(self._options.max_request_seconds, self._time_out, client)

    def has_room(self, client: Client, size: int) -> bool:
        """Whether the client's request may grow to this many bytes."""
        if size <= _SMALL_REQUEST_BYTES or client not in self._deadlines:
            return True
        self._large[client] = size
        if sum(self._large.values()) <= _LARGEST_REQUESTS_HELD * self._options.max_request_bytes:
            return True
        del self._large[client]
        return False

    def await_answer(self, client: Client) -> None:
        self._stop_clock(client)
        seconds = _ANSWER_SECONDS + self._options.label_wait_seconds
        self._deadlines[client] = asyncio.get_running_loop().call_later(seconds, client.abort)

    def remove(self, client: Client) -> None:
        self._stop_clock(client)
        self._large.pop(client, None)

    def turn_away_waiting(self) -> None:
        for client in list(self._waiting):
            self._turn_away(client)

    def abort_all(self) -> None:
        for client in list(self._deadlines):
            client.abort()

    def _stop_clock(self, client: Client) -> None:
        self._waiting.pop(client, None)
        if deadline := self._deadlines.pop(client, None):
            deadline.cancel()

    # Both end with an abort, since closing waits for a client that may never read what it was sent.
    def _time_out(self, client: Client) -> None:
        self.remove(client)
        client.time_out()
        client.abort()

    def _turn_away(self, client: Client) -> None:
        self.remove(client)
        client.turn_away()
        client.abort()
