"""Which model settings a learner uses, and from where on the labelled topic.

Changes that the store has lost, or that a backup is too old to have, come back at the place where they were
first made. So a topic that is read again teaches what it taught the first time.
"""

from expert_pool.settings import ModelSettings
from producers.topics.seam import Positions
from worker.identity.registry import Registration
from worker.positions import distance
from worker.settings import Settings


class SettingsSchedule:
    def __init__(
        self, given: Settings, stored: ModelSettings | None, later: list[tuple[int, Registration]], end: int
    ) -> None:
        """`later` is what the store has yet to take in, newest first, and `end` the offset after it."""
        newest = later[0][1].settings if later else stored
        self.final = given.model_settings(newest)
        self._later = later if self.final == newest else []  # An option that is given now applies at once.
        self.current = stored if stored and self._later else self.final
        self.registrations_read = self._later[-1][0] if self._later else end

    def advance(self, positions: Positions) -> None:
        for index, (offset, registration) in enumerate(self._later):
            if not distance(positions, registration.settings_from):
                self.current, self.registrations_read = registration.settings or self.current, offset + 1
                del self._later[index:]
                return

    def records_until_change(self, positions: Positions, at_most: int) -> int:
        return min([at_most, *(distance(positions, each.settings_from) for _, each in self._later)])
