"""Which column, or JSON key, holds each part of a document."""

import re
from collections.abc import Sequence

from expert_pool.errors import InvalidRecordError
from producers.inputs.options import ReadOptions
from producers.inputs.report import Report

LIST_NAMES = ("labels", "tags", "topics", "categories", "classes")
# Where a row has several of a part's names, the first one wins.
USUAL_NAMES = {
    "id": ("id", "doc_id", "document_id", "article_id", "uid", "uuid", "guid"),
    "title": ("title", "headline", "heading", "subject"),
    "text": (
        *("text", "body", "content", "full_text", "body_text", "article", "story", "message", "document"),
        *("sentence", "review", "comment", "tweet", "description", "abstract", "summary"),
    ),
    "labels": (
        "labels",
        "label",
        *LIST_NAMES[1:],
        "tag",
        "topic",
        "category",
        "class",
        "class_index",
        "target",
    ),
    **{
        name: (name,)
        for name in ("source", "teacher", "version", "add_labels", "remove_labels", "labeled_at")
    },
}
DATE_NAMES = (
    *("date", "published", "published_at", "pub_date", "publish_date", "publication_date", "date_published"),
    *("created", "created_at", "datetime", "timestamp", "time"),
)
MAX_DATE_LENGTH = 100
PUBLISHED = "published"  # The key in a document's `meta`.
_NOT_IN_NAMES = re.compile(r"[\s_\ufeff\u200b-]+")


def plain_name(name: str) -> str:
    """The same for `Doc ID`, `doc_id` and `docId`."""
    return _NOT_IN_NAMES.sub("", name).casefold()


def chosen_names(options: ReadOptions) -> dict[str, str]:
    names = {part: getattr(options, f"{part}_field") for part in ("id", "title", "text", "labels")}
    return {part: name for part, name in names.items() if name}


def wanted_names(options: ReadOptions) -> dict[str, list[str]]:
    """The plain names that each part may go by."""
    chosen = {part: plain_name(name) for part, name in chosen_names(options).items()}
    return {
        part: [chosen[part]]
        if part in chosen
        else [n for n in map(plain_name, usual) if n not in chosen.values()]
        for part, usual in USUAL_NAMES.items()
    }


def match_columns(names: Sequence[str], options: ReadOptions, report: Report) -> dict[str, str]:
    """For each part of a document that is among the names, its name as written there."""
    written: dict[str, list[str]] = {}
    for name in names:
        written.setdefault(plain_name(name), []).append(name)
    columns = {}
    for part, wanted in wanted_names(options).items():
        found = [name for plain in wanted for name in written.get(plain, ())]
        if not found or (part == "labels" and options.ignore_labels and len(found) > 1):
            continue
        best = plain_name(found[0])
        unclear = part == "labels" and best not in ("labels", "label")
        if len(written[best]) > 1 or (unclear and len(found) > 1):
            fix = f"choose with --{part}-field" if len(written[best]) == 1 else "rename one"
            raise InvalidRecordError(f"both {found[0]!r} and {found[1]!r} could hold the {part}; {fix}")
        if len(found) > 1 or (unclear and not options.labels_field and not options.ignore_labels):
            passed_over = f", not {found[1]!r}" if len(found) > 1 else ""
            report.note(f"took the {part} from {found[0]!r}{passed_over}; --{part}-field names another", 0)
        columns[part] = found[0]
    return columns


def date_names(names: Sequence[str]) -> list[str]:
    """Those that may hold a document's date, the likeliest first."""
    written = {plain_name(name): name for name in names}
    return [written[name] for name in map(plain_name, DATE_NAMES) if name in written]


def listed(names: Sequence[str]) -> str:
    return ", ".join(f"{name[:40]!r}" for name in names[:12]) + (", ..." if len(names) > 12 else "")
