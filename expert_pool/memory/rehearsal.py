"""Mixing older examples back into a stream that comes in runs of one label.

An online learner that sees one folder after another ends up knowing the last. Everything here
follows from the order of the records, so the pool still does.
"""

import random

from msgspec import Struct

from expert_pool.memory.example import Example
from expert_pool.memory.window import NO_LABEL, Window

_BLOCK = 32
_REHEARSED = 2 * _BLOCK
_MOST_CHANCE = 0.9  # Where one label is commoner than this, a run of it is no sign of grouping.
_FEW_LABELS = 2
_KEPT_PER_LABEL = 128


class Rehearsal(Struct, array_like=True):
    seen: int = 0
    repeats: int = 0  # Examples of this block that shared a label with the one before.
    last_labels: tuple[int, ...] = ()
    recent: dict[int, list[bytes]] = {}  # Identities by label, while there are few labels.

    def after(self, identity: bytes, example: Example, window: Window, label_count: int) -> list[Example]:
        """The examples to learn again after this one."""
        labels, self.seen = example.labels, self.seen + 1
        self.repeats += labels == self.last_labels or not set(labels).isdisjoint(self.last_labels)
        self.last_labels = labels
        again = self._after_block(window) if self.seen % _BLOCK == 0 else []
        if label_count <= _FEW_LABELS:
            again += self._counterexample(identity, example, window)
        elif self.recent:
            self.recent = {}
        return again

    def _after_block(self, window: Window) -> list[Example]:
        """Some of the whole window, if the block repeated its labels far more than chance would."""
        share, self.repeats = self.repeats / _BLOCK, 0
        if share <= 0.5:
            return []
        chance = sum(count * count for count in window.label_counts.values()) / len(window) ** 2
        if chance > _MOST_CHANCE or share < (1 + chance) / 2:
            return []
        examples, draw = list(window.entries.values()), random.Random(self.seen).random
        return [examples[int(draw() * len(examples))] for _ in range(_REHEARSED)]

    def _counterexample(self, identity: bytes, example: Example, window: Window) -> list[Example]:
        """With one or two labels, as in mail, every stream is all runs, so each example gets an opposite."""
        label, draw = max(example.positives, default=NO_LABEL), int.from_bytes(example.content_hash[:4])
        kept = self.recent.setdefault(label, [])
        if len(kept) < _KEPT_PER_LABEL:
            kept.append(identity)
        else:
            kept[(draw >> 16) % _KEPT_PER_LABEL] = identity
        others = [identities for other, identities in sorted(self.recent.items()) if other != label]
        if not others:
            return []
        identities = others[self.seen % len(others)]
        return [found] if (found := window.get(identities[draw % len(identities)])) else []
