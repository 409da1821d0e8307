"""CSV and TSV, as programs and spreadsheets save them."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

from expert_pool.errors import InvalidRecordError
from expert_pool.records import Record
from producers import limits
from producers.inputs.options import ReadOptions
from producers.inputs.readers.columns import (
    LIST_NAMES,
    MAX_DATE_LENGTH,
    PUBLISHED,
    chosen_names,
    date_names,
    listed,
    match_columns,
    plain_name,
    wanted_names,
)
from producers.inputs.readers.labels import MISSING, cell_labels, exact
from producers.inputs.source import Source
from producers.objects import record_from

DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 30
_MAX_NAME_LENGTH = 200
_TOTALS = re.compile(r"\s*(?:grand |sub)?totals?:?[\s.,]*\d[\d\s.,]*", re.IGNORECASE)

csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_BYTES))


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    parts_named: int


def read_csv(source: Source) -> Iterator[Record]:
    return _read(source, DELIMITERS)


def read_tsv(source: Source) -> Iterator[Record]:
    return _read(source, "\t" + DELIMITERS)


def looks_like_table(start: str, options: ReadOptions) -> bool:
    header = _find_header(start, DELIMITERS, options)
    return header is not None and (header.parts_named > 1 or bool(options.columns or options.text_field))


def _read(source: Source, delimiters: str) -> Iterator[Record]:
    start = source.preview()
    if not start.strip():
        return
    header = _find_header(start, delimiters, source.options)
    if header is None:
        first_line = start.lstrip().splitlines()[0][:80]
        raise InvalidRecordError(
            f"no header names a text or title column (the first line is {first_line!r}); "
            "name one with --text-field, or supply a header, as in --columns label,text"
        )
    table = _Table(header, source)
    for line, cells in filled_rows(source, header):
        try:
            yield table.record(cells)
        except InvalidRecordError as error:
            source.problem(line, error)


def filled_rows(source: Source, header: Header) -> Iterator[tuple[int, list[str]]]:
    """Without those that are empty, a total, or the header again where files were joined end to end."""
    width = max(place for place, name in enumerate(header.names, 1) if name or place == 1)
    heading = "".join(header.names)
    for line, cells in _Rows(source, header):
        joined = "".join(cells)
        if len(joined) < len(heading) + _MAX_NAME_LENGTH:
            if _TOTALS.fullmatch(joined):
                source.report.note("rows of totals, skipped")
                continue
            if not joined.strip() or plain_name(joined) == plain_name(heading):
                continue
        try:
            source.check_text(joined)
            if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
                raise InvalidRecordError(
                    f"the row has {len(cells)} cells and the header {width}; "
                    "a cell that holds the delimiter or a line break needs quotes"
                )
        except InvalidRecordError as error:
            source.problem(line, error)
        else:
            yield line, cells


def _find_header(start: str, delimiters: str, options: ReadOptions) -> Header | None:
    if options.columns:
        lines = start.split("\n", _LINES_ABOVE_HEADER)[:_LINES_ABOVE_HEADER]
        rows = {d: list(islice(csv.reader(lines, delimiter=d), 10)) for d in delimiters}
        fitting = max(delimiters, key=lambda d: sum(len(row) == len(options.columns) for row in rows[d]))
        return Header(0, fitting, list(options.columns), 0)
    return find_header(start, delimiters, wanted_names(options), {"text", "title"})


def find_header(
    start: str, delimiters: str, wanted: Mapping[str, list[str]], enough: set[str]
) -> Header | None:
    """The early line that names the most `wanted` parts, by the delimiter that makes it so."""
    lines = start.split("\n", _LINES_ABOVE_HEADER)[:_LINES_ABOVE_HEADER]
    part_of = {name: part for part, names in wanted.items() for name in names}
    best = None
    for number, line in enumerate(lines, 1):
        for delimiter in filter(lambda d: d in line or d == delimiters[0], delimiters):
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if any(len(name) > _MAX_NAME_LENGTH for name in names):
                continue
            parts = {part_of.get(plain_name(name)) for name in names} - {None}
            if len(parts) == 1 and any(delimiter in above.rstrip(delimiter) for above in lines[: number - 1]):
                continue  # More likely a row of data, in which one cell happens to say "review".
            is_useful = parts & enough or (len(parts) > 1 and len(parts) == len(names))
            if is_useful and len(parts) > (best.parts_named if best else 0):
                best = Header(number, delimiter, [name.strip() for name in names], len(parts))
    return best


class _Table:
    def __init__(self, header: Header, source: Source) -> None:
        self._source = source
        self._names = header.names[: max(i for i, name in enumerate(header.names, 1) if name or i == 1)]
        columns = match_columns(self._names, source.options, source.report)
        for part, name in chosen_names(source.options).items():
            if part not in columns:
                raise InvalidRecordError(f"there is no column {name!r} among {listed(self._names)}")
        self._positions = {part: self._names.index(name) for part, name in columns.items()}
        if source.options.with_dates and (dates := date_names(self._names)):
            self._positions["meta"] = self._names.index(dates[0])
        self._label_edits = columns.keys() & {"add_labels", "remove_labels"}
        self._holds_many = plain_name(columns.get("labels", "")) in LIST_NAMES

    def record(self, cells: list[str]) -> Record:
        row: dict[str, Any] = {part: cells[position].strip() for part, position in self._positions.items()}
        has_text = row.get("text") or row.get("title")
        if "text" in row and not has_text:
            raise InvalidRecordError("the row has no text")
        if "id" in row:
            row["id"] = None if row["id"] in MISSING else exact(row["id"], "id")
        if (version := row.get("version")) and version.isdecimal() and len(version) < 19:
            row["version"] = int(version)
        if "labels" in row:
            is_wanted = not (self._source.options.ignore_labels and has_text)
            row["labels"] = cell_labels(row["labels"], self._holds_many, self._source) if is_wanted else None
        for part in self._label_edits:
            row[part] = cell_labels(row[part], True, self._source) if row[part] else None
        if "meta" in row:
            row["meta"] = {PUBLISHED: row["meta"][:MAX_DATE_LENGTH]}
        return record_from(row)


class _Rows:
    """Rows with their first lines. One with a stray quote does not take the rows after it along."""

    def __init__(self, source: Source, header: Header) -> None:
        self._source = source
        self._header = header
        self._lines = source.lines()
        self._taken: list[tuple[int, str]] = []  # The lines of the row being read.
        self._given_back: deque[tuple[int, str]] = deque()
        self._given_back_up_to = 0

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        delimiter = self._header.delimiter
        while True:
            try:
                for cells in csv.reader(
                    self._feed(), delimiter=delimiter, skipinitialspace=True, strict=True
                ):
                    line = self._taken[0][0]
                    self._taken.clear()
                    yield line, cells
                return
            except csv.Error as error:
                line, text = self._taken[0]
                lost = self._give_back()
                if delimiter == "\t" and not lost:
                    yield line, text.split("\t")  # Outside spreadsheets, TSV has no quoting.
                else:
                    too_large = (
                        f"{limits.too_large('the row', limits.MAX_ROW_BYTES)}, or a quote is not closed"
                    )
                    stray = "a quote is not closed, or one inside a quoted cell is not doubled"
                    self._source.problem(line, f"{too_large if 'limit' in str(error) else stray}{lost}")

    def _feed(self) -> Iterator[str]:
        length = 0
        while line := self._given_back.popleft() if self._given_back else next(self._lines, None):
            if line[0] > self._header.line:
                length = len(line[1]) + 100 + (length if self._taken else 0)  # A line costs memory too.
                self._taken.append(line)
                if length > limits.MAX_ROW_BYTES:
                    raise csv.Error("over the limit")
                yield line[1] + "\n"
            elif line[0] < self._header.line and line[1].strip(self._header.delimiter + " "):
                self._source.report.note("lines above a header, skipped")

    def _give_back(self) -> str:
        """Have the broken row's later lines read again, or else say that they were not."""
        later, self._taken = self._taken[1:], []
        if len(later) > 20 and later[0][0] <= self._given_back_up_to:  # Or the time could grow as a square.
            return f"; lines up to {later[-1][0]} were skipped"
        if later:
            self._given_back.extendleft(reversed(later))
            self._given_back_up_to = max(self._given_back_up_to, later[-1][0])
        return ""
