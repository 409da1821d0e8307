"""A whole model as one versioned, checksummed file, written and read a piece at a time."""

import hashlib
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from pathlib import Path

import msgpack
import msgspec
from msgspec import Struct
from msgspec.structs import replace

from expert_pool.ensemble.version import ModelVersion
from expert_pool.errors import ExpertPoolError
from expert_pool.experts.phrases import PAGES
from expert_pool.model import Model
from expert_pool.settings import Decision
from expert_pool.storage import layout
from expert_pool.storage.decoding import Batch, decode_model, decode_version, in_batches
from expert_pool.storage.journal import Journal
from expert_pool.storage.layout import Catalog, Entry, Head, TopicPlace
from expert_pool.storage.lease import LEARNER, PUBLISHER, TRAINER, Lease
from expert_pool.storage.snapshot import Snapshot, read_whole
from expert_pool.storage.store import Store
from expert_pool.storage.versions import read_version

_FIRST_LINE = re.compile(rb"expert-pool model, format (\d{1,9}), sha256 ([0-9a-f]{64})\n")


class _Archive(Struct):
    model: Model
    topic: TopicPlace
    catalog: Catalog
    versions: Iterable[ModelVersion]  # One for each entry of the catalog, read as it is asked for.


def export_model(store: Store, path: Path) -> Head:
    """Works beside a live learner. The file appears whole or not at all, and is private to its owner."""
    catalog = layout.read_root(store)[1]
    with _creating(path) as file, tempfile.TemporaryFile(dir=path.parent) as spool:
        # Versions end the file, but the trainer may have deleted one by the time that the rest is written.
        sizes = [spool.write(read_version(store, entry).to_bytes()) for entry in catalog.entries]
        snapshot = read_whole(store, layout.TABLES)
        spool.seek(0)
        _write(file, snapshot.to_model(Decision()), snapshot.head.topic, catalog, map(spool.read, sizes))
    return snapshot.head


def save_model(model: Model, path: Path) -> None:
    """The same file, from a model in memory."""
    catalog, versions = Catalog(), []
    if version := model.version:
        # `import` fills in the checksum, which is of the version as a store holds it.
        entry = Entry(version.info, version.info.revision, b"", settings=model.settings)
        catalog, versions = Catalog([entry], live=version.info.number), [version.to_bytes()]
    with _creating(path) as file:
        _write(file, model, TopicPlace(), catalog, versions)


def load_model(path: Path, into: Model) -> None:
    with _reading(path, into) as archive:
        for version in archive.versions:
            if version.info.number == archive.catalog.live:
                into.use(version)


def import_model(store: Store, path: Path, may_replace: bool, lease_seconds: float) -> Head:
    """The store holds the old model until it holds all of the new one. Classifiers may stay running."""
    with _reading(path, Model()) as archive, ExitStack() as stack:
        leases = {name: Lease(store, name, lease_seconds) for name in (LEARNER, TRAINER, PUBLISHER)}
        for name, lease in leases.items():
            if not stack.enter_context(lease).take():
                raise ExpertPoolError(f"the {name} lease is in use: stop the learner and trainer first")
        old = _old_head(store, may_replace)
        # A backup goes back to its own place in the topic, and so relearns what came since. A model from
        # elsewhere takes over the place of the one it replaces.
        is_stranger = any(old.topic.positions.values()) and old.topic.identity != archive.topic.identity
        journal = Journal(leases[LEARNER], archive.model, Snapshot(old))
        place = old.topic.for_another_model() if is_stranger else replace(archive.topic, imported=True)
        journal.checkpoint(place, _as_published(archive))
    return journal.head


def _as_published(archive: _Archive) -> Iterator[Batch]:
    entries = []
    for entry, version in zip(archive.catalog.entries, archive.versions, strict=True):
        sealed = layout.seal(version.to_bytes())
        entries.append(replace(entry, checksum=layout.checksum(sealed)))
        yield layout.VERSIONS, {layout.field(entry.info.number): sealed}
    yield layout.ROOT, {b"catalog": layout.seal(replace(archive.catalog, entries=entries))}


def _old_head(store: Store, may_replace: bool) -> Head:
    try:
        head = layout.read_root(store)[0]
    except layout.DamagedModelError:
        head = Head()
    holds_something = head.summary.revision if head.token else any(map(store.count, layout.HASHES))
    if holds_something and not may_replace:
        raise ExpertPoolError("there is a model here already: add --replace, or choose another --model name")
    return head


def _write(
    file: BufferedIOBase, model: Model, topic: TopicPlace, catalog: Catalog, versions: Iterable[bytes]
) -> None:
    packer, pack = msgpack.Packer(), msgspec.msgpack.encode
    heading = b"expert-pool model, format %d, sha256 %%64b\n" % layout.FORMAT
    start = file.write(heading % b"")
    file.writelines([packer.pack_map_header(6), pack("state"), pack(model.state())])
    file.writelines([pack("pages"), packer.pack_array_header(PAGES)])
    file.writelines(pack(model.pool.pack_page(page)) for page in range(PAGES))
    file.writelines([pack("tables"), packer.pack_map_header(len(model.tables))])
    for name, table in model.tables.items():
        file.writelines([pack(name), packer.pack_map_header(len(table))])
        file.writelines(pack(key) + pack(row) for key, row in table.items())
    file.writelines(map(pack, ("topic", topic, "catalog", catalog, "versions")))
    file.write(packer.pack_array_header(len(catalog.entries)))
    file.writelines(map(pack, versions))
    checksum = _checksum_from(start, file)
    file.seek(0)
    file.write(heading % checksum)


def _read(file: BufferedIOBase, format: int, into: Model) -> _Archive:
    stream = msgpack.Unpacker(file, strict_map_key=False, max_buffer_size=0)  # Zero is the most allowed.

    def part() -> msgpack.Unpacker:
        stream.skip()  # Its name. The parts are always in the same order.
        return stream

    def array() -> Iterator[bytes]:
        for _ in range(part().read_array_header()):
            yield stream.unpack()

    def rows() -> Iterator[Batch]:
        for _ in range(part().read_map_header()):
            name, count = stream.unpack(), stream.read_map_header()
            yield from in_batches(name, ((stream.unpack(), stream.unpack()) for _ in range(count)))

    stream.read_map_header()
    return _Archive(
        decode_model(format, part().unpack(), array(), rows(), into),
        msgspec.convert(part().unpack(), TopicPlace),
        msgspec.convert(part().unpack(), Catalog),
        map(decode_version, array()),
    )


def _checksum_from(start: int, file: BufferedIOBase) -> bytes:
    file.seek(start)
    digest = hashlib.file_digest(file, "sha256")
    file.seek(start)
    return digest.hexdigest().encode()


@contextmanager
def _reading(path: Path, into: Model) -> Iterator[_Archive]:
    try:
        with path.open("rb") as source, source if source.seekable() else tempfile.TemporaryFile() as file:
            first_line = _FIRST_LINE.fullmatch(source.readline(200))
            if first_line is None:
                raise ExpertPoolError(f"{path} is not a model that `export` wrote")
            layout.check_format(int(first_line[1]), str(path))
            start = file.tell()
            if file is not source:  # A pipe cannot be read twice.
                shutil.copyfileobj(source, file)
            if _checksum_from(start, file) != first_line[2]:
                raise ExpertPoolError(
                    f"{path} fails its checksum: it was cut short or changed, so copy it again"
                )
            yield _read(file, int(first_line[1]), into)
    except OSError as error:
        raise ExpertPoolError(f"cannot read {path}: {error.strerror}") from error


@contextmanager
def _creating(path: Path) -> Iterator[BufferedIOBase]:
    """Where the system allows it, the file has no name until it is whole, so even SIGKILL leaves nothing."""
    draft = path.with_name(f".export-{secrets.token_hex(6)}")
    try:
        with ExitStack() as stack:
            stack.callback(draft.unlink, missing_ok=True)
            try:
                descriptor = os.open(path.parent, os.O_TMPFILE | os.O_RDWR, 0o600)
            except (AttributeError, OSError):
                descriptor = os.open(draft, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600)
            yield (file := stack.enter_context(os.fdopen(descriptor, "w+b")))
            file.flush()
            os.fsync(descriptor)
            if not draft.exists():
                # Without a dir_fd, which an absolute path ignores, Python would not follow the link.
                os.link(f"/proc/self/fd/{descriptor}", draft, src_dir_fd=descriptor)
            draft.replace(path)
    except OSError as error:
        raise ExpertPoolError(f"cannot write {path}: {error.strerror}") from error
