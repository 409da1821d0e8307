"""Noticing input that is grouped by label, and mixing older examples back into it.

An online learner that sees one folder after another ends up knowing the last. Everything here
follows from the order of the records, so the pool still does.
"""

import random

from msgspec import Struct

from expert_pool.memory.example import Example
from expert_pool.memory.window import Window

_BLOCK = 32
_REHEARSED = 2 * _BLOCK
_MOST_CHANCE = 0.9  # Where one label is commoner than this, a run of it is no sign of grouping.


class Rehearsal(Struct, array_like=True):
    seen: int = 0
    repeats: int = 0  # Examples of this block that shared a label with the one before.
    last_labels: tuple[int, ...] = ()

    def after(self, example: Example, window: Window) -> list[Example]:
        """The examples to learn again after this one."""
        labels = example.labels
        self.repeats += labels == self.last_labels or any(label in self.last_labels for label in labels)
        self.last_labels = labels
        self.seen += 1
        if self.seen % _BLOCK:
            return []
        share, self.repeats = self.repeats / _BLOCK, 0
        if share <= 0.5:
            return []
        chance = sum(count * count for count in window.label_counts.values()) / len(window) ** 2
        if chance > _MOST_CHANCE or share < (1 + chance) / 2:
            return []
        examples, draw = list(window.entries.values()), random.Random(self.seen).random
        return [examples[int(draw() * len(examples))] for _ in range(_REHEARSED)]
