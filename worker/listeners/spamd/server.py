"""The spamd listener's life: accept connections, then finish those that are open."""

import asyncio
import time
from functools import partial

from worker.addresses import BACKLOG
from worker.listeners.listener import GRACE_SECONDS, Listener
from worker.listeners.spamd.connection import SpamdConnection
from worker.listeners.spamd.verbs import Verbs


class SpamdServer(Listener):
    async def _serve(self) -> None:
        networks = self.options.spamd_networks if self.address.path is None else []
        accept = partial(SpamdConnection, self, Verbs(self.service, self.options), networks)
        server = await self._loop.create_server(accept, sock=self._socket, backlog=BACKLOG)
        await self._stopping.wait()
        server.close()
        self.clients.turn_away_waiting()
        deadline = time.monotonic() + GRACE_SECONDS
        while self.clients and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
