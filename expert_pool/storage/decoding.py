"""The one place where stored bytes become a model, from a store or a file, a few megabytes at a time."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from expert_pool.storage import layout

if TYPE_CHECKING:
    from expert_pool.ensemble.version import ModelVersion
    from expert_pool.model import Model

# The name of a hash, and some of its fields. None is a row that was deleted.
Batch = tuple[str, Mapping[bytes, bytes | None]]

_BATCH_BYTES = 2 << 20
_BATCH_FIELDS = 5_000


def decode_model(
    format: int,
    state: bytes,
    cells: Iterable[bytes] = (),
    rows: Iterable[Batch] = (),
    into: "Model | None" = None,
) -> "Model":
    """Take in the state, then all of the cells, then the rows, which have their names as stored."""
    from expert_pool.model import Model  # Commands that read only the head need not load numba.
    from expert_pool.storage import migration

    model = into or Model()
    if state:
        model.restore_state(migration.upgrade_state(state) if format == 1 else state)
    for packed in cells:
        model.pool.apply(packed)
    for stored_name, batch in rows:
        name = layout.RENAMED_TABLES.get(stored_name, stored_name)
        model.tables[name].apply(migration.upgrade_rows(name, batch) if format == 1 else batch)
    return model


def decode_version(data: bytes) -> "ModelVersion":
    """A store in format 2 may still keep versions in format 1, each of which is an array of three."""
    from expert_pool.ensemble.version import ModelVersion
    from expert_pool.storage import migration

    return migration.upgrade_version(data) if data.startswith(b"\x93") else ModelVersion.from_bytes(data)


def in_batches(name: str, fields: Iterable[tuple[bytes, bytes]]) -> Iterator[tuple[str, dict[bytes, bytes]]]:
    batch, size = {}, 0
    for field, value in fields:
        batch[field] = value
        size += len(value)
        if size >= _BATCH_BYTES or len(batch) >= _BATCH_FIELDS:
            yield name, batch
            batch, size = {}, 0
    yield name, batch
