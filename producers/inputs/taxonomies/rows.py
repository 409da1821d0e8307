"""A taxonomy as a table or as JSON objects, one for each concept."""

import re
from collections.abc import Sequence
from typing import Any

from expert_pool.errors import InvalidRecordError
from producers.inputs.readers.columns import listed, plain_name
from producers.inputs.readers.json_rows import json_objects
from producers.inputs.readers.labels import MISSING, exact, list_items
from producers.inputs.readers.tables import DELIMITERS, filled_rows, find_header
from producers.inputs.source import Source
from producers.inputs.taxonomies.entries import Entry
from producers.objects import scalar_text

# Where a row has several of a part's names, the first one wins.
USUAL_NAMES = {
    "name": ("name", "label", "pref_label", "term", "topic", "title"),
    "code": ("code", "qcode", "id"),
    "parent": ("parent", "parents", "broader", "parent_code", "parent_id", "parent_name"),
    "description": ("description", "definition", "scope_note"),
    "synonyms": ("synonyms", "synonym", "aliases", "alt_labels"),
}
_PLAIN_NAMES = {part: [plain_name(name) for name in names] for part, names in USUAL_NAMES.items()}
_SEPARATORS = re.compile(r"[;|\n]")

_Row = tuple[int, dict[str, Any]]  # Its line, and its parts.


def read_table(source: Source) -> list[Entry]:
    start = source.preview()
    if not (header := find_header(start, DELIMITERS, _PLAIN_NAMES, {"name"})):
        raise InvalidRecordError(
            f"no header has a `name` column (the first line is {start.lstrip().splitlines()[0][:80]!r})"
        )
    places = _places(header.names, source)
    rows = [
        (line, {part: cells[place] for part, place in places.items()})
        for line, cells in filled_rows(source, header)
    ]
    return _entries(rows, source)


def read_objects(source: Source) -> list[Entry]:
    rows = []
    for line, values in json_objects(source):
        keys = list(values)
        if "name" not in (places := _places(keys, source)):
            source.problem(line, f"no `name` among the keys {listed(keys)}")
        rows.append((line, {part: values[keys[place]] for part, place in places.items()}))
    return _entries(rows, source)


def _places(names: Sequence[str], source: Source) -> dict[str, int]:
    plain, places = [plain_name(name) for name in names], {}
    for part, usual in _PLAIN_NAMES.items():
        if found := next((name for name in usual if name in plain), None):
            if plain.count(found) > 1:
                raise InvalidRecordError(f"two columns are called {found!r}; rename one")
            places[part] = plain.index(found)
    for place, name in enumerate(names):
        if name and place not in places.values():
            source.report.note(f"ignored the column {name[:40]!r}", 0)
    return places


def _entries(rows: list[_Row], source: Source) -> list[Entry]:
    codes = [str(row.get("code")) for _, row in rows]
    missing = MISSING - {"NA"} if codes.count("NA") == 1 else MISSING  # Once, it is Namibia's code.
    known = {*codes, *(str(row.get("name")).strip() for _, row in rows)}
    entries = []
    for line, row in rows:
        try:
            name, code, description = (
                scalar_text(row.get(part), part).strip() for part in ("name", "code", "description")
            )
            if not name:
                raise InvalidRecordError("the concept has no name")
            parents = _items(row.get("parent"), "parent", known)
            entries.append(
                Entry(
                    exact(name, "name"),
                    None if code in missing else exact(code, "code"),
                    parents=[exact(one, "parent") for one in parents if one not in missing],
                    description="" if description in MISSING else description,
                    synonyms=[one for one in _items(row.get("synonyms"), "synonyms") if one not in MISSING],
                )
            )
        except InvalidRecordError as error:
            source.problem(line, error)
    return entries


def _items(value: Any, part: str, known: set[str] | None = None) -> list[str]:
    """Names often have commas, so those part the concepts in a cell only if all are `known`."""
    if isinstance(value, list):
        return [scalar_text(item, part).strip() for item in value]
    cell = scalar_text(value, part).strip()
    if known and cell in known:
        return [cell]
    if (listed_items := list_items(cell)) is not None:
        return listed_items
    if len(items := _SEPARATORS.split(cell)) == 1:
        pieces = [piece.strip() for piece in cell.split(",")]
        items = pieces if known is None or known.issuperset(pieces) else items
    return [item.strip() for item in items]
