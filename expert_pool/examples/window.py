"""The training window: recent examples, bounded, with room kept for rare labels."""

from collections import defaultdict
from collections.abc import Iterator

from expert_pool.examples.example import Example
from expert_pool.examples.tracked import TrackedTable

NO_LABEL = -1  # Examples with no label, such as good mail, can be the rare ones.
_MOST_SHELTERED = 100  # Examples of one label.
_TRIMMED_TO = 63 / 64  # Leaving in groups spreads the cost of walking past the sheltered ones.
_OVERHEAD_BYTES = 200


class Window(TrackedTable[Example]):
    def __init__(self) -> None:
        super().__init__(Example)
        self.label_counts: defaultdict[int, int] = defaultdict(int)
        self.by_sequence: dict[int, Example] = {}
        self.size_bytes = 0

    def put(self, key: bytes, entry: Example) -> None:
        TrackedTable.put(self, key, entry)
        self.by_sequence[entry.sequence] = entry
        self._count(entry, 1)

    def pop(self, key: bytes) -> Example:
        example = super().pop(key)
        self.by_sequence.pop(example.sequence, None)
        self._count(example, -1)
        return example

    def trim(self, documents: int, size_bytes: int) -> Iterator[tuple[bytes, Example]]:
        """Remove and yield the oldest examples until the rest fit. A rare label's few go last."""
        labels = max(sum(count > 0 for count in self.label_counts.values()), 1)
        documents, size_bytes = max(int(documents * _TRIMMED_TO), 1), int(size_bytes * _TRIMMED_TO)
        # The sheltered take a quarter of the window at most, whichever limit sets its size.
        room = min(documents, len(self) * size_bytes // self.size_bytes)
        for sheltered in (min(max(room // (4 * labels), 1), _MOST_SHELTERED), 0):
            for key in list(self.entries):
                if len(self) <= documents and self.size_bytes <= size_bytes:
                    return
                if all(
                    self.label_counts[label] > sheltered for label in self._entries[key].yes or [NO_LABEL]
                ):
                    yield key, self.pop(key)

    def _count(self, example: Example, sign: int) -> None:
        for label in example.yes or (NO_LABEL,):
            self.label_counts[label] += sign
        size = _OVERHEAD_BYTES + len(example.title) + len(example.text) * (1 if example.text.isascii() else 3)
        if example.fields:
            size += sum(map(len, [*example.fields, *example.fields.values()]))
        self.size_bytes += sign * size
