"""When to do things: now and then, and again after a fault."""

import logging
import threading
import time
from collections.abc import Callable

from expert_pool.errors import UnavailableError
from expert_pool.storage.store import FencedError
from worker.monitoring import metrics
from worker.monitoring.health import health

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 5.0
_HEALTHY_SECONDS = 60.0


class Every:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._next = time.monotonic() + seconds

    def is_due(self) -> bool:
        if (now := time.monotonic()) < self._next:
            return False
        self._next = now + self._seconds
        return True


def persist(
    role: str, work: Callable[[], None], stopping: threading.Event, tries: float = float("inf")
) -> None:
    """Run `work` to its end, starting it afresh after each fault that may pass."""
    failures = 0
    while not stopping.is_set():
        started = time.monotonic()
        try:
            with health.watching(role):
                work()
            return
        except (UnavailableError, FencedError) as error:
            failures = 1 if time.monotonic() - started > _HEALTHY_SECONDS else failures + 1
            if failures >= tries:
                raise
            pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(failures - 1, 10), _LONGEST_PAUSE_SECONDS)
            metrics.failed(role)
            log.warning("%s: %s. Trying again in %.1f s", role, error, pause)
            stopping.wait(pause)
