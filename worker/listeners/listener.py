"""A bound socket, served by an event loop on a thread of its own."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Self

import uvloop

from worker.addresses import listen, parse_address
from worker.listeners.async_service import AsyncService
from worker.listeners.limits import ClientLimits
from worker.listeners.options import ListenerOptions
from worker.monitoring.request_events import RequestHook

if TYPE_CHECKING:
    from worker.roles.service import Service

# How long requests in progress get to finish once the listener is told to stop.
GRACE_SECONDS = 10


class Listener(ABC):
    """Serves while it is entered as a context manager."""

    def __init__(self, service: "Service", address: str, options: ListenerOptions, on_request: RequestHook):
        self._socket, self.address = listen(parse_address(address))
        self.service = AsyncService(service)
        self.options = options
        self.on_request = on_request
        self.clients = ClientLimits(options)
        self._loop = uvloop.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name=type(self).__name__, daemon=True)

    def call_soon(self, callback: Callable[[], None]) -> None:
        """From any thread, have the listener's own call back, which shows that it is not stuck."""
        self._loop.call_soon_threadsafe(callback)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()
        self._loop.close()
        self.service.close()
        self._socket.close()
        if self.address.path is not None:
            Path(self.address.path).unlink(missing_ok=True)

    @abstractmethod
    async def _serve(self) -> None:
        """Serve `_socket` until `_stopping` is set, then answer the requests that have arrived."""

    def _run(self) -> None:
        self._loop.run_until_complete(self._serve())
        self.clients.abort_all()
        self._loop.run_until_complete(asyncio.sleep(0))  # Transports let go of their sockets a turn later.
