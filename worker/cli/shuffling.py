"""Resolves the revisions in a file and puts it in a random order, on disk, so that memory stays flat.

An online learner that meets one label's documents in a run forgets the labels before it.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter

import msgspec
from xxhash import xxh3_128_digest

from expert_pool.errors import ExpertPoolError
from expert_pool.records import AnyInstruction, Document, Forget, Record, is_older

_encode = msgspec.msgpack.Encoder().encode
_decode_document = msgspec.msgpack.Decoder(Document).decode
_decode_instruction = msgspec.msgpack.Decoder(AnyInstruction).decode


class Shuffled:
    """The order depends on the seed and the ids, and not on the order given.

    Records about one id keep their order, and nothing crosses an instruction that is not about one id.
    """

    def __init__(self, records: Iterable[Record], seed: int) -> None:
        self.superseded = 0
        self._file = sqlite3.connect("")  # Nameless, so that it goes even if we are killed.
        self._file.execute("CREATE TABLE records (stretch, place, is_document, record)")
        try:
            rows = self._file.executemany("INSERT INTO records VALUES (?, ?, ?, ?)", _rows(records, seed))
            self.count = rows.rowcount
            self._file.execute("CREATE INDEX shuffled ON records (stretch, place)")
        except sqlite3.OperationalError as error:
            raise ExpertPoolError(
                f"cannot shuffle the input: {error}; set TMPDIR to a roomy folder"
            ) from error

    def __iter__(self) -> Iterator[Record]:
        with closing(self._file):
            rows = self._file.execute("SELECT * FROM records ORDER BY stretch, place, rowid")
            for _, same_id in groupby(rows, itemgetter(0, 1)):
                yield from self._resolved(
                    _decode_document(record) if is_document else _decode_instruction(record)
                    for _, _, is_document, record in same_id
                )

    def _resolved(self, records: Iterable[Record]) -> Iterator[Record]:
        """Of each run of whole documents from one source, only the newest."""
        newest: dict[str, Document] = {}
        for record in records:
            if isinstance(record, Document) and record.has_text and record.labels is not None:
                rival = newest.get(record.source)
                self.superseded += rival is not None
                if rival is None or not is_older(record.version, rival.version):
                    if rival and record.version is None:
                        record.version = rival.version  # As the model would have it.
                    newest[record.source] = record
                continue
            if isinstance(record, Forget) and record.since is None and record.until is None:
                kept = {
                    source: item for source, item in newest.items() if record.source not in (None, source)
                }
                self.superseded += len(newest) - len(kept)
                newest = kept
            yield from newest.values()
            newest = {}
            yield record
        yield from newest.values()


def _rows(records: Iterable[Record], seed: int) -> Iterator[tuple[int, bytes, bool, bytes]]:
    stretch = 0
    for record in records:
        if isinstance(record, Document | Forget) and record.id is not None:
            name = record.id.encode(errors="replace")
        elif isinstance(record, Document):
            name = record.content_hash()
        else:
            yield stretch + 1, b"", False, _encode(record)
            stretch += 2
            continue
        yield stretch, xxh3_128_digest(name, seed), isinstance(record, Document), _encode(record)
