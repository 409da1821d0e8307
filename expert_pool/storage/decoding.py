"""The one place where stored bytes become a model, from a store or a file, a few megabytes at a time."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from expert_pool.storage import layout
from expert_pool.storage.store import Store

if TYPE_CHECKING:
    from expert_pool.classifier import Classifier
    from expert_pool.version import Version

# The name of a hash, and some of its fields. None is a row that was deleted.
Batch = tuple[str, Mapping[bytes, bytes | None]]

_BATCH_BYTES = 2 << 20
_BATCH_FIELDS = 5_000


def decode_model(
    format: int,
    state: bytes,
    cells: Iterable[bytes] = (),
    rows: Iterable[Batch] = (),
    into: "Classifier | None" = None,
) -> "Classifier":
    """Take in the state, then all of the cells, then the rows. Formats 1 and 2 encode them alike."""
    from expert_pool.classifier import Classifier

    model = into or Classifier()
    if state:
        model.restore_state(state)
    for packed in cells:
        model.pool.apply(packed)
    for name, batch in rows:
        model.tables[name].apply(batch)
    return model


def decode_version(format: int, data: bytes) -> "Version":
    from expert_pool.version import Version

    return Version.from_bytes(data)


def read_format(store: Store) -> int:
    return int(store.get(layout.ROOT, [b"format"])[0] or layout.FORMAT)


def in_batches(name: str, fields: Iterable[tuple[bytes, bytes]]) -> Iterator[tuple[str, dict[bytes, bytes]]]:
    batch, size = {}, 0
    for field, value in fields:
        batch[field] = value
        size += len(value)
        if size >= _BATCH_BYTES or len(batch) >= _BATCH_FIELDS:
            yield name, batch
            batch, size = {}, 0
    yield name, batch
