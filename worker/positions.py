"""How far one place in a topic is behind another."""

from collections.abc import Mapping

from expert_pool.storage.layout import TopicPlace
from producers.topics.seam import Topics


def distance(positions: Mapping[int, int], goal: Mapping[int, int]) -> int:
    return sum(max(offset - positions.get(partition, 0), 0) for partition, offset in goal.items())


def learner_lag(topics: Topics, topic: str, place: TopicPlace) -> int:
    done = place.positions if place.identity == topics.identity(topic) else {}
    return distance(topics.starts(topic) | done, topics.ends(topic))


def group_lag(topics: Topics, topic: str, group: str) -> int:
    starts, committed = topics.starts(topic), topics.committed(topic, group)
    done = {partition: max(start, committed.get(partition, 0)) for partition, start in starts.items()}
    return distance(done, topics.ends(topic))
