"""RIPPER and both kinds of prototype, trained for every label and laid out for `matching`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from expert_pool import matching
from expert_pool.memory.example import Example
from expert_pool.memory.taxonomy import Taxonomy
from expert_pool.memory.truth import Truth
from expert_pool.pool.table import LABEL, LANES
from expert_pool.records import Document
from expert_pool.ripper.index import LearnedRule, TermIndex
from expert_pool.ripper.learner import learn_rules
from expert_pool.ripper.rules import ANYWHERE, Rule, Test
from expert_pool.rocchio import plain
from expert_pool.rocchio.refined import BLOCK, refine
from expert_pool.rocchio.vectors import inverse_frequencies, similarities, tf_idf
from expert_pool.settings import ModelSettings
from expert_pool.terms import TermMatrix
from expert_pool.text.batch import Phraser
from expert_pool.text.phrases import WHOLE_WORD
from expert_pool.version import Learned

_PAIR_WEIGHT = 0.6  # A pair repeats much of what its words say.
# Smaller weights change no verdict, and are most of the cost of scoring.
_LEAST_PLAIN, _LEAST_REFINED = 0.05, 0.06

_Cells = tuple[NDArray[np.int64], NDArray[np.float32]]  # Terms, and a cell for each.


class BatchLearners:
    """The work that is the same whichever of the examples are held out."""

    def __init__(self, examples: Sequence[Example], taxonomy: Taxonomy, settings: ModelSettings) -> None:
        self._examples, self._taxonomy, self._settings = examples, taxonomy, settings
        self._phraser, self._truth = Phraser(settings), Truth(examples)
        matrix = TermMatrix.of(examples, settings)
        self._matrix = matrix.with_terms(matrix.is_word | (matrix.frequencies() > 1))
        words = self._matrix.with_terms(self._matrix.is_word)
        self._index = TermIndex(words.indptr, words.terms, words.term_count)
        self._term_of_word = np.flatnonzero(self._matrix.is_word)
        self._names = self._name_cells()

    def train(self, use: NDArray[np.bool_], to_publish: bool) -> Learned:
        """From the examples in `use`. Only a published one needs Rocchio's thresholds, or rules in words."""
        settings, matrix, label_count = self._settings, self._matrix, len(self._taxonomy.names)
        frequencies = matrix.frequencies(use)
        weighting = np.where(matrix.is_word, 1, _PAIR_WEIGHT * (frequencies > 1)).astype(np.float32)
        idf = inverse_frequencies(frequencies, int(use.sum())) * weighting
        vectors = tf_idf(matrix, idf)
        trained, log_priors = np.zeros(label_count, np.bool_), np.zeros(label_count, np.float32)
        biases, thresholds = (
            np.full(label_count, -1, np.float32),
            np.full(label_count, plain.NEVER, np.float32),
        )
        name_terms, name_cells = self._names
        cells: list[_Cells] = [(name_terms, name_cells.copy())]
        # Scoring multiplies by idf, which a name must not depend on.
        cells[0][1][:, matching.NAME] /= np.maximum(idf[name_terms], 1e-6)
        rules: list[tuple[int, LearnedRule]] = []

        live = np.flatnonzero([name is not None for name in self._taxonomy.names])
        for start in range(0, len(live), BLOCK):
            numbers = live[start : start + BLOCK]
            truth = self._truth.of(numbers, np.array(self._taxonomy.since)[numbers]) * use[:, None]
            positives, negatives = (truth > 0).sum(0), (truth < 0).sum(0)
            trained[numbers] = (positives > 0) & (negatives > 0)
            log_priors[numbers] = np.log((positives + 0.5) / (positives + negatives + 1))
            truth *= trained[numbers]

            prototypes = plain.prototypes(vectors, truth, settings.rocchio_beta, settings.rocchio_gamma)
            prototypes *= prototypes > (0 if settings.preset == "paper" else _LEAST_PLAIN)
            if to_publish:
                scores = similarities(vectors, prototypes)
                thresholds[numbers] = plain.thresholds_for_loss(scores, truth, settings.training_loss_ratio)
            refined, biases[numbers] = refine(vectors, truth, settings.seed)
            terms, columns = ((prototypes > 0) | (np.abs(refined) > _LEAST_REFINED)).nonzero()
            block = np.zeros((len(terms), LANES), np.float32)
            block[:, LABEL] = numbers[columns]
            block[:, matching.PLAIN], block[:, matching.REFINED] = (
                prototypes[terms, columns],
                refined[terms, columns],
            )
            cells.append((terms, block))
            for number, known in zip(numbers.tolist(), np.ascontiguousarray(truth.T), strict=True):
                if trained[number]:
                    rules += [(number, rule) for rule in self._rules_for(known)]

        tested = np.unique([word for _, rule in rules for word in rule.present + rule.absent]).astype(
            np.int64
        )
        term_tests = np.zeros(matrix.term_count, np.uint32)
        term_tests[self._term_of_word[tested]] = np.arange(1, len(tested) + 1)
        test_of = dict(zip(tested.tolist(), range(1, len(tested) + 1), strict=True))
        tests = [
            [test_of[word] for word in rule.present] + [~test_of[word] for word in rule.absent]
            for _, rule in rules
        ]
        rows, laid_out = _laid_out(cells, idf, unknown_idf=np.log(use.sum() + 1))
        known_terms = (idf > 0) | (term_tests > 0)
        return Learned(
            term_keys=matrix.keys[known_terms],
            term_rows=rows[known_terms],
            term_tests=term_tests[known_terms],
            cells=laid_out,
            trained=trained,
            log_priors=log_priors,
            biases=biases,
            rocchio_thresholds=thresholds,
            rule_starts=np.cumsum([0, *map(len, tests)]),
            rule_tests=np.array([test for of_rule in tests for test in of_rule], np.int64),
            rule_labels=np.array([number for number, _ in rules], np.int64),
            rule_confidences=np.array([rule.confidence for _, rule in rules], np.float32),
            rules=self._in_words([rule for _, rule in rules], tested) if to_publish else [],
        )

    def _rules_for(self, truth: NDArray[np.int8]) -> list[LearnedRule]:
        settings = self._settings
        return learn_rules(
            self._index,
            truth > 0,
            truth != 0,
            loss_ratio=settings.training_loss_ratio,
            negative_tests=settings.negative_tests,
            seed=settings.seed,
        )

    def _in_words(self, rules: Sequence[LearnedRule], tested: NDArray[np.int64]) -> list[Rule]:
        terms, spellings = self._term_of_word[tested], {}
        sources = [self._examples[document] for document in self._matrix.first_documents[terms]]
        for part, batch in self._phraser.batches(sources):
            for document, (word, key) in enumerate(
                zip(tested[part].tolist(), self._matrix.keys[terms[part]], strict=True)
            ):
                first, end = batch.starts[document : document + 2]
                field, spelling = batch.spelled(first + (batch.phrases["key"][first:end] == key).argmax())
                spellings[word] = (ANYWHERE if field is None else field, spelling)
        return [
            Rule(
                [Test(*spellings[word], present=word in rule.present) for word in rule.present + rule.absent],
                rule.positives,
                rule.negatives,
                rule.confidence,
            )
            for rule in rules
        ]

    def _name_cells(self) -> _Cells:
        """A label's own name is often the best evidence for it, and the only evidence while it is rare.

        Each of its words has an equal share, with or without a final "s".
        """
        term_of = dict(
            zip(self._matrix.keys[self._term_of_word].tolist(), self._term_of_word.tolist(), strict=True)
        )
        terms, cells = [], []
        for number, name in enumerate(self._taxonomy.names):
            if name is not None:
                batch = self._phraser.batch(
                    [Document(text=name), Document(text=f"{name.removesuffix('s')} {name}s")]
                )
                is_word = batch.phrases["roles"] & WHOLE_WORD > 0
                for key in sorted(term_of.keys() & set(batch.phrases["key"][is_word].tolist())):
                    terms.append(term_of[key])
                    cells.append((number, 0, 0, 1 / max(is_word[: batch.starts[1]].sum(), 1)))
        return np.array(terms, np.int64), np.array(cells, np.float32).reshape(-1, LANES)


def _laid_out(
    parts: Sequence[_Cells], idf: NDArray[np.float32], unknown_idf: float
) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    """Each term's row, and the rows one after another, each behind its header."""
    terms, cells = (np.concatenate(column) for column in zip(*parts, strict=True))
    order, lengths = terms.argsort(kind="stable"), np.bincount(terms, minlength=len(idf))
    rows = lengths.cumsum() - lengths + np.arange(1, len(idf) + 1)
    laid_out = np.zeros((1 + len(idf) + len(cells), LANES), np.float32)
    laid_out[0, matching.IDF] = unknown_idf
    laid_out[rows, matching.LENGTH], laid_out[rows, matching.IDF] = lengths, idf
    laid_out[np.arange(len(cells)) + terms[order] + 2] = cells[order]
    return rows.astype(np.uint32), laid_out
