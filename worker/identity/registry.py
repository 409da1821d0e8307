"""The identity topic: a record of which model the store should hold, kept where a lost store cannot take it.

It gains a record when a model begins, moves to another topic or changes its settings. The newest one counts.
"""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct

from expert_pool.settings import ModelSettings
from producers.topics.seam import Positions
from worker.connections import Connections

_KEY = b"model"  # A compacted topic then keeps the newest record.


class Registration(Struct, frozen=True, kw_only=True):
    model_id: str
    labeled_topic: str = ""  # Empty until a learner has read a topic for this model.
    topic_identity: str = ""
    origin: Positions | None = None  # Where its history begins there. None if it also learned elsewhere.
    movable: bool = False  # Commands in other state folders may have taught it since.
    settings: ModelSettings | None = None
    settings_from: Positions = {}  # Where on the labelled topic those settings came into use.


def newest_first(connections: Connections, back_to: int = 0) -> Iterator[tuple[int, Registration]]:
    """Each registration with its offset, fetched only when it is asked for."""
    topics, topic = connections.topics, connections.names.identity
    for offset in reversed(range(back_to, topics.ends(topic).get(0, 0))):
        if message := topics.fetch(topic, 0, offset):
            with suppress(msgspec.DecodeError):  # A stray record must not stop every worker.
                yield offset, msgspec.json.decode(message.value or b"", type=Registration)


def newest(connections: Connections) -> Registration | None:
    return next((registration for _, registration in newest_first(connections)), None)


def register(connections: Connections, registration: Registration) -> None:
    connections.topics.append(connections.names.identity, [(_KEY, msgspec.json.encode(registration))]).wait()
