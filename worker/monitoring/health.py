"""Whether this process's loops are coming round.

A loop that is waiting out an outage is alive: a restart would not help, and would lose the copy of the
model that is still answering.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Health:
    def __init__(self) -> None:
        self._heard_at: dict[str, float] = {}
        self._have_worked: set[str] = set()
        self._needed: set[str] | None = None

    @contextmanager
    def watching(self, loop: str) -> Iterator[None]:
        """The loop counts as heard from on the way in, and may be silent once it has left."""
        self._heard_at[loop] = time.monotonic()
        try:
            yield
        finally:
            self._heard_at.pop(loop, None)

    def turned(self, loop: str) -> None:
        self._have_worked.add(loop)
        if loop in self._heard_at:
            self._heard_at[loop] = time.monotonic()

    @contextmanager
    def serving(self, loops: Iterable[str]) -> Iterator[None]:
        """Within this, the process is ready once each of these loops has come round."""
        self._needed = set(loops)
        try:
            yield
        finally:
            self._needed = None

    def stalls(self, limit_seconds: float) -> dict[str, bool]:
        now = time.monotonic()
        return {loop: now - heard_at > limit_seconds for loop, heard_at in self._heard_at.copy().items()}

    def why_not_alive(self, limit_seconds: float) -> list[str]:
        stalled = (loop for loop, is_stalled in self.stalls(limit_seconds).items() if is_stalled)
        return [f"{loop}: has not come round in {limit_seconds:g} s" for loop in stalled]

    def why_not_ready(self, limit_seconds: float) -> list[str]:
        if (needed := self._needed) is None:
            return ["the worker is starting or stopping"]
        waiting = [f"{loop}: has not reached its servers yet" for loop in sorted(needed - self._have_worked)]
        return waiting + self.why_not_alive(limit_seconds)


health = Health()
