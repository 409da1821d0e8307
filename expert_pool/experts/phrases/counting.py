"""Counted evidence: how much commoner a document's words are in tagged documents than in untagged ones.

Among several labels, an unfamiliar document leads none. With a lone label such as spam it would be taken
for the more varied kind, so there a near-certain verdict also needs words that were counted for it. Counts,
unlike the experts' weights, are barely moved by a few odd labels. They are one more cell of each word.
"""

import math
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from expert_pool.examples.example import NEVER
from expert_pool.examples.store import Lesson
from expert_pool.experts.phrases.table import Table, find_or_add_cell, mark_cell
from expert_pool.features.phrases import EXPERT, WHOLE_WORD
from expert_pool.kernels.compiler import tight_kernel
from expert_pool.kernels.hash_table import find

MOST_LABELS = 3  # With more, words are not counted.
NOT_COUNTED, UNTAGGED, TAGGED = -1, 0, 1
DECISIVE = 1.5  # The log-odds of a word that counts.
DOUBTING_WORDS = 5  # Neutral ones that every document is taken to have.
_ENOUGH, _ENOUGH_IF_ONE_SIDED = 0.6, 1.45
_FADING, _MOSTLY = 1 / 16, 0.4
_COUNTED_WORD = EXPERT | WHOLE_WORD


class Ceiling(Struct, array_like=True):
    """How sure a verdict may be, given its counted evidence. That depends on what recent labels were like."""

    missed: float = 0.0  # The share that were tags which the model would not have been sure of.
    confirmed: float = 0.0  # The share that were reports on verdicts that were sure and right.

    @property
    def enough_evidence(self) -> float:
        """When only misses are reported, whatever is new in the traffic is counted for the label alone."""
        return _ENOUGH + (_ENOUGH_IF_ONE_SIDED - _ENOUGH) * self.missed

    def after(self, kind: int, is_sure: bool, evidence: float, is_report: bool) -> None:
        was_right = bool(is_sure and (kind == UNTAGGED or evidence > self.enough_evidence))
        self.missed += _FADING * (bool(kind == TAGGED and not was_right) - self.missed)
        self.confirmed += _FADING * ((was_right and is_report) - self.confirmed)

    def applies(self, counted: NDArray[np.int64], lessons: int) -> bool:
        """Where people report on every verdict they put a drift right at once, so it would only cost."""
        untagged, tagged = counted.tolist()
        return min(untagged, tagged) > 0 and 2 * (untagged + tagged) > lessons and self.confirmed < _MOSTLY

    def log_odds(self, evidence: NDArray[np.float32]) -> NDArray[np.float32]:
        """With enough evidence they are 3, which marks mail by default. With none they may still be 1."""
        return 3 + 4 * np.maximum(evidence - np.float32(self.enough_evidence), -0.5)


def kind_of(lesson: Lesson) -> int:
    example = lesson.example
    is_countable = lesson.is_new and example.complete_at != NEVER and not example.disputed
    return int(bool(example.yes)) if is_countable and lesson.label_count <= MOST_LABELS else NOT_COUNTED


@tight_kernel
def count_words(
    table: Table, label: int, documents: NDArray[np.int64], phrases: NDArray[Any], kind: int
) -> float:
    """Returns the mean log-odds of the decisive words, estimated as Robinson (2003) does. Then counts them.

    `documents` are those counted so far, by kind. The cells of `label` hold the counts.
    """
    total, decisive, counts = 0.0, DOUBTING_WORDS, kind != NOT_COUNTED
    per_untagged, per_tagged = 1 / max(documents[UNTAGGED], 1), 1 / max(documents[TAGGED], 1)
    for phrase in phrases:
        if phrase["roles"] & _COUNTED_WORD == _COUNTED_WORD:
            place = find(table.slots, phrase["key"])
            at = find_or_add_cell(table, table.slots[place], label, counts)
            if at:
                cell = table.cells[at]
                seen, rate = cell["yes"] + cell["no"], cell["yes"] * per_tagged
                chance = (0.5 + seen * rate / max(rate + cell["no"] * per_untagged, 1e-12)) / (1 + seen)
                if abs(chance - 0.5) > 1 / (1 + math.exp(-DECISIVE)) - 0.5:
                    total, decisive = total + math.log(chance / (1 - chance)), decisive + 1
                if counts:
                    cell["yes"], cell["no"] = cell["yes"] + (kind == TAGGED), cell["no"] + (kind == UNTAGGED)
                    mark_cell(table, place, cell)
    if counts:
        documents[kind] += 1
    return total / decisive


@tight_kernel
def weigh_words(
    table: Table,
    label: int,
    documents: NDArray[np.int64],
    starts: NDArray[np.int64],
    phrases: NDArray[Any],
    out: NDArray[np.float32],
) -> None:
    for document in range(len(out)):
        out[document] = count_words(
            table, label, documents, phrases[starts[document] : starts[document + 1]], NOT_COUNTED
        )
