"""What the batch experts are fitted on."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expert_pool.examples.example import Example
from expert_pool.examples.taxonomy import Labels
from expert_pool.examples.truth import NO, YES, SparseTruth, Truth
from expert_pool.features.terms import TermMatrix
from expert_pool.settings import ModelSettings

BLOCK = 32  # Labels that are fitted together.


class Fold(NamedTuple):
    use: NDArray[np.bool_]  # The examples to learn from. The fold that uses all of them is published.
    is_trained: NDArray[np.bool_]  # By label: whether they have both a yes and a no for it.
    log_priors: NDArray[np.float32]  # By label.
    is_named: NDArray[np.bool_]  # By label: whether it was declared, and they have no yes for it.


class TrainingSet:
    def __init__(
        self, examples: Sequence[Example], labels: Labels, settings: ModelSettings, background: Any = None
    ) -> None:
        self.background = background  # What the meaning expert keeps of unlabelled documents.
        self.examples, self.labels, self.settings = examples, labels, settings
        matrix = TermMatrix.of(examples, settings)
        self.matrix = matrix.with_terms(matrix.is_word | (matrix.frequencies() > 1))
        self._truth = SparseTruth(examples, labels)

    def relabel(self, examples: Sequence[Example]) -> None:
        """Take the labels of these, which are the same documents."""
        self.examples, self._truth = examples, SparseTruth(examples, self.labels)

    def fold(self, use: NDArray[np.bool_]) -> Fold:
        yes, no = np.zeros((2, len(self.labels.numbers)), np.float32)
        every = np.ones(len(yes), np.bool_)
        for columns, truth in self.truth(Fold(use, every, yes, ~every)):
            yes[columns], no[columns] = (truth == YES).sum(0), (truth == NO).sum(0)
        return Fold(
            use,
            (yes > 0) & (no > 0),
            np.log((yes + 0.5) / (yes + no + 1)),
            (yes == 0) & self.labels.is_declared,
        )

    def truth(self, fold: Fold) -> Iterator[tuple[slice, Truth]]:
        """A block of labels at a time. Whatever the fold leaves out is not judged."""
        for start in range(0, len(fold.is_trained), BLOCK):
            columns = slice(start, start + BLOCK)
            yield (
                columns,
                self._truth.dense(np.arange(len(fold.is_trained))[columns])
                * fold.use[:, None]
                * fold.is_trained[columns],
            )

    def truth_of(self, columns: NDArray[np.int64]) -> Iterator[tuple[NDArray[np.int64], Truth]]:
        """The numbers of some labels, a block at a time, with their truth."""
        for start in range(0, len(columns), BLOCK):
            block = columns[start : start + BLOCK]
            yield self.labels.numbers[block], self._truth.dense(block)
