"""Asks a server a question for a scrape, without making the scrape wait out an outage."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from expert_pool.errors import ExpertPoolError

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")

_WAIT_SECONDS = 1.0
_PATIENCE_SECONDS = 10.0  # A slow server's last answer stands for this long.


class Probe(Generic[Answer]):
    def __init__(self, ask: Callable[[], Answer]) -> None:
        self._ask = ask
        self._answer: Answer | None = None
        self._asking: threading.Thread | None = None
        self._asked_at = 0.0
        self._lock = threading.Lock()

    def latest(self) -> Answer | None:
        """None if the server refuses, or has been silent for too long."""
        with self._lock:
            if not (self._asking and self._asking.is_alive()):
                self._asked_at = time.monotonic()
                self._asking = threading.Thread(target=self._refresh, name="probe", daemon=True)
                self._asking.start()
            asking, asked_at = self._asking, self._asked_at
        asking.join(asked_at + _WAIT_SECONDS - time.monotonic())
        is_overdue = asking.is_alive() and time.monotonic() - asked_at > _PATIENCE_SECONDS
        return None if is_overdue else self._answer

    def _refresh(self) -> None:
        answer = None
        try:
            answer = self._ask()
        except ExpertPoolError as error:
            log.debug("metrics: %s", error)  # The roles report their own outages.
        finally:
            self._answer = answer
