import random

import numpy as np
import pytest
from msgspec.structs import replace

from expert_pool import Classifier, DeclareLabel, Document, ModelSettings, RetireLabel
from expert_pool.errors import InvalidRecordError
from expert_pool.examples.sample import MOST_SAMPLED, Sample
from expert_pool.experts.meaning.table import Table
from expert_pool.features.featurizer import Featurizer
from tests.stories import stories

HEADLINES = {
    "weather": "Heavy snow and storms expected tonight",
    "football": "Striker scores two goals as the league leaders win",
    "medicine": "Doctors test a new cancer drug on patients",
    "aviation": "Airline grounds its planes after pilots walk out",
}
PROBES = [Document(text=text) for text in HEADLINES.values()]


def named(settings=None):
    model = Classifier(settings)
    model.learn(map(DeclareLabel, HEADLINES))
    model.retrain()
    return model


def given(model, documents=PROBES):
    return [prediction.labels for prediction in model.classify(documents)]


def invented(count, first=0):
    """Four topics in a script that the table lacks. Each has 150 words, and the first is its name."""
    words = [f"ქ{chr(0x10D0 + number % 30)}{chr(0x10D0 + number // 30)}" for number in range(600)]
    return [
        Document(
            text=" ".join(random.Random(number).sample(words[number % 4 :: 4], 12)),
            labels=[words[number % 4]],
        )
        for number in range(first, first + count)
    ]


def accuracy(model, documents):
    best = model.scores(documents).argmax(1)
    return np.mean([[model.labels[at]] == one.labels for at, one in zip(best, documents, strict=True)])


def test_labels_work_from_their_names_before_any_example(tmp_path):
    model = named()
    assert given(model) == [[label] for label in HEADLINES]
    [prediction] = model.classify(PROBES[:1], explain=True)
    why = prediction.explanation["weather"]
    assert prediction.warming_up
    assert list(why.log_odds) == ["meaning"]
    assert {word.text for word in why.related_words[:2]} == {"snow", "storms"}
    model.save(tmp_path / "model")
    assert Classifier.load(tmp_path / "model").classify(PROBES) == model.classify(PROBES)


def test_a_label_added_to_a_grown_model_works_from_its_name():
    model = Classifier()
    model.learn([*stories(300), DeclareLabel("medicine")])
    model.retrain()
    assert given(model, [PROBES[2], *stories(3, 900)]) == [["medicine"], ["grain"], ["oil"], ["sport"]]


def test_examples_overrule_a_name_before_the_next_retrain():
    model = named()
    model.learn(replace(one, labels=[list(HEADLINES)[at % 3]]) for at, one in enumerate(stories(90)))
    assert given(model, stories(3, 900)) == [["weather"], ["football"], ["medicine"]]


def test_what_is_learned_after_names_alone_does_not_depend_on_batches():
    version, states = named().version, []
    records = [
        replace(one, labels=[list(HEADLINES)[at % 3], f"t{at // 50}"]) for at, one in enumerate(stories(200))
    ]
    records[100:100] = [RetireLabel("weather")]
    for size in (1, 7, 300):
        model = named()
        model.use(version)
        for at in range(0, len(records), size):
            model.learn(records[at : at + size])
        states.append(model.state())
    assert model.ensemble.shrinkage.any()
    assert states[0] == states[1] == states[2]


@pytest.mark.parametrize("settings", [ModelSettings(encoder="none"), ModelSettings.of_preset("paper")])
def test_meaning_can_be_left_out(settings):
    model = named(settings)
    model.observe(stories(300))
    assert model.retrain().background == 0
    assert "meaning" not in model.version.experts
    assert given(model) == [[]] * 4


def test_unlabelled_documents_teach_an_unknown_language_and_are_not_saved(tmp_path):
    examples, test, background = invented(4), invented(200, 5000), invented(2000, 100)
    model = Classifier()
    model.learn(examples)
    model.retrain()
    assert model.version.asleep == ["meaning"]
    assert accuracy(model, test) < 0.75

    model.observe(background)
    assert model.retrain().background == 2000
    assert accuracy(model, test) > 0.85
    assert background[0].text.split()[0].encode() not in model.version.to_bytes()
    model.save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    assert loaded.retrain().background == 2000
    assert accuracy(loaded, test) > 0.85


@pytest.mark.parametrize("background", [stories(3), [Document(text="the same")] * 400, [Document(text="?")]])
def test_a_background_with_nothing_to_learn_does_no_harm(background):
    model = named()
    model.observe(background)
    model.retrain()
    assert [model.labels[at] for at in model.scores(PROBES).argmax(1)] == list(HEADLINES)
    assert np.isfinite(model.scores([Document(text="?"), Document(fields={"from": "x"})])).all()


def test_meaning_sleeps_where_it_adds_nothing():
    young, grown, one_label = Classifier(), Classifier(), Classifier()
    young.learn(stories(60))
    grown.learn(stories(2100))
    one_label.learn(replace(one, labels=["spam"] * (one.labels == ["oil"])) for one in stories(60))
    for model in (young, grown, one_label):
        model.retrain()
    assert [model.version.asleep for model in (young, grown, one_label)] == [[], ["meaning"], ["meaning"]]
    assert "meaning" not in grown.classify(stories(1), explain=True)[0].explanation["grain"].log_odds


def test_five_examples_a_label_is_still_warming_up():
    model = Classifier()
    model.learn(stories(15))
    assert "fewer than 10 examples" in model.warming_up
    model.learn(stories(15, 15))
    assert model.warming_up is None


def test_the_table_ignores_case_and_numbers_and_splits_unknown_words():
    texts = ["Iraq harvest", "IRAQ 1987 Harvest", "harvest", "harvestish", "referee"]
    vectors = Table().encode(Featurizer(ModelSettings()).batch([Document(text=text) for text in texts]))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    assert (vectors[0] == vectors[1]).all()
    assert vectors[2] @ vectors[3] > 0.6 > 0.2 > vectors[2] @ vectors[4]


def test_the_sample_is_bounded_and_even():
    sample = Sample()
    sample.add(Document(text=str(number)) for number in range(3 * MOST_SAMPLED))
    thirds = np.bincount([int(document.text) // MOST_SAMPLED for document in sample.documents])
    assert thirds.sum() == MOST_SAMPLED
    assert thirds == pytest.approx(MOST_SAMPLED / 3, rel=0.05)
    with pytest.raises(InvalidRecordError, match="expected a Document"):
        sample.add(["text"])


def test_labels_without_examples_count_in_the_held_out_verdicts():
    model = Classifier()
    model.learn([*map(DeclareLabel, HEADLINES), *stories(40)])
    model.learn(Document(text=text, labels=[label]) for label, text in HEADLINES.items())
    model.retrain()
    calibration = model.version.calibration
    assert {0, 1, 2, 3} & set(calibration.labels[calibration.right])
