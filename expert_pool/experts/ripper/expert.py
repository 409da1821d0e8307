"""RIPPER's rules as an expert. Its signal is the confidence of the surest rule that fires."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from expert_pool.examples.taxonomy import Labels
from expert_pool.examples.truth import NOT_JUDGED, YES
from expert_pool.experts.interface import LEAST_CHANCE, BatchExpert, Floats, Signal
from expert_pool.experts.ripper.index import LearnedRule, TermIndex
from expert_pool.experts.ripper.learner import learn_rules
from expert_pool.experts.ripper.rules import ANYWHERE, Rule, Test, describe_tests
from expert_pool.experts.training_set import Fold, TrainingSet
from expert_pool.features.featurizer import Features, Featurizer
from expert_pool.kernels.compiler import inline, kernel
from expert_pool.kernels.hash_table import find, hash_table
from expert_pool.predictions import Evidence, Explanation

_SLOT = np.dtype([("key", np.uint64), ("word", np.int64)])
_RULE = np.dtype([("start", np.int32), ("end", np.int32), ("column", np.int32), ("confidence", np.float32)])
_FILTER_SIZE = 1 << 15


class RuleSets(Struct):
    keys: np.ndarray  # Of the words that are tested, which are numbered from 1.
    tests: list[list[int]]  # By rule: the words that must be there, and then `~word` for any that must not.
    labels: np.ndarray  # By rule: its fitted column.
    rules: list[Rule]  # The same in words. Only a published version has the words.


class _Index(NamedTuple):
    may_be_tested: NDArray[np.bool_]  # By some bits of a key. Few words are, so most need no look-up.
    slots: NDArray[Any]
    tests: NDArray[np.int64]
    rules: NDArray[Any]  # Those whose first word is w are `rules[rule_starts[w]:rule_starts[w + 1]]`.
    rule_starts: NDArray[np.int64]  # Word 0 has those that need no word to be there.


class Ripper(BatchExpert):
    name = "ripper"
    signals = (Signal("ripper"),)
    state_type = RuleSets
    threshold_alone = 2 * LEAST_CHANCE  # Any rule that fires decides.
    state: RuleSets

    @staticmethod
    def fit(training: TrainingSet, folds: Sequence[Fold]) -> Iterator[RuleSets]:
        settings, words = training.settings, training.matrix.with_terms(training.matrix.is_word)
        index = TermIndex(words.indptr, words.terms, words.term_count)
        for fold in folds:
            found = [
                (column, rule)
                for columns, truth in training.truth(fold)
                for column, known in enumerate(np.ascontiguousarray(truth.T), columns.start)
                if fold.is_trained[column]
                for rule in learn_rules(
                    index,
                    known == YES,
                    known != NOT_JUDGED,
                    loss_ratio=settings.training_loss_ratio,
                    negative_tests=settings.negative_tests,
                    seed=settings.seed,
                )
            ]
            tested = sorted({term for _, rule in found for term in rule.present + rule.absent})
            word = {term: number for number, term in enumerate(tested, 1)}
            spelled = _spellings(training, index, words.keys, tested) if fold.use.all() else {}
            yield RuleSets(
                words.keys[tested],
                [[word[t] for t in rule.present] + [~word[t] for t in rule.absent] for _, rule in found],
                np.array([column for column, _ in found], np.int64),
                [_in_words(rule, spelled) for _, rule in found],
            )

    def use_labels(self, labels: Labels) -> None:
        super().use_labels(labels)
        keys, tests = self.state.keys, self.state.tests
        firsts = np.array([max(own[0], 0) if own else 0 for own in tests], np.int64)
        ends = np.cumsum([0, *map(len, tests)])
        numbers = self.numbers[self.state.labels].tolist()
        self._columns = [labels.columns.get(number, -1) for number in numbers]
        confidences = [rule.confidence for rule in self.state.rules]
        rules = np.array(list(zip(ends, ends[1:], self._columns, confidences, strict=False)), _RULE)
        self._order = firsts.argsort(kind="stable")
        may_be_tested = np.zeros(_FILTER_SIZE, np.bool_)
        may_be_tested[(keys >> 8) % _FILTER_SIZE] = True
        self._index = _Index(
            may_be_tested,
            hash_table(np.array([(key, word) for word, key in enumerate(keys, 1)], _SLOT), 2 * len(keys)),
            np.fromiter(chain.from_iterable(tests), np.int64),
            rules[self._order],
            firsts[self._order].searchsorted(np.arange(len(keys) + 2)),
        )

    def score(self, features: Features, out: Floats) -> None:
        _match(self._index, features.starts, features.phrases, out)

    def log_odds_alone(self, signals: Floats) -> Floats:
        confidences = np.maximum(signals[0], LEAST_CHANCE)
        return np.log(confidences / (1 - confidences))

    def explain(
        self, features: Features, document: int, column: int, weights: Sequence[float], why: Explanation
    ) -> None:
        scores = np.empty((1, 1, len(self.places)), np.float32)
        fired = _match(self._index, features.starts[document : document + 2], features.phrases, scores)
        rules = [self.state.rules[rule] for rule in self._order[fired] if self._columns[rule] == column]
        rules.sort(key=lambda rule: -rule.confidence)
        why.rules += [Evidence(describe_tests(rule.tests), rule.confidence) for rule in rules]

    def rules_of(self, column: int) -> list[Rule]:
        return [rule for rule, own in zip(self.state.rules, self._columns, strict=True) if own == column]


def _spellings(
    training: TrainingSet, index: TermIndex, keys: NDArray[np.uint64], terms: list[int]
) -> dict[int, tuple[str, str]]:
    """Each term's field and word, from the first example that has it."""
    firsts, spellings = index.postings.documents[index.postings.starts[terms]], {}
    for part, features in Featurizer(training.settings).batches([training.examples[at] for at in firsts]):
        for document, term in enumerate(terms[part]):
            places = features.places_of(document)
            place = places.start + (features.phrases["key"][places] == keys[term]).argmax()
            field, word = features.spelled(place)
            spellings[term] = (ANYWHERE if field is None else field, word)
    return spellings


def _in_words(rule: LearnedRule, spellings: dict[int, tuple[str, str]]) -> Rule:
    terms = rule.present + rule.absent if spellings else ()
    tests = [Test(*spellings[term], present=term in rule.present) for term in terms]
    return Rule(tests, rule.positives, rule.negatives, rule.confidence)


@kernel
def _match(index: _Index, starts: NDArray[np.int64], phrases: NDArray[Any], out: Floats) -> NDArray[np.bool_]:
    """Returns which of `index.rules` fired on any of the documents."""
    may_be_tested, slots, tests, rules, rule_starts = index
    fired, held = np.zeros(len(rules), np.bool_), np.zeros(len(rule_starts) + 1, np.int64)
    last_holder, candidates = np.zeros(len(rule_starts), np.int32), np.empty(len(phrases) + 1, np.uint64)
    out[:] = 0
    for document in range(len(starts) - 1):
        count, held_count = 0, 1
        for place in range(starts[document], starts[document + 1]):
            key = candidates[np.uint64(count)] = phrases[np.uint64(place)]["key"]
            count += may_be_tested[key >> np.uint64(8) & np.uint64(_FILTER_SIZE - 1)]
        for candidate in range(count):
            word = held[held_count] = slots[find(slots, candidates[candidate])]["word"]
            last_holder[word] = document + 1
            held_count += word > 0
        for place in range(held_count):
            for number in range(rule_starts[held[place]], rule_starts[held[place] + 1]):
                rule = rules[number]
                if rule["column"] >= 0 and _passes(tests, rule, last_holder, document + 1):
                    fired[number], best = True, out[0, document]
                    best[rule["column"]] = max(best[rule["column"]], rule["confidence"])
    return fired


@inline
def _passes(tests: NDArray[np.int64], rule: Any, last_holder: NDArray[np.int32], holder: int) -> bool:
    passes = True
    for place in range(rule["start"], rule["end"]):
        passes &= (last_holder[max(tests[place], ~tests[place])] == holder) == (tests[place] > 0)
    return passes
