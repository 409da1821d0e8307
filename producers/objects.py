"""From a decoded JSON or msgpack object to a record, as liberally as real producers need."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, get_args

import msgspec

from expert_pool.errors import InvalidRecordError
from expert_pool.records import AnyInstruction, Document, Record, check_document
from producers import limits

_INSTRUCTIONS = {kind.__struct_config__.tag: kind for kind in get_args(AnyInstruction)}
_SURROGATE = re.compile("[\ud800-\udfff]")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.?)*+"?')
_LAST_TIME = 1e11  # The year 5138. A larger number is a time in milliseconds.
_decode_json = msgspec.json.Decoder().decode


def parse_json(text: str) -> Any:
    _check_json_items(text)
    try:
        try:
            return _decode_json(text)
        except msgspec.DecodeError:
            # Python writes NaN for a missing cell, and JavaScript half of an emoji that it cut.
            return json.loads(well_formed(json.dumps(json.loads(text), ensure_ascii=False)))
    except RecursionError:
        raise limits.too_deep() from None
    except ValueError as error:
        raise _invalid_json(error) from None


def _check_json_items(text: str) -> None:
    if len(text) > limits.MAX_JSON_ITEMS:
        structure = _JSON_STRING.sub("", text, count=2 * limits.MAX_JSON_ITEMS)
        if sum(map(structure.count, ",[{")) > limits.MAX_JSON_ITEMS:
            raise limits.too_many_items()


def _invalid_json(error: ValueError) -> InvalidRecordError:
    if isinstance(error, json.JSONDecodeError):
        return InvalidRecordError(f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}")
    return InvalidRecordError("not valid JSON: a number has too many digits")


def as_object(value: Any) -> dict[Any, Any]:
    if not isinstance(value, dict):
        raise InvalidRecordError(f'expected an object such as {{"text": "..."}}, not {_kind(value)}')
    return value


def look_up(values: Any, path: str) -> Any:
    """The value under a key, or else at the end of a dotted path. None if there is neither."""
    if path in values:
        return values[path]
    for step in path.split("."):
        values = values.get(step) if isinstance(values, dict) else None
    return values


def is_instruction(values: Mapping[str, Any]) -> bool:
    kind = values.get("type")
    return isinstance(kind, str) and kind in _INSTRUCTIONS and not (values.get("title") or values.get("text"))


def record_from(values: Mapping[str, Any]) -> Record:
    """The record that an object with our own key names stands for."""
    if "type" in values and is_instruction(values):
        return _instruction(_INSTRUCTIONS[values["type"]], values)
    try:
        document = msgspec.convert(values, Document)
    except msgspec.ValidationError:
        document = _liberal_document(values)
    return checked(document)


def _liberal_document(values: Mapping[str, Any]) -> Document:
    get = values.get
    source, version, correction, teacher = get("source"), get("version"), get("correction"), get("teacher")
    return Document(
        id=scalar_text(get("id"), "id"),
        # Other schemas use these four names for values of their own.
        source=scalar_text(source, "source") if isinstance(source, str | int) else "",
        version=_version(version) if isinstance(version, str | int | float) else None,
        correction=correction if isinstance(correction, bool) else None,
        teacher=scalar_text(teacher, "teacher") if type(teacher) in (str, int) else None,
        title=_text(get("title"), "title"),
        text=_text(get("text"), "text"),
        fields=_fields(get("fields")),
        labels=_labels(get("labels")),
        add_labels=_labels(get("add_labels")),
        remove_labels=_labels(get("remove_labels")),
        meta=get("meta"),
        labeled_at=_time(get("labeled_at")),
    )


def checked(document: Document) -> Document:
    """The document, once it is known to survive being stored and sent on."""
    if not document.id:
        document.id = None  # Or every document with a blank id would replace the one before.
    elif len(document.id) > limits.MAX_ID_LENGTH:
        raise _too_long("id")
    if len(document.source) > limits.MAX_ID_LENGTH:
        raise _too_long("source")
    if document.teacher is not None and not 0 < len(document.teacher) <= limits.MAX_ID_LENGTH:
        document.teacher = None  # Not a name, but an empty cell or another schema's text.
    if document.version is not None:
        document.version = _version(document.version)
    if document.labeled_at is not None and not 0 <= document.labeled_at < _LAST_TIME:
        raise InvalidRecordError("labeled_at must be a Unix time in seconds")
    if document.meta is not None:
        document.meta = _plain(document.meta, depth=2)
        if len(msgspec.json.encode(document.meta)) > limits.MAX_META_BYTES:
            raise limits.too_large("meta", limits.MAX_META_BYTES)
    check_document(document)
    return document


def scalar_text(value: Any, name: str) -> str:
    """A string or a number as text. Null and NaN, which mean missing, are empty."""
    if isinstance(value, str):
        return well_formed(value)
    if value is None:
        return ""
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, bytes):  # How msgpack before 1.0, and Lua's, write strings.
        return value.decode(errors="replace")
    raise InvalidRecordError(f"{name} must be a string or a number, not {_kind(value)}")


def well_formed(text: str) -> str:
    """Text without the lone surrogates that no encoder accepts."""
    if not text.isascii():
        try:
            text.encode()  # Many times faster than the search.
        except UnicodeEncodeError:
            return _SURROGATE.sub("\ufffd", text)
    return text


def _text(value: Any, name: str) -> str:
    if isinstance(value, list):
        return "\n".join(scalar_text(paragraph, f"each item of {name}") for paragraph in value)
    return scalar_text(value, name)


def _fields(value: Any) -> dict[str, str] | None:
    if value is None:
        return None
    if not isinstance(value, dict):
        raise InvalidRecordError(f"fields must be an object of names and texts, not {_kind(value)}")
    return {
        scalar_text(name, "a field's name"): _text(text, "a field")
        for name, text in value.items()
        if text is not None
    }


def _labels(value: Any) -> list[str] | None:
    if value is None:
        return None
    if isinstance(value, list):
        return [scalar_text(label, "a label") for label in value]
    label = scalar_text(value, "a label")
    return [label] if label.strip() else None


def _version(value: str | float) -> int | str | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int) and abs(value) < 1 << 63:
        return int(value)
    text = scalar_text(value, "version")
    if len(text) > limits.MAX_ID_LENGTH:
        raise _too_long("version")
    return text or None


def _time(value: Any) -> float | None:
    if value is None or value == "":
        return None
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        raise InvalidRecordError("labeled_at must be a Unix time in seconds") from None


def _instruction(kind: type[AnyInstruction], values: Mapping[str, Any]) -> AnyInstruction:
    given = {name: values[name] for name in kind.__struct_fields__ if values.get(name) is not None}
    for name in given.keys() & {"parents", "synonyms"}:
        given[name] = _labels(given[name]) or []
    for name in given.keys() - {"since", "until", "parents", "synonyms", "retired"}:
        given[name] = scalar_text(given[name], name)
        if len(given[name]) > limits.MAX_ID_LENGTH:
            raise _too_long(name)
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        raise InvalidRecordError(f"not a valid {values['type']} instruction: {error}") from None


def _plain(value: Any, depth: int) -> Any:
    """The value in types that both JSON and msgpack can carry."""
    if isinstance(value, dict | list):
        if depth > limits.MAX_JSON_DEPTH:
            raise limits.too_deep()
        if isinstance(value, list):
            return [_plain(item, depth + 1) for item in value]
        return {scalar_text(key, "a key in meta"): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or (isinstance(value, int) and -(1 << 63) <= value < 1 << 64):
        return value
    if isinstance(value, msgspec.msgpack.Ext):
        raise InvalidRecordError("meta holds a msgpack extension type, which JSON cannot carry")
    return scalar_text(value if isinstance(value, int) else msgspec.to_builtins(value), "meta")


def _too_long(name: str) -> InvalidRecordError:
    return InvalidRecordError(f"{name} is longer than the limit of {limits.MAX_ID_LENGTH:,} characters")


def _kind(value: Any) -> str:
    kinds = {dict: "an object", list: "a list", str: "a string", bool: "true or false", type(None): "null"}
    return kinds.get(type(value), "a number" if isinstance(value, int | float) else "binary data")
