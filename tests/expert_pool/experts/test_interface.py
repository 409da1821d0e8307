"""A new expert needs one class and one line of registration. Each toy knows what no built-in expert can."""

import numpy as np
import pytest
from msgspec import Struct
from msgspec.structs import replace

from expert_pool import Classifier, Decision, Document
from expert_pool.examples.truth import YES
from expert_pool.experts import registry
from expert_pool.experts.interface import BatchExpert, OnlineExpert, Signal
from expert_pool.features.featurizer import Featurizer
from expert_pool.storage.follower import Follower
from expert_pool.storage.sqlite_store import SqliteStore
from expert_pool.storage.versions import publish
from expert_pool.training import train
from tests.expert_pool.storage.writing import writing


def parities(features):
    """1 for a document with an odd number of distinct phrases, and otherwise -1."""
    return np.diff(features.starts) // 2 % 2 * 2 - 1


class Leanings(Struct):
    by_label: np.ndarray


class FittedParity(BatchExpert):
    name, signals, state_type = "parity", (Signal("parity", spread=3),), Leanings

    @staticmethod
    def fit(training, folds):
        odd = parities(Featurizer(training.settings).batch(training.examples))
        for fold in folds:
            yield Leanings(np.hstack([odd @ truth / fold.use.sum() for _, truth in training.truth(fold)]))

    def score(self, features, out):
        out[0] = np.outer(parities(features), self.state.by_label[self.places])


class OnlineParity(OnlineExpert):
    name, signals, state_type = "parity", (Signal("parity", spread=3),), dict[int, int]

    def __init__(self, settings, earlier):
        self.clear()

    def clear(self):
        self.votes = {}

    def score(self, features, out):
        out[0] = np.outer(parities(features), self.leanings())

    def learn(self, lessons, out):
        for document, odd in enumerate(parities(lessons.features).tolist()):
            out[0, document] = odd * self.leanings()
            for number in self.labels.numbers[lessons.truth[document] == YES].tolist():
                self.votes[number] = self.votes.get(number, 0) + odd

    def leanings(self):
        return np.sign([self.votes.get(number, 0) for number in self.labels.numbers.tolist()])

    def state(self):
        return self.votes

    def restore(self, state):
        self.votes = state


def counted(start, count):
    """No word is used twice, and the label says whether their number is even."""
    return [
        Document(
            text=" ".join(f"w{number}x{word}" for word in range(2 + number % 4)),
            labels=["odd" if number % 2 else "even"],
        )
        for number in range(start, start + count)
    ]


def accuracy(model):
    fresh = counted(5000, 40)
    return np.mean([p.labels == d.labels for p, d in zip(model.classify(fresh), fresh, strict=True)])


@pytest.mark.parametrize("toy", [FittedParity, OnlineParity])
def test_a_new_expert_is_trained_combined_explained_stored_and_followed(toy, tmp_path, request):
    before = Classifier()
    before.learn(counted(0, 200))
    before.retrain()
    before.save(tmp_path / "before")
    assert accuracy(before) < 0.7

    registry.EXPERTS.append(toy)
    request.addfinalizer(registry.EXPERTS.pop)

    store = SqliteStore(tmp_path / "state.sqlite", "test")
    with writing(store) as writer:
        writer.learn(counted(0, 10))
        follower = Follower(store, Decision())
        writer.learn(counted(10, 190))
        publish(store, train(writer.model), writer.model.revision)
    follower.catch_up()
    assert (accuracy(follower.model), follower.reloads) == (1, 0)
    [prediction] = follower.model.classify(counted(9001, 1), explain=True)
    parts = prediction.explanation["odd"].log_odds
    assert max(parts, key=parts.get) == "parity"
    assert follower.model.classify(counted(9001, 1), learner="parity")[0].labels == ["odd"]

    # A model from before it existed works as it did, and takes it up.
    older, probes = Classifier.load(tmp_path / "before"), counted(5000, 9)
    assert older.classify(probes) == before.classify(probes)
    older.learn([replace(document, id="new" + document.text) for document in counted(200, 20)])
    older.retrain()
    older.save(tmp_path / "after")
    assert accuracy(Classifier.load(tmp_path / "after")) == 1
