"""A read-only copy of a stored model that keeps up with the learner and the trainer."""

import threading
from collections.abc import Sequence

from expert_pool.errors import UnavailableError
from expert_pool.model import Model
from expert_pool.settings import Decision
from expert_pool.storage import layout
from expert_pool.storage.layout import Catalog, DamagedModelError, Head
from expert_pool.storage.lease import TRAINER
from expert_pool.storage.snapshot import Update, read_whole
from expert_pool.storage.store import Store
from expert_pool.storage.versions import read_version


class Follower:
    """Hold `lock` to use `model`. One thread calls `catch_up`, which reads the store without the lock."""

    def __init__(
        self, store: Store, decision: Decision, tables: Sequence[str] = layout.FOR_CLASSIFYING
    ) -> None:
        self.lock = threading.Lock()
        self.head = Head()
        self.catalog = Catalog()
        self.reloads = 0
        self._store = store
        self._decision = decision
        self._tables = tables
        self.model: Model
        self._is_holding = False
        self._reload()

    def catch_up(self) -> None:
        head, catalog = layout.read_root(self._store)
        reason = self._why_copy_is_better(head, catalog)
        self._is_holding = bool(reason)
        if reason:
            raise UnavailableError(f"{reason}. The last model stays in use")
        if head.token != self.head.token:
            try:
                changes = Update(self._store, self.head, self._tables).finish()
            except DamagedModelError:  # The changes no longer lead from this copy to the head.
                return self._reload()
            if not changes.state or changes.head.settings != self.head.settings:
                return self._reload()
            with self.lock:
                changes.apply_to(self.model)
                self.head = changes.head
        if (live := catalog.live_entry) != self.catalog.live_entry:
            version = read_version(self._store, live) if live else None
            with self.lock:
                self.model.use(version)
        self.catalog = catalog
        return None

    def _why_copy_is_better(self, head: Head, catalog: Catalog) -> str | None:
        if not self.head.summary.revision or head.topic.imported:
            return None
        if not head.token:
            return "the stored model has vanished"
        if head.topic.model_id != self.head.topic.model_id:
            return "an unrelated model is in the store" if head.topic.began_unasked else None
        if head.topic.rebuilding and not self.head.topic.rebuilding:
            return "the stored model is being rebuilt"
        if self._is_holding and (live := self.catalog.live_entry) and self._store.holder(TRAINER):
            trained = max((entry.revision for entry in catalog.entries), default=0)
            if trained < min(live.revision, head.summary.revision):
                return "the rebuilt model is being retrained"
        return None

    def _reload(self) -> None:
        # The version is read first: it may not know all of the model's labels, but never knows more.
        catalog = layout.read_root(self._store)[1]
        live, known = catalog.live_entry, self.catalog.live_entry
        version = live and (self.model.version if live == known else read_version(self._store, live))
        snapshot = read_whole(self._store, self._tables)
        model: Model = snapshot.to_model(self._decision)
        model.use(version or None)
        self.reloads += bool(self.head.token)
        with self.lock:
            self.model, self.head, self.catalog = model, snapshot.head, catalog
