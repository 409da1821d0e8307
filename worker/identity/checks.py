"""Refusals, for a process whose labels nobody would learn, or whose model is no longer in the store."""

import logging
from contextlib import suppress

from expert_pool.errors import ExpertPoolError, UnavailableError
from expert_pool.storage.layout import Head, read_root
from expert_pool.storage.lease import LEARNER
from worker.connections import Connections
from worker.identity import registry
from worker.identity.registry import Registration
from worker.positions import distance

log = logging.getLogger(__name__)

GAP_ADVICE = (
    "Labels that were never learned may be lost. If this is the right topic, run the worker once with"
    " --accept-gap to go on from its oldest record"
)


class ModelLostError(ExpertPoolError):
    """The store does not hold the model that the identity topic names."""


def ensure_labeled_topic(connections: Connections) -> None:
    topic = connections.names.labeled
    connections.ensure(topic)
    is_compacted = connections.topics.is_compacted(topic)
    if is_compacted:
        raise ExpertPoolError(
            f"{topic} is compacted, so Kafka would drop a document's labels when a later record has its id:"
            " set the topic's cleanup.policy to delete"
        )
    if is_compacted is None:
        log.warning("cannot check that %s is not compacted: allow this user DescribeConfigs on it", topic)


def check_is_read(connections: Connections, head: Head) -> None:
    """Raise unless the stored model learns from our labelled topic, or is free to start on it."""
    place, topic = head.topic, connections.names.labeled
    identity = connections.topics.identity(topic)
    if identity == place.identity or place.imported:
        return
    if head.writer == connections.store.holder(LEARNER):
        raise ExpertPoolError(
            f"the live learner, {head.writer}, reads {place.name} and would never see labels on {topic} here:"
            " give the same --kafka, --state and --labeled-topic as that worker, or another --model name"
        )
    if place.is_bound_elsewhere(identity):
        raise ExpertPoolError(
            f"the model has learned from {place.name}, and {topic} here is another topic, or was deleted and"
            " made again. Give the same --kafka, --state and --labeled-topic as its worker, or another"
            f" --model name. {GAP_ADVICE}"
        )


def check_before_sending(connections: Connections) -> None:
    """`send` needs no store, so where it has none the identity topic says what the learner reads."""
    settings, topic, head = connections.settings, connections.names.labeled, Head()
    if settings.redis or not settings.kafka:
        with suppress(UnavailableError):
            head = read_root(connections.store)[0]
    if head.token:
        check_is_read(connections, head)
    elif (known := registry.newest(connections)) and known.labeled_topic not in ("", topic):
        raise ExpertPoolError(
            f"model {settings.model} learns from {known.labeled_topic}, so nobody would read {topic}:"
            f" give --labeled-topic {known.labeled_topic}"
        )
    ensure_labeled_topic(connections)


def check_before_classifying(connections: Connections) -> None:
    """A process with no copy of its own must not answer from an emptied store, or a half-rebuilt one."""
    head = read_root(connections.store)[0]
    if not head.token and (known := registry.newest(connections)):
        head = read_root(connections.store)[0]  # A learner may have begun the model just now.
        if not head.token and not connections.settings.accept_gap:
            check_can_rebuild(connections, known)
        is_missing = not head.token
    else:
        is_missing = False
    if is_missing or head.topic.rebuilding:
        raise UnavailableError("the stored model was lost, and a learner has yet to rebuild it")
    if head.token and not connections.settings.accept_gap:
        with suppress(UnavailableError):  # Listeners classify without the topics.
            check_is_read(connections, head)


def check_can_rebuild(connections: Connections, known: Registration) -> None:
    """Raise unless the labelled topic holds all that the lost model had learned."""
    topics, topic = connections.topics, connections.names.labeled
    if known.origin is None:
        reason = "it was imported, or learned from more than this topic holds"
    elif known.topic_identity != topics.identity(topic):
        reason = f"it learned from {known.labeled_topic}, and this is another topic, or one made again"
    elif known.movable and connections.settings.redis:
        reason = "commands in other state folders may have taught it too"
    elif distance(known.origin, topics.starts(topic)):
        reason = "the oldest records have aged out, or were purged"
    elif topics.is_compacted(topic) is not False:
        reason = "the topic may be compacted"
    else:
        return
    raise ModelLostError(
        f"{connections.settings.location} has vanished, and cannot be rebuilt from {topic}: {reason}."
        " Check --redis and --state, and give a second model another --model name. If it is lost, restore the"
        " store from a backup, or use `import --replace` with an export. To do without it, `run --accept-gap`"
        " learns a new model from what the topic still holds, and `reset` begins an empty one"
    )
