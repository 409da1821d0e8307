"""The learner role: stands by for the lease, and is then the one process that changes the model."""

import logging
import threading
from contextlib import closing

from expert_pool.errors import UnavailableError
from expert_pool.storage import layout
from expert_pool.storage.lease import LEARNER, Lease
from worker.connections import Connections
from worker.identity.checks import ModelLostError, check_is_read, ensure_labeled_topic
from worker.monitoring.health import health
from worker.positions import learner_lag
from worker.roles.learning import Learner

log = logging.getLogger(__name__)

_STANDBY_SECONDS = 0.25


class LearnerRole:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._has_seen_model = False

    def run(self, stopping: threading.Event, until_idle: bool = False) -> None:
        """Stand by until the lease is free, then learn. After a fault, call it again."""
        connections, topic = self._connections, self._connections.names.labeled
        with Lease(connections.store, LEARNER, connections.settings.lease_seconds) as lease:
            if not self._stand_by(lease, stopping, until_idle):
                return
            with closing(self._load(lease)) as learner:
                log.info(
                    "learner: reading %s, with %d documents learned", topic, learner.model.documents_learned
                )
                while not stopping.is_set():
                    if not until_idle:
                        learner.step()
                    elif not learner.catch_up(stopping):
                        break
                learner.finish()

    def _stand_by(self, lease: Lease, stopping: threading.Event, until_idle: bool) -> bool:
        """Whether we got the lease."""
        connections, checked = self._connections, None
        if holder := connections.store.holder(LEARNER):
            log.info("learner: standing by while %s has the lease", holder)
        while True:
            head = layout.read_root(connections.store)[0]
            if head.topic.identity != checked:
                if not connections.settings.accept_gap:
                    check_is_read(connections, head)
                ensure_labeled_topic(connections)
                checked = head.topic.identity
            if lease.try_to_take():
                return True
            self._has_seen_model |= bool(head.token)
            health.turned(LEARNER)
            if until_idle and not learner_lag(connections.topics, connections.names.labeled, head.topic):
                return False
            if stopping.wait(_STANDBY_SECONDS):
                return False

    def _load(self, lease: Lease) -> Learner:
        try:
            learner = Learner(self._connections, lease)
        except ModelLostError as error:
            if self._has_seen_model:  # Ending the process would end its classifier, which has a good copy.
                raise UnavailableError(str(error)) from error
            raise
        self._has_seen_model = True
        return learner
