"""Published versions: which are kept, and which is live. Each change is one atomic write."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from expert_pool.errors import ExpertPoolError, UnavailableError
from expert_pool.settings import ModelSettings
from expert_pool.storage import layout
from expert_pool.storage.decoding import decode_version
from expert_pool.storage.layout import Catalog, DamagedModelError, Entry, Head
from expert_pool.storage.lease import PUBLISHER, Lease
from expert_pool.storage.store import Store

if TYPE_CHECKING:
    from expert_pool.ensemble.version import ModelVersion

VERSIONS_KEPT = 5  # And the live one, and the one before it, however old.
_LEASE_SECONDS = 5
_PATIENCE_SECONDS = 30


def publish(
    store: Store, version: "ModelVersion", revision: int, settings: ModelSettings | None = None
) -> Catalog:
    """Keep a version, and make it live unless it is clearly worse, out of date, or a rollback holds."""
    with _editing(store) as (lease, catalog):
        if revision < catalog.oldest_revision:
            raise UnavailableError("documents were forgotten while the version was being trained")
        number = catalog.entries[-1].info.number + 1 if catalog.entries else 1
        version = version.numbered(number)
        sealed, comparison = layout.seal(version.to_bytes()), version.info.comparison
        held_back = comparison is not None and comparison.clearly_worse
        live = catalog.live_entry
        if not (held_back or catalog.pinned or (live and live.revision > revision)):
            catalog = replace(catalog, live=number)
        entry = Entry(version.info, revision, layout.checksum(sealed), held_back, settings)
        catalog = replace(catalog, entries=[*catalog.entries, entry])
        kept = {_before_live(catalog), *range(number + 1 - VERSIONS_KEPT, number + 1)}
        return _write(lease, catalog, [old for old in catalog.entries if old.info.number not in kept], sealed)


def roll_back(store: Store, number: int | None) -> Catalog:
    """Make a version live, by default the one before, and hold it there."""
    with _editing(store) as (lease, catalog):
        wanted = _before_live(catalog) if number is None else number
        if catalog.find(wanted) is None:
            missing = "earlier version" if number is None else f"version {number}"
            raise ExpertPoolError(f"there is no {missing}; `versions` lists those that are kept")
        return _write(lease, replace(catalog, live=wanted, pinned=True))


def release(store: Store) -> Catalog:
    """End a rollback: the version that saw the most, of those not held back, goes live."""
    with _editing(store) as (lease, catalog):
        if not catalog.pinned:
            return catalog
        sound = (entry for entry in catalog.entries if not entry.held_back or entry == catalog.live_entry)
        _, newest = max((entry.revision, entry.info.number) for entry in sound)
        return _write(lease, replace(catalog, live=newest, pinned=False))


def drop_versions_before(store: Store, revision: int) -> Catalog:
    """Delete the versions that do not reflect `revision`, except the live one."""
    with _editing(store) as (lease, catalog):
        outdated = [entry for entry in catalog.entries if entry.revision < revision]
        return _write(lease, replace(catalog, oldest_revision=revision), outdated)


def changes_untrained(head: Head, catalog: Catalog) -> int:
    """New settings count as one change, and so do new labels or names, as meaning reads them."""
    read_edits = max((entry.info.label_edits for entry in catalog.entries), default=0)
    has_new_names = head.uses_meaning and head.summary.label_edits > read_edits
    if not catalog.entries:
        return head.summary.revision or int(has_new_names)
    changes = head.summary.revision - max(entry.revision for entry in catalog.entries)
    return (changes or has_new_names) + (head.settings != catalog.entries[-1].settings)


def read_version(store: Store, entry: Entry) -> "ModelVersion":
    number = entry.info.number
    [sealed] = store.get(layout.VERSIONS, [layout.field(number)])
    if sealed is None or layout.checksum(sealed) != entry.checksum:
        if layout.read_root(store)[1].find(number) == entry:
            raise DamagedModelError(f"version {number} is missing")
        raise UnavailableError(f"version {number} was replaced while it was being read")
    return decode_version(layout.unseal(sealed, bytes, f"version {number}"))


def describe_newest(catalog: Catalog) -> str:
    """What became of the version just published."""
    entry = catalog.entries[-1]
    info, comparison = entry.info, entry.info.comparison
    trained = f"version {info.number}, trained on {info.documents:,} documents in {info.seconds:.1f} s,"
    if entry.held_back and comparison:
        return (
            f"{trained} is held back: its F1 is {comparison.f1:.3f} against the live version's"
            f" {comparison.live_f1:.3f}. `rollback {info.number}` would use it all the same"
        )
    if catalog.live == info.number:
        return f"{trained} is live"
    reason = "a rollback holds until `rollback --release`" if catalog.pinned else "it has seen newer labels"
    return f"{trained} is kept, but version {catalog.live} stays live: {reason}"


def _before_live(catalog: Catalog) -> int | None:
    sound = (entry.info.number for entry in catalog.entries if not entry.held_back)
    return max((number for number in sound if number < (catalog.live or 0)), default=None)


@contextmanager
def _editing(store: Store) -> Iterator[tuple[Lease, Catalog]]:
    with Lease(store, PUBLISHER, _LEASE_SECONDS) as lease:
        if not lease.take(_PATIENCE_SECONDS):
            raise UnavailableError("another process is publishing a version")
        head, catalog = layout.read_root(store)
        if not head.token:
            raise DamagedModelError("its head is missing")
        yield lease, catalog


def _write(lease: Lease, catalog: Catalog, dropping: Iterable[Entry] = (), new: bytes = b"") -> Catalog:
    """The live version is never dropped. `new` is the body of the catalog's last entry."""
    dropped = {entry.info.number for entry in dropping} - {catalog.live}
    bodies: dict[bytes, bytes | None] = dict.fromkeys(map(layout.field, dropped))
    if new:
        bodies[layout.field(catalog.entries[-1].info.number)] = new
    catalog = replace(catalog, entries=[each for each in catalog.entries if each.info.number not in dropped])
    # Few versions are kept, and `forget` is not done until it has published one.
    lease.write({layout.ROOT: {b"catalog": layout.seal(catalog)}, layout.VERSIONS: bodies}, force=True)
    return catalog
