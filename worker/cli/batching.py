"""Cuts a stream of records into batches of bounded size."""

import select
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from expert_pool.records import Document, Record

Item = TypeVar("Item", bound=Record)

_RECORDS = 1000
_CHARACTERS = 8 << 20


def batches(records: Iterable[Item], from_pipe: bool = False) -> Iterator[list[Item]]:
    """From a pipe, a batch also ends when nothing more is waiting, so that a slow source is not held up."""
    batch: list[Item] = []
    characters = 0
    for record in records:
        batch.append(record)
        if isinstance(record, Document):
            characters += len(record.text) + len(record.title)
            characters += sum(map(len, record.fields.values())) if record.fields else 0
        is_full = len(batch) >= _RECORDS or characters >= _CHARACTERS
        if is_full or (from_pipe and not select.select([sys.stdin], [], [], 0)[0]):
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def reads_pipe(paths: tuple[str, ...]) -> bool:
    return paths in ((), ("-",)) and not sys.stdin.seekable()
