"""How much of a document is read. The rest is ignored, and not stored."""

from itertools import islice
from typing import Protocol

MAX_TITLE_CHARACTERS = 2_000
MAX_TEXT_CHARACTERS = 20_000
MAX_FIELDS = 200
MAX_FIELD_CHARACTERS = 20_000  # For all the named fields of a document, with their names.


class Text(Protocol):
    """The part of a document that learners read."""

    source: str
    title: str
    text: str
    fields: dict[str, str] | None


def clipped_fields(fields: dict[str, str]) -> dict[str, str]:
    """Fields in order of name. Short ones go whole, and long ones share the room that is left."""
    if len(fields) <= MAX_FIELDS and sum(map(len, [*fields, *fields.values()])) <= MAX_FIELD_CHARACTERS:
        return dict(sorted(fields.items()))
    by_length = sorted(fields.items(), key=lambda field: (len(field[0]) + len(field[1]), field[0]))
    room, left, kept = MAX_FIELD_CHARACTERS, min(len(fields), MAX_FIELDS), {}
    for name, value in islice(by_length, MAX_FIELDS):
        share = room // left - len(name)
        if share > 0:
            kept[name] = value[:share]
            room -= len(name) + len(kept[name])
        left -= 1
    return dict(sorted(kept.items()))
