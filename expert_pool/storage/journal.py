"""Writes a model's changes, each checkpoint in one atomic step.

A checkpoint costs what changed, never the size of the pool. It adds a segment of changed cells, which
is also the feed that classifiers follow, and rewrites about as many bytes of the pool's oldest pages.
Segments that every page includes can then go, so the store holds about twice the pool.
"""

import secrets
import time
from collections import defaultdict
from typing import TYPE_CHECKING

from expert_pool.storage import layout
from expert_pool.storage.layout import Head, Page, Segment, Summary, TopicPlace
from expert_pool.storage.lease import Lease
from expert_pool.storage.snapshot import Snapshot
from expert_pool.storage.store import Changes, FencedError

if TYPE_CHECKING:
    from expert_pool.classifier import Classifier

# Kept whether pages need them or not, so that a classifier can fall a little behind without a reload.
SEGMENTS_FOR_FOLLOWERS = 16
_FIELD_OVERHEAD_BYTES = 64

_Writes = defaultdict[str, dict[bytes, bytes | None]]


class Journal:
    def __init__(self, lease: Lease, model: "Classifier", stored: Snapshot) -> None:
        """`model` is what `stored` holds, and `stored` was read while `lease` was held."""
        from expert_pool.pool import PAGES

        self.head = stored.head
        self._lease = lease
        self._model = model
        self._generation = model.pool.generation
        self._stored_pages = set(stored.page_ages)
        ages = {page: stored.page_ages.get(page, self.head.replay_from - 1) for page in range(PAGES)}
        self._page_ages = dict(sorted(ages.items(), key=lambda item: item[1]))  # Oldest first.
        self._page_bytes_owed = 0
        model.track_changes()

    def checkpoint(self, topic: TopicPlace, replacing: Changes | None = None) -> int:
        """Store the model and its place in the topic together, and return the bytes written.

        With `replacing`, which is written too, nothing stored earlier is built upon.
        """
        model, number, token = self._model, self.head.last + 1, secrets.token_bytes(12)
        starts_over = replacing is not None or model.pool.generation != self._generation
        writes: _Writes = defaultdict(dict, {name: dict(rows) for name, rows in (replacing or {}).items()})

        rows = {name: table.take_changes() for name, table in model.tables.items()}
        for name, changed in rows.items():
            writes[name].update(changed)
        cells = model.pool.take_changes()
        if starts_over:
            segment = layout.seal(Segment(token, None, b"", {}))
        else:
            keys = {name: list(changed) for name, changed in rows.items()}
            segment = layout.seal(Segment(token, self.head.token, cells, keys))
        writes[layout.CHANGES][layout.field(number)] = segment

        self._page_bytes_owed += len(segment) + _FIELD_OVERHEAD_BYTES
        self._rewrite_pages(writes, number, every_page=starts_over)
        replay_from = next(iter(self._page_ages.values())) + 1
        first = max(self.head.first, min(replay_from, number + 1 - SEGMENTS_FOR_FOLLOWERS))
        if starts_over:
            first = number
        writes[layout.CHANGES].update(dict.fromkeys(map(layout.field, range(self.head.first, first))))

        head = Head(
            token=token,
            last=number,
            first=first,
            replay_from=replay_from,
            pages=len(self._stored_pages),
            rows={name: len(table) for name, table in model.tables.items()},
            topic=topic,
            writer=self._lease.owner,
            written_at=time.time(),
            settings=model.settings,
            summary=_summarize(model),
        )
        writes[layout.ROOT].update(layout.root_fields(head, model.state()))
        self._lease.write(writes)
        self.head, self._generation = head, model.pool.generation
        return sum(len(value) for fields in writes.values() for value in fields.values() if value)

    def verify(self) -> None:
        """Notice a store that went back or lost a hash, which an idle learner's writes never would."""
        store, head = self._lease.store, self.head
        counts = {layout.PAGES: head.pages, layout.CHANGES: head.last + 1 - head.first, **head.rows}
        is_ours = layout.read_root(store)[0].token == head.token
        if not is_ours or any(store.count(name) != count for name, count in counts.items()):
            raise FencedError("the store no longer holds the last checkpoint")

    def _rewrite_pages(self, writes: _Writes, number: int, every_page: bool) -> None:
        for page in list(self._page_ages):
            if self._page_bytes_owed <= 0 and not every_page:
                return
            sealed = layout.seal(Page(number, self._model.pool.pack_page(page)))
            writes[layout.PAGES][layout.field(page)] = sealed
            self._page_bytes_owed -= len(sealed) + _FIELD_OVERHEAD_BYTES
            self._stored_pages.add(page)
            del self._page_ages[page]
            self._page_ages[page] = number
        self._page_bytes_owed = 0


def _summarize(model: "Classifier") -> Summary:
    return Summary(
        documents_learned=model.documents_learned,
        revision=model.revision,
        labels=len(model.labels),
        phrases=model.pool.phrase_count,
        pool_bytes=model.pool.size_bytes,
        outcomes=dict(model.outcomes),
        warming_up=model.warming_up,
    )
