"""IPTC ninjs 1.x to 3.x. The versions differ in letter case, and in how they hold several bodies."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from expert_pool.errors import InvalidRecordError
from expert_pool.records import Document, Forget, Record
from producers.inputs.options import ReadOptions
from producers.inputs.readers.own_tags import is_ours
from producers.objects import checked, record_from, scalar_text

_ONLY_IN_NINJS = (
    "headline",
    "body_",
    "bodies",
    "description_",
    "descriptions",
    "pubstatus",
    "versioncreated",
)
_NEVER_IN_NINJS = {"text", "body", "content", "labels", "label"}
_META = {
    "embargoed": "embargoed",
    "embargoeduntil": "embargoed",
    "expires": "expires",
    "versioncreated": "version_created",
    "language": "language",
}


def is_ninjs(keys: Iterable[str]) -> bool:
    names = {key.lower() for key in keys}
    return "uri" in names and not names & _NEVER_IN_NINJS and any(n.startswith(_ONLY_IN_NINJS) for n in names)


def ninjs_record(values: dict[str, Any], options: ReadOptions) -> Record:
    item = _lower_keys(values)
    uri = scalar_text(item["uri"], "uri").strip()
    if not uri:
        raise InvalidRecordError("a ninjs item needs a uri")
    status = scalar_text(item.get("pubstatus"), "pubstatus").strip().lower() or "usable"
    if status in ("canceled", "cancelled"):
        return record_from({"type": Forget.__struct_config__.tag, "id": uri, "source": options.source})
    document = Document(
        id=uri,
        version=_version(item),
        title=_text(item, "headline", "headlines") or scalar_text(item.get("title"), "title"),
        text=_text(item, "body", "bodies") or _text(item, "description", "descriptions"),
        labels=_subjects(item) if options.category_labels else None,
        meta={"status": status} | {ours: item[theirs] for theirs, ours in _META.items() if item.get(theirs)},
    )
    if not document.has_text:
        raise InvalidRecordError("the ninjs item has no headline, body or description")
    return checked(document)


def _lower_keys(values: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in values.items()}


def _objects(item: dict[str, Any], name: str) -> list[dict[str, Any]]:
    values = item.get(name) or []
    if not isinstance(values, list) or not all(isinstance(value, dict) for value in values):
        raise InvalidRecordError(f"{name} must be a list of objects")
    return [_lower_keys(value) for value in values]


def _text(item: dict[str, Any], singular: str, plural: str) -> str:
    """The main rendition, in plain text if there is one."""
    renditions = [(key, value) for key, value in item.items() if key.partition("_")[0] == singular]
    renditions += [
        (f"{o.get('role')} {o.get('contenttype')}".lower(), o.get("value")) for o in _objects(item, plural)
    ]
    texts = [(kind, text) for kind, value in renditions if (text := scalar_text(value, singular).strip())]
    if not texts:
        return ""
    kind, text = min(
        texts, key=lambda pair: (pair[0] != singular and "main" not in pair[0], _is_markup(pair[0]))
    )
    if not _is_markup(kind):
        return text
    from producers.markup import html_text

    return html_text(text)


def _is_markup(kind: str) -> bool:
    return "html" in kind or "xml" in kind or "nitf" in kind


def _version(item: dict[str, Any]) -> int | str | None:
    """Something that sorts a later version after an earlier one."""
    version = scalar_text(item.get("version"), "version").strip()
    if version.isdecimal() and len(version) < 19:
        return int(version)
    try:
        created = datetime.fromisoformat(item["versioncreated"])
        return created.replace(tzinfo=created.tzinfo or UTC).astimezone(UTC).isoformat()
    except (KeyError, TypeError, ValueError, OverflowError):
        return version or None


def _subjects(item: dict[str, Any]) -> list[str] | None:
    """None if there are none: an item that nobody has tagged is no example of anything."""
    names = (
        scalar_text(s.get("name") or s.get("literal") or s.get("code") or s.get("uri"), "a subject").strip()
        for s in _objects(item, "subject") + _objects(item, "subjects")
        if not is_ours(s.get("creator"))
    )
    return list(dict.fromkeys(filter(None, names))) or None
