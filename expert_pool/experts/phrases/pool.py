"""The pool's phrases as an object: it owns the table's arrays, grows them, and stores them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from expert_pool.experts.phrases import PAGES, packing
from expert_pool.experts.phrases import table as layout
from expert_pool.experts.phrases.eviction import evict_page
from expert_pool.experts.phrases.packing import PACKED_CELL, PACKED_PHRASE
from expert_pool.experts.phrases.table import CELL, SLOT, Table
from expert_pool.kernels.hash_table import hash_table
from expert_pool.settings import MAX_LABELS

_LAST_LONG_STRIDE = 1 << 17  # Slots. A small table grows eightfold, as each move costs more than its room.
_FEWEST_RECLAIMED = 1 << 19  # Cells.
_CHANGES = slice(layout.CHANGED_PHRASES, layout.DROPPED + 1)


class Pool:
    def __init__(self) -> None:
        self.generation = 0  # Rises when the pool changes in a way that `take_changes` cannot express.
        self.table = _empty_table()
        self.label_limit = 0  # No cell that was stored has a label past this.

    @property
    def slots(self) -> NDArray[Any]:
        return self.table.slots

    @property
    def clock(self) -> NDArray[np.int64]:
        """The era, the next page to thin, and the documents counted."""
        return self.table.counts[layout.ERA :]

    @property
    def phrase_count(self) -> int:
        return self.table.counts.item(layout.PHRASES)

    @property
    def lesson_count(self) -> int:
        return self.table.counts.item(layout.LESSONS)

    @property
    def size_bytes(self) -> int:
        return int(layout.size_bytes.py_func(self.table.counts))  # type: ignore[attr-defined]

    @property
    def changed_bytes(self) -> int:
        phrases, cells, dropped = self.table.counts[_CHANGES].tolist()
        return phrases * PACKED_PHRASE.itemsize + cells * PACKED_CELL.itemsize + dropped * 8

    def clear(self) -> None:
        """Changes are not tracked again until they are next taken, as the whole pool is to be stored."""
        self.table, self.generation = _empty_table(), self.generation + 1

    def thin_to(self, size_bytes: float) -> None:
        while self.size_bytes > size_bytes:
            if not evict_page(self.table):
                self.make_room(0, 0)
        self.reclaim()

    def keep_labels(self, labels: NDArray[np.int64]) -> None:
        """Drop every other label's cells, and number these from zero. They are in rising order."""
        new_labels = np.full(MAX_LABELS + 1, -1)
        new_labels[labels[labels <= MAX_LABELS]] = np.flatnonzero(labels <= MAX_LABELS)
        layout.compact(self.table, new_labels)
        self.generation, self.label_limit = self.generation + 1, 0

    def reclaim(self) -> None:
        counts = self.table.counts
        if counts.item(layout.ABANDONED) > max(counts.item(layout.ARENA_END) // 5, _FEWEST_RECLAIMED):
            layout.compact(self.table, np.arange(MAX_LABELS + 1))

    def make_room(self, more_phrases: int, more_cells: int) -> None:
        table, counts = self.table, self.table.counts.tolist()
        if (wanted := int((counts[layout.PHRASES] + more_phrases) / layout.MAX_LOAD)) >= len(table.slots):
            slots = hash_table(table.slots, max(wanted, min(4 * len(table.slots), _LAST_LONG_STRIDE)))
            table = table._replace(
                slots=slots, is_changed=np.zeros(len(slots) * bool(len(table.changed)), np.bool_)
            )
            layout.mark_again(table)
        if (used := counts[layout.ARENA_END]) + more_cells > len(table.cells):
            # Memory that is never written costs nothing, so the arena can grow in long strides.
            cells = np.empty(max(4 * len(table.cells), used + more_cells), CELL)
            cells[:used].view(np.uint8)[:] = table.cells[:used].view(np.uint8)
            table = table._replace(cells=cells)
        if len(table.changed):
            page_first, page_end = layout.page_span(table.slots, counts[layout.NEXT_PAGE])
            table = table._replace(
                changed=_with_room(table.changed, counts[layout.CHANGED_PHRASES] + more_phrases),
                dropped=_with_room(table.dropped, counts[layout.DROPPED] + page_end - page_first),
            )
        self.table = table

    def digest(self) -> str:
        """Equal for two pools only if they hold the same phrases with the same weights."""
        digest = xxh3_128()
        for packed in map(self._page, range(PAGES)):
            digest.update(packed.phrases.tobytes() + packed.cells.tobytes())
        return digest.hexdigest()

    def track_changes(self) -> None:
        if not len(self.table.changed):
            changed, dropped = np.empty((2, 1), np.uint64)
            self.table = Table(*self.table[:3], np.zeros(len(self.slots), np.bool_), changed, dropped)

    def take_changes(self) -> bytes:
        """The cells changed and the phrases dropped since the last call, as absolute values."""
        self.track_changes()
        table = self.table
        phrases, cells, dropped = table.counts[_CHANGES].tolist()
        table.counts[_CHANGES] = 0
        packed = self._pack(table.changed[:phrases], cells, changes=True)
        return packing.to_bytes(packed._replace(dropped=table.dropped[:dropped]), self.phrase_count)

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
        # A page's keys are neighbours, and would pile up in a table too small for the whole pool.
        self.make_room(max(pool_phrases - self.phrase_count, len(phrases)), 0)
        while len(phrases):
            phrases_set, cells_set = packing.unpack(self.table, phrases["key"].copy(), phrases, cells)
            phrases, cells = phrases[phrases_set:], cells[cells_set:]
            if len(phrases):
                self.make_room(0, max(8 * self.label_limit, 6 * pool_phrases - len(self.table.cells)))
        self.reclaim()

    def _page(self, page: int) -> packing.Packed:
        slots = self.slots
        first, end = layout.page_span(slots, page)
        run = slots[first:end] if end <= len(slots) else slots.take(range(first, end), mode="wrap")
        keys = run["key"]
        on_page = (keys != 0) & (keys // (2**64 // PAGES) == page)
        return self._pack(np.sort(keys[on_page]), int(run["length"].sum()), changes=False)

    def _pack(self, keys: NDArray[np.uint64], most_cells: int, changes: bool) -> packing.Packed:
        phrases, cells = np.empty(len(keys), PACKED_PHRASE), np.empty(most_cells, PACKED_CELL)
        phrase_count, cell_count = packing.pack(self.table, keys, changes, phrases, cells)
        return packing.Packed(keys[:0], phrases[:phrase_count], cells[:cell_count])


def _with_room(keys: NDArray[np.uint64], size: int) -> NDArray[np.uint64]:
    return keys if size <= len(keys) else np.concatenate([keys, np.empty(size, np.uint64)])


def _empty_table() -> Table:
    counts = np.zeros(layout.COUNTS, np.int64)
    counts[layout.ARENA_END] = 1  # Row zero means none.
    untracked = np.zeros(0, np.bool_), np.zeros(0, np.uint64), np.zeros(0, np.uint64)
    return Table(np.zeros(4 * PAGES, SLOT), np.empty(1 << 22, CELL), counts, *untracked)
