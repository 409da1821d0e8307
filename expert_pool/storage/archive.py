"""A whole model as one versioned, checksummed file."""

import hashlib
import os
import re
import tempfile
from contextlib import ExitStack
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from expert_pool.classifier import Classifier
from expert_pool.errors import ExpertPoolError
from expert_pool.pool import PAGES
from expert_pool.settings import Decision
from expert_pool.storage import layout
from expert_pool.storage.journal import Journal
from expert_pool.storage.layout import Catalog, Entry, Head, TopicPlace
from expert_pool.storage.lease import LEARNER, PUBLISHER, TRAINER, Lease
from expert_pool.storage.snapshot import Snapshot, Tables, read_whole
from expert_pool.storage.store import Store
from expert_pool.storage.versions import read_version
from expert_pool.version import Version

_FIRST_LINE = re.compile(rb"expert-pool model, format (\d{1,9}), sha256 ([0-9a-f]{64})\n")


class Archive(Struct):
    state: bytes
    pages: list[bytes]
    tables: Tables
    topic: TopicPlace
    catalog: Catalog
    versions: list[bytes]  # One for each entry of the catalog.

    def to_model(self, decision: Decision) -> Classifier:
        return Snapshot(Head(), self.state, self.pages, self.tables).to_model(decision)


def export_model(store: Store, path: Path) -> Head:
    """Works beside a live learner. The file appears whole or not at all, and is private to its owner."""
    catalog = layout.read_root(store)[1]
    versions = [read_version(store, entry).to_bytes() for entry in catalog.entries]
    snapshot = read_whole(store, layout.TABLES)
    _write(path, snapshot.to_model(Decision()), snapshot.head.topic, catalog, versions)
    return snapshot.head


def save_model(model: Classifier, path: Path) -> None:
    """The same file, from a model in memory."""
    catalog, versions = Catalog(), []
    if version := model.version:
        # `import` fills in the checksum, which is of the version as a store holds it.
        entry = Entry(version.info, version.info.revision, b"", settings=model.settings)
        catalog, versions = Catalog([entry], live=version.info.number), [version.to_bytes()]
    _write(path, model, TopicPlace(), catalog, versions)


def load_model(path: Path, decision: Decision) -> Classifier:
    archive = _read(path)
    model = archive.to_model(decision)
    for entry, version in zip(archive.catalog.entries, archive.versions, strict=True):
        if entry.info.number == archive.catalog.live:
            model.use(Version.from_bytes(version))
    return model


def _write(path: Path, model: Classifier, topic: TopicPlace, catalog: Catalog, versions: list[bytes]) -> None:
    pages = [model.pool.pack_page(page) for page in range(PAGES)]
    tables: Tables = {name: dict(table.items()) for name, table in model.tables.items()}
    body = msgspec.msgpack.encode(Archive(model.state(), pages, tables, topic, catalog, versions))
    first_line = f"expert-pool model, format {layout.FORMAT}, sha256 {hashlib.sha256(body).hexdigest()}\n"
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
            draft = Path(folder, path.name)
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                file.writelines([first_line.encode(), body])
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise ExpertPoolError(f"cannot write {path}: {error.strerror}") from error


def import_model(store: Store, path: Path, may_replace: bool, lease_seconds: float) -> Head:
    """One atomic write, so the store holds the old model or the new one. Classifiers may stay running."""
    archive = _read(path)
    model = archive.to_model(Decision())
    with ExitStack() as stack:
        names = (LEARNER, TRAINER, PUBLISHER)
        leases = [stack.enter_context(Lease(store, name, lease_seconds)) for name in names]
        for lease in leases:
            if not lease.take():
                raise ExpertPoolError(f"the {lease.name} lease is in use: stop the learner and trainer first")
        old = _old_head(store, may_replace)

        writes: Tables = {name: dict.fromkeys(key for key, _ in store.scan(name)) for name in layout.HASHES}
        for name, rows in archive.tables.items():
            writes[name].update(rows)
        entries = []
        for entry, version in zip(archive.catalog.entries, archive.versions, strict=True):
            sealed = writes[layout.VERSIONS][layout.field(entry.info.number)] = layout.seal(version)
            entries.append(replace(entry, checksum=layout.checksum(sealed)))
        writes[layout.ROOT][b"catalog"] = layout.seal(replace(archive.catalog, entries=entries))

        # A backup goes back to its own place in the topic, and so relearns what came since. A model from
        # elsewhere takes over the place of the one it replaces.
        is_stranger = any(old.topic.positions.values()) and old.topic.identity != archive.topic.identity
        journal = Journal(leases[0], model, Snapshot(Head()))
        place = old.topic.for_another_model() if is_stranger else replace(archive.topic, imported=True)
        journal.checkpoint(place, writes)
    return journal.head


def _old_head(store: Store, may_replace: bool) -> Head:
    try:
        head = layout.read_root(store)[0]
    except layout.DamagedModelError:
        head = Head()
    holds_something = head.summary.revision if head.token else any(map(store.count, layout.HASHES))
    if holds_something and not may_replace:
        raise ExpertPoolError("there is a model here already: add --replace, or choose another --model name")
    return head


def _read(path: Path) -> Archive:
    try:
        with path.open("rb") as file:
            first_line = _FIRST_LINE.fullmatch(file.readline(200))
            if first_line is None:
                raise ExpertPoolError(f"{path} is not a model that `export` wrote")
            layout.check_format(int(first_line[1]), str(path))
            body = file.read()
    except OSError as error:
        raise ExpertPoolError(f"cannot read {path}: {error.strerror}") from error
    if hashlib.sha256(body).hexdigest().encode() != first_line[2]:
        raise ExpertPoolError(f"{path} fails its checksum: it was cut short or changed, so copy it again")
    return msgspec.msgpack.decode(body, type=Archive)
