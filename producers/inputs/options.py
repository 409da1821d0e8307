"""What a user can say about how to read their input."""

import codecs
from typing import Literal, get_args

from msgspec import Struct

from expert_pool.errors import ExpertPoolError
from expert_pool.records import check_label

Format = Literal["jsonl", "json", "csv", "tsv", "fasttext", "lines", "text", "html", "feed", "mail", "mbox"]
FORMATS: tuple[Format, ...] = get_args(Format)


class ReadOptions(Struct, frozen=True, kw_only=True):
    format: Format | None = None
    encoding: str | None = None
    columns: tuple[str, ...] = ()  # The header of a table that has none.
    id_field: str | None = None
    title_field: str | None = None
    text_field: str | None = None
    labels_field: str | None = None
    label_separator: str | None = None
    empty_labels: Literal["unlabeled", "negative"] = "unlabeled"
    labels: tuple[str, ...] | None = None  # For every document. Empty says that no label applies.
    category_labels: bool = False
    ignore_labels: bool = False
    source: str = ""
    with_dates: bool = False  # Whether a row's date becomes its `meta`, as a feed item's does.

    def __post_init__(self) -> None:
        for label in self.labels or ():
            check_label(label)
        if self.ignore_labels and (self.labels is not None or self.category_labels):
            raise ExpertPoolError("--ignore-labels cannot go with an option that gives labels")
        try:
            "a".encode(codecs.lookup(self.encoding or "utf-8").name)
        except (LookupError, ValueError):
            raise ExpertPoolError(
                f"{self.encoding!r} is not a text encoding; usual ones are utf-8, windows-1252 and utf-16"
            ) from None
