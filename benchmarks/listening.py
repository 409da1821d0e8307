"""A worker with listeners as a process of its own, and plain clients for it."""

import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from expert_pool import Document
from expert_pool.storage.layout import read_root
from worker.connections import Connections
from worker.local.server import HOST, LocalServer, free_port
from worker.settings import Settings

COMMAND = str(Path(sys.executable).with_name("expert-pool"))
_SCORE = re.compile(rb"^Spam: (True|False) ; (\S+) / ", re.MULTILINE)


class ListeningWorker(LocalServer):
    """An embedded worker with spamd on `port` and HTTP on `http_port`."""

    name = "expert-pool"

    def __init__(self, folder: Path, options: Sequence[str] = ()) -> None:
        super().__init__(folder)
        self.http_port = free_port()
        self.state = ["--state", str(self.folder / "state")]
        self._options = options

    def post(self, path: str, value: object) -> Any:
        reply = exchange(self.http_port, http_request(path, msgspec.json.encode(value)))
        if not reply.startswith(b"HTTP/1.1 20"):
            raise RuntimeError(f"HTTP answered {reply[:300]!r}")
        return json.loads(reply.partition(b"\r\n\r\n")[2])

    def model_version(self) -> int:
        return int(self.post("/classify", {"text": "version"})["model_version"])

    def learn(self, documents: Sequence[Document]) -> None:
        for start in range(0, len(documents), 50):
            self.post("/label", documents[start : start + 50])
        self.retrain()

    def retrain(self) -> None:
        """Returns once the listeners use the live version, which is the old one if the new was held back."""
        subprocess.run([COMMAND, "retrain", *self.state], capture_output=True, check=True)
        with Connections(Settings(state=self.folder / "state")) as connections:
            live = read_root(connections.store)[1].live or 0
        deadline = time.monotonic() + 30
        while self.model_version() < live:
            if time.monotonic() > deadline:
                raise RuntimeError("the worker did not take up the new version")
            time.sleep(0.1)

    def _prepare(self) -> list[str]:
        listeners = ["--spamd", str(self.port), "--allow-tell", "--http", str(self.http_port)]
        return [COMMAND, "run", *self.state, *listeners, *self._options]

    def _is_ready(self, log: str) -> bool:
        return "http is listening" in log


def spamd_request(verb: str, message: bytes, *headers: str) -> bytes:
    head = [f"{verb} SPAMC/1.5", *headers, f"Content-length: {len(message)}", "", ""]
    return "\r\n".join(head).encode() + message


def tell_request(message: bytes, is_spam: bool, *headers: str) -> bytes:
    kind = f"Message-class: {'spam' if is_spam else 'ham'}"
    return spamd_request("TELL", message, kind, "Set: local", *headers)


def http_request(path: str, body: bytes, media_type: str = "application/json") -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {media_type}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def read_to_end(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def exchange(port: int, request: bytes) -> bytes:
    """Send, close our half as spamc does, and return all that comes back."""
    with socket.create_connection((HOST, port), timeout=60) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return read_to_end(connection)


def verdict_in(reply: bytes) -> tuple[float, bool]:
    """A spamd reply's points, and whether it marks the message."""
    found = _SCORE.search(reply)
    if found is None:
        raise RuntimeError(f"spamd answered {reply[:200]!r}")
    return float(found[2]), found[1] == b"True"


def latency(seconds: Sequence[float]) -> str:
    median, slow = 1000 * np.percentile(seconds, [50, 99])
    return f"median {median:.2f} ms, 99th percentile {slow:.2f} ms"
