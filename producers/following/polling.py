"""Polls feeds, files and folders, and passes on what has not been sent before."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from expert_pool.errors import ExpertPoolError, InvalidRecordError, UnavailableError
from expert_pool.records import Document, Record
from producers.following.sent import Sent
from producers.inputs.fetching import FetchError, fetch
from producers.inputs.options import ReadOptions
from producers.inputs.places import STANDARD_INPUT, Place, is_url, places, without_secrets
from producers.inputs.reading import check_exist, read_page, read_place
from producers.inputs.report import Report

Deliver = Callable[[list[Record]], object]

_BATCH = 200
_LONGEST_BACK_OFF = 6 * 3600
_LONGEST_RETRY_AFTER = 24 * 3600
_SETTLING_SECONDS = 1.0  # A file changed more recently than this may be half written.


def follow(
    locations: Sequence[str],
    options: ReadOptions,
    report: Report,
    deliver: Deliver,
    sent_file: Path | None,
    scope: str,
    seconds: float,
    stop: threading.Event,
) -> None:
    if not locations or STANDARD_INPUT in locations:
        raise ExpertPoolError(
            "--follow needs a URL, file or folder; standard input is read as it comes anyway"
        )
    check_exist(locations)
    try:
        with closing(Sent(sent_file, scope)) as sent:
            follower = Follower(options, report, deliver, sent, seconds)
            due = dict.fromkeys(locations, time.monotonic())
            while True:
                location = min(due, key=due.__getitem__)
                if stop.wait(max(due[location] - time.monotonic(), 0)):
                    return
                wait = follower.poll(location)
                due[location] = time.monotonic() + wait
    except sqlite3.Error as error:
        raise ExpertPoolError(f"cannot keep track of what was sent in {sent_file}: {error}") from error


class Follower:
    def __init__(
        self, options: ReadOptions, report: Report, deliver: Deliver, sent: Sent, seconds: float
    ) -> None:
        self._options = options
        self._report = report
        self._deliver = deliver
        self._sent = sent
        self._seconds = seconds
        self._back_off: dict[str, float] = {}

    def poll(self, location: str) -> float:
        """Send what is new there, and return the seconds to wait before asking again."""
        try:
            for place in places(location, self._report):
                if is_url(location):
                    self._poll_url(location)
                else:
                    self._poll_file(place)
        except (InvalidRecordError, UnicodeError, UnavailableError) as error:
            last = self._back_off.get(location, self._seconds)
            wait = self._back_off[location] = max(min(2 * last, _LONGEST_BACK_OFF), self._seconds)
            if isinstance(error, FetchError):
                wait = max(wait, min(error.retry_seconds, _LONGEST_RETRY_AFTER))
            elif isinstance(error, UnavailableError):  # Our broker's fault, and items age out of feeds.
                wait = self._back_off[location] = self._seconds
            self._report.problem(without_secrets(location), f"{error}; trying again in {wait:,.0f} s")
            return wait
        self._back_off.pop(location, None)
        return self._seconds

    def _poll_url(self, url: str) -> None:
        name = self._name(url)
        if page := fetch(url, self._sent.conditions(name)):
            self._send_new(name, read_page(url, page, self._options, self._report))
            self._sent.finish(name, page.conditions)

    def _poll_file(self, place: Place) -> None:
        path = Path(place.location)
        try:
            status = path.stat()
        except OSError as error:
            self._report.problem(place.location, error.strerror)
            return
        name = self._name(str(path.absolute()))
        conditions = {"changed": f"{status.st_ctime_ns} {status.st_size}"}
        if (
            conditions != self._sent.conditions(name)
            and abs(time.time() - status.st_mtime) > _SETTLING_SECONDS
        ):
            self._send_new(name, read_place(place, self._options, self._report))
            self._sent.finish(name, conditions)

    def _name(self, location: str) -> str:
        """Other options make other records of the same bytes, so the place must be read again."""
        return f"{location} {msgspec.json.encode(self._options).decode()}"

    def _send_new(self, name: str, records: Iterator[Record]) -> None:
        batch: dict[bytes, Record] = {}
        try:
            for record in records:
                batch.setdefault(_item_key(record), record)
                if len(batch) == _BATCH:
                    full, batch = batch, {}
                    self._send(name, full)
        finally:  # The items before a fault in a feed still count.
            self._send(name, batch)

    def _send(self, name: str, batch: dict[bytes, Record]) -> None:
        if new := [record for key, record in batch.items() if not self._sent.has(key)]:
            self._deliver(new)
        self._sent.add(name, batch)  # Only now: a crash may repeat a batch, but never loses one.


def _item_key(record: Record) -> bytes:
    """Equal for what must not be sent twice. A new date alone is no revision: some feeds renew them all."""
    if not isinstance(record, Document):
        return msgspec.json.encode(record)
    meta = record.meta if isinstance(record.meta, dict) else {}
    revision = record.version is not None and (
        record.content_hash(),
        meta.get("status"),
        meta.get("embargoed"),
    )
    labels = [record.labels and sorted(record.labels), record.add_labels, record.remove_labels]
    return msgspec.json.encode([record.identity(), revision, labels])
