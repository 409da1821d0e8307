"""What a role writes to topics, none of which may stop it by being refused."""

import logging
from collections.abc import Sequence

import msgspec
from xxhash import xxh3_128_hexdigest

from producers.topics.refusals import RefusedRecordsError
from producers.topics.seam import Pair, Receipt, Topics

log = logging.getLogger(__name__)

_PLACE = ("topic", "partition", "offset")
_REASON_CHARACTERS = 200


def refusals(receipt: Receipt) -> dict[int, str]:
    """Wait for an append, and return why each refused record was refused, by its place in the append."""
    try:
        receipt.wait()
    except RefusedRecordsError as error:
        return error.reasons
    return {}


def send_dead_letters(topics: Topics, topic: str, letters: Sequence[Pair]) -> None:
    """A letter that is refused goes again without the record that it quotes, and failing that to the log."""

    def refused_of(values: list[bytes]) -> list[tuple[dict[str, object], str]]:
        # A compacted topic needs keys, and keeps one record of each.
        pairs = [(xxh3_128_hexdigest(value).encode(), value) for value in values]
        refused = refusals(topics.append(topic, pairs)) if pairs else {}
        return [(msgspec.json.decode(values[place]), reason) for place, reason in sorted(refused.items())]

    too_much = refused_of([value for _, value in letters if value])
    for letter, reason in refused_of([_without_record(letter) for letter, _ in too_much]):
        log.error(
            "%s refused a dead letter (%s). The record is in %s, partition %s, at offset %s",
            *(topic, reason, *(letter[name] for name in _PLACE)),
        )


def _without_record(letter: dict[str, object]) -> bytes:
    kept = {name: letter[name] for name in (*_PLACE, "timestamp", "size")}
    reason = str(letter["reason"])[:_REASON_CHARACTERS]
    return msgspec.json.encode({"reason": reason, **kept, "truncated": True, "key": None, "value": None})
