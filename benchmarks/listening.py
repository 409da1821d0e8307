"""A worker with listeners as a process of its own, and a plain spamd client."""

import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_START_SECONDS = 240  # The first start compiles the kernels.
_SCORE = re.compile(rb"^Spam: (True|False) ; (\S+) / ", re.MULTILINE)
COMMAND = str(Path(sys.executable).with_name("expert-pool"))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def server(command: Sequence[str | Path], port: int, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Runs the command, and waits until it listens on the port."""
    with log.open("ab") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_open(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def spamd_request(verb: str, message: bytes, *headers: str) -> bytes:
    head = [f"{verb} SPAMC/1.5", *headers, f"Content-length: {len(message)}", "", ""]
    return "\r\n".join(head).encode() + message


def tell_request(message: bytes, is_spam: bool) -> bytes:
    return spamd_request("TELL", message, f"Message-class: {'spam' if is_spam else 'ham'}", "Set: local")


def read_to_end(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def exchange(port: int, request: bytes) -> bytes:
    """Send, close our half as spamc does, and return all that comes back."""
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return read_to_end(connection)


def verdict_in(reply: bytes) -> tuple[float, bool]:
    """A spamd reply's points, and whether it marks the message."""
    found = _SCORE.search(reply)
    if found is None:
        raise RuntimeError(f"spamd answered {reply[:200]!r}")
    return float(found[2]), found[1] == b"True"
