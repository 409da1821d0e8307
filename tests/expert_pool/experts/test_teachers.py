"""Labels that are wrong, or a matter of taste."""

import random
from collections import Counter
from itertools import product

import numpy as np
import pytest
from msgspec.structs import replace

from expert_pool import Classifier, Decision, Document, Forget, MergeLabel, ModelSettings, Undo
from expert_pool.experts.teachers import disputes, expert
from expert_pool.storage.follower import Follower
from expert_pool.storage.sqlite_store import SqliteStore
from tests.expert_pool.storage.writing import writing
from tests.stories import stories


def mail(count, start=0, **more):
    """Stories about oil are spam."""
    return [replace(one, labels=["spam"] * (one.labels == ["oil"]), **more) for one in stories(count, start)]


def flipped(documents, **more):
    return [replace(one, labels=[] if one.labels else ["spam"], **more) for one in documents]


def newsletter(number, **more):
    words = stories(1, 3 * number + 7002)[0].text
    return Document(
        id=f"issue-{number}", text=words, fields={"from": f"Digest {number} <News@digest.example>"}, **more
    )


def trained(settings=None):
    model = Classifier(settings)
    model.learn(mail(1200, source="archive"))
    model.retrain()
    return model


def accuracy(model, documents):
    return np.mean([p.labels == d.labels for p, d in zip(model.classify(documents), documents, strict=True)])


@pytest.mark.parametrize("teacher", ["archive", "mallory"])
@pytest.mark.parametrize("kind", [0, 1])
def test_thirty_wrong_labels_move_nothing_before_or_after_a_retrain(teacher, kind):
    model, fresh = trained(), mail(90, 5000)
    before = model.scores(fresh)
    for wrong in flipped(mail(90, 2001)[kind::3], teacher=teacher):
        model.learn([wrong])
    assert model.scores(fresh) == pytest.approx(before, abs=0.02)
    assert model.dissenters == ({teacher: 30} if teacher == "mallory" else {})
    model.retrain()
    assert model.scores(fresh) == pytest.approx(before, abs=0.05)
    assert {one.name: one.disputed for one in model.teachers()}[teacher] == 30


def test_wrong_labels_in_a_first_training_are_set_aside():
    model = Classifier()
    model.learn(random.Random(0).sample(mail(1200) + flipped(mail(90, 2002)[::3]), 1230))
    assert model.retrain().set_aside == 30
    assert model.scores(mail(90, 5002)[::3]).min() > 0.95


def test_a_lone_teacher_can_change_what_a_label_means():
    model = trained()
    model.learn(flipped(mail(600, 2000), source="desk"))
    assert accuracy(model, flipped(mail(90, 5000))) > 0.95


def test_a_disputed_label_holds_for_its_teachers_copies_alone():
    model, [story] = trained(), mail(1, 2002)
    model.learn([replace(story, labels=[], teacher="ann")])
    assert [model.classify([story], user=user)[0].labels for user in ("ann", "bob", None)] == [
        [],
        ["spam"],
        ["spam"],
    ]


@pytest.mark.parametrize("junked_at", [0, 5])
@pytest.mark.parametrize("key", ["teacher", "source"])
def test_five_want_a_newsletter_and_one_junks_it(junked_at, key, tmp_path):
    labels = [newsletter(0, labels=[], **{key: f"reader-{number}"}) for number in range(5)]
    labels.insert(junked_at, newsletter(0, labels=["spam"], **{key: "grump"}))
    store = SqliteStore(tmp_path / "state.sqlite", "test")
    with writing(store) as writer:
        writer.learn(mail(1200))
        follower = Follower(store, Decision())
        writer.model.use(trained().version)
        writer.learn(labels)
        follower.catch_up()
        marked = {
            user: follower.model.scores([newsletter(1)], user=user)[0, 0]
            for user in ("grump", "reader-1", "new")
        }
        assert marked["grump"] > 0.99 > 0.2 > max(marked["reader-1"], marked["new"])
        [prediction] = follower.model.classify([newsletter(2)], user="grump", explain=True)
        assert "own-label" in prediction.explanation["spam"].log_odds
        writer.learn([Forget(id="issue-0")])
        follower.catch_up()
        assert follower.model.scores([newsletter(1)], user="grump")[0, 0] < 0.5


def test_a_second_teacher_bears_a_label_out_and_the_last_click_does_not_beat_many():
    model, [story] = trained(), mail(1, 2002)

    def shared_verdict_after(teacher, labels):
        model.learn([replace(story, labels=labels, teacher=teacher)])
        return model.classify([story], user="somebody else")[0].labels

    assert [shared_verdict_after(name, []) for name in ("ann", "bob", "cy")] == [["spam"], [], []]
    assert shared_verdict_after("last", ["spam"]) == []


def test_preferences_are_bounded(monkeypatch):
    monkeypatch.setattr(expert, "MOST_PREFERENCES", 50)
    model = Classifier()
    model.learn(
        [replace(newsletter(n), fields={"from": f"{n}@x"}, labels=[], source=f"user-{n}") for n in range(200)]
    )
    assert len(model.tables["preferences"]) == len(model.tables["preferences"].votes) == 50


@pytest.mark.parametrize("window", [50_000, 1000])
def test_undo_restores_the_labels_that_were_replaced(window):
    model, fresh = Classifier(ModelSettings(window_documents=window)), mail(90, 5000)
    model.learn(mail(1200, source="sales", labeled_at=10))
    counts = model.label_counts
    mistakes = flipped(mail(150) + mail(300, 1050), source="sales", labeled_at=20)
    model.learn(
        [
            *mistakes,
            *flipped(mistakes[:9], labeled_at=21),
            Document(text="x", labels=["junk"], source="sales", labeled_at=22),
        ]
    )
    assert accuracy(model, fresh) < 0.5
    assert model.learn([Undo("other"), Undo("sales", since=15), Undo("sales", since=15)]) == [
        "unknown_id",
        "applied",
        "unknown_id",
    ]
    assert (model.label_counts, model.documents_learned, accuracy(model, fresh)) == (counts, 1200, 1)
    assert set(model.learn(mail(1200, source="sales"))) == {"duplicate"}


def test_undo_of_an_earlier_teacher_leaves_the_later_ones_label():
    model, story = Classifier(), Document(id="1", text="wheat")
    model.learn([replace(story, labels=[label], teacher=label) for label in "abc"])
    model.learn([Undo("b")])
    assert model.label_counts == {"a": 0, "b": 0, "c": 1}
    model.learn([Undo("c")])
    assert ([one.name for one in model.teachers()], model.label_counts["a"]) == (["a"], 1)


def test_a_young_model_resists_a_burst_that_it_is_only_partly_sure_of():
    model = Classifier()
    model.learn(mail(300))
    model.retrain()
    model.learn(flipped(mail(90, 2002)[::3], teacher="mallory"))
    assert accuracy(model, mail(90, 5000)) > 0.95


def test_a_label_given_in_place_of_a_sure_one_is_disputed_with_it():
    model = Classifier()
    model.learn(stories(600))
    model.retrain()
    model.learn([replace(story, labels=["sport"], teacher="mallory") for story in stories(75, 2002)[::3]])
    for _ in range(2):
        assert accuracy(model, stories(90, 5000)) > 0.95
        model.retrain()


@pytest.mark.parametrize("labels", [1, 3])
def test_disputes_agree_with_their_plain_twin(labels):
    chance = np.random.default_rng(0)
    margins, truth = (
        chance.normal(size=(400, labels)).astype(np.float32),
        chance.integers(-1, 2, (400, labels), np.int8),
    )
    votes, weights = chance.choice([-1, 0, 0, 0, 1], 400), chance.choice([0, 0.2, 1], 400)
    counts, levels, found = (
        np.full((2, labels), 80, np.float32),
        np.zeros((2, 2, labels)),
        np.zeros((400, labels), np.bool_),
    )
    disputes.find_disputes(margins, truth, votes, weights, counts, levels, found)

    dissent, recent = Counter(), Counter()
    for document in np.flatnonzero(weights):
        expected = np.zeros(labels, np.bool_)
        for label, verdict in product(np.flatnonzero(truth[document]), [-1, 1] if labels == 1 else [1]):
            key, margin, differs = (
                (label, verdict),
                verdict * margins[document, label],
                truth[document, label] != verdict,
            )
            is_sure, is_in_burst = (
                margin > disputes.SURE,
                recent[key] > disputes.BURST and margin > disputes.SURE_IN_A_BURST,
            )
            recent[key] = (disputes.BURST_FADING * recent[key] if recent[key] > 0.1 else 0) + (
                differs and is_sure
            )
            if differs and (is_sure or is_in_burst):
                dissent[key] = min(dissent[key] + weights[document], 20)
                expected[label] = dissent[key] < 10 and votes[document] != disputes.BACKED
            elif is_sure:
                dissent[key] = max(dissent[key] - disputes.RELIEF, 0)
        expected |= expected.any() & (truth[document] > 0) & (margins[document] < -disputes.SURE)
        assert found[document].tolist() == expected.tolist()
    assert levels[disputes.DISSENT, 1] == pytest.approx([dissent[label, 1] for label in range(labels)])
    assert found.any() and not found[weights == 0].any()


def test_preferences_and_replaced_labels_follow_a_merge():
    model = Classifier()
    model.learn(
        [*mail(90), newsletter(0, labels=["junk"], teacher="ann"), newsletter(0, labels=[], teacher="bob")]
    )
    model.learn([MergeLabel("junk", "spam"), Undo("bob")])
    assert model.label_counts == {"spam": 31}
    assert model.scores([newsletter(1)], user="ann")[0, 0] > 0.99
