"""A labelled document as it is stored."""

from typing import NamedTuple

from msgspec import Struct

NEVER = -1  # The `complete_at` of a document that has only had single labels added or removed.


class Labeling(NamedTuple):
    """An example's labels as they once were."""

    teacher: str
    labeled_at: float
    complete_at: int
    yes: tuple[int, ...]
    no: tuple[int, ...]


class Example(Struct, array_like=True, gc=False):
    """Labels are numbers, in rising order, so that renaming one rewrites nothing. `truth` reads them."""

    sequence: int  # The model's revision when this was learned.
    complete_at: int  # The revision at which it was given a whole list of labels.
    yes: tuple[int, ...]
    id: str | None
    source: str
    version: str | None
    labeled_at: float
    content_hash: bytes
    title: str = ""
    text: str = ""
    fields: dict[str, str] | None = None
    no: tuple[int, ...] = ()  # Those that were removed, unless a whole list rules them out anyway.
    teacher: str = ""  # If it was named.
    disputed: tuple[int, ...] = ()  # Labels whose answer counts only for the teacher.
    replaced: tuple[Labeling, ...] = ()  # Oldest first.

    @property
    def taught_by(self) -> str:
        return self.teacher or self.source
