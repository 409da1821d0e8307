"""From the paths that a user names to the files that they mean."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from producers.inputs.report import Report

STANDARD_INPUT = "-"
_URL = re.compile(r"https?://", re.IGNORECASE)
_SECRETS = re.compile(
    r"(?<=://)(?:[^/]*|[^/:\[]*:(?!\d*[/?#]).*)@"  # A login, even one whose password holds a slash.
    r"|([?&][^=&]*(?:key|token|secret|pass|auth|sig)[^=&]*=)[^&]*",
    re.IGNORECASE,
)
_CLUTTER = re.compile(r"\.|~\$|(?:thumbs\.db|desktop\.ini|__macosx|.*\.msf|.*~)$", re.IGNORECASE)
_TRASHED = re.compile(r"[:;!]2,[A-S]*T")


class Place(NamedTuple):
    location: str  # A path, a URL or STANDARD_INPUT.
    folder_label: str | None = None
    in_maildir: bool = False


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def is_path(location: str) -> bool:
    return location != STANDARD_INPUT and not is_url(location)


def without_secrets(url: str) -> str:
    """The URL as messages show it: without the password or key that it may hold."""
    return _SECRETS.sub(lambda secret: f"{secret[1]}..." if secret[1] else "", url)


def places(location: str, report: Report) -> Iterator[Place]:
    """The location itself or, if it is a folder, the files in it in order of name."""
    if is_path(location) and Path(location).is_dir():
        yield from _walk(Path(location), None, (), report)
    else:
        yield Place(location)


def _walk(folder: Path, label: str | None, above: tuple[Path, ...], report: Report) -> Iterator[Place]:
    if (real := folder.resolve()) in above:
        return  # A link back up the tree.
    if (folder / "cur").is_dir() and (folder / "new").is_dir():
        yield from _maildir(folder, label, report)
        return
    for entry in _entries(folder, report):
        if entry.is_dir():
            yield from _walk(Path(entry), label or entry.name, (*above, real), report)
        elif entry.is_file():
            yield Place(entry.path, label)
        else:
            report.problem(entry.path, "not a regular file")


def _maildir(folder: Path, label: str | None, report: Report) -> Iterator[Place]:
    # Its other folders stay unread: `--label ham` on an inbox must not reach its .Junk.
    for entry in _entries(folder / "cur", report) + _entries(folder / "new", report):
        if _TRASHED.search(entry.name):
            report.note("messages marked as deleted, skipped")
        elif entry.is_file():
            yield Place(entry.path, label, in_maildir=True)


def _entries(folder: Path, report: Report) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted((e for e in entries if not _CLUTTER.match(e.name)), key=lambda entry: entry.name)
    except OSError as error:
        report.problem(str(folder), error.strerror)
        return []
