"""Storage format 2: a model's hashes and what they hold. docs/storage-format.md is the specification."""

from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_digest

from expert_pool.errors import ExpertPoolError
from expert_pool.settings import ModelSettings
from expert_pool.storage.store import Store
from expert_pool.version_info import VersionInfo

T = TypeVar("T")

FORMAT = 2

ROOT, PAGES, CHANGES, VERSIONS = "root", "pages", "changes", "versions"
FOR_CLASSIFYING = ("corrections", "preferences", "concepts")
TABLES = ("window", "ledger", *FOR_CLASSIFYING)
RENAMED_TABLES = {"precedents": "corrections"}  # Since format 1.
HASHES = (ROOT, PAGES, CHANGES, VERSIONS, *TABLES, *RENAMED_TABLES)

_CHECKSUM_BYTES = 8


class DamagedModelError(ExpertPoolError):
    def __init__(self, symptom: str) -> None:
        super().__init__(
            f"the stored model is damaged: {symptom}. Has the store lost or evicted keys? Restore it from"
            " a backup, use `import --replace` with an export, or learn again under another --model name"
        )


class TopicPlace(Struct, frozen=True):
    """Which model this is, and how much of the labelled topic it holds."""

    name: str = ""
    identity: str = ""
    positions: dict[int, int] = {}
    epochs: dict[int, int] = {}  # Of the last record before each position, to find where a log diverged.
    imported: bool = False  # The model came from elsewhere, so it may be given another topic.
    movable: bool = False  # So may one that only commands have taught, through a state folder's topic.
    left: dict[str, dict[int, int]] = {}  # Its positions in the topics that it has moved from, by identity.
    model_id: str = ""  # Also on the identity topic, which outlives the store.
    registrations_read: int = 0  # The offset of the first record there whose settings are not yet in use.
    began_unasked: bool = False  # In an empty store, and not by an import or an operator's word.
    rebuilding: bool = False  # The store was lost, and the topic has not yet been learned again to its end.

    def is_bound_elsewhere(self, identity: str) -> bool:
        is_free = self.imported or self.movable
        return identity != self.identity and any(self.positions.values()) and not is_free

    def for_another_model(self) -> "TopicPlace":
        return msgspec.structs.replace(self, model_id="", began_unasked=False, rebuilding=False)


class Summary(Struct, frozen=True):
    """What can be said of a model without loading it."""

    documents_learned: int = 0
    revision: int = 0
    labels: int = 0
    phrases: int = 0
    pool_bytes: int = 0
    outcomes: dict[str, int] = {}
    warming_up: str | None = None
    dissenters: dict[str, int] = {}
    label_edits: int = 0


class Head(Struct, frozen=True, kw_only=True):
    """The last checkpoint. The defaults describe a model that has none."""

    token: bytes = b""  # Random, since a failover can make the store use a number twice.
    last: int = 0  # The number of the newest segment,
    first: int = 1  # of the oldest that is kept,
    replay_from: int = 1  # and of the oldest that some page lacks.
    pages: int = 0
    rows: dict[str, int] = {}  # In each table.
    topic: TopicPlace = TopicPlace()
    writer: str = ""
    written_at: float = 0.0
    settings: ModelSettings | None = None
    summary: Summary = Summary()

    @property
    def format(self) -> int:
        return 1 if RENAMED_TABLES.keys() & self.rows else FORMAT

    @property
    def uses_meaning(self) -> bool:
        return self.settings is not None and self.settings.uses_meaning


class Page(Struct, array_like=True):
    """A share of the phrase pool, whole."""

    as_of: int  # The newest segment that it includes.
    cells: bytes


class Segment(Struct, array_like=True):
    """What one checkpoint changed."""

    token: bytes
    previous: bytes | None  # None if it cannot be applied on top of anything.
    cells: bytes
    keys: dict[str, list[bytes]]  # The rows written or deleted in each table.


class Entry(Struct, frozen=True):
    """A published version."""

    info: VersionInfo
    revision: int  # It reflects every change up to this one.
    checksum: bytes
    held_back: bool = False
    settings: ModelSettings | None = None  # Those that it was trained with.


class Catalog(Struct, frozen=True):
    entries: list[Entry] = []  # Oldest first.
    live: int | None = None
    pinned: bool = False  # By a rollback.
    oldest_revision: int = 0  # A version from before this one may spell a forgotten document's words.

    @property
    def live_entry(self) -> Entry | None:
        return self.find(self.live)

    def find(self, number: int | None) -> Entry | None:
        return next((entry for entry in self.entries if entry.info.number == number), None)


def field(number: int) -> bytes:
    return b"%d" % number


def seal(value: Any) -> bytes:
    packed = msgspec.msgpack.encode(value)
    return xxh3_64_digest(packed) + packed


def checksum(sealed: bytes) -> bytes:
    return sealed[:_CHECKSUM_BYTES]


def unseal(sealed: bytes | None, kind: type[T], what: str) -> T:
    if sealed is None:
        raise DamagedModelError(f"{what} is missing")
    packed = memoryview(sealed)[_CHECKSUM_BYTES:]
    if xxh3_64_digest(packed) != checksum(sealed):
        raise DamagedModelError(f"{what} fails its checksum")
    return msgspec.msgpack.decode(packed, type=kind)


def check_format(number: int, what: str) -> None:
    if number > FORMAT:
        raise ExpertPoolError(
            f"{what} is in format {number}, and this release reads up to format {FORMAT}: upgrade expert-pool"
        )


def read_root(store: Store) -> tuple[Head, Catalog]:
    """One small read, cheap enough to poll."""
    head, catalog = _read_beside_head(store, b"catalog")
    return head, Catalog() if catalog is None else unseal(catalog, Catalog, "the list of versions")


def read_state(store: Store) -> tuple[Head, bytes]:
    head, state = _read_beside_head(store, b"state")
    return head, unseal(state, bytes, "its state") if head.token else b""


def _read_beside_head(store: Store, name: bytes) -> tuple[Head, bytes | None]:
    number, head, value = store.get(ROOT, [b"format", b"head", name])
    if number is None and head is None:
        return Head(), None
    if not (number or b"").isdigit():
        raise DamagedModelError("its format number is missing")
    check_format(int(number or 0), "the stored model")
    return unseal(head, Head, "its head"), value
