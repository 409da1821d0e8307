"""What a model learns from: documents, and the instructions that travel among them."""

import re
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any, TypeVar

from msgspec import Struct
from xxhash import xxh3_128_digest

from expert_pool.errors import InvalidRecordError

MAX_LABEL_LENGTH = 200
MAX_LABELS_PER_DOCUMENT = 256
MAX_DESCRIPTION_LENGTH = 2000
MAX_IDENTITY_LENGTH = 4096  # Of an id, its source and its version together.
_COLLECTIONS = (list, tuple, set, frozenset)


class Document(Struct, kw_only=True, omit_defaults=True):
    """A text to classify or, with labels, to learn.

    `labels=None` means unlabelled, and `labels=[]` that no label applies. With an id and no
    text it is feedback on a document seen earlier.
    """

    id: str | None = None
    source: str = ""
    version: int | str | None = None
    title: str = ""
    text: str = ""
    fields: dict[str, str] | None = None
    labels: list[str] | None = None
    add_labels: list[str] | None = None
    remove_labels: list[str] | None = None
    meta: Any = None
    labeled_at: float | None = None  # Unix time, which `Forget` selects by. Defaults to arrival.
    correction: bool | None = None  # Sent because the verdict was wrong, so no fair sample of quality.
    teacher: str | None = None  # Who gave the labels. By default, the `source`.

    @property
    def has_text(self) -> bool:
        return bool(self.title or self.text or self.fields)

    @property
    def is_labeled(self) -> bool:
        return self.labels is not None or bool(self.add_labels or self.remove_labels)

    def content_hash(self) -> bytes:
        parts = f"{len(self.title)}\0{self.title}\0{self.text}"
        if self.fields:
            parts += "".join(f"\0{name}\0{value}" for name, value in sorted(self.fields.items()))
        return xxh3_128_digest(parts.encode(errors="replace"))

    def identity(self) -> bytes:
        """Sixteen bytes that stay the same across a document's revisions and relabellings."""
        if self.id is None:
            return self.content_hash()
        return xxh3_128_digest(f"{self.source}\0{self.id}".encode(errors="replace"), 1)


class Instruction(Struct, omit_defaults=True, tag_field="type"):
    """A change to what was learned, other than a labelled document."""


class Forget(Instruction, tag="forget"):
    """Drop the stored documents that match every condition given."""

    id: str | None = None
    source: str | None = None
    since: float | None = None
    until: float | None = None

    def __post_init__(self) -> None:
        if self.id is None and self.source is None and self.since is None and self.until is None:
            raise InvalidRecordError("forget needs an id, a source or a time")
        _check_time("since", self.since)
        _check_time("until", self.until)


class Undo(Instruction, tag="undo"):
    """Take back the labels that a teacher gave in a period, and restore those that they replaced."""

    teacher: str
    since: float | None = None
    until: float | None = None

    def __post_init__(self) -> None:
        _check_time("since", self.since)
        _check_time("until", self.until)


class Rebuild(Instruction, tag="rebuild"):
    """Empty the phrase pool and learn it again from the training window."""


class RenameLabel(Instruction, tag="rename_label"):
    label: str
    to: str

    def __post_init__(self) -> None:
        check_label(self.to)


class RetireLabel(Instruction, tag="retire_label"):
    label: str


class DeclareLabel(Instruction, tag="declare_label"):
    """Say that a topic is new, so that documents learned before now are not its negatives."""

    label: str

    def __post_init__(self) -> None:
        check_label(self.label)


class DefineLabel(Instruction, tag="define_label"):
    """One concept of a taxonomy. It adds a label, or updates the one that has this code or name."""

    label: str
    code: str | None = None
    parents: list[str] = []  # Codes or names.
    description: str = ""
    synonyms: list[str] = []
    uri: str | None = None  # A second code, which documents may use but predictions do not carry.
    retired: bool = False  # It is merged into its first parent, or retired if it has none.

    def __post_init__(self) -> None:
        for name in ("parents", "synonyms"):
            names = getattr(self, name)
            if not isinstance(names, list | tuple) or len(names) > MAX_LABELS_PER_DOCUMENT:
                raise InvalidRecordError(f"{name} must be a list of up to {MAX_LABELS_PER_DOCUMENT} strings")
        codes = [code for code in (self.code, self.uri) if code is not None]
        for name in (self.label, *codes, *self.parents, *self.synonyms):
            check_label(name)
        if not isinstance(self.description, str) or len(self.description) > MAX_DESCRIPTION_LENGTH:
            raise InvalidRecordError(
                f"a description must be a string of up to {MAX_DESCRIPTION_LENGTH:,} characters"
            )


class MergeLabel(Instruction, tag="merge_label"):
    """Make one label of two. The second keeps its name, and takes the examples and children of the first."""

    label: str
    into: str


AnyInstruction = Forget | Undo | Rebuild | RenameLabel | RetireLabel | DeclareLabel | DefineLabel | MergeLabel
Record = Document | AnyInstruction
Checked = TypeVar("Checked", bound=Record)


class Outcome(StrEnum):
    """What became of one record."""

    LEARNED = "learned"
    DUPLICATE = "duplicate"
    CORRECTED = "corrected"  # New labels or a new revision replaced the old example.
    STALE = "stale"  # An older revision than the one already learned.
    FORGOTTEN = "forgotten"
    UNKNOWN_ID = "unknown_id"
    APPLIED = "applied"  # A rebuild, or a change to the labels.
    UNKNOWN_LABEL = "unknown_label"
    LABEL_EXISTS = "label_exists"  # A rename onto, or a declaration of, a label in use.
    TOO_MANY_LABELS = "too_many_labels"
    CIRCULAR = "circular"  # A definition that would put a label below itself.


def is_in_period(labeled_at: float, wanted: Forget | Undo) -> bool:
    return (wanted.since is None or wanted.since <= labeled_at) and (
        wanted.until is None or labeled_at < wanted.until
    )


def is_older(version: int | str | None, than: int | str | None) -> bool:
    """Runs of digits compare as numbers, so 9 is older than 10, "1.9" than "1.10", and ISO dates work."""
    return version is not None and than is not None and _in_natural_order(version) < _in_natural_order(than)


def _in_natural_order(version: int | str) -> str:
    return re.sub(r"0*([0-9]+)", lambda digits: f"{len(digits[1]):04}{digits[1]}", str(version))


def check_label(label: str) -> None:
    if not isinstance(label, str) or not label.strip():
        raise InvalidRecordError(f"a label must be a string that is not blank, not {label!r:.60}")
    if len(label) > MAX_LABEL_LENGTH:
        raise InvalidRecordError(f"a label has {len(label)} characters; the limit is {MAX_LABEL_LENGTH}")
    if not label.isprintable() and any(c < " " or "\ud800" <= c <= "\udfff" for c in label):
        raise InvalidRecordError(f"the label {label!r:.60} holds a control character")


def check_document(document: Document) -> None:
    """Raise InvalidRecordError unless the document can be classified or learned."""
    if document.labeled_at is not None:
        _check_time("labeled_at", document.labeled_at)
    if len(f"{document.id}{document.source}{document.version}") > MAX_IDENTITY_LENGTH:
        raise InvalidRecordError(
            f"an id, source and version are over {MAX_IDENTITY_LENGTH} characters together"
        )
    if document.teacher is not None and len(str(document.teacher)) > MAX_IDENTITY_LENGTH:
        raise InvalidRecordError(f"a teacher's name is over {MAX_IDENTITY_LENGTH} characters")
    for labels in (document.labels, document.add_labels, document.remove_labels):
        if labels is None:
            continue
        if not isinstance(labels, _COLLECTIONS):
            raise InvalidRecordError(f"labels must be a list of strings, not a {type(labels).__name__}")
        if len(labels) > MAX_LABELS_PER_DOCUMENT:
            raise InvalidRecordError(
                f"a document has {len(labels)} labels; the limit is {MAX_LABELS_PER_DOCUMENT}"
            )
        for label in labels:
            check_label(label)
    if document.text or document.has_text or document.id is None or not document.is_labeled:
        check_classifiable(document)


def _check_time(name: str, time: float | None) -> None:
    if time is not None and not (isinstance(time, int | float) and abs(time) < 1e18):
        raise InvalidRecordError(f"{name} must be Unix time in seconds, not {time!r:.60}")


def check_classifiable(document: Document) -> None:
    if not isinstance(document, Document):
        raise InvalidRecordError(f"expected a Document, not {type(document).__name__}")
    title, text, fields = document.title, document.text, document.fields
    if not (title or text or fields):
        raise InvalidRecordError("a document needs a title, text or fields, or else an id and labels")
    if not (isinstance(title, str) and isinstance(text, str)):
        raise InvalidRecordError("a document's title and text must be strings")
    if fields is not None and not isinstance(fields, dict):
        raise InvalidRecordError(f"a document's fields must be a dict, not a {type(fields).__name__}")
    if fields and not all(isinstance(part, str) for field in fields.items() for part in field):
        raise InvalidRecordError("the names and values of a document's fields must be strings")


def check_learnable(record: Record) -> None:
    if isinstance(record, Document):
        check_document(record)
        if record.labels is None and not record.is_labeled:
            raise InvalidRecordError("a document to learn needs labels; [] means that none applies")
    elif not isinstance(record, Instruction):
        raise InvalidRecordError(f"expected a Document, not {type(record).__name__}")


def checked(records: Iterable[Checked], check: Callable[[Checked], None]) -> list[Checked]:
    """As a list, or else an error that names the first bad record."""
    if isinstance(records, str | Document):
        raise InvalidRecordError(f"expected a list of documents, not one {type(records).__name__}")
    listed = list(records)
    for place, record in enumerate(listed, 1):
        try:
            check(record)
        except InvalidRecordError as error:
            raise InvalidRecordError(f"record {place}: {error}") from None
    return listed
