"""Recent mistakes as an expert, which overrides the others on close copies of those documents.

One correction should not turn a model around, but whoever made it expects the next copy of that story
or message to come out right. A correction keeps a MinHash sketch of its document, and no text.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import cast

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from expert_pool.examples.taxonomy import merged
from expert_pool.examples.tracked import TrackedTable
from expert_pool.examples.truth import NO
from expert_pool.experts.corrections.minhash import BINS, KNOWN, next_copy
from expert_pool.experts.interface import Floats, Lessons, OnlineExpert, Signal
from expert_pool.experts.phrases.expert import SleepingExperts
from expert_pool.experts.phrases.table import LESSONS
from expert_pool.features.featurizer import Features
from expert_pool.settings import ModelSettings

MOST_CORRECTIONS = 1000
_ROOM = 64  # Sketches added at a time.
_LOG_ODDS_PER_SIMILARITY = 14.0  # Above a half: 2 for the loosest copy, and 7 for an exact one.


class Correction(Struct, array_like=True, gc=False):
    sequence: int
    sketch: bytes
    yes: tuple[int, ...]  # The labels that were missed,
    no: tuple[int, ...]  # and those that were wrongly given.
    teacher: str = ""  # If it is disputed, and so holds for that teacher alone.


class _Table(TrackedTable[Correction]):
    """Also keeps the sketches side by side, in no order, for searching. A free place has sequence 0."""

    def __init__(self) -> None:
        super().__init__(Correction)
        self.identities: list[bytes] = []
        self.sketches, self.known = np.zeros((BINS, 0), np.uint8), np.zeros(0, KNOWN)
        self._places: dict[bytes, int] = {}
        self._free: list[int] = []

    def put(self, key: bytes, entry: Correction) -> None:
        TrackedTable.put(self, key, entry)
        if not self._free:
            self._free += range(len(self.identities), len(self.identities) + _ROOM)
            self.identities += [b""] * _ROOM
            self.sketches = np.pad(self.sketches, ((0, 0), (0, _ROOM)))
            self.known = np.append(self.known, np.zeros(_ROOM, KNOWN))
        place = self._places[key] = self._free.pop()
        self.identities[place], self.known[place] = key, (entry.sequence, hash(entry.teacher))
        self.sketches[:, place] = np.frombuffer(entry.sketch, np.uint8)

    def pop(self, key: bytes) -> Correction:
        self._free.append(place := self._places.pop(key))
        self.known[place] = 0, 0
        return TrackedTable.pop(self, key)


class Corrections(OnlineExpert):
    name = "corrections"
    signals = (Signal("earlier-correction", role="override"),)

    def __init__(self, settings: ModelSettings, earlier: Mapping[str, OnlineExpert]) -> None:
        super().__init__(settings, earlier)
        self._pool = cast(SleepingExperts, earlier[SleepingExperts.name]).pool  # It counts phrases.
        self._table, self._sketch = _Table(), np.empty(BINS, np.uint8)
        self.tables = {"corrections": self._table}

    def score(self, features: Features, out: Floats) -> None:
        out.fill(0)
        columns, no_stops = self.labels.columns, np.zeros(out.shape[1], np.bool_)
        readers = [features.user or document.source for document in features.documents]
        for document, original, similarity in self._copies(
            features, readers, no_stops, self._pool.counts[LESSONS]
        ):
            assert original
            strength = (similarity - 0.5) * _LOG_ODDS_PER_SIMILARITY
            for number in columns.keys() & {*original.yes, *original.no}:
                out[0, document, columns[number]] = strength if number in original.yes else -strength

    def learn(self, lessons: Lessons, out: Floats) -> None:
        out.fill(0)

    def learn_mistakes(self, lessons: Lessons, wrong: NDArray[np.bool_]) -> None:
        table, columns, numbers = self._table, self.labels.columns, self.labels.numbers
        documents, wrong_columns = np.divmod(np.flatnonzero(wrong), len(numbers))
        mistaken = defaultdict(set)
        for document, number in zip(documents.tolist(), numbers[wrong_columns].tolist(), strict=True):
            mistaken[document].add(number)
        stops = np.array([lesson.earlier is not None for lesson in lessons.items])
        stops[documents] = True
        # The pool's counts have moved on with the whole batch, so they are left out of this.
        teachers = [lesson.example.teacher or lesson.example.source for lesson in lessons.items]
        for document, original, _ in self._copies(lessons.features, teachers, stops, 0):
            lesson, labels = lessons.items[document], mistaken[document]
            given = set(lesson.example.yes)
            if original:  # Where this copy says otherwise, it is the newer word.
                labels |= {*original.yes} - given | {*original.no} & given
            if lesson.earlier:
                labels |= given ^ {*lesson.earlier.yes}
            if table.get(lesson.identity):
                replaced = table.pop(lesson.identity)
                labels.update(replaced.yes, replaced.no)
            no = [n for n in labels - given if n in columns and lessons.truth[document, columns[n]] == NO]
            if lesson.identity and (no or labels & given):
                if len(table) >= MOST_CORRECTIONS:
                    table.pop(next(iter(table.entries)))
                answers = tuple(sorted(labels & given)), tuple(sorted(no))
                owner = teachers[document] if lesson.example.disputed else ""
                table.put(
                    lesson.identity,
                    Correction(lesson.example.sequence, self._sketch.tobytes(), *answers, owner),
                )

    def merge_labels(self, number: int, into: int) -> None:
        for identity, correction in self._table.entries.items():
            if number in correction.yes or into in correction.no:
                # It may have been wrongly given only because the document had the other.
                correction.yes = merged(correction.yes, number, into)
                correction.no = tuple(one for one in correction.no if one != into)
                self._table.touch(identity)

    def _copies(
        self, features: Features, readers: list[str], stops: NDArray[np.bool_], documents: int
    ) -> Iterator[tuple[int, Correction | None, float]]:
        """The table may change between one and the next."""
        table, document, hashes = self._table, -1, np.array(list(map(hash, readers)), np.int64)
        while document + 1 < len(stops):
            document, place, similarity = next_copy(
                features.starts, features.phrases, document + 1, stops, hashes,
                table.sketches, table.known, self._pool.table.slots, documents, self._sketch,
            )  # fmt: skip
            if document < 0:
                return
            yield document, table.get(table.identities[place]) if place >= 0 else None, similarity
