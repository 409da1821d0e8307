"""Recent corrections, which overrule the learners on close copies of the corrected documents.

One correction should not turn a model around, but whoever made it expects the next copy of that story
or message to come out right. A precedent keeps a MinHash sketch of its document, and no text.
"""

from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from expert_pool.compiled import kernel, signed
from expert_pool.memory.tracked import TrackedTable
from expert_pool.text.batch import Batch
from expert_pool.text.phrases import TAGGED

MOST_PRECEDENTS = 1000
BINS = 64
CLOSE = 0.65  # The share of phrases that a copy has in common with its original, at least.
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

    def rulings(self, batch: Batch) -> list[tuple[int, int, float]]:
        """(document, label, log-odds) for each label that a precedent decides."""
        if not len(self):
            return []
        if self._listed_at != self.edits:
            self._listed_at, self._listed = self.edits, list(self.entries.values())
            joined = b"".join(precedent.sketch for precedent in self._listed)
            self._sketches = np.frombuffer(joined, np.uint8).reshape(-1, BINS).copy()
        nearest, similarities = _nearest(sketches(batch.starts, batch.phrases), self._sketches)
        return [
            (
                document,
                max(label, ~label),
                (similarities[document] - 0.5) * _LOG_ODDS_PER_SIMILARITY * (-1) ** (label < 0),
            )
            for document in np.flatnonzero(nearest >= 0).tolist()
            for label in self._listed[nearest[document]].labels
        ]


@kernel
def sketches(starts: NDArray[np.int64], phrases: NDArray[Any]) -> NDArray[np.uint8]:
    """For each bin of keys, a byte of the least, or zero for none. Headers are left out: lists share them."""
    found, least = np.zeros((len(starts) - 1, BINS), np.uint8), np.empty(BINS, np.uint64)
    for document in range(len(starts) - 1):
        for place in range(BINS):
            least[place] = ~np.uint64(0)
        for phrase in phrases[starts[document] : starts[document + 1]]:
            place = signed(phrase["key"] >> np.uint64(16)) % BINS
            least[place] = min(least[place], ~np.uint64(0) if phrase["roles"] & TAGGED else phrase["key"])
        for place in range(BINS):
            if least[place] != ~np.uint64(0):
                found[document, place] = max(signed(least[place]) >> 8 & 0xFF, 1)
    return found


@kernel
def _nearest(
    wanted: NDArray[np.uint8], known: NDArray[np.uint8]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The closest known sketch to each, or -1, and its similarity. Of equals, the newest."""
    nearest, similarities = np.full(len(wanted), -1), np.full(len(wanted), CLOSE)
    for document in range(len(wanted)):
        for candidate in range(len(known)):
            same, filled = np.uint8(0), np.uint8(0)
            for place in range(BINS):
                ours, theirs = wanted[document, place], known[candidate, place]
                same = np.uint8(same + ((ours == theirs) & (ours != 0)))
                filled = np.uint8(filled + (ours | theirs != 0))
            if same and same >= similarities[document] * filled:
                nearest[document], similarities[document] = candidate, same / filled
    return nearest, similarities
