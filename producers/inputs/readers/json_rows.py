"""JSON Lines, JSON arrays and ninjs items."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from expert_pool.errors import InvalidRecordError
from expert_pool.records import Document, Record
from producers.inputs.readers.columns import (
    MAX_DATE_LENGTH,
    PUBLISHED,
    chosen_names,
    date_names,
    listed,
    match_columns,
    plain_name,
)
from producers.inputs.readers.json_values import json_values
from producers.inputs.readers.labels import empty_labels
from producers.inputs.readers.ninjs import is_ninjs, ninjs_record
from producers.inputs.source import Source
from producers.objects import as_object, is_instruction, look_up, parse_json, record_from, well_formed

_MAX_REMEMBERED_KEYS = 200


def read_json(source: Source) -> Iterator[Record]:
    rows = _Rows(source)
    for line, values in json_objects(source):
        try:
            yield rows.record(values)
        except InvalidRecordError as error:
            source.problem(line, error)


def json_objects(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each with its line."""
    for line, text in source.lines() if _is_one_value_a_line(source.preview()) else json_values(source):
        try:
            if not text.isascii():
                source.check_text(text)
                text = text.removeprefix("\ufeff")  # Files joined end to end keep their marks.
            if text and not text.isspace():
                yield line, as_object(parse_json(text))
        except InvalidRecordError as error:
            source.problem(line, error)


def _is_one_value_a_line(start: str) -> bool:
    lines = start.lstrip().split("\n", 20)
    if lines[0].startswith("["):
        return False
    if len(lines) == 1 or (lines[0].startswith("{") and lines[0].rstrip().endswith("}")):
        return True
    # The first row is damaged, or one object is spread over many lines.
    return lines[0].strip() != "{" and any(line[:1] == "{" and line.rstrip()[-1] == "}" for line in lines)


class _Rows:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._chosen = chosen_names(source.options)
        self._remembered_renaming = lru_cache(maxsize=256)(self._renaming)
        self._remembered_date_names = lru_cache(maxsize=16)(date_names)

    def record(self, values: dict[str, Any]) -> Record:
        keys = tuple(values)
        renaming = (self._remembered_renaming if len(keys) < _MAX_REMEMBERED_KEYS else self._renaming)(keys)
        if renaming is None:
            return ninjs_record(values, self._source.options)
        if renaming:
            values = values | {part: look_up(values, name) for part, name in renaming.items()}
        if not (values.get("text") or values.get("title") or values.get("fields") or is_instruction(values)):
            self._check_is_feedback(values, keys)
        if "labels" in self._chosen and values["labels"] is None:
            self._source.report.note(f"rows with no {self._chosen['labels']!r}, left unlabelled")
        elif isinstance(values.get("labels"), str):
            values["labels"] = self._labels(values["labels"])
        record = record_from(values)
        if self._source.options.with_dates and isinstance(record, Document):
            for name in self._remembered_date_names(keys)[:1]:
                record.meta = {PUBLISHED: well_formed(str(values[name] or "")[:MAX_DATE_LENGTH])}
        return record

    def _renaming(self, keys: tuple[str, ...]) -> dict[str, str] | None:
        """The parts that rows with these keys call something else. None if they are ninjs items."""
        if is_ninjs(keys) and not self._chosen:
            return None
        names = self._chosen | match_columns(keys, self._source.options, self._source.report)
        names |= {plain_name(key): key for key in keys if plain_name(key) in ("fields", "meta", "type")}
        return {part: name for part, name in names.items() if part != name or part in self._chosen}

    def _check_is_feedback(self, values: dict[str, Any], keys: tuple[str, ...]) -> None:
        """Other keys may hold the text, which must not be taken for a change of labels alone."""
        if "text" in values and "text" in keys:
            return
        known = {
            "id",
            "source",
            "version",
            "labels",
            "label",
            "addlabels",
            "removelabels",
            "labeledat",
            "correction",
            "teacher",
            "meta",
        }
        known |= {plain_name(name) for part, name in self._chosen.items() if part in ("id", "labels")}
        if not known.issuperset(map(plain_name, keys)):
            raise InvalidRecordError(f"no text among the keys {listed(keys)}; name it with --text-field")

    def _labels(self, text: str) -> list[str] | None:
        separator = self._source.options.label_separator
        labels = [label.strip() for label in (text.split(separator) if separator else [text])]
        return [label for label in labels if label] or empty_labels(self._source)
