"""Writes a model's changes, each checkpoint in one atomic step.

A checkpoint costs what changed, never the size of the pool. It adds a segment of changed cells, which
is also the feed that classifiers follow, and rewrites about as many bytes of the pool's oldest pages.
Segments that every page includes can then go, so the store holds about twice the pool.

A model that was rebuilt or imported, or has shrunk, is written whole instead: in batches, to drafts of its
hashes, which take their place in the checkpoint's one step.
"""

import secrets
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING

from expert_pool.errors import ExpertPoolError
from expert_pool.experts.phrases import PAGES
from expert_pool.storage import layout
from expert_pool.storage.decoding import Batch, in_batches
from expert_pool.storage.layout import Head, Page, Segment, Summary, TopicPlace
from expert_pool.storage.lease import Lease
from expert_pool.storage.snapshot import Snapshot
from expert_pool.storage.store import FencedError, Moves

if TYPE_CHECKING:
    from expert_pool.model import Model

# Kept whether pages need them or not, so that a classifier can fall a little behind without a reload.
SEGMENTS_FOR_FOLLOWERS = 16
_FIELD_OVERHEAD_BYTES = 64
_DRAFT = "draft:"
_SHRUNK_TO = 0.95  # A model at its bounds wavers by less than this.
_TYPICAL_DOCUMENT_BYTES = 1000


class Journal:
    def __init__(self, lease: Lease, model: "Model", stored: Snapshot) -> None:
        """`model` is what `stored` holds, and `stored` was read while `lease` was held."""
        self.head = stored.head
        self._lease = lease
        self._model = model
        self._generation = model.pool.generation
        self._stored_pages = set(stored.page_ages)
        ages = {page: stored.page_ages.get(page, self.head.replay_from - 1) for page in range(PAGES)}
        self._page_ages = dict(sorted(ages.items(), key=lambda item: item[1]))  # Oldest first.
        self._page_bytes_owed = 0
        self._whole_pool_bytes = model.pool.size_bytes  # When it was last loaded or written whole.
        self._must_start_over = self.head.format < layout.FORMAT
        model.track_changes()
        self._discard_drafts()  # Those of a writer that died.

    def is_waiting_for_room(self) -> bool:
        """If so, a learner may read on without checkpoints, as a later record may shrink the model."""
        is_waiting = not self._may_force() and self._lease.store.is_full()
        self._must_start_over |= is_waiting  # The changes will be too many for one write.
        return is_waiting

    def checkpoint(self, topic: TopicPlace, replacing: Iterable[Batch] | None = None) -> int:
        """Store the model and its place in the topic together, and return the bytes written.

        With `replacing`, which is written too, nothing that was stored earlier is kept.
        """
        model, number, token = self._model, self.head.last + 1, secrets.token_bytes(12)
        force = self._size_ratio() <= 1 if replacing else self._may_force()
        has_shrunk = model.pool.size_bytes < _SHRUNK_TO * self._whole_pool_bytes
        rows = {name: table.take_changes() for name, table in model.tables.items()}
        moves: Moves = ()
        writes: dict[str, dict[bytes, bytes | None]] = defaultdict(dict)
        if replacing or has_shrunk or self._must_start_over or model.pool.generation != self._generation:
            model.pool.take_changes()
            self._whole_pool_bytes = model.pool.size_bytes
            size = self._write_drafts(number, replacing or (), force)
            kept = () if replacing else (layout.ROOT, layout.VERSIONS)
            moves = [(_DRAFT + name, name) for name in layout.HASHES if name not in kept]
            segment, first = layout.seal(Segment(token, None, b"", {})), number
        else:
            keys = {name: list(changed) for name, changed in rows.items()}
            segment = layout.seal(Segment(token, self.head.token, model.pool.take_changes(), keys))
            writes.update(rows)
            self._page_bytes_owed += len(segment) + _FIELD_OVERHEAD_BYTES
            while self._page_bytes_owed > 0 and self._replay_from <= number:
                field, sealed = self._pack_oldest_page(number)
                writes[layout.PAGES][field] = sealed
                self._page_bytes_owed -= len(sealed) + _FIELD_OVERHEAD_BYTES
            self._page_bytes_owed = min(self._page_bytes_owed, 0)
            size, first = 0, max(self.head.first, min(self._replay_from, number + 1 - SEGMENTS_FOR_FOLLOWERS))
            writes[layout.CHANGES].update(dict.fromkeys(map(layout.field, range(self.head.first, first))))
        writes[layout.CHANGES][layout.field(number)] = segment

        head = Head(
            token=token,
            last=number,
            first=first,
            replay_from=self._replay_from,
            pages=len(self._stored_pages),
            rows={name: len(table) for name, table in model.tables.items()},
            topic=topic,
            writer=self._lease.owner,
            written_at=time.time(),
            settings=model.settings,
            summary=_summarize(model),
        )
        writes[layout.ROOT] = {b"format": layout.field(layout.FORMAT), b"head": layout.seal(head)}
        writes[layout.ROOT][b"state"] = layout.seal(model.state())
        size += self._lease.write(writes, moves, force)
        self.head, self._generation, self._must_start_over = head, model.pool.generation, False
        return size

    def verify(self) -> None:
        """Notice a store that went back or lost a hash, which an idle learner's writes never would."""
        store, head = self._lease.store, self.head
        counts = {layout.PAGES: head.pages, layout.CHANGES: head.last + 1 - head.first, **head.rows}
        is_ours = layout.read_root(store)[0].token == head.token
        if not is_ours or any(store.count(name) != count for name, count in counts.items()):
            raise FencedError("the store no longer holds the last checkpoint")

    @property
    def _replay_from(self) -> int:
        return next(iter(self._page_ages.values())) + 1

    def _pack_oldest_page(self, number: int) -> tuple[bytes, bytes]:
        page = next(iter(self._page_ages))
        self._stored_pages.add(page)
        del self._page_ages[page]
        self._page_ages[page] = number
        return layout.field(page), layout.seal(Page(number, self._model.pool.pack_page(page)))

    def _may_force(self) -> bool:
        """A full store takes a model that was rebuilt, has learned nothing new, or has shrunk."""
        is_rebuilt = self._model.pool.generation != self._generation
        return is_rebuilt or not self._model.pool.changed_bytes or self._size_ratio() < _SHRUNK_TO

    def _size_ratio(self) -> float:
        now = self._model.pool.size_bytes + _TYPICAL_DOCUMENT_BYTES * len(self._model.tables["window"])
        stored = self.head.summary.pool_bytes + _TYPICAL_DOCUMENT_BYTES * self.head.rows.get("window", 0)
        return now / max(stored, 1)

    def _write_drafts(self, number: int, more: Iterable[Batch], force: bool) -> int:
        pages = (self._pack_oldest_page(number) for _ in range(len(self._page_ages)))
        tables = (in_batches(name, table.items()) for name, table in self._model.tables.items())
        batches = chain(in_batches(layout.PAGES, pages), *tables, more)
        try:
            return sum(self._lease.write({_DRAFT + name: fields}, force=force) for name, fields in batches)
        except BaseException:
            with suppress(ExpertPoolError):
                self._discard_drafts()
            raise

    def _discard_drafts(self) -> None:
        self._lease.write({}, [(_DRAFT + name, None) for name in layout.HASHES], force=True)


def _summarize(model: "Model") -> Summary:
    return Summary(
        documents_learned=model.documents_learned,
        revision=model.revision,
        labels=len(model.labels),
        phrases=model.pool.phrase_count,
        pool_bytes=model.pool.size_bytes,
        outcomes=dict(model.outcomes),
        warming_up=model.warming_up,
        dissenters=model.dissenters,
        label_edits=model.examples.state.taxonomy.edits,
    )
