"""Generated documents whose labels can be learned, with a vocabulary that keeps growing."""

import random

from msgspec.structs import replace

from expert_pool import Document

TOPICS = {
    "grain": "wheat barley harvest tonnes silo acreage",
    "oil": "crude barrel refinery pipeline drilling tanker",
    "sport": "goal striker league referee stadium keeper",
}
_COMMON = ["the", "a", "said", "on", "new", "report", "week", "after", "more", "than"]


def stories(count, start=0, labeled=True):
    """Story n is always the same, and is about topic n modulo three."""
    return [_story(number, labeled) for number in range(start, start + count)]


def at_random(documents):
    """With labels that cannot be learned, every document adds phrases to the pool."""
    return [replace(item, labels=[random.Random(item.id).choice(list(TOPICS))]) for item in documents]


def topic_of(number):
    return list(TOPICS)[number % len(TOPICS)]


def _story(number, labeled):
    chance, topic = random.Random(number), topic_of(number)
    words = chance.sample(TOPICS[topic].split(), 3) + chance.sample(_COMMON, 5)
    words += ["".join(chance.choices("bcdfgklmnprstvz", k=7)) for _ in range(6)]
    chance.shuffle(words)
    return Document(id=f"story-{number}", text=" ".join(words), labels=[topic] if labeled else None)
