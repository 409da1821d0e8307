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

from expert_pool.examples.tracked import TrackedTable
from expert_pool.examples.truth import NOT_JUDGED, YES
from expert_pool.experts.corrections.minhash import BINS, next_copy
from expert_pool.experts.interface import Floats, Lessons, OnlineExpert, Signal
from expert_pool.experts.phrases.expert import SleepingExperts
from expert_pool.features.featurizer import Features
from expert_pool.settings import ModelSettings

MOST_CORRECTIONS = 1000
_LOG_ODDS_PER_SIMILARITY = 14.0  # Above a half: 2 for the loosest copy, and 7 for an exact one.


class Correction(Struct, array_like=True, gc=False):
    sequence: int
    sketch: bytes
    yes: tuple[int, ...]  # The labels that were missed,
    no: tuple[int, ...]  # and those that were wrongly given.


class _Table(TrackedTable[Correction]):
    """Also keeps the sketches side by side, in no order, for searching."""

    def __init__(self) -> None:
        super().__init__(Correction)
        self.identities: list[bytes] = []
        self.sketches, self.sequences = np.zeros((BINS, 64), np.uint8), np.zeros(64, np.int64)
        self._places: dict[bytes, int] = {}

    def put(self, key: bytes, entry: Correction) -> None:
        TrackedTable.put(self, key, entry)
        place = self._places[key] = len(self.identities)
        if place == len(self.sequences):
            self.sketches, self.sequences = (
                np.pad(self.sketches, ((0, 0), (0, 96))),
                np.pad(self.sequences, (0, 96)),
            )
        self.identities.append(key)
        self.sketches[:, place], self.sequences[place] = np.frombuffer(entry.sketch, np.uint8), entry.sequence

    def pop(self, key: bytes) -> Correction:
        place, last = self._places.pop(key), self.identities.pop()
        if last != key:
            self.identities[place], self._places[last], end = last, place, len(self.identities)
            self.sketches[:, place], self.sequences[place] = self.sketches[:, end], self.sequences[end]
        return super().pop(key)


class Corrections(OnlineExpert):
    name = "corrections"
    signals = (Signal("earlier-correction", overrides=True),)

    def __init__(self, settings: ModelSettings, earlier: Mapping[str, OnlineExpert]) -> None:
        super().__init__(settings, earlier)
        self._pool = cast(SleepingExperts, earlier[SleepingExperts.name]).pool  # It counts phrases.
        self._table, self._sketch = _Table(), np.empty(BINS, np.uint8)
        self.tables = {"corrections": self._table}

    def score(self, features: Features, out: Floats) -> None:
        out.fill(0)
        if len(self._table):
            columns, no_stops = self.labels.columns, np.zeros(out.shape[1], np.bool_)
            for document, original, similarity in self._copies(features, no_stops, self._pool.lesson_count):
                assert original
                strength = (similarity - 0.5) * _LOG_ODDS_PER_SIMILARITY
                for number in columns.keys() & {*original.yes, *original.no}:
                    out[0, document, columns[number]] = strength if number in original.yes else -strength

    def learn(self, lessons: Lessons, out: Floats) -> None:
        out.fill(0)

    def learn_mistakes(self, lessons: Lessons, wrong: NDArray[np.bool_]) -> None:
        table, columns, numbers = self._table, self.labels.columns, self.labels.numbers
        (documents, wrong_columns), mistaken = (
            np.divmod(np.flatnonzero(wrong), len(numbers)),
            defaultdict(list),
        )
        for document, number in zip(documents.tolist(), numbers[wrong_columns].tolist(), strict=True):
            mistaken[document].append(number)
        stops = np.array([lesson.earlier is not None for lesson in lessons.items])
        stops[documents] = True
        # The pool's counts have moved on with the whole batch, so they are left out of this.
        for document, original, _ in self._copies(lessons.features, stops, 0):
            lesson = lessons.items[document]
            example = lesson.example
            if not lesson.identity:
                continue
            labels = set(mistaken.get(document, ()))
            if original:  # Where this copy says otherwise, it is the newer word.
                labels |= {*original.yes} - {*example.yes} | {*original.no} & {*example.yes}
            if lesson.earlier:
                labels |= {*example.yes} ^ {*lesson.earlier.yes}
            if table.get(lesson.identity):
                replaced = table.pop(lesson.identity)
                labels.update(replaced.yes, replaced.no)
            yes, no = list[int](), list[int]()
            for number in sorted(labels):
                if (
                    number in columns
                    and (answer := lessons.truth.item(document, columns[number])) != NOT_JUDGED
                ):
                    (yes if answer == YES else no).append(number)
            if yes or no:
                if len(table) >= MOST_CORRECTIONS:
                    table.pop(next(iter(table.entries)))
                table.put(
                    lesson.identity, Correction(example.sequence, self._sketch.tobytes(), (*yes,), (*no,))
                )

    def _copies(
        self, features: Features, stops: NDArray[np.bool_], documents: int
    ) -> Iterator[tuple[int, Correction | None, float]]:
        """The table may change between one and the next."""
        table, document = self._table, -1
        while document + 1 < len(stops):
            document, place, similarity = next_copy(
                features.starts, features.phrases, document + 1, stops,
                table.sketches, table.sequences[: len(table.identities)],
                self._pool.slots, documents, self._sketch,
            )  # fmt: skip
            if document < 0:
                return
            yield document, table.get(table.identities[place]) if place >= 0 else None, similarity
