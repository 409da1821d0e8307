import random

import pytest
from msgspec.structs import replace

from expert_pool import Classifier, Decision, Document, Forget
from expert_pool.errors import ExpertPoolError
from expert_pool.evaluation import experiment
from expert_pool.evaluation.experiment import evaluate_online, evaluate_split
from expert_pool.evaluation.results import Frequency
from producers.sample import demo_documents


@pytest.fixture(scope="module")
def sample():
    return demo_documents()


@pytest.mark.parametrize("decision", [Decision(), Decision(exclusive=True), Decision(loss_ratio=10)])
def test_errors_are_those_of_the_labels_that_classify_returns(sample, decision, monkeypatch):
    monkeypatch.setattr(experiment, "_BATCH", 32)
    model, train, test = Classifier(decision=decision), sample[:200], sample[200:]
    evaluation = evaluate_split(model, train, test)
    assert (evaluation.train_documents, evaluation.test_documents) == (200, len(test))
    assert len(evaluation.learners) == 4
    for learner, result in evaluation.learners.items():
        predictions = zip(model.classify(test, learner=learner), test, strict=True)
        assert result.errors == sum(len(set(given.labels) ^ set(true.labels)) for given, true in predictions)
        assert result.break_even > 0.3  # Scores in the wrong columns would be near chance.


def test_what_could_mislead_is_noted(sample):
    test = [sample[0], Document(text="a comet passes", labels=["space"]), Document(text="no labels")]
    evaluation = evaluate_split(Classifier(), sample[:50], test)
    assert evaluation.labels["space"] == Frequency(train=0, test=1)
    assert evaluation.learners["combined"].labels["space"].false_negatives == 1
    assert evaluation.notes == [
        "unlabelled documents, skipped: 1",
        "test documents that are also in the training input, and so flatter the result: 1",
        "labels never seen in training, whose documents count as misses: 1",
    ]


def test_online_learns_as_it_goes(sample):
    model = Classifier()
    evaluation = evaluate_online(model, sample)
    assert evaluation.test_documents == model.documents_learned == len(sample)
    assert all(result.break_even > 0.3 for result in evaluation.learners.values())


def test_online_never_scores_a_document_that_it_has_learned():
    chance = random.Random(0)
    stream = [
        Document(id=str(n), text=f"only{n} once{n} here{n}", labels=[chance.choice("abcdefgh")])
        for n in range(300)
    ]
    relabelled = [replace(document, labels=["a"]) for document in stream]
    evaluation = evaluate_online(Classifier(), [*stream, *relabelled, Forget(id="0")])
    assert evaluation.test_documents == 300
    assert evaluation.notes == ["repeats, corrections and instructions, learned but not scored: 301"]
    assert all(result.break_even < 0.25 for result in evaluation.learners.values())


def test_inputs_with_no_labels_are_named(sample):
    unlabelled = [Document(text="wheat")]
    with pytest.raises(ExpertPoolError, match="the training input has no label"):
        evaluate_split(Classifier(), unlabelled, sample)
    with pytest.raises(ExpertPoolError, match="the test input has no label"):
        evaluate_split(Classifier(), sample, unlabelled)


def test_too_large_a_test_is_refused_before_retraining(sample, monkeypatch):
    monkeypatch.setattr(experiment, "MAX_DECISIONS", 100)
    model = Classifier()
    with pytest.raises(ExpertPoolError, match="evaluate on a sample"):
        evaluate_split(model, sample, sample)
    assert model.version is None
