"""The right to write, held by one process at a time."""

import os
import secrets
import socket
import threading
import time
from contextlib import suppress
from typing import Self

from expert_pool.errors import ExpertPoolError
from expert_pool.storage.store import Changes, FencedError, Moves, Store

LEARNER, TRAINER, PUBLISHER = "learner", "trainer", "versions"
RETRY_SECONDS = 0.05


class Lease:
    """One tenure. After any failed write, start another and read the store afresh."""

    def __init__(self, store: Store, name: str, seconds: float) -> None:
        self.store = store
        self.name = name
        self.owner = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(6)}"
        self._seconds = seconds
        self._sequence: int | None = None
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._sequence is not None:
            with suppress(ExpertPoolError):  # It runs out by itself.
                self.store.release(self.name, self.owner)

    def try_to_take(self) -> bool:
        if self.store.holder(self.name) or not self.store.acquire(self.name, self.owner, self._seconds):
            return False
        self._sequence = self.store.sequence(self.name)
        threading.Thread(target=self._keep, name=f"{self.name}-lease", daemon=True).start()
        return True

    def take(self, patience: float = 0) -> bool:
        """Wait long enough to outlast a holder that has died, and `patience` seconds more."""
        deadline = time.monotonic() + self._seconds + 2 * RETRY_SECONDS + patience
        while not self.try_to_take():
            if time.monotonic() > deadline:
                return False
            time.sleep(RETRY_SECONDS)
        return True

    def check(self) -> None:
        if self._ended.is_set():
            raise FencedError(f"the {self.name} lease has passed to another process")

    def write(self, changes: Changes, moves: Moves = (), force: bool = False) -> int:
        """Returns the bytes written."""
        assert self._sequence is not None, "the lease was never taken"
        self.store.write(self.name, self.owner, self._sequence + 1, changes, moves, force)
        self._sequence += 1
        return sum(len(value) for fields in changes.values() for value in fields.values() if value)

    def _keep(self) -> None:
        while not self._ended.wait(self._seconds / 4):
            with suppress(ExpertPoolError):  # The holder's own next call meets the same fault.
                if not self.store.renew(self.name, self.owner, self._seconds):
                    self._ended.set()
