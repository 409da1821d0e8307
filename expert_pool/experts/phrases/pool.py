"""The pool's phrases as an object: it owns the table's arrays, grows them, and stores them."""

import math

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from expert_pool.experts.phrases import PAGES, packing
from expert_pool.experts.phrases import table as layout
from expert_pool.experts.phrases.eviction import evict
from expert_pool.experts.phrases.packing import PACKED_CELL, PACKED_PHRASE
from expert_pool.experts.phrases.table import CELL, SLOT, Table
from expert_pool.kernels.hash_table import hash_table
from expert_pool.settings import MAX_LABELS

_LAST_LONG_STRIDE = 1 << 17  # Slots. A small table grows eightfold, as each move costs more than its room.
_FEWEST_RECLAIMED = 1 << 20  # Cells.


class Pool:
    def __init__(self) -> None:
        self.generation = -1  # Rises when the pool changes in a way that `take_changes` cannot express.
        self.label_limit = 0  # No cell that was stored has a label past this.
        self.clear()

    def clear(self) -> None:
        """Changes are not tracked again until they are next taken, as the whole pool is to be stored."""
        self.counts = np.zeros(layout.COUNTS, np.int64)
        self.counts[layout.ARENA_END] = 1  # Row zero means none.
        self.table = Table(
            np.zeros(4 * PAGES, SLOT), np.empty(1 << 22, CELL), self.counts, np.zeros(0, np.bool_)
        )
        self.generation += 1
        self._dropped = bytearray()

    @property
    def phrase_count(self) -> int:
        return self.counts.item(layout.PHRASES)

    @property
    def size_bytes(self) -> int:
        return int(layout.size_bytes.py_func(self.counts))  # type: ignore[attr-defined]

    @property
    def changed_bytes(self) -> int:
        phrases, cells = self.counts[layout.CHANGED_PHRASES : layout.CHANGED_CELLS + 1].tolist()
        return phrases * PACKED_PHRASE.itemsize + cells * PACKED_CELL.itemsize + len(self._dropped)

    def keep_labels(self, labels: NDArray[np.int64]) -> None:
        """Drop every other label's cells, and number these from zero. They are in rising order."""
        new_labels = np.full(max(MAX_LABELS, labels.max(initial=0)) + 1, -1)
        new_labels[labels] = np.arange(len(labels))
        layout.compact(self.table, new_labels)
        self.generation, self.label_limit = self.generation + 1, 0

    def make_room(self, more_phrases: int, more_cells: int, bound_bytes: float = math.inf) -> None:
        table, counts = self.table, self.counts
        if self.size_bytes > bound_bytes:
            self._dropped += evict(table, bound_bytes).tobytes() * bool(len(table.is_changed))
        if counts[layout.ABANDONED] > max(counts[layout.ARENA_END] // 5, _FEWEST_RECLAIMED):
            layout.compact(table, np.arange(MAX_LABELS + 1))
        if (wanted := int((self.phrase_count + more_phrases) / layout.MAX_LOAD)) >= len(table.slots):
            slots = hash_table(table.slots, max(wanted, min(4 * len(table.slots), _LAST_LONG_STRIDE)))
            self.table = table._replace(slots=slots, is_changed=table.is_changed[:0])
            if len(table.is_changed):
                self.track_changes()
                layout.mark_keys(self.table, table.slots["key"][table.is_changed])
        if (used := counts[layout.ARENA_END]) + more_cells > len(table.cells):
            # Memory that is never written costs nothing, so the arena can grow in long strides.
            cells = np.empty(max(4 * len(table.cells), used + more_cells), CELL)
            cells[:used].view(np.uint8)[:] = table.cells[:used].view(np.uint8)
            self.table = self.table._replace(cells=cells)

    def digest(self) -> str:
        """Equal for two pools only if they hold the same phrases with the same weights."""
        digest = xxh3_128()
        for packed in map(self._page, range(PAGES)):
            digest.update(packed.phrases.tobytes() + packed.cells.tobytes())
        return digest.hexdigest()

    def track_changes(self) -> None:
        if not len(self.table.is_changed):
            self.table = self.table._replace(is_changed=np.zeros(len(self.table.slots), np.bool_))

    def take_changes(self) -> bytes:
        """The cells changed and the phrases dropped since the last call, as absolute values."""
        self.track_changes()
        places = np.flatnonzero(self.table.is_changed)
        packed = self._pack(places, self.counts[layout.CHANGED_CELLS], changes=True)
        dropped, self._dropped = np.frombuffer(self._dropped, np.uint64), bytearray()
        self.table.is_changed[places] = self.counts[[layout.CHANGED_PHRASES, layout.CHANGED_CELLS]] = 0
        return packing.to_bytes(packed._replace(dropped=dropped), self.phrase_count)

    def pack_page(self, page: int) -> bytes:
        return packing.to_bytes(self._page(page), self.phrase_count)

    def apply(self, data: bytes) -> None:
        """Take in a page, or another pool's changes."""
        if not data:
            return
        (dropped, phrases, cells), pool_phrases = packing.from_bytes(data, MAX_LABELS)
        self.label_limit = max(self.label_limit, int(cells["label"].max(initial=-1)) + 1)
        if len(dropped):
            packing.drop_keys(self.table, dropped)
        while len(phrases):
            # A page's keys are neighbours, and would pile up in a table too small for the whole pool.
            self.make_room(max(pool_phrases - self.phrase_count, len(phrases)), 8 * self.label_limit)
            phrases_set, cells_set = packing.unpack(self.table, phrases, cells)
            phrases, cells = phrases[phrases_set:], cells[cells_set:]

    def _page(self, page: int) -> packing.Packed:
        places = layout.page_places(self.table.slots, page)
        found = self.table.slots[places]
        return self._pack(places[found["key"].argsort()], int(found["length"].sum()), changes=False)

    def _pack(self, places: NDArray[np.int64], most_cells: int, changes: bool) -> packing.Packed:
        phrases, cells = np.empty(len(places), PACKED_PHRASE), np.empty(most_cells, PACKED_CELL)
        count = packing.pack(self.table, places, changes, phrases, cells)
        return packing.Packed(np.zeros(0, np.uint64), phrases, cells[:count])
