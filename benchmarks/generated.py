"""Made-up stories in any number, with any number of labels, for measuring speed and memory.

Words and labels follow Zipf's law. Each label has topical words of its own, which a learner can find.
"""

import numpy as np
from numpy.typing import NDArray

from benchmarks.corpora import Corpus
from expert_pool import Document

_COMMON_WORDS = 200_000
_TOPICAL_WORDS = 300
_TOPICAL_SHARE = 0.15
_PASSING_SHARE = 0.05  # Names and the like, which come into use and go out of it.
_TITLE_WORDS = 8


def generated_corpus(train: int, labels: int) -> Corpus:
    return Corpus(f"generated, {labels:,} labels", stories(0, train, labels), stories(train, 3000, labels))


def stories(start: int, count: int, labels: int, words: int = 130) -> list[Document]:
    chance, shape = np.random.default_rng([start, labels]), (count, words)

    def zipf(size: int, shape: tuple[int, int]) -> NDArray[np.int64]:
        return np.floor((size + 1.0) ** chance.random(shape)).astype(np.int64) - 1

    topics = zipf(labels, (count, 2))
    topics[:, 1] = np.where(chance.random(count) < 0.25, topics[:, 1], topics[:, 0])
    topic_of_word = np.take_along_axis(topics, chance.integers(0, 2, shape), 1)
    topical = 1000 + (topic_of_word * _TOPICAL_WORDS + zipf(_TOPICAL_WORDS, shape)) * 7919 % (
        _COMMON_WORDS - 1000
    )
    passing = _COMMON_WORDS + np.arange(start, start + count)[:, None] + chance.integers(0, 2000, shape)
    kind = chance.random(shape)
    numbers = np.select(
        [kind < _TOPICAL_SHARE, kind > 1 - _PASSING_SHARE], [topical, passing], zipf(_COMMON_WORDS, shape)
    )

    used, places = np.unique(numbers, return_inverse=True)
    rows = np.array([f"wo{number:x}" for number in used.tolist()], object)[places].tolist()
    return [
        Document(
            id=f"generated-{start + place}",
            title=" ".join(row[:_TITLE_WORDS]),
            text=" ".join(row[_TITLE_WORDS:]),
            labels=[f"topic{topic}" for topic in sorted(set(pair))],
        )
        for place, (row, pair) in enumerate(zip(rows, topics.tolist(), strict=True))
    ]
