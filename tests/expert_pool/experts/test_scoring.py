"""The kernels that put rules, prototypes and corrections to work, each beside its plain twin."""

import numpy as np
import pytest

from expert_pool import Classifier, Document, ModelSettings
from expert_pool.experts.corrections import minhash
from expert_pool.experts.rocchio import scoring
from expert_pool.features.featurizer import Featurizer
from expert_pool.features.phrases import TAGGED
from tests.stories import at_random, stories

DOCUMENTS = [*stories(60, 1000), Document(text="grain grains oil oil oil")]


@pytest.fixture(scope="module")
def model():
    model = Classifier(ModelSettings(negative_tests=True))
    model.learn(stories(300) + at_random(stories(40, 300)) + [Document(text="grain oil", labels=[])])
    model.retrain()
    return model


def scored(model, name):
    expert = next(expert for expert in model.ensemble.experts if expert.name == name)
    features = Featurizer(model.settings).batch(DOCUMENTS)
    expert.score(features, out := np.empty((len(expert.signals), len(DOCUMENTS), 3), np.float32))
    return expert, features, out


def test_rules(model):
    def confidence(rules, words):
        holding = (rule for rule in rules if all((test.word in words) == test.present for test in rule.tests))
        return max((rule.confidence for rule in holding), default=0)

    expected = [[confidence(rules, d.text.split()) for rules in model.rules().values()] for d in DOCUMENTS]
    assert scored(model, "ripper")[2][0] == pytest.approx(np.array(expected))
    assert 0 < np.mean(np.array(expected) > 0) < 1


def test_prototypes(model):
    expert, features, found = scored(model, "rocchio")
    state = expert.state
    rows = np.split(state.cells.view(scoring.CELL), state.lengths.astype(int).cumsum())
    terms = dict(zip(state.keys.tolist(), zip(state.idf, rows, strict=False), strict=True))
    for document in range(len(DOCUMENTS)):
        phrases, totals, squares = features.phrases[features.places_of(document)], np.zeros((3, 3)), 0
        for key, count, pattern in phrases[["key", "count", "pattern"]].tolist():
            idf, cells = terms.get(key, (0 if pattern else state.unknown_idf, []))
            squares += (value := (1 + np.log(count)) * idf) ** 2
            for label, *weights in map(tuple, cells):
                totals[:, label] += value * np.array(weights)
        plain, refined = totals[:2] / squares**0.5
        expected = np.array([plain, refined + state.biases, totals[2].clip(max=1)])
        assert found[:, document] == pytest.approx(expected, abs=1e-3)
        pulls = scoring.pulls(expert._index, phrases, 1, 2.0, 3.0)
        assert pulls.sum() == pytest.approx(2 * plain[1] + 3 * refined[1], abs=1e-3)
    assert found[2, -1] == pytest.approx([1, 1, 0], abs=1e-3)


@pytest.mark.parametrize("length", [6, 80])
def test_copies(length):
    def sketch_of(phrases):
        keys = sorted(phrases["key"][phrases["roles"] & TAGGED == 0].tolist(), key=lambda key: -(key % 2**62))
        least = {(key >> 16) % 64: max(key >> 8 & 255, 1) for key in keys}
        return [least.get(place, 0) for place in range(64)]

    words = [f"w{number}" for number in range(length)]
    texts = [" ".join(words[:kept] + ["x"] * (length - kept)) for kept in range(length, -1, -1)] + ["..."]
    features = Featurizer(ModelSettings()).batch(
        [Document(text=text, fields={"list": text}) for text in texts]
    )
    sketches = np.array(
        [sketch_of(features.phrases[features.places_of(at)]) for at in range(len(texts))], np.uint8
    )
    known, sequences = sketches[[0, 0, 0, 3]], np.array([1, 9, 2, 3])
    beside, readers = np.array([(one, 0) for one in sequences], minhash.KNOWN), np.zeros(len(texts), np.int64)
    stops, sketch, pool, copies = (
        np.ones(len(texts), np.bool_),
        np.empty(64, np.uint8),
        Classifier().pool.table.slots,
        0,
    )
    for document, ours in enumerate(sketches):
        similarities = ((known == ours) & (ours > 0)).sum(1) / (known | ours > 0).sum(1)
        best = max(range(4), key=lambda original: (similarities[original], sequences[original]))
        found = minhash.next_copy(
            features.starts,
            features.phrases,
            document,
            stops,
            readers,
            known.T.copy(),
            beside,
            pool,
            0,
            sketch,
        )
        assert sketch.tolist() == ours.tolist()
        is_copy = similarities[best] > minhash.CLOSE
        assert found == (document, best, similarities[best]) if is_copy else found[1] == -1
        copies += is_copy
    assert 1 < copies < length
