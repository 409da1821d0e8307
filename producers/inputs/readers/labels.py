"""The labels in one cell of a table."""

import ast
import re
from unicodedata import normalize

from expert_pool.errors import InvalidRecordError
from producers.inputs.source import Source
from producers.objects import parse_json, scalar_text

# How databases, R and pandas write a cell that has no value.
MISSING = frozenset(["", "NA", "N/A", "n/a", "NULL", "null", "\\N", "NaN", "nan"])
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_SPOILED = re.compile(r"\d[.,]\d+E\+\d\d|#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|#+)")
_SEPARATORS = re.compile(r"[;|\n]")
_LIST = re.compile(r"""\[\s*(?:\]$|["'\d-])""")
_STRINGS_WITHOUT_COMMA = re.compile(r"""(?<=['"])\s+(?=['"])""")
_MAX_CELL_LENGTH = 65_536


def cell_labels(cell: str, holds_many: bool, source: Source) -> list[str] | None:
    """`holds_many` says that the column's name is a plural, so that a comma parts two labels."""
    if cell in MISSING:
        return empty_labels(source)
    if len(cell) > _MAX_CELL_LENGTH:
        raise InvalidRecordError(
            f"the label cell is longer than the limit of {_MAX_CELL_LENGTH:,} characters"
        )
    if (items := list_items(cell)) is not None:
        return items
    if separator := source.options.label_separator:
        labels = cell.split(separator)
    elif len(labels := _SEPARATORS.split(cell)) == 1 and "," in cell:
        labels = cell.split(",") if holds_many else labels
        how = "split at commas" if holds_many else "read as one label despite a comma"
        source.report.note(f"label cells {how} (--label-separator says where to split)")
    return [exact(label.strip(), "label") for label in labels if label.strip()] or empty_labels(source)


def empty_labels(source: Source) -> list[str] | None:
    if source.options.empty_labels == "negative":
        source.report.note("rows with an empty label cell, taken as examples to which no label applies")
        return []
    if source.options.labels is None and not source.options.ignore_labels:
        source.report.note("rows with an empty label cell, left unlabelled (see --empty-labels)")
    return None


def exact(cell: str, part: str) -> str:
    """An id or a label as it was before a program took it for a number."""
    if _SPOILED.fullmatch(cell):
        raise InvalidRecordError(
            f"a spreadsheet has turned the {part} into {cell!r}; format the column as text"
        )
    if cell.isdecimal():
        return normalize("NFKC", cell)  # Full-width digits.
    number = _WHOLE_NUMBER.fullmatch(cell)
    return number[1] if number else cell


def list_items(cell: str) -> list[str] | None:
    """A list as JSON, Python or numpy prints it. None if the cell is no list."""
    if not (_LIST.match(cell) and cell.endswith("]")):
        return None
    try:
        items = ast.literal_eval(_STRINGS_WITHOUT_COMMA.sub(",", cell)) if "'" in cell else parse_json(cell)
        return [scalar_text(item, "a label").strip() for item in items]
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        raise InvalidRecordError(f'the label cell {cell[:60]!r} is not a list such as ["a", "b"]') from None
