"""Reads a model as of one checkpoint, while the learner goes on writing."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from expert_pool.errors import UnavailableError
from expert_pool.settings import Decision
from expert_pool.storage import layout
from expert_pool.storage.layout import DamagedModelError, Head, Page, Segment
from expert_pool.storage.store import Store

if TYPE_CHECKING:
    from expert_pool.classifier import Classifier

Tables = dict[str, dict[bytes, bytes | None]]  # None is a row that was deleted.

_ATTEMPTS = 5
_FIELDS_PER_READ = 256


class Snapshot(Struct):
    """A whole model, or what it takes to bring an older copy up to date."""

    head: Head
    state: bytes = b""
    cells: list[bytes] = []  # For the pool, in order.
    tables: Tables = {}
    page_ages: dict[int, int] = {}  # The newest segment that each stored page includes.

    def to_model(self, decision: Decision) -> "Classifier":
        from expert_pool.classifier import Classifier

        model = Classifier.from_state(self.state, decision) if self.state else Classifier(decision=decision)
        self._fill(model)
        return model

    def update(self, model: "Classifier") -> None:
        model.restore_state(self.state)
        self._fill(model)

    def _fill(self, model: "Classifier") -> None:
        for cells in filter(None, self.cells):
            model.pool.apply(cells)
        for name, rows in self.tables.items():
            model.tables[name].apply(rows)


def read_whole(store: Store, tables: Sequence[str]) -> Snapshot:
    for _ in range(_ATTEMPTS):
        head, state = layout.read_state(store)
        try:
            return _read_from(store, head, state, tables)
        except DamagedModelError:
            # What looks like damage may be a checkpoint that overtook us.
            if layout.read_root(store)[0].token == head.token:
                raise
    raise UnavailableError("the model changes faster than it can be read")


def read_since(store: Store, known: Head, tables: Sequence[str]) -> Snapshot | None:
    """None if the changes no longer lead from `known` to the head, so that a copy must be read whole."""
    snapshot = Snapshot(known, tables={name: {} for name in tables})
    try:
        _advance(store, snapshot)
    except DamagedModelError:
        return None
    return snapshot if snapshot.state else None


def _read_from(store: Store, head: Head, state: bytes, tables: Sequence[str]) -> Snapshot:
    if not head.token:
        if any(store.count(name) for name in layout.HASHES):
            raise DamagedModelError("its head is missing")
        return Snapshot(head)
    # Segments come first, as they are the first to be deleted.
    segments = _read_segments(store, head.replay_from, head)
    pages = {int(key): layout.unseal(page, Page, "a page") for key, page in store.scan(layout.PAGES)}
    if len(pages) < head.pages:
        raise DamagedModelError(f"it has {len(pages)} of its {head.pages} pages")
    snapshot = Snapshot(
        head,
        state,
        cells=[page.cells for page in pages.values()] + [segment.cells for segment in segments],
        tables={name: dict(store.scan(name)) for name in tables},
        page_ages={number: page.as_of for number, page in pages.items()},
    )
    _advance(store, snapshot)
    for name, rows in snapshot.tables.items():
        found, expected = sum(row is not None for row in rows.values()), snapshot.head.rows[name]
        if found != expected:
            raise DamagedModelError(f"its {name} has {found:,} rows, not {expected:,}")
    return snapshot


def _advance(store: Store, snapshot: Snapshot) -> None:
    """Take in the checkpoints made since, until no row that we read can be newer than the head."""
    has_read_rows = True
    while has_read_rows:
        known = snapshot.head
        head, state = layout.read_state(store)
        if head.token == known.token:
            return
        segments = _read_segments(store, known.last + 1, head)
        if not segments or segments[0].previous != known.token:
            raise DamagedModelError("its history does not follow on")
        snapshot.head, snapshot.state = head, state
        snapshot.cells += [segment.cells for segment in segments]
        has_read_rows = False
        for name, rows in snapshot.tables.items():
            keys = list({key for segment in segments for key in segment.keys[name]})
            rows.update(zip(keys, _read_fields(store, name, keys), strict=True))
            has_read_rows |= bool(keys)


def _read_segments(store: Store, start: int, head: Head) -> list[Segment]:
    if start < head.first:
        raise DamagedModelError("its history has been cut short")
    fields = [layout.field(number) for number in range(start, head.last + 1)]
    values = _read_fields(store, layout.CHANGES, fields)
    segments = [layout.unseal(value, Segment, "a segment of changes") for value in values]
    successors = [segment.previous for segment in segments[1:]] + [head.token]
    if any(segment.token != token for segment, token in zip(segments, successors, strict=False)):
        raise DamagedModelError("its history does not follow on")
    return segments


def _read_fields(store: Store, name: str, fields: list[bytes]) -> list[bytes | None]:
    steps = range(0, len(fields), _FIELDS_PER_READ)
    return [value for at in steps for value in store.get(name, fields[at : at + _FIELDS_PER_READ])]
