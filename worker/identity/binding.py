"""Decides, for a learner that has just loaded the store, which model it holds and where to read on."""

import secrets
from itertools import takewhile
from typing import Literal

from msgspec.structs import replace

from expert_pool.storage.layout import Head, TopicPlace
from producers.topics.seam import Positions
from worker.connections import Connections
from worker.identity import registry
from worker.identity.checks import ModelLostError, check_can_rebuild, check_is_read
from worker.identity.registry import Registration
from worker.identity.schedule import SettingsSchedule

Purpose = Literal["worker", "command", "reset"]  # Why a process has taken the lease.

_TOPICS_LEFT_KEPT = 100


class Binding:
    """Checkpoint with `place` and the schedule's settings, and then call `register`."""

    def __init__(self, connections: Connections, head: Head, purpose: Purpose) -> None:
        self._connections = connections
        self._known = known = registry.newest(connections)
        topics, topic = connections.topics, connections.names.labeled
        identity = topics.identity(topic)
        if purpose == "reset":
            place = TopicPlace(
                identity=identity, positions=topics.ends(topic), movable=True, model_id=_new_id()
            )
        else:
            place = self._of_stored_model(head) if head.token else self._of_empty_store()
        # The newest registration, if it is about this model on this topic.
        ours = (
            known if known and (known.model_id, known.topic_identity) == (place.model_id, identity) else None
        )

        place = _moved(place, identity)
        if connections.settings.accept_gap:
            place = _without_gaps(place, topics.starts(topic), topics.ends(topic))
        # A worker, or Kafka, ties the model to its topic for good.
        is_tied = purpose == "worker" or connections.settings.kafka or (ours and not ours.movable)
        movable = (place.movable or place.imported) and not is_tied
        self.place = place = replace(place, name=topic, imported=False, movable=movable)

        later = registry.newest_first(connections, place.registrations_read) if ours else ()
        self.schedule = SettingsSchedule(
            connections.settings,
            head.settings,
            list(takewhile(lambda item: item[1].model_id == place.model_id, later)),
            topics.ends(connections.names.identity).get(0, 0),
        )
        has_learned = any(head.summary.outcomes.values())
        wanted = ours or Registration(
            model_id=place.model_id,
            labeled_topic=topic,
            topic_identity=identity,
            origin=None if has_learned else topics.starts(topic) | place.positions,
        )
        if wanted.settings != self.schedule.final:
            wanted = replace(wanted, settings=self.schedule.final, settings_from=place.positions)
        self._wanted = replace(wanted, movable=movable)

    def register(self) -> None:
        if self._wanted != self._known:
            registry.register(self._connections, self._wanted)
            self._known = self._wanted

    def register_lost_history(self) -> None:
        """The topic has lost records that the model learned, so a rebuild would lack them."""
        self._wanted = replace(self._wanted, origin=None)
        self.register()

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
