"""Resolves the revisions in an archive and puts it in order, on disk, so that memory stays flat.

What is learned last counts most, so the oldest documents go first. But an online learner that meets one
label's documents in a run forgets the labels before it, so input that is grouped by label is shuffled.
"""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby, islice, pairwise
from operator import itemgetter

import msgspec
from xxhash import xxh3_128_digest

from expert_pool.errors import ExpertPoolError
from expert_pool.records import AnyInstruction, Document, Forget, Record, is_older
from producers.inputs.dates import read_date, written_date

_BLUR = 0.03  # To mix bursts, a document strays from its place by about this share of the archive.
_PARTS, _SMALLEST_PART = 10, 30  # One part that is grouped by label is enough to mislead.
_NEIGHBOURS_FOR_CHANCE = 20_000

_encode = msgspec.msgpack.Encoder().encode
_decode_document = msgspec.msgpack.Decoder(Document).decode
_decode_instruction = msgspec.msgpack.Decoder(AnyInstruction).decode


class Ordered:
    """Records about one id keep their order, and nothing crosses an instruction that is not about one id."""

    def __init__(self, records: Iterable[Record], seed: int) -> None:
        self.superseded = 0
        self.notes: list[str] = []  # What was made of the dates and the order.
        self._file = file = sqlite3.connect("")  # Nameless, so that it goes even if we are killed.
        with _with_room():
            # `chance` is a seeded hash of the id. A date is NULL if absent, and -inf if unreadable.
            file.execute(
                "CREATE TABLE records (stretch, chance, day_first, month_first, labels, is_document, record)"
            )
            rows = file.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", _rows(records, seed))
            self.count = rows.rowcount
            file.execute("CREATE INDEX by_id ON records (stretch, chance)")
            file.execute(
                "CREATE TABLE ids AS SELECT stretch, chance, MIN(rowid) AS line, MAX(labels) AS labels,"
                " MAX(day_first) AS day_first, MAX(month_first) AS month_first"
                " FROM records GROUP BY stretch, chance"
            )
            self._place_ids()

    def __iter__(self) -> Iterator[Record]:
        with closing(self._file), _with_room():
            rows = self._file.execute(
                "SELECT stretch, chance, is_document, record"
                " FROM places CROSS JOIN records USING (stretch, chance)"
                " ORDER BY places.stretch, place, places.chance, records.rowid"
            )
            for _, same_id in groupby(rows, itemgetter(0, 1)):
                yield from self._resolved(
                    _decode_document(record) if is_document else _decode_instruction(record)
                    for _, _, is_document, record in same_id
                )

    def _place_ids(self) -> None:
        file, date = self._file, self._date_column()
        order = f"ORDER BY stretch, {date or 'line'}, chance"
        [count] = file.execute("SELECT COUNT(*) FROM ids").fetchone()
        is_grouped = self._is_grouped(order)
        if count >= _SMALLEST_PART:
            how = "by date" if date else "in the order given, taking the last for the newest"
            self.notes.append(
                "shuffled, as the input is grouped by label" if is_grouped else f"learned {how}"
            )
        step = 0 if is_grouped else 1 / max(count, 1)
        file.execute(
            "CREATE TABLE places (stretch, place, chance, PRIMARY KEY (stretch, place, chance)) WITHOUT ROWID"
        )
        ids = enumerate(file.execute(f"SELECT stretch, chance FROM ids {order}"))
        file.executemany(
            "INSERT INTO places VALUES (?, ?, ?)",
            ((stretch, rank * step + _BLUR * _gumbel(chance), chance) for rank, (stretch, chance) in ids),
        )

    def _date_column(self) -> str | None:
        """Whichever reading of the dates fits more of them, if most documents have one."""
        total, written, day_first, month_first, differ, varies = self._file.execute(
            "SELECT COUNT(labels), COUNT(day_first), TOTAL(day_first > -9e999), TOTAL(month_first > -9e999),"
            " MAX(day_first != month_first),"
            " MIN(day_first) < MAX(day_first) OR MIN(month_first) < MAX(month_first) FROM ids"
        ).fetchone()
        read = int(max(day_first, month_first))
        if day_first == month_first and differ:
            self.notes.append("dates ignored, as day and month could be either way round: write 2024-01-31")
        elif written and 2 * read <= total:
            self.notes.append("dates ignored, as most documents have none in a form such as 2024-01-31")
        elif varies:
            if read < total:
                self.notes.append(
                    f"documents with no date that can be read, taken for the oldest: {total - read:,}"
                )
            return "day_first" if day_first > month_first else "month_first"
        return None

    def _is_grouped(self, order: str) -> bool:
        """Whether, in some part, neighbours' labels differ under half as often as by chance."""

        def differences(order: str) -> Iterator[bool]:
            rows = self._file.execute(f"SELECT labels FROM ids WHERE labels IS NOT NULL {order}")
            return (a.isdisjoint(b) for a, b in pairwise(set(labels.split("\n")) for [labels] in rows))

        at_random = list(differences(f"ORDER BY chance LIMIT {_NEIGHBOURS_FOR_CHANCE}"))
        [count] = self._file.execute("SELECT COUNT(labels) - 1 FROM ids").fetchone()
        if not any(at_random):
            return False
        parts = min(max(count // _SMALLEST_PART, 1), _PARTS)
        size, found = count // parts, differences(order)
        return any(
            sum(islice(found, size)) < size * sum(at_random) / len(at_random) / 2 for _ in range(parts)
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


@contextmanager
def _with_room() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise ExpertPoolError(f"cannot sort the input: {error}; set TMPDIR to a roomy folder") from error


def _gumbel(chance: bytes) -> float:
    """With this noise, the chance of being among the last falls off exponentially with age."""
    return -math.log(-math.log((int.from_bytes(chance[:6]) + 0.5) / 2**48))


def _rows(records: Iterable[Record], seed: int) -> Iterator[tuple[object, ...]]:
    stretch = 0
    for record in records:
        if isinstance(record, Document):
            name = record.content_hash() if record.id is None else record.id.encode(errors="replace")
            dates: Iterable[float | None] = (None, None)
            if written := written_date(record):
                dates = (-math.inf if date is None else date for date in read_date(written))
            labels = "\n".join(record.labels or record.add_labels or ())
            yield stretch, xxh3_128_digest(name, seed), *dates, labels, True, _encode(record)
        elif isinstance(record, Forget) and record.id is not None:
            chance = xxh3_128_digest(record.id.encode(errors="replace"), seed)
            yield stretch, chance, None, None, None, False, _encode(record)
        else:
            yield stretch + 1, b"", None, None, None, False, _encode(record)
            stretch += 2
