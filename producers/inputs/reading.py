"""Opens each input, hands it to the reader for its format, and applies the options that give labels."""

import importlib
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, islice
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from expert_pool.errors import ExpertPoolError, InvalidRecordError
from expert_pool.records import Document, Record, check_document
from producers import limits
from producers.inputs.formats import format_of
from producers.inputs.options import Format, ReadOptions
from producers.inputs.places import STANDARD_INPUT, Place, is_path, is_url, places, without_secrets
from producers.inputs.report import Report
from producers.inputs.source import Source
from producers.mail import HAM, SPAM
from producers.objects import well_formed

if TYPE_CHECKING:
    from producers.inputs.fetching import Page

# By name, so that a command loads only the parsers that its input needs.
_READERS: dict[Format, tuple[str, str]] = {
    "jsonl": ("json_rows", "read_json"),
    "json": ("json_rows", "read_json"),
    "csv": ("tables", "read_csv"),
    "tsv": ("tables", "read_tsv"),
    "fasttext": ("plain", "read_fasttext"),
    "lines": ("plain", "read_lines"),
    "text": ("plain", "read_text"),
    "html": ("plain", "read_html"),
    "feed": ("feeds", "read_feed"),
    "mail": ("mailboxes", "read_eml"),
    "mbox": ("mailboxes", "read_mbox"),
}
_MAIL = ("mail", "mbox")
# Exports of rows are kept in folders named for dates and shards, which are not labels.
_LABELED_BY_FOLDER = ("text", "html", "lines", *_MAIL)


def read_inputs(
    locations: Iterable[str | PathLike[str]], options: ReadOptions | None = None, report: Report | None = None
) -> Iterator[Record]:
    """The records in files, folders, URLs and `-`, in order. Without a report, a bad row raises."""
    names = [fspath(location) for location in locations]
    check_exist(names)
    return _read_all(names, options or ReadOptions(), report or Report())


def check_exist(locations: Iterable[str]) -> None:
    for location in filter(is_path, locations):
        try:
            Path(location).stat()
        except OSError as error:
            raise ExpertPoolError(f"{location}: {error.strerror}") from None


def _read_all(locations: list[str], options: ReadOptions, report: Report) -> Iterator[Record]:
    for location in locations:
        for place in places(location, report):
            yield from read_place(place, options, report)


def read_place(place: Place, options: ReadOptions, report: Report) -> Iterator[Record]:
    if is_url(place.location):
        yield from _read_url(place.location, options, report)
        return
    piped, name = place.location == STANDARD_INPUT, name_of(place.location)
    try:
        with opened(place.location) as stream:
            source = Source(name, stream, options, report, path=None if piped else name)
            kind = "mail" if place.in_maildir else format_of(source, name)
            yield from _read_source(source, kind, place.folder_label)
    except (InvalidRecordError, UnicodeError) as error:
        report.problem(name, error)
    except OSError as error:
        report.problem(name, error.strerror or error)


def name_of(location: str) -> str:
    return "standard input" if location == STANDARD_INPUT else well_formed(location)


def opened(location: str) -> AbstractContextManager[io.BufferedReader]:
    return nullcontext(_standard_input()) if location == STANDARD_INPUT else Path(location).open("rb")


def _read_url(url: str, options: ReadOptions, report: Report) -> Iterator[Record]:
    from producers.inputs.fetching import fetch  # Most commands need no HTTP client.

    try:
        if page := fetch(url, {}):
            yield from read_page(url, page, options, report)
    except (InvalidRecordError, UnicodeError) as error:
        report.problem(without_secrets(url), error)


def read_page(url: str, page: "Page", options: ReadOptions, report: Report) -> Iterator[Record]:
    def source_of(data: bytes, report: Report) -> Source:
        source = Source(without_secrets(url), io.BufferedReader(io.BytesIO(data)), options, report)
        source.load("the answer", limits.MAX_FEED_BYTES)
        return source

    # Twice, since a server may compress a file that is compressed already.
    source = source_of(b"".join(source_of(page.body, Report()).chunks()), report)
    source.charset = page.charset
    kind = format_of(source, urlsplit(url).path)
    if kind in ("text", "html") and not options.format:
        # A login or maintenance page in a feed's place must not be learned as news.
        raise InvalidRecordError(f"this is not a feed; --format {kind} reads it as one document")
    return _read_source(source, kind)


def _read_source(source: Source, kind: Format, folder_label: str | None = None) -> Iterator[Record]:
    options, report = source.options, source.report
    module, function = _READERS[kind]
    records = getattr(importlib.import_module(f"producers.inputs.readers.{module}"), function)(source)
    given = options.labels
    if given is None and folder_label and not options.ignore_labels:
        first = list(islice(records, 2 if kind == "json" else 0))
        records = chain(first, records)
        if kind in _LABELED_BY_FOLDER or (len(first) == 1 and not _is_labeled(first[0])):
            given = (folder_label,)
    if given and kind in _MAIL:
        given = tuple(SPAM if label.lower() == SPAM else label for label in given if label.lower() != HAM)
    for record in records:
        if isinstance(record, Document):
            record.source = record.source or options.source
            if options.ignore_labels:
                record.labels = record.add_labels = record.remove_labels = None
                if not record.has_text:
                    report.note("label changes with no text, skipped")
                    continue
            elif given is not None:
                record.labels = list(dict.fromkeys([*(record.labels or ()), *given]))
                check_document(record)
                if options.labels is None:
                    report.note("documents labelled with the name of their folder")
        report.records += 1
        yield record


def _is_labeled(record: Record) -> bool:
    return not isinstance(record, Document) or record.is_labeled


def _standard_input() -> io.BufferedReader:
    stream = sys.stdin.buffer
    return stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[arg-type]
