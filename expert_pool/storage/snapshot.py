"""Reads a model as of one checkpoint, while the learner goes on writing."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import DecodeError, Struct

from expert_pool.errors import UnavailableError
from expert_pool.settings import Decision
from expert_pool.storage import layout
from expert_pool.storage.decoding import Batch, decode_model, in_batches
from expert_pool.storage.layout import DamagedModelError, Head, Page, Segment
from expert_pool.storage.store import Store

if TYPE_CHECKING:
    from expert_pool.model import Model

_ATTEMPTS = 5
_ROWS_PER_READ = 256
_SEGMENTS_PER_READ = 4  # Each may have several megabytes.


class Snapshot(Struct):
    """A model that has been loaded, and what the store held of it."""

    head: Head
    model: "Model | None" = None
    page_ages: dict[int, int] = {}  # The newest segment that each stored page includes.

    def to_model(self, decision: Decision) -> "Model":
        model = self.model or decode_model(layout.FORMAT, b"")
        model.decision = decision
        return model


class Update:
    """Gathers the checkpoints that follow `head`, for a copy of the model that has `tables`."""

    def __init__(self, store: Store, head: Head, tables: Sequence[str]) -> None:
        self._store = store
        self.head = head
        self.state = b""
        self.cells: list[bytes] = []  # For the pool, in order.
        old = {new: old for old, new in layout.RENAMED_TABLES.items() if old in head.rows}
        self.rows: dict[str, dict[bytes, bytes | None]] = {old.get(name, name): {} for name in tables}

    def advance(self) -> bool:
        """Take in any further checkpoints. True if that read rows, which may be newer than the head."""
        head, state = layout.read_state(self._store)
        if head.token == self.head.token:
            return False
        segments = _read_segments(self._store, self.head.last + 1, head)
        if not segments or segments[0].previous != self.head.token:
            raise DamagedModelError("its history does not follow on")
        self.head, self.state = head, state
        self.cells += [segment.cells for segment in segments]
        for name, rows in self.rows.items():
            keys = list({key for segment in segments for key in segment.keys.get(name, ())})
            rows.update(zip(keys, _read_fields(self._store, name, keys, _ROWS_PER_READ), strict=True))
        return any(segment.keys.get(name) for segment in segments for name in self.rows)

    def finish(self) -> "Update":
        """Advance until the rows are of the same checkpoint as the head."""
        while self.advance():
            pass
        return self

    def apply_to(self, model: "Model") -> None:
        decode_model(self.head.format, self.state, self.cells, self.rows.items(), into=model)


def read_whole(store: Store, tables: Sequence[str]) -> Snapshot:
    for _ in range(_ATTEMPTS):
        head, state = layout.read_state(store)
        try:
            return _read_from(store, head, state, tables)
        except (DamagedModelError, DecodeError):
            # What looks like damage may be a checkpoint that overtook us.
            if layout.read_root(store)[0].token == head.token:
                raise
    raise UnavailableError("the model changes faster than it can be read")


def read_without_pool(store: Store, tables: Sequence[str]) -> "Model":
    """The rows may be of several checkpoints, so the state is read last, and knows each of their labels."""
    format = layout.read_root(store)[0].format
    rows = (batch for name in tables for batch in in_batches(name, store.scan(name)))
    model = decode_model(format, b"", rows=rows)
    return decode_model(format, layout.read_state(store)[1], into=model)


def _read_from(store: Store, head: Head, state: bytes, tables: Sequence[str]) -> Snapshot:
    if not head.token:
        if any(store.count(name) for name in layout.HASHES):
            raise DamagedModelError("its head is missing")
        return Snapshot(head)
    # Segments are soon deleted, so they are read first, and new ones between batches. They are applied last.
    since = Update(store, head, tables)
    since.cells = [segment.cells for segment in _read_segments(store, head.replay_from, head)]
    ages: dict[int, int] = {}

    def scan(*names: str) -> Iterator[Batch]:
        for name in names:
            for batch in in_batches(name, store.scan(name)):
                yield batch
                since.advance()

    def cells() -> Iterator[bytes]:
        for _, pages in scan(layout.PAGES):
            for number, sealed in pages.items():
                page = layout.unseal(sealed, Page, "a page")
                ages[int(number)] = page.as_of
                yield page.cells
        if len(ages) < head.pages:
            raise DamagedModelError(f"it has {len(ages)} of its {head.pages} pages")
        while since.cells:
            yield since.cells.pop(0)

    model = decode_model(head.format, state, cells(), scan(*since.rows))
    since.finish().apply_to(model)
    for name, stored_name in zip(tables, since.rows, strict=True):
        if (found := len(model.tables[name])) != (expected := since.head.rows.get(stored_name, 0)):
            raise DamagedModelError(f"its {name} has {found:,} rows, not {expected:,}")
    return Snapshot(since.head, model, ages)


def _read_segments(store: Store, start: int, head: Head) -> list[Segment]:
    if start < head.first:
        raise DamagedModelError("its history has been cut short")
    fields = [layout.field(number) for number in range(start, head.last + 1)]
    values = _read_fields(store, layout.CHANGES, fields, _SEGMENTS_PER_READ)
    segments = [layout.unseal(value, Segment, "a segment of changes") for value in values]
    successors = [segment.previous for segment in segments[1:]] + [head.token]
    if any(segment.token != token for segment, token in zip(segments, successors, strict=False)):
        raise DamagedModelError("its history does not follow on")
    return segments


def _read_fields(store: Store, name: str, fields: list[bytes], step: int) -> Iterator[bytes | None]:
    return (value for at in range(0, len(fields), step) for value in store.get(name, fields[at : at + step]))
