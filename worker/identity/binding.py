"""Decides, for a learner that has just loaded the store, which model it holds and where to read on."""

import secrets
from itertools import takewhile
from typing import Literal

from msgspec.structs import replace

from expert_pool.settings import ModelSettings
from expert_pool.storage.layout import Head, TopicPlace
from producers.topics.seam import Positions
from worker.connections import Connections
from worker.identity import registry
from worker.identity.checks import ModelLostError, check_can_rebuild, check_is_read
from worker.identity.registry import Registration
from worker.positions import distance

Purpose = Literal["worker", "command", "reset"]  # Why a process has taken the lease.

_TOPICS_LEFT_KEPT = 100


class Binding:
    """Use `settings`, checkpoint with `place`, and then call `register`."""

    def __init__(self, connections: Connections, head: Head, purpose: Purpose) -> None:
        self._connections = connections
        settings, topics, topic = connections.settings, connections.topics, connections.names.labeled
        identity, starts = topics.identity(topic), topics.starts(topic)
        self._known = known = registry.newest(connections)

        if purpose == "reset":
            place = TopicPlace(
                identity=identity, positions=topics.ends(topic), movable=True, model_id=_new_id()
            )
        else:
            place = self._of_stored_model(head) if head.token else self._of_empty_store()
        goes_on = known is not None and (known.model_id, known.topic_identity) == (place.model_id, identity)
        has_learned = any(head.summary.outcomes.values())
        place = _moved(place, identity)
        if settings.accept_gap:
            place = _without_gaps(place, starts, topics.ends(topic))
        is_free = place.movable or place.imported
        movable = (
            is_free
            and purpose != "worker"
            and not settings.kafka
            and not (goes_on and known and not known.movable)
        )
        place = replace(place, name=topic, imported=False, movable=movable)

        # Settings that the store has lost, or that a backup is too old to have, come back where they began.
        later = registry.newest_first(connections, place.registrations_read) if goes_on else ()
        self._pending = list(takewhile(lambda item: item[1].model_id == place.model_id, later))
        latest = self._pending[0][1].settings if self._pending else head.settings
        wanted = settings.model_settings(latest)
        if wanted != latest:
            self._pending = []
        if not self._pending:
            place = replace(place, registrations_read=topics.ends(connections.names.identity).get(0, 0))
        self.place = place
        self.settings = (head.settings or wanted) if self._pending else wanted

        self._registration = Registration(
            model_id=place.model_id,
            labeled_topic=topic,
            topic_identity=identity,
            origin=known.origin if known and goes_on else None if has_learned else starts | place.positions,
            movable=movable,
            settings=wanted,
            settings_from=known.settings_from
            if known and goes_on and known.settings == wanted
            else place.positions,
        )

    def register(self) -> None:
        if self._registration != self._known:
            registry.register(self._connections, self._registration)

    def take_due_settings(self, positions: Positions) -> tuple[int, ModelSettings | None] | None:
        """The newest settings that were in use at these positions, with the offset after their record."""
        for index, (offset, registration) in enumerate(self._pending):
            if not distance(positions, registration.settings_from):
                del self._pending[index:]
                return offset + 1, registration.settings
        return None

    def records_until_next_settings(self, positions: Positions, at_most: int) -> int:
        return min([at_most, *(distance(positions, later.settings_from) for _, later in self._pending)])

    def _of_empty_store(self) -> TopicPlace:
        known = self._known
        if known is None:
            return TopicPlace(model_id=_new_id(), movable=True, began_unasked=True)
        try:
            check_can_rebuild(self._connections, known)
        except ModelLostError:
            if not self._connections.settings.accept_gap:
                raise
            return TopicPlace(model_id=_new_id())
        return TopicPlace(
            identity=known.topic_identity,
            positions=known.origin or {},
            model_id=known.model_id,
            rebuilding=True,
        )

    def _of_stored_model(self, head: Head) -> TopicPlace:
        connections, place, known = self._connections, head.topic, self._known
        accepts_gap = connections.settings.accept_gap
        if not accepts_gap:
            check_is_read(connections, head)
        if known and known.model_id == place.model_id:
            return place
        if place.imported or not place.model_id:
            movable = place.movable or not any(place.positions.values())
            return replace(place.for_another_model(), model_id=_new_id(), movable=movable)
        if not accepts_gap and any(
            old.model_id == place.model_id for _, old in registry.newest_first(connections)
        ):
            raise ModelLostError(
                f"{connections.settings.location} was replaced by an import or a reset, which this store has"
                " lost or never had. Do that again, or keep this model by running the worker once with"
                " --accept-gap"
            )
        return place


def register_import(connections: Connections, place: TopicPlace) -> None:
    """So that losing the store, even before a learner has run, cannot silently undo an import."""
    known = registry.newest(connections)
    if not known or known.model_id != place.model_id:
        connections.ensure(connections.names.identity)
        stranger = Registration(model_id=_new_id(), labeled_topic=known.labeled_topic if known else "")
        registry.register(connections, stranger)


def _new_id() -> str:
    return secrets.token_hex(12)


def _moved(place: TopicPlace, identity: str) -> TopicPlace:
    """A model that comes back to a topic goes on where it left off, or it would learn old labels again."""
    if place.identity == identity:
        return place
    left = dict(place.left)
    positions = left.pop(identity, {})
    if any(place.positions.values()):
        left[place.identity] = place.positions
    left = dict(list(left.items())[-_TOPICS_LEFT_KEPT:])
    return replace(place, identity=identity, positions=positions, epochs={}, left=left)


def _without_gaps(place: TopicPlace, starts: Positions, ends: Positions) -> TopicPlace:
    """A position past the end is kept if it has an epoch, by which the reader finds where to go back to."""
    positions = {
        partition: offset
        for partition, offset in place.positions.items()
        if partition in starts
        and starts[partition] <= offset
        and (offset <= ends[partition] or partition in place.epochs)
    }
    epochs = {partition: epoch for partition, epoch in place.epochs.items() if partition in positions}
    return replace(place, positions=positions, epochs=epochs)
