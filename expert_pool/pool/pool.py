"""The pool as an object: it owns the table's arrays, and grows them when a kernel asks."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from xxhash import xxh3_128

from expert_pool.memory.example import Example
from expert_pool.pool import PAGES, packing
from expert_pool.pool import table as layout
from expert_pool.pool.learning import Lessons, learn
from expert_pool.pool.policy import policy_for
from expert_pool.pool.table import LANES, SLOT, Table
from expert_pool.pool.update import History
from expert_pool.pool.voting import vote
from expert_pool.settings import MAX_LABELS, ModelSettings
from expert_pool.text.batch import Batch, Phraser

_NO_KEYS = np.zeros(0, np.uint64)
_LAST_LONG_STRIDE = 1 << 18  # Slots. A small table grows eightfold, as each move costs more than its room.
_FEWEST_RECLAIMED = 1 << 15  # Cells.
_CELL_BYTES = 4 * LANES
_KEPT_COUNTS = [layout.ERA, layout.NEXT_PAGE, layout.LESSONS]


class PoolState(Struct, array_like=True):
    """What a pool holds besides its phrases."""

    generation: int
    era: int
    next_page: int
    lessons: int
    history: list[list[int]]


# An example, the number of labels there were at the time, and whether the pool has yet to count it.
Lesson = tuple[Example, int, bool]


class Pool:
    def __init__(self, settings: ModelSettings) -> None:
        self.policy = policy_for(settings)
        self.generation = 0
        self._table = _empty_table(tracked=False)
        self._history = History(*np.zeros((3, 0), np.int64))
        self._widest = 0  # No cell has a label past this.

    @property
    def slots(self) -> NDArray[Any]:
        return self._table.slots

    @property
    def phrase_count(self) -> int:
        return int(self._table.counts[layout.PHRASES])

    @property
    def label_count(self) -> int:
        return len(self._history.since)

    @property
    def lesson_count(self) -> int:
        return int(self._table.counts[layout.LESSONS])

    @property
    def size_bytes(self) -> int:
        return int(layout.size_bytes.py_func(self._table.counts))  # type: ignore[attr-defined]

    @property
    def packed_bytes(self) -> int:
        return (
            self.phrase_count * packing.PACKED_PHRASE.itemsize
            + int(self._table.counts[layout.CELLS]) * _CELL_BYTES
        )

    @property
    def changed_bytes(self) -> int:
        phrases, cells, dropped = self._table.counts[layout.CHANGED_PHRASES : layout.DROPPED + 1].tolist()
        return phrases * packing.PACKED_PHRASE.itemsize + cells * _CELL_BYTES + dropped * 8

    def add_label(self, since: int) -> None:
        """Make room for one more label, of which documents with a horizon before `since` say nothing."""
        added = (since, 0, self.lesson_count if since else 0)
        self._history = History(*map(np.append, self._history, added))
        self._widest = max(self._widest, len(self._history.since))

    def replay(self, phraser: Phraser, examples: Sequence[Example]) -> None:
        """Learn examples whose labels are all known beforehand."""
        self.learn(phraser, [(example, self.label_count, True) for example in examples])

    def learn(self, phraser: Phraser, lessons: Sequence[Lesson]) -> None:
        for part, batch in phraser.batches([example for example, _, _ in lessons]):
            self._learn_batch(batch, lessons[part])
        self._reclaim()

    def _learn_batch(self, batch: Batch, taught: Sequence[Lesson]) -> None:
        examples, label_counts, fresh = zip(*taught, strict=True)
        labels = [example.labels for example in examples]
        lessons = Lessons(
            np.array([0, *map(len, labels)], np.int64).cumsum(),
            np.fromiter(chain.from_iterable(labels), np.int64),
            np.array(label_counts, np.int64),
            np.array([example.horizon for example in examples], np.int64),
            np.array(fresh, np.bool_),
        )
        longest = batch.longest
        active, totals = np.empty((3, longest), np.int64), np.empty((self._widest, LANES), np.float32)
        done = 0
        while True:
            done, cells_needed = learn(
                self._table,
                self.policy,
                self._history,
                batch.starts,
                batch.phrases,
                lessons,
                done,
                active,
                totals,
            )
            if done == len(lessons.fresh):
                return
            self._make_room(self.phrase_count + longest, cells_needed)
            self._make_room_for_changes(longest)

    def votes(self, batch: Batch, label_count: int) -> NDArray[np.float32]:
        """The total weight of each document's experts, as `[document, label, lane]`."""
        votes = np.zeros((len(batch.starts) - 1, max(label_count, self._widest), LANES), np.float32)
        awake = np.empty(batch.longest + 1, np.int64)
        vote(
            self._table.slots,
            self._table.cells,
            int(self.policy.voting_level),
            batch.starts,
            batch.phrases,
            awake,
            votes,
        )
        return votes

    def clear(self) -> None:
        self._table = _empty_table(tracked=bool(len(self._table.changed)))
        self._history.positives[:] = self._history.skipped[:] = 0
        self.generation += 1

    def digest(self) -> str:
        """Equal for two pools only if they hold the same phrases with the same weights."""
        digest = xxh3_128()
        for page in range(PAGES):
            packed = self._page(page)
            digest.update(packed.phrases.tobytes() + packed.cells.tobytes())
        return digest.hexdigest()

    def state(self) -> PoolState:
        era, next_page, lessons = self._table.counts[_KEPT_COUNTS].tolist()
        return PoolState(
            self.generation, era, next_page, lessons, [column.tolist() for column in self._history]
        )

    def restore_state(self, state: PoolState) -> None:
        self.generation = state.generation
        self._table.counts[_KEPT_COUNTS] = state.era, state.next_page, state.lessons
        self._history = History(*np.array(state.history, np.int64))
        self._widest = max(self._widest, len(self._history.since))

    def track_changes(self) -> None:
        if not len(self._table.changed):
            self._table = self._table._replace(changed=np.empty(1, np.uint64), dropped=np.empty(1, np.uint64))

    def take_changes(self) -> bytes:
        """The cells changed and the phrases dropped since the last call, as absolute values."""
        table = self._table
        phrases, cells, dropped = table.counts[layout.CHANGED_PHRASES : layout.DROPPED + 1].tolist()
        table.counts[layout.CHANGED_PHRASES : layout.DROPPED + 1] = 0
        packed = self._pack(table.changed[:phrases], cells, changes=True)
        return packing.to_bytes(packed._replace(dropped=table.dropped[:dropped]), self.phrase_count)

    def pack_page(self, page: int) -> bytes:
        return packing.to_bytes(self._page(page), self.phrase_count)

    def apply(self, data: bytes) -> None:
        """Take in a page, or another pool's changes."""
        if not data:
            return
        (dropped, phrases, cells), pool_phrases = packing.from_bytes(data, MAX_LABELS)
        self._widest = max(self._widest, int(cells[:, layout.LABEL].max(initial=-1)) + 1)
        if len(dropped):
            packing.drop_keys(self._table, dropped)
        # A page's keys are neighbours, and would pile up in a table too small for the whole pool.
        self._make_room(max(pool_phrases, self.phrase_count + len(phrases)), 0)
        while len(phrases):
            phrases_set, cells_set = packing.unpack(self._table, phrases, cells)
            phrases, cells = phrases[phrases_set:], cells[cells_set:]
            if len(phrases):
                self._make_room(0, max(8 * self._widest, 6 * pool_phrases - len(self._table.cells)))
        self._reclaim()

    def weights(self, keys: NDArray[np.uint64], label: int) -> NDArray[np.float32]:
        """The cell of one label for each key, or zeros where it sleeps."""
        weights = np.zeros((len(keys), LANES), np.float32)
        layout.read_cells(
            self._table.slots, self._table.cells, int(self.policy.voting_level), keys, label, weights
        )
        return weights

    def _page(self, page: int) -> packing.Packed:
        slots: NDArray[Any] = self._table.slots
        first, end = layout.page_span(slots, page)
        run = slots[first:end] if end <= len(slots) else slots.take(range(first, end), mode="wrap")
        keys = run["key"]
        on_page = (keys != 0) & (keys // (2**64 // PAGES) == page)
        return self._pack(np.sort(keys[on_page]), int(run["length"].sum()), changes=False)

    def _pack(self, keys: NDArray[np.uint64], most_cells: int, changes: bool) -> packing.Packed:
        phrases, cells = np.empty(len(keys), packing.PACKED_PHRASE), np.empty((most_cells, LANES), np.float32)
        phrase_count, cell_count = packing.pack(self._table, keys, changes, phrases, cells)
        return packing.Packed(_NO_KEYS, phrases[:phrase_count], cells[:cell_count])

    def _make_room(self, phrases: int, more_cells: int) -> None:
        table = self._table
        if phrases > layout.MAX_LOAD * len(table.slots):
            size = 1 << int(phrases / layout.MAX_LOAD).bit_length()
            slots = np.zeros(max(size, min(8 * len(table.slots), _LAST_LONG_STRIDE)), SLOT)
            layout.rehash(table.slots, slots)
            table = table._replace(slots=slots)
        used = int(table.counts[layout.ARENA_END])
        if used + more_cells > len(table.cells):
            # Memory that is never written costs nothing, so the arena can grow in long strides.
            cells = np.empty((max(4 * len(table.cells), used + more_cells), LANES), np.float32)
            cells[:used] = table.cells[:used]
            table = table._replace(cells=cells)
        self._table = table

    def _reclaim(self) -> None:
        """A free row only serves another of its size, so they pile up as the mix of sizes shifts."""
        slots, counts = self._table.slots, self._table.counts
        if counts[layout.FREE_CELLS] > max(counts[layout.ARENA_END] // 5, _FEWEST_RECLAIMED):
            places = np.flatnonzero(slots["length"])
            layout.close_gaps(self._table, places[slots["row"][places].argsort()])

    def _make_room_for_changes(self, more_phrases: int) -> None:
        table = self._table
        if len(table.changed):
            page_first, page_end = layout.page_span(table.slots, table.counts[layout.NEXT_PAGE])
            self._table = table._replace(
                changed=_with_room(table.changed, table.counts[layout.CHANGED_PHRASES] + more_phrases),
                dropped=_with_room(table.dropped, table.counts[layout.DROPPED] + page_end - page_first),
            )


def _with_room(keys: NDArray[np.uint64], size: int) -> NDArray[np.uint64]:
    return keys if size <= len(keys) else np.concatenate([keys, np.empty(size, np.uint64)])


def _empty_table(tracked: bool) -> Table:
    counts = np.zeros(layout.COUNTS, np.int64)
    counts[layout.ARENA_END] = 1  # Row zero means none.
    changed, dropped = np.empty((2, int(tracked)), np.uint64)
    return Table(np.zeros(4 * PAGES, SLOT), np.empty((1 << 20, LANES), np.float32), counts, changed, dropped)
