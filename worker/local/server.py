"""What the launchers share: a port, a child process, and waiting until it answers."""

import socket
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Self

from expert_pool.errors import ExpertPoolError

HOST = "127.0.0.1"
_START_SECONDS = 240
_STOP_SECONDS = 60
_reserved_ports: list[socket.socket] = []


class MissingServerError(ExpertPoolError):
    """A server's program is not installed, and cannot be fetched."""


def free_port() -> int:
    return _reserve(0)


def _reserve(port: int) -> int:
    """A port that stays ours, even while its server restarts.

    It is bound but not listening, so Linux gives it to nobody who asks for any free port,
    while a server that sets SO_REUSEADDR, as Redis and Java do, can still listen on it.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        holder.bind((HOST, port))
    except OSError as error:
        holder.close()
        raise ExpertPoolError(f"port {port} cannot be used: {error.strerror}") from error
    port = holder.getsockname()[1]
    if sys.platform == "linux":
        _reserved_ports.append(holder)
    else:
        holder.close()
    return port


class LocalServer(ABC):
    """A server that keeps its data in a folder, and so can be stopped or killed and started again."""

    name: str

    def __init__(self, folder: Path, port: int | None = None) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder = folder.resolve()
        self.port = _reserve(port or 0)
        self.log = self.folder / "server.log"
        self.process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def _prepare(self) -> list[str]:
        """Write the server's files and return its command."""

    @abstractmethod
    def _is_ready(self, log: str) -> bool:
        """Whether the server says, in what it has logged since it was started, that it is serving."""

    def start(self) -> None:
        command = self._prepare()
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        deadline = time.monotonic() + _START_SECONDS
        try:
            while not self._is_ready(self._logged()):
                self.check()
                if time.monotonic() > deadline:
                    raise ExpertPoolError(f"{self.name} did not start in time: see {self.log}")
                time.sleep(0.02)
        except BaseException:
            self.kill()
            raise

    def check(self) -> None:
        if self.process and self.process.poll() is not None:
            raise ExpertPoolError(f"{self.name} has stopped. {self.log} ends:\n{self._logged()[-1500:]}")

    def stop(self) -> None:
        if self.process and self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                self.kill()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def _logged(self) -> str:
        return self.log.read_text(errors="replace")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
