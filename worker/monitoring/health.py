"""Whether this process's loops are coming round, and getting the work done that waits for them.

A loop that is waiting out an outage is alive: a restart would not help, and would lose the copy of the
model that is still answering. Each try after a fault therefore starts with a clean record.
"""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager


class Health:
    def __init__(self) -> None:
        self._heard_at: dict[str, float] = {}
        self._waiting_since: dict[str, dict[tuple[int, int], float]] = {}  # By partition and offset.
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
            self._waiting_since.pop(loop, None)

    def turned(self, loop: str) -> None:
        self._have_worked.add(loop)
        if loop in self._heard_at:
            self._heard_at[loop] = time.monotonic()

    def found_waiting(self, loop: str, positions: Mapping[int, int]) -> None:
        """`positions` has the first unfinished offset of each partition that has work for the loop."""
        if loop in self._heard_at:
            known, now = self._waiting_since.get(loop, {}), time.monotonic()
            self._waiting_since[loop] = {place: known.get(place, now) for place in positions.items()}

    @contextmanager
    def serving(self, loops: Iterable[str]) -> Iterator[None]:
        """Within this, the process is ready once each of these loops has come round."""
        self._needed = set(loops)
        try:
            yield
        finally:
            self._needed = None

    def without_progress(self, limit_seconds: float) -> set[str]:
        long_ago = time.monotonic() - limit_seconds
        waiting = self._waiting_since.copy()
        return {loop for loop, since in waiting.items() if any(at < long_ago for at in since.values())}

    def stalls(self, limit_seconds: float) -> dict[str, str | None]:
        """What is wrong with each loop, if anything."""
        now, stuck = time.monotonic(), self.without_progress(limit_seconds)
        stalls: dict[str, str | None] = {}
        for loop, heard_at in self._heard_at.copy().items():
            if now - heard_at > limit_seconds:
                stalls[loop] = "has not come round"
            else:
                stalls[loop] = "has finished none of its waiting records" if loop in stuck else None
        return stalls

    def why_not_alive(self, limit_seconds: float) -> list[str]:
        stalls = self.stalls(limit_seconds)
        return [f"{loop}: {stall} in {limit_seconds:g} s" for loop, stall in stalls.items() if stall]

    def why_not_ready(self, limit_seconds: float) -> list[str]:
        if (needed := self._needed) is None:
            return ["the worker is starting or stopping"]
        waiting = [f"{loop}: has not reached its servers yet" for loop in sorted(needed - self._have_worked)]
        return waiting + self.why_not_alive(limit_seconds)


health = Health()
