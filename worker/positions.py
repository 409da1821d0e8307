"""How far one place in a topic is behind another."""

from collections.abc import Mapping

from expert_pool.storage.layout import TopicPlace
from producers.topics.seam import Positions, Topics


def distance(positions: Mapping[int, int], goal: Mapping[int, int]) -> int:
    return sum(max(offset - positions.get(partition, 0), 0) for partition, offset in goal.items())


def no_further_than(goal: Mapping[int, int], ends: Mapping[int, int]) -> Positions:
    """A goal that can still be reached after a broker has lost the end of its log."""
    return {partition: min(offset, ends.get(partition, 0)) for partition, offset in goal.items()}


def learned_positions(topics: Topics, topic: str, place: TopicPlace) -> Positions:
    is_this_topic = place.identity == topics.identity(topic)
    return topics.surviving(topic, place.positions, place.epochs) if is_this_topic else {}


def learner_lag(topics: Topics, topic: str, place: TopicPlace, uncommitted: bool = False) -> int:
    done = topics.starts(topic) | learned_positions(topics, topic, place)
    return distance(done, topics.ends(topic, uncommitted))


def group_lag(topics: Topics, topic: str, group: str, uncommitted: bool = False) -> int:
    starts, committed = topics.starts(topic), topics.committed(topic, group)
    done = {partition: max(start, committed.get(partition, 0)) for partition, start in starts.items()}
    return distance(done, topics.ends(topic, uncommitted))
