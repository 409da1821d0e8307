"""The two ways to test a new model: on a separate test set, or on each document just before it is learned."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from itertools import islice
from typing import TypeGuard

import numpy as np

from expert_pool.classifier import Classifier
from expert_pool.errors import ExpertPoolError
from expert_pool.evaluation.learning_curve import learning_curve
from expert_pool.evaluation.metrics import label_matrix
from expert_pool.evaluation.results import Evaluation, Frequency, Mode, compare, measure
from expert_pool.records import Document, Forget, Rebuild, Record, Undo
from expert_pool.settings import LEARNERS

MAX_DECISIONS = 200_000_000  # Test documents times labels. Each takes 21 bytes.

_BATCH = 1000
# Online, these keep the time in proportion to the stream's length. Each is a share of what was learned.
_SCORED_TOGETHER, _MOST_SCORED_TOGETHER = 0.005, 100
_RETRAIN_AFTER, _MOST_BEFORE_RETRAIN = 0.5, 10_000


def evaluate_split(model: Classifier, train: Iterable[Record], test: Iterable[Record]) -> Evaluation:
    """Teach `model` the training records in order, retrain it, and test it."""
    notes: Counter[str] = Counter()
    documents = [record for record in _labelled(test, notes) if _can_score(record)]
    _require(documents, "the test input")
    unseen = Counter(document.content_hash() for document in documents)
    records, label_changes = _labelled(train, notes), list[Record]()
    while batch := list(islice(records, _BATCH)):
        model.learn(batch)
        label_changes += (
            record for record in batch if not isinstance(record, Document | Forget | Rebuild | Undo)
        )
        hashes = (record.content_hash() for record in batch if isinstance(record, Document))
        repeated = sum(unseen.pop(content, 0) for content in hashes)
        notes["test documents that are also in the training input, and so flatter the result"] += repeated
    _require(model.labels, "the training input")
    sheet = _Sheet(documents, model.label_counts)
    model.retrain()
    while sheet.scored < len(documents):
        sheet.score(model, _BATCH)
    evaluation = sheet.evaluation("split", model, notes)
    evaluation.learning_curve = learning_curve(model, label_changes, documents)
    return evaluation


def evaluate_online(model: Classifier, stream: Iterable[Record]) -> Evaluation:
    """Score each document and then learn it, retraining now and then. A repeat is not scored again."""
    notes: Counter[str] = Counter()
    records = list(_labelled(stream, notes))
    firsts: dict[bytes, tuple[int, Document]] = {}
    for place, record in enumerate(records):
        if _can_score(record):
            firsts.setdefault(record.identity(), (place, record))
    places, documents = [place for place, _ in firsts.values()], [first for _, first in firsts.values()]
    _require(_label_counts(documents), "the input")
    notes["repeats, corrections and instructions, learned but not scored"] = len(records) - len(documents)
    sheet = _Sheet(documents, _label_counts(documents))
    learned = retrained = 0
    while sheet.scored < len(documents):
        model.learn(records[learned : places[sheet.scored]])
        learned = places[sheet.scored]
        if model.labels and learned - retrained > min(retrained * _RETRAIN_AFTER, _MOST_BEFORE_RETRAIN):
            model.retrain()
            retrained = learned
        sheet.score(model, min(int(learned * _SCORED_TOGETHER) + 1, _MOST_SCORED_TOGETHER))
    model.learn(records[learned:])
    return sheet.evaluation("online", model, notes)


class _Sheet:
    """Every learner's verdicts on the test documents, filled in from the top."""

    def __init__(self, documents: Sequence[Document], in_training: Mapping[str, int]) -> None:
        in_test = _label_counts(documents)
        names = sorted({*in_test, *in_training}, key=lambda label: (-in_test[label], label))
        if len(documents) * len(names) > MAX_DECISIONS:
            raise ExpertPoolError(
                f"with {len(names):,} labels, at most {MAX_DECISIONS // len(names):,} documents can be "
                f"tested, not {len(documents):,}; evaluate on a sample"
            )
        self.scored = 0
        self._documents = documents
        self._labels = {label: Frequency(in_training.get(label, 0), in_test[label]) for label in names}
        self._columns = {label: column for column, label in enumerate(names)}
        shape = len(documents), len(names)
        self._scores = {learner: np.full(shape, -np.inf, np.float32) for learner in LEARNERS}
        self._predicted = {learner: np.zeros(shape, np.bool_) for learner in LEARNERS}

    def score(self, model: Classifier, count: int) -> None:
        """The next `count` documents. A label that the model lacks keeps the lowest score."""
        rows = slice(self.scored, self.scored + count)
        documents = self._documents[rows]
        self.scored += len(documents)
        known = {at: self._columns[label] for at, label in enumerate(model.labels) if label in self._columns}
        for learner, scores in self._scores.items() if known else ():
            scores[rows, list(known.values())] = model.scores(documents, learner)[:, list(known)]
            for row, prediction in enumerate(model.classify(documents, learner=learner), rows.start):
                for label in self._columns.keys() & prediction.labels:
                    self._predicted[learner][row, self._columns[label]] = True

    def evaluation(self, mode: Mode, model: Classifier, notes: Counter[str]) -> Evaluation:
        labels = self._labels
        truth = label_matrix(self._documents, list(labels))
        learners = {str(of): measure(self._scores[of], self._predicted[of], truth, labels) for of in LEARNERS}
        untrained = len(labels.keys() - model.labels)
        notes["labels never seen in training, whose documents count as misses"] = untrained
        remarks = [f"{note}: {count:,}" for note, count in notes.items() if count]
        comparisons = compare(learners, labels)
        return Evaluation(mode, model.documents_learned, self.scored, learners, comparisons, labels, remarks)


def _labelled(records: Iterable[Record], notes: Counter[str]) -> Iterator[Record]:
    for record in records:
        if isinstance(record, Document) and not record.is_labeled:
            notes["unlabelled documents, skipped"] += 1
        else:
            yield record


def _can_score(record: Record) -> TypeGuard[Document]:
    return isinstance(record, Document) and record.has_text and record.labels is not None


def _label_counts(documents: Iterable[Document]) -> Counter[str]:
    return Counter(label for document in documents for label in set(document.labels or ()))


def _require(found: Sized, where: str) -> None:
    if not len(found):
        raise ExpertPoolError(f"{where} has no labels; check which field or column holds the labels")
