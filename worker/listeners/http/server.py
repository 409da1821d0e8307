"""The HTTP listener's life, which uvicorn runs."""

import asyncio
from functools import partial
from typing import Any, cast

import uvicorn

from worker.addresses import BACKLOG
from worker.listeners.http.api import create_api
from worker.listeners.http.connection import HttpConnection
from worker.listeners.http.gate import Gate
from worker.listeners.listener import GRACE_SECONDS, Listener


class HttpServer(Listener):
    async def _serve(self) -> None:
        server = uvicorn.Server(self._config())
        serving = asyncio.create_task(server.serve([self._socket]))
        serving.add_done_callback(lambda _: self._stopping.set())
        await self._stopping.wait()
        server.should_exit = True
        self.clients.turn_away_waiting()
        await serving

    def _config(self) -> uvicorn.Config:
        api = create_api(self.service, self.options)
        api.add_middleware(Gate, listener=self)
        return uvicorn.Config(
            api,
            http=cast(Any, partial(HttpConnection, self)),
            ws="none",
            lifespan="off",
            backlog=BACKLOG,
            proxy_headers=False,
            server_header=False,
            access_log=False,
            log_config=None,
            log_level="error",
            timeout_keep_alive=int(self.options.max_request_seconds) + 1,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
