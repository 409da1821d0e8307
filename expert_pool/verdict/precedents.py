"""Recent corrections, which overrule the learners on close copies of the corrected documents.

One correction should not turn a model around, but whoever made it expects the next copy of that story
or message to come out right. A precedent keeps a MinHash sketch of its document, and no text.
"""

import numpy as np
from msgspec import Struct

from expert_pool.memory.tracked import TrackedTable
from expert_pool.pool.pool import Pool
from expert_pool.text.batch import Batch
from expert_pool.verdict.copies import BINS, originals, sketches

MOST_PRECEDENTS = 1000
_LOG_ODDS_PER_SIMILARITY = 14.0  # Above a half: 2 for the loosest copy, and 7 for an exact one.


class Precedent(Struct, array_like=True, gc=False):
    sequence: int
    sketch: bytes
    labels: tuple[int, ...]  # Those that were wrong: a label that applies, or ~label for one that does not.


class Precedents(TrackedTable[Precedent]):
    def __init__(self) -> None:
        super().__init__(Precedent)
        self._listed_at = -1
        self._listed: list[Precedent] = []
        self._sketches = np.zeros((0, BINS), np.uint8)

    def set(self, identity: bytes, precedent: Precedent) -> None:
        self.discard(identity)
        self.put(identity, precedent)
        if len(self) > MOST_PRECEDENTS:
            self.pop(next(iter(self.entries)))

    def discard(self, identity: bytes) -> None:
        if self.get(identity):
            self.pop(identity)

    def rulings(self, batch: Batch, pool: Pool) -> list[tuple[int, int, float]]:
        """(document, label, log-odds) for each label that a precedent decides."""
        if not len(self):
            return []
        if self._listed_at != self.edits:
            self._listed_at, self._listed = self.edits, list(self.entries.values())
            joined = b"".join(precedent.sketch for precedent in self._listed)
            self._sketches = np.frombuffer(joined, np.uint8).reshape(-1, BINS).copy()
        found, places = sketches(batch.starts, batch.phrases)
        nearest, similarities = originals(
            found, places, batch.phrases, self._sketches, pool.slots, pool.lesson_count
        )
        return [
            (
                document,
                max(label, ~label),
                (similarities[document] - 0.5) * _LOG_ODDS_PER_SIMILARITY * (-1) ** (label < 0),
            )
            for document in np.flatnonzero(nearest >= 0).tolist()
            for label in self._listed[nearest[document]].labels
        ]
