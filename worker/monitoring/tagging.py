"""The share of classified documents that get a label, lately and usually. It shows a fault without labels.

Every worker adds its counts to one record in the store, where `status` and the metrics read them.
"""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct, msgpack

from expert_pool.errors import ExpertPoolError
from expert_pool.predictions import Prediction
from expert_pool.storage.store import Store

MOVE_LIMIT = 6  # The alert's threshold. Spam's share can swing from 30% by day to 70% by night, which is 5.

_RECENT_HALF_LIFE = 200  # In documents.
_USUAL_HALF_LIFE = 2000
_USUAL_HALF_LIFE_SECONDS = 24 * 3600
_FEWEST = 50
_MARGIN = 0.01  # Added to both sides of the odds, or a step from 0.1% to 1% would be a tenfold move.
_TAGGING, _COUNTS = "tagging", b"counts"  # A map of its own, as each write ages the others in a capped map.
_RECORDS_KEPT = 16


class Count(NamedTuple):
    documents: float = 0
    tagged: float = 0

    def then(self, new: "Count", kept: float = 1) -> "Count":
        return Count(kept * self.documents + new.documents, kept * self.tagged + new.tagged)


class Tagging(Struct, frozen=True):
    recent_share: float
    usual_share: float
    move: float  # The larger of the two shares' odds, divided by the smaller.


class TaggingRecord(Struct, frozen=True):
    recent: Count = Count()
    usual: Count = Count()
    counted_at: float = 0.0

    def then(self, new: Count, now: float) -> "TaggingRecord":
        # Both time and documents must pass, or a fast stream would make a fault usual within seconds.
        half_lives = min(
            new.documents / _USUAL_HALF_LIFE, max(now - self.counted_at, 0) / _USUAL_HALF_LIFE_SECONDS
        )
        recent = self.recent.then(new, 0.5 ** (new.documents / _RECENT_HALF_LIFE))
        return TaggingRecord(recent, self.usual.then(new, 0.5**half_lives), now)

    def summary(self) -> Tagging | None:
        if self.usual.documents < _FEWEST:
            return None
        recent, usual = (count.tagged / count.documents for count in (self.recent, self.usual))
        smaller, larger = sorted((share + _MARGIN) / (1 - share + _MARGIN) for share in (recent, usual))
        return Tagging(recent, usual, larger / smaller)

    @classmethod
    def read(cls, store: Store) -> "TaggingRecord":
        packed = store.recall(_TAGGING, _COUNTS)
        return msgpack.decode(packed, type=cls) if packed else cls()


class TaggingCounter:
    """This process's counts since it last saved them. Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._unsaved = Count()

    def add(self, documents: int, tagged: int) -> None:
        with self._lock:
            self._unsaved = self._unsaved.then(Count(documents, tagged))

    def add_predictions(self, predictions: Sequence[Prediction]) -> None:
        """A model that is warming up sets no standard."""
        if predictions and not predictions[0].warming_up:
            self.add(len(predictions), sum(1 for prediction in predictions if prediction.labels))

    def save(self, store: Store) -> None:
        """An outage, or two workers saving at once, loses a moment's counts, which a share can spare."""
        with self._lock:
            new, self._unsaved = self._unsaved, Count()
        if new.documents:
            with suppress(ExpertPoolError):
                record = TaggingRecord.read(store).then(new, time.time())
                store.remember(_TAGGING, {_COUNTS: msgpack.encode(record)}, _RECORDS_KEPT)
