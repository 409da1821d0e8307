"""Watches whether the work that waits for this process gets done, by what the servers say is finished."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Collection, Mapping

from expert_pool.errors import ExpertPoolError
from expert_pool.storage import layout
from expert_pool.storage.lease import LEARNER
from producers.topics.seam import Positions, Topics
from worker.connections import Connections
from worker.monitoring.health import health
from worker.positions import learned_positions

log = logging.getLogger(__name__)

_LOOKS_IN_A_STALL = 10

Waiting = Callable[[], Positions]  # Each partition that has work for a role, to where that work begins.


def watch_progress(roles: Mapping[str, Waiting], stall_seconds: float, stopping: threading.Event) -> None:
    reported: set[str] = set()
    while not stopping.wait(stall_seconds / _LOOKS_IN_A_STALL):
        for role, waiting in roles.items():
            try:
                health.found_waiting(role, waiting())
            except ExpertPoolError:  # An outage, which the role reports.
                health.found_waiting(role, {})
        stuck = health.without_progress(stall_seconds)
        for role in stuck - reported:
            log.error("%s: records are waiting, and it has finished none in %g s", role, stall_seconds)
        reported = stuck


def waiting_for_learner(connections: Connections) -> Positions:
    """Nothing waits for a standby."""
    if not (connections.store.holder(LEARNER) or "").startswith(f"{socket.gethostname()}:{os.getpid()}:"):
        return {}
    place = layout.read_root(connections.store)[0].topic
    topics, topic = connections.topics, connections.names.labeled
    return _unfinished(topics, topic, learned_positions(topics, topic, place))


def waiting_for_classifier(connections: Connections, share: Collection[int] | None) -> Positions:
    """One that has yet to be told its share answers for every partition."""
    topics, topic = connections.topics, connections.names.unlabeled
    unfinished = _unfinished(topics, topic, topics.committed(topic, connections.settings.classifier_group))
    return {partition: at for partition, at in unfinished.items() if share is None or partition in share}


def _unfinished(topics: Topics, topic: str, done: Mapping[int, int]) -> Positions:
    starts = topics.starts(topic)
    return {
        partition: done.get(partition, 0)
        for partition, end in topics.ends(topic).items()
        if end > max(done.get(partition, 0), starts.get(partition, 0))
    }
