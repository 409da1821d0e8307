"""From a topic's messages to records, with a dead letter for each message that cannot be used."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from expert_pool.errors import InvalidRecordError
from expert_pool.records import Record
from producers.topics.seam import Message, Pair
from producers.wire import Decoder, dead_letter
from worker.monitoring import metrics

log = logging.getLogger(__name__)

Wanted = TypeVar("Wanted")


class Intake:
    def __init__(self, role: str, topic: str, decoder: Decoder) -> None:
        self._role = role
        self._topic = topic
        self._decode = decoder.decode
        self._letters: list[Pair] = []

    def read(
        self, messages: Sequence[Message], accept: Callable[[Record], Wanted]
    ) -> tuple[list[Message], list[Wanted]]:
        """The usable messages and their records. `accept` raises InvalidRecordError to refuse one."""
        usable, records = [], []
        for message in messages:
            record = None
            try:
                record = self._decode(message.value)
                records.append(accept(record))
            except InvalidRecordError as error:
                if record is None:
                    self.set_aside(message, "unreadable" if message.value else "empty", str(error))
                else:
                    self.set_aside(message, "wrong_topic", str(error))
            else:
                usable.append(message)
        return usable, records

    def set_aside(self, message: Message, kind: metrics.DeadLetterKind, reason: str) -> None:
        metrics.set_aside(self._role, kind)
        self._letters.append((None, dead_letter(reason, self._topic, message)))

    def take_dead_letters(self) -> list[Pair]:
        letters, self._letters = self._letters, []
        if letters:  # A reason may quote the record, so it stays out of the log.
            log.warning("records of %s set aside: %d; see `tail --dead-letters`", self._topic, len(letters))
        return letters
