"""Serves /metrics, /healthz and /readyz, on threads that owe nothing to the loops they report on."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, cast

from prometheus_client.exposition import choose_encoder

from worker.addresses import listen, parse_address
from worker.monitoring import metrics
from worker.monitoring.collector import Collector
from worker.monitoring.health import health

log = logging.getLogger(__name__)

_STOP_POLL_SECONDS = 0.1
_CHECKS = {"/healthz": health.why_not_alive, "/readyz": health.why_not_ready}


@contextmanager
def serving_metrics(address: str, collector: Collector, stall_seconds: float) -> Iterator[None]:
    metrics.start_at_zero()
    with _Server(address, collector, stall_seconds) as server:
        threading.Thread(target=server.serve_forever, args=[_STOP_POLL_SECONDS], daemon=True).start()
        log.info("metrics and health are on %s", server.address)
        try:
            yield
        finally:
            server.shutdown()
            if server.address.path:
                Path(server.address.path).unlink(missing_ok=True)


class _Server(ThreadingHTTPServer):
    def __init__(self, address: str, collector: Collector, stall_seconds: float) -> None:
        super().__init__(("", 0), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.address = listen(parse_address(address))
        self.collector = collector
        self.stall_seconds = stall_seconds

    def handle_error(self, *_: Any) -> None:
        log.exception("metrics: a request failed")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):  # The client gave up.
            super().handle()

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            encode, content_type = choose_encoder(self.headers.get("Accept", ""))
            self._reply(HTTPStatus.OK, encode(cast(Any, self.server.collector)), content_type)
        elif path not in _CHECKS:
            self._reply(HTTPStatus.NOT_FOUND, b"Try /metrics, /healthz or /readyz.\n")
        elif problems := _CHECKS[path](self.server.stall_seconds):
            self._reply(HTTPStatus.SERVICE_UNAVAILABLE, "".join(f"{line}\n" for line in problems).encode())
        else:
            self._reply(HTTPStatus.OK, b"ok\n")

    do_HEAD = do_GET

    def _reply(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """A line for every scrape would drown the log."""
