"""A local Redis, from the redis-server on PATH."""

import shutil
from pathlib import Path

from worker.local.server import HOST, LocalServer, MissingServerError


class LocalRedis(LocalServer):
    """`options` are arguments of redis-server, and win over the launcher's own."""

    name = "Redis"

    def __init__(self, folder: Path, *options: str, port: int | None = None) -> None:
        super().__init__(folder, port)
        self.url = f"redis://{HOST}:{self.port}"
        self._options = options

    def _prepare(self) -> list[str]:
        if not (program := shutil.which("redis-server")):
            raise MissingServerError("redis-server is not installed (Debian: apt-get install redis-server)")
        # Sentinel needs a file that it can rewrite.
        configuration = self.folder / "redis.conf"
        configuration.touch()
        ours = ["--bind", HOST, "--port", str(self.port), "--appendonly", "yes", "--save", ""]
        return [program, str(configuration), *ours, *self._options]

    def _is_ready(self, log: str) -> bool:
        return "Ready to accept connections" in log or "Sentinel ID is" in log
