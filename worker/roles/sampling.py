"""The trainer's sample of the unlabelled topic: its newest documents, read outside any group."""

import logging
import time
from contextlib import closing, suppress

from expert_pool.errors import ExpertPoolError, InvalidRecordError
from expert_pool.examples.sample import MOST_SAMPLED, Sample
from expert_pool.records import Document
from expert_pool.storage.layout import Catalog, Entry, Head
from worker.connections import Connections
from worker.positions import distance
from worker.roles.pacing import Every

log = logging.getLogger(__name__)

_LEAST_SAMPLED = 500
_REFRESH_SECONDS = 7 * 86_400  # New words come up, though slowly.
_LOOK_SECONDS = 5
_PATIENCE_SECONDS = 60
_BATCH = 500


def with_newest_background(catalog: Catalog) -> Entry | None:
    """Seldom any but the last, unless two retrains ran at once."""
    return max(reversed(catalog.entries), key=lambda entry: entry.info.background_at, default=None)


class TopicWatch:
    """Says when the topic is worth a new sample: each time that it could double, and then once a week."""

    def __init__(self, connections: Connections) -> None:
        self._connections, self._looks = connections, Every(_LOOK_SECONDS)
        self._tried = (0, 0.0)  # How many records, and when. Some of them may have been unreadable.

    def is_due(self, head: Head, catalog: Catalog, now: float) -> bool:
        newest = with_newest_background(catalog)
        if not (newest and head.uses_meaning and head.summary.labels > 1 and self._looks.is_due()):
            return False
        had, at = max(newest.info.background, self._tried[0]), max(newest.info.background_at, self._tried[1])
        is_old = now - at > _REFRESH_SECONDS
        if had >= MOST_SAMPLED and not is_old:
            return False
        topics, topic = self._connections.topics, self._connections.names.unlabeled
        try:
            waiting = min(distance(topics.starts(topic), topics.ends(topic)), MOST_SAMPLED)
        except ExpertPoolError as error:  # Retraining needs only the store, so it goes on.
            log.warning("trainer: cannot sample %s: %s", topic, error)
            self._looks = Every(_LOOK_SECONDS * 60)
            return False
        if waiting < max(_LEAST_SAMPLED, had if is_old else min(2 * had, MOST_SAMPLED)):
            return False
        self._tried = waiting, now
        return True


def sample_topic(connections: Connections) -> list[Document]:
    """The classifiers set unreadable records aside, so here they are only passed over."""
    topics, topic, sample = connections.topics, connections.names.unlabeled, Sample()
    starts, ends = topics.starts(topic), topics.ends(topic)
    share = min(MOST_SAMPLED / max(distance(starts, ends), 1), 1)
    first = {part: end - round(share * (end - starts.get(part, 0))) for part, end in ends.items()}
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with closing(topics.read(topic, first)) as reader:
        while distance(first | reader.positions(), ends) and time.monotonic() < deadline:
            for message in reader.poll(_BATCH, 1):
                with suppress(InvalidRecordError):
                    if isinstance(record := connections.decoder.decode(message.value), Document):
                        sample.add([record])
    return sample.documents
