"""What more labels would buy: the quality of models that learned only a random part of the examples."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from expert_pool.evaluation import metrics
from expert_pool.evaluation.results import CurvePoint
from expert_pool.examples.example import NEVER
from expert_pool.experts.meaning.expert import background_in
from expert_pool.model import Model
from expert_pool.records import Document, Record
from expert_pool.training import train

SIZES = (0, 50, 200, 1000, 5000, 20_000)
_MOST_TESTED = 2000


def learning_curve(
    model: Model, label_changes: Sequence[Record], test: Sequence[Document]
) -> list[CurvePoint]:
    """The last point is `model` itself. Each of the others has at most half of its examples."""
    test, points = test[:: -(-len(test) // _MOST_TESTED)], []
    background = background_in(model.version.experts) if model.version else None
    for size in SIZES:
        examples = list(islice(_examples(model), size))
        if len(examples) < size or 2 * size > model.documents_learned or not model.documents_learned:
            break
        smaller = Model(model.settings, model.decision)
        smaller.learn([*label_changes, *examples])
        if smaller.labels:
            smaller.use(train(smaller, background=background))
            points.append(_point(smaller, test))
    return [*points, _point(model, test)]


def _examples(model: Model) -> Iterator[Document]:
    labels = model.examples.state.taxonomy.labels
    for place, example in enumerate(model.examples.shuffled()):
        if example.complete_at != NEVER:
            names = [labels[number].name for number in example.yes if number in labels]
            yield Document(
                id=str(place), title=example.title, text=example.text, fields=example.fields, labels=names
            )


def _point(model: Model, test: Sequence[Document]) -> CurvePoint:
    """A label that the model lacks has the lowest score, and its documents are misses."""
    lacking = sorted({label for document in test for label in document.labels or ()} - {*model.labels})
    names = [*model.labels, *lacking]
    truth = metrics.label_matrix(test, names)
    scores = np.pad(model.scores(test), ((0, 0), (0, len(lacking))), constant_values=-1)
    given = metrics.label_matrix([Document(labels=one.labels) for one in model.classify(test)], names)
    counts = metrics.micro_average(metrics.counts_by_label(given, truth))
    return CurvePoint(model.documents_learned, counts.f1, metrics.break_even(scores, truth))
