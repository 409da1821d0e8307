"""Making the online experts, and handing them their lessons."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from expert_pool.examples.example import Example
from expert_pool.examples.store import Lesson
from expert_pool.examples.taxonomy import Labels
from expert_pool.examples.truth import NOT_JUDGED, SparseTruth
from expert_pool.experts.interface import Lessons, OnlineExpert
from expert_pool.experts.registry import EXPERTS
from expert_pool.features.featurizer import Featurizer
from expert_pool.settings import ModelSettings

_NEGATIVES_REPLAYED = 30  # For each example of a merged label. An import may merge hundreds.


def new_online_experts(settings: ModelSettings) -> dict[str, OnlineExpert]:
    experts: dict[str, OnlineExpert] = {}
    for kind in EXPERTS:
        if issubclass(kind, OnlineExpert):
            experts[kind.name] = kind(settings, experts)
    return experts


def lesson_batches(lessons: Sequence[Lesson], labels: Labels, featurizer: Featurizer) -> Iterator[Lessons]:
    examples = [lesson.example for lesson in lessons]
    for part, features in featurizer.batches(examples):
        items, truth = lessons[part], SparseTruth(examples[part], labels).dense()
        for row, lesson in enumerate(items if items[0].label_count < len(labels.numbers) else ()):
            truth[row, lesson.label_count :] = NOT_JUDGED
        yield Lessons(items, features, truth, np.array([lesson.is_new for lesson in items]))


def relearn(
    experts: Collection[OnlineExpert], examples: Sequence[Example], labels: Labels, featurizer: Featurizer
) -> None:
    """From nothing, and with every label known from the start."""
    for expert in experts:
        expert.clear()
    for lessons in lesson_batches(
        [Lesson(example, len(labels.numbers), True) for example in examples], labels, featurizer
    ):
        for expert in experts:
            expert.learn(lessons, np.empty((len(expert.signals), *lessons.truth.shape), np.float32))


def learn_merged(
    experts: Collection[OnlineExpert],
    examples: Sequence[Example],
    labels: Labels,
    featurizer: Featurizer,
    merge: tuple[int, int],
) -> None:
    """Go over the examples of a label that has absorbed another, and leave the other labels as they are."""
    into = merge[1]
    for expert in experts:
        expert.merge_labels(*merge)
    step = len(examples) // (_NEGATIVES_REPLAYED * sum(into in one.yes for one in examples) + 1) + 1
    replayed = [one for place, one in enumerate(examples, 1) if into in one.yes or place % step == 0]
    for lessons in lesson_batches([Lesson(one, len(labels.numbers)) for one in replayed], labels, featurizer):
        lessons.truth[:, labels.numbers != into] = NOT_JUDGED
        for expert in experts:
            expert.learn(lessons, np.empty((len(expert.signals), *lessons.truth.shape), np.float32))
