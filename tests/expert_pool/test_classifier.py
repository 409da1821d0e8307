import doctest
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

import expert_pool.classifier
from expert_pool import Classifier, Decision, DeclareLabel, Document, Forget, ModelSettings
from expert_pool.ensemble.version import ModelVersion
from expert_pool.errors import ExpertPoolError
from expert_pool.settings import LEARNERS
from expert_pool.training import train
from tests.stories import TOPICS, at_random, stories

FRESH = stories(90, 3000)


def trained(count=300, **options):
    model = Classifier(**options)
    model.learn(stories(count))
    model.retrain()
    return model


def accuracy(model, documents=FRESH, **options):
    return np.mean(
        [p.labels == d.labels for p, d in zip(model.classify(documents, **options), documents, strict=True)]
    )


def swapped(documents):
    return [
        replace(d, labels=[{"grain": "oil", "oil": "grain"}.get(d.labels[0], "sport")]) for d in documents
    ]


@pytest.fixture(scope="module")
def model():
    """Not to be changed."""
    return trained()


def test_the_example_in_the_manual(capsys):
    page = (Path(__file__).parents[2] / "docs" / "library.md").read_text()
    exec(page.split("```python")[1].split("```")[0], {})
    assert "wheat" in capsys.readouterr().out


def test_the_example_of_personal_verdicts():
    page, names = (Path(__file__).parents[2] / "docs" / "imperfect-labels.md").read_text(), {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["model"].classify([names["later"]])[0].labels == []


def test_the_worked_example():
    model = Classifier()
    model.learn([Document(text="wheat exports", labels=["grain"])])
    [prediction] = model.classify([Document(text="wheat prices")], explain=True)
    parts = {"sleeping-experts": -0.70 - 0.44, "linear": -0.77, "baseline": 0.6}
    assert prediction.explanation["grain"].log_odds == pytest.approx(parts, abs=0.005)


def test_the_example_in_the_docstring():
    assert doctest.testmod(expert_pool.classifier) == (0, 4)


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_learns_and_its_scores_and_thresholds_give_its_labels(model, learner):
    assert accuracy(model, learner=learner) > 0.85
    scores, predictions = (
        model.scores(FRESH, learner),
        model.classify(FRESH, learner=learner, all_scores=True),
    )
    for row, prediction in zip(scores, predictions, strict=True):
        assert prediction.scores == pytest.approx(dict(zip(model.labels, row, strict=True)), abs=1e-5)
        assert set(prediction.labels) == set(np.array(model.labels)[row > model.thresholds(learner)])


def test_a_prediction_does_not_depend_on_its_batch_and_hands_meta_through(model):
    documents = [replace(document, meta={"n": document.id}, source="wire") for document in stories(300, 3000)]
    together = model.classify(iter(documents))
    assert together == [model.classify([document])[0] for document in documents]
    assert [(p.id, p.source, p.meta, p.model_version) for p in together] == [
        (d.id, "wire", d.meta, 1) for d in documents
    ]
    assert model.classify([]) == []


@pytest.mark.parametrize("retrain", [False, True])
@pytest.mark.parametrize(
    ("documents", "lack"),
    [
        ([], "no labelled documents"),
        (stories(1), "without the label 'grain'"),
        (stories(90)[::3], "without the label 'grain'"),
        ([Document(text=f"note {n}", labels=[]) for n in range(20)], "no examples with a label"),
        ([Document(text="...", labels=["grain"]), Document(text="!", labels=[])], "only 2"),
        (stories(4), "only 4"),
    ],
)
def test_a_young_model_gives_sane_answers_and_says_what_it_lacks(documents, lack, retrain):
    young = Classifier()
    young.learn(documents)
    if retrain:
        young.retrain()
    for learner in LEARNERS:
        [prediction] = young.classify([Document(text="unrelated words")], learner=learner, explain=True)
        assert lack in prediction.warming_up
        assert prediction.labels == []
        assert all(0 <= score < 0.5 for score in prediction.scores.values())


def test_a_grown_model_is_not_warming_up_and_is_unsure_only_of_close_calls(model, tmp_path):
    assert {(p.warming_up, p.unsure) for p in model.classify(FRESH)} == {(None, False)}
    score = model.classify(FRESH[:1])[0].scores["grain"]
    model.save(tmp_path / "model")
    doubtful = Classifier.load(tmp_path / "model", Decision(loss_ratio=1 / score - 1))
    assert doubtful.classify(FRESH[:1])[0].unsure


def test_decisions():
    model, vague = trained(), [Document(text="nothing known")]
    assert model.classify(vague)[0].labels == []
    model.decision = Decision(exclusive=True)
    assert [(len(p.labels), p.unsure) for p in model.classify(vague)] == [(1, True)]
    assert len(model.classify([Document(text=" ".join(TOPICS.values()))])[0].labels) == 1
    model.decision = Decision(loss_ratio=3, label_loss_ratios={"oil": 0.25})
    assert model.thresholds() == pytest.approx([0.25, 0.8, 0.25])


@pytest.mark.parametrize(
    "decision", [Decision(target_precision=0.85), Decision(label_target_precisions={"oil": 0.85})]
)
def test_a_target_precision_is_met_on_new_documents(decision):
    def noisy(start):  # Half are plain. Half name every topic, and can be right only by chance.
        vague = [replace(d, text="wheat crude goal") for d in at_random(stories(900, start + 900))]
        return [document for pair in zip(stories(900, start), vague, strict=True) for document in pair]

    model, documents = Classifier(), noisy(5000)
    model.learn(noisy(0))
    model.retrain()
    precisions = []
    for model.decision in (Decision(loss_ratio=3), decision):
        given = [d for p, d in zip(model.classify(documents), documents, strict=True) if "oil" in p.labels]
        precisions.append(np.mean([d.labels == ["oil"] for d in given]))
    assert precisions[0] < 0.8 < precisions[1]


def test_an_explanation_adds_up_and_quotes_the_document(model):
    document = Document(text="The WHEAT harvest, barley and a tanker")
    [prediction] = model.classify([document], explain=True)
    why, score = prediction.explanation["grain"], prediction.scores["grain"]
    assert sum(why.log_odds.values()) == pytest.approx(math.log(score / (1 - score)), abs=1e-3)
    assert (
        {e.text for e in why.phrases_for[:3]}
        == {e.text for e in why.prototype_terms[:3]}
        == {"wheat", "harvest", "barley"}
    )
    assert why.phrases_against[0].text == "tanker"
    assert why.rules[0].text in {f"{word} ∈ document" for word in ("wheat", "harvest", "barley")}
    assert model.classify([document]) == [replace(prediction, explanation=None)]


def test_an_explanation_shows_the_gap_in_a_phrase():
    model = Classifier(ModelSettings(phrase_words=3))
    for n in range(12):
        model.learn(
            [
                Document(text=f"killed w{n} ira", labels=["ireland"]),
                Document(text=f"ira v{n} killed", labels=[]),
            ]
        )
    [prediction] = model.classify([Document(text="driver killed by IRA")], explain=True)
    assert prediction.explanation["ireland"].phrases_for[0].text == "killed ? ira"


def test_top_phrases(model):
    assert {evidence.text for evidence in model.top_phrases("oil", 4)} <= set(TOPICS["oil"].split())
    with pytest.raises(ExpertPoolError, match="no label 'gas'"):
        model.top_phrases("gas")


@pytest.mark.parametrize("learned_before", [False, True])
@pytest.mark.parametrize("labels", [[], ["oil"], ["grain", "sport"]])
def test_a_correction_holds_for_an_edited_copy_and_spares_other_documents(labels, learned_before):
    model = trained()
    original = Document(
        id="long", text=" ".join(story.text for story in stories(12, 600)[::3]), labels=["grain"]
    )
    copy = Document(id="copy", text="Update: " + original.text.replace(" said", " says", 1).rsplit(" ", 1)[0])
    model.learn([original] * learned_before)
    assert model.classify([copy])[0].labels == ["grain"]
    model.learn([replace(original, labels=labels)])
    for _ in range(2):
        assert sorted(model.classify([copy])[0].labels) == labels
        assert accuracy(model) > 0.95
        model.retrain()
    model.learn([Forget(id="long")])
    assert not model.tables["corrections"].get(original.identity())


def test_a_later_copy_that_says_otherwise_ends_a_correction_even_in_bulk():
    model, [story] = trained(), stories(1, 600)
    model.learn([replace(story, labels=["oil"])])
    assert model.classify([story])[0].labels == ["oil"]
    model.learn([replace(story, id="again"), *stories(300, 1000)])
    assert model.classify([story])[0].labels == ["grain"]


def test_a_prediction_has_its_documents_version(model):
    assert [p.version for p in model.classify([replace(FRESH[0], version=v) for v in (7, "b", None)])] == [
        7,
        "b",
        None,
    ]


@pytest.mark.parametrize("words", [60, 110, 400])
def test_a_shared_footer_does_not_make_documents_copies(words):
    def with_footer(documents):
        footer = " ".join(f"legal{number}" for number in range(words))
        return [replace(document, text=f"{document.text} {footer}") for document in documents]

    model = Classifier()
    for document in with_footer(stories(90)):
        model.learn([document])
    model.retrain()
    model.learn([Document(id="story-0", labels=["weather"])])
    assert accuracy(model, with_footer(FRESH)) > 0.9
    assert model.classify(with_footer(stories(1)))[0].labels == ["weather"]


@pytest.mark.parametrize("labels", [["grain"], list(TOPICS)])
def test_a_new_label_does_not_move_the_scores_of_the_others(labels):
    model = Classifier()
    model.learn(
        [
            replace(story, labels=[label for label in story.labels if label in labels])
            for story in stories(300)
        ]
    )
    model.retrain()
    before = model.scores(FRESH).tolist()
    model.learn([DeclareLabel("new")])
    assert model.scores(FRESH)[:, :-1] == pytest.approx(np.array(before), abs=1e-6)


def test_a_new_label_is_predicted_without_a_retrain_and_does_not_flood():
    def volcano(number):
        words = ["lava", "ash", "crater", "eruption", "magma"]
        filler = [
            word
            for word in stories(1, number)[0].text.split()
            if word not in " ".join(TOPICS.values()).split()
        ]
        return Document(
            text=" ".join(filler + words[: number % 5] + words[number % 5 + 1 :]), labels=["volcano"]
        )

    model = trained()
    model.learn(map(volcano, range(400, 404)))
    assert accuracy(model, [volcano(number) for number in range(500, 520)]) == 1
    assert accuracy(model) == 1


def test_after_two_labels_swap_the_model_recovers(tmp_path):
    model = trained()
    for document in swapped(stories(150, 300)):
        model.learn([document])
    assert accuracy(model, swapped(FRESH)) > 0.95
    assert model.ensemble.shrinkage.round().tolist() == [1, 1, 0]

    model.save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    assert loaded.classify(FRESH) == model.classify(FRESH)


def test_input_grouped_by_label_is_learned_as_well_as_mixed():
    grouped = Classifier()
    grouped.learn(sorted(stories(600), key=lambda document: document.labels))
    assert accuracy(grouped) > 0.95


def test_quality_counts_new_documents_and_corrections_apart():
    model = trained()
    model.take_quality()
    model.learn([*stories(3, 900), *swapped(stories(1))])
    new, corrected = model.take_quality()[:, LEARNERS.index("combined")].tolist()
    assert (new, corrected) == ([[1, 0, 0]] * 3, [[0, 1, 0], [0, 0, 1], [0, 0, 0]])
    assert not model.take_quality().any()


def test_retraining_is_seeded_and_a_version_survives_its_bytes(model):
    again = trained()
    again.use(ModelVersion.from_bytes(again.version.to_bytes()))
    assert again.classify(FRESH, explain=True) == model.classify(FRESH, explain=True)
    assert again.rules() == model.rules()
    with pytest.raises(ExpertPoolError, match="cannot be read"):
        ModelVersion.from_bytes(model.version.to_bytes()[:-9])


def test_a_clearly_worse_version_is_held_back_unless_the_live_one_holds_forgotten_text():
    model = trained(900)
    model.configure(ModelSettings(window_documents=1000))
    # The old stories get wrong labels, unseen by the live version, and the new ones it still gets right.
    for example in model.tables["window"].entries.values():
        example.yes = ((example.yes[0] + 1) % 3,)
    model.tables["window"].apply(dict(model.tables["window"].items()))
    model.learn(stories(300, 900))
    info = model.retrain()
    assert info.comparison.clearly_worse
    assert info.comparison.live_f1 > info.comparison.f1 + 0.05
    assert model.version.info.number == 1

    model.learn([Forget(id="story-1000")])
    assert not model.retrain().comparison.clearly_worse
    assert model.version.info.number == 2


def test_settings_that_shape_the_pool_cannot_change_once_it_has_learned():
    model = Classifier()
    model.configure(ModelSettings(phrase_words=3))
    model.learn(stories(3))
    with pytest.raises(ExpertPoolError, match="learned with phrase_words 3"):
        model.configure(ModelSettings())


def test_importing_the_package_does_not_load_numba():
    subprocess.run(
        [sys.executable, "-c", "import sys, expert_pool; assert 'numba' not in sys.modules"], check=True
    )


def test_a_follower_that_saw_each_version_agrees_with_a_fresh_copy():
    model = trained()
    for document in swapped(stories(150, 300)):
        model.learn([document])
    first, second = train(model), train(model)
    follower, fresh = Classifier(), Classifier()
    for copy in (follower, fresh):
        copy.restore_state(model.state())
    follower.use(first)
    follower.use(second)
    fresh.use(second)
    assert follower.scores(FRESH).tolist() == fresh.scores(FRESH).tolist()
