"""When a document was published, for putting an archive in order."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache

from expert_pool.records import Document
from producers.inputs.readers.columns import MAX_DATE_LENGTH, PUBLISHED

Readings = tuple[float | None, float | None]  # Unix time if the day comes before the month, and if after.

_NUMBERS = re.compile(r"(\d{1,4})[-/.](\d\d?)[-/.](\d{1,4})(?!\d)")
_IN_WORDS = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y", "%d-%b-%Y", "%d-%b-%y")
_LAST_TIME = 1e11  # A larger number is a time in milliseconds.


def written_date(document: Document) -> str:
    """As a reader left it in `meta`."""
    meta = document.meta if isinstance(document.meta, dict) else {}
    return str(meta.get(PUBLISHED) or meta.get("version_created") or "").strip()[:MAX_DATE_LENGTH]


@lru_cache(maxsize=1024)
def read_date(text: str) -> Readings:
    """Only a whole column can tell what 01/02/2024 means. A time of day after that form is ignored."""
    # A time in milliseconds can look like 20240102 and a time of day.
    for parse in (_from_number,) if len(text) > 8 and text.isdecimal() else _PARSERS:
        with suppress(ValueError, OverflowError, OSError):
            return (_seconds(parse(text)),) * 2
    if numbers := _NUMBERS.match(text):
        first, second, last = map(int, numbers.groups())
        if len(numbers[1]) == 4:
            return (_day(first, second, last),) * 2
        year = last if len(numbers[3]) > 2 else last + (2000 if last < 69 else 1900)  # As POSIX has it.
        return _day(year, second, first), _day(year, first, second)
    for form in _IN_WORDS:
        with suppress(ValueError):
            return (_seconds(datetime.strptime(text.replace(",", ""), form)),) * 2
    return None, None


def _from_number(text: str) -> datetime:
    """Years and a spreadsheet's day numbers come out as times in 1970, but in the right order."""
    number = float(text)
    return datetime.fromtimestamp(number / 1000 if number > _LAST_TIME else number, UTC)


_PARSERS = (datetime.fromisoformat, _from_number, parsedate_to_datetime)


def _day(year: int, month: int, day: int) -> float | None:
    try:
        return _seconds(datetime(year, month, day))
    except ValueError:
        return None


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
