from datetime import datetime

import numpy as np
import pytest

from expert_pool import (
    Classifier,
    DeclareLabel,
    Document,
    Forget,
    ModelSettings,
    Rebuild,
    RenameLabel,
    RetireLabel,
)
from expert_pool.errors import InvalidRecordError
from expert_pool.records import is_older
from tests.stories import stories


def story(labels=None, **more):
    return Document(**{"id": "1", "text": "wheat harvest", "labels": labels, **more})


def outcomes(model, *records):
    return [outcome.value for outcome in model.learn(records)]


def test_the_same_document_is_learned_once_with_or_without_an_id():
    model = Classifier()
    assert outcomes(model, story(["a", "b"]), story(["a"], id=None)) == ["learned"] * 2
    digest = model.pool.digest()
    assert outcomes(model, story(["b", "a", "a"]), story(["a"], id=None)) == ["duplicate"] * 2
    assert (model.pool.digest(), model.documents_learned) == (digest, 2)
    assert outcomes(model, story(["a", "b"], source="other")) == ["learned"]
    assert model.outcomes == {"learned": 3, "duplicate": 2}


def test_labels_can_go_from_a_to_b_and_back():
    model = Classifier()
    for label, outcome in [("a", "learned"), ("b", "corrected"), ("a", "corrected")]:
        assert outcomes(model, story([label])) == [outcome]
        assert model.classify([story(id="copy")])[0].labels == [label]
    assert (model.label_counts, model.documents_learned, len(model.tables["window"])) == (
        {"a": 1, "b": 0},
        1,
        1,
    )


def test_an_older_version_never_replaces_a_newer():
    model = Classifier()
    first, second = story(["a"], version=9), story(["b"], version="10", text="corn")
    assert outcomes(model, first, second, first) == ["learned", "corrected", "stale"]
    assert outcomes(model, story(["b"], version=12, text="corn"), story(["a"], version=11)) == [
        "duplicate",
        "stale",
    ]
    assert outcomes(model, story(["c"], text=""), first) == ["corrected", "stale"]


@pytest.mark.parametrize(
    ("older", "newer"), [(9, 10), ("1.9", "1.10"), ("2026-12-31", "2027-01-01"), ("007", 8), (0, 1)]
)
def test_versions_are_in_natural_order(older, newer):
    assert is_older(older, newer)
    assert not any(
        [is_older(newer, older), is_older(older, older), is_older(None, newer), is_older(older, None)]
    )


def test_one_tag_can_change_by_id_alone():
    model = Classifier()
    edits = [Document(id="1", add_labels=["c"]), Document(id="1", remove_labels=["a", "never-seen"])]
    assert outcomes(model, *edits) == ["unknown_id"] * 2
    assert outcomes(model, story(["a", "b"]), *edits, edits[0]) == [
        "learned",
        "corrected",
        "corrected",
        "duplicate",
    ]
    assert model.label_counts == {"a": 0, "b": 1, "c": 1}


def test_adding_a_tag_to_a_new_document_says_nothing_of_other_labels():
    model = Classifier()
    model.learn(stories(90))
    [grain] = stories(1, 300, labeled=False)
    before = model.scores([grain], "sleeping-experts")[0].tolist()
    model.learn([Document(id="x", text=grain.text, add_labels=["export"])])
    assert model.scores([grain], "sleeping-experts")[0, :3].tolist() == before
    assert sorted(model.classify([grain])[0].labels) == ["export", "grain"]
    model.learn([Document(id="x", remove_labels=["grain"])])
    assert model.classify([grain])[0].labels == ["export"]


@pytest.mark.parametrize(
    ("forget", "left"),
    [
        (Forget(id="1"), ["2"]),
        (Forget(id="1", source="desk"), ["1", "2"]),
        (Forget(source="wire"), ["1"]),
        (Forget(since=20, until=30), ["1", "2"]),
        (Forget(source="wire", until=25), ["1", "2"]),
    ],
)
def test_forget_drops_what_matches_every_condition(forget, left):
    model = Classifier()
    kept = [("1", "desk", 10), ("1", "wire", 20), ("2", "wire", 30)]
    documents = [story(["a"], id=name, source=source, labeled_at=time) for name, source, time in kept]
    model.learn(documents)
    assert outcomes(model, forget, forget) == ["forgotten", "unknown_id"]
    assert [example.id for example in model.tables["window"].entries.values()] == left
    assert model.documents_learned == model.label_counts["a"] == len(left)
    assert outcomes(model, *documents).count("learned") == 3 - len(left)


def test_forget_and_rebuild_leave_no_trace_in_the_scores():
    secret = Document(id="secret", text="zanzibar quokka", labels=["oil"])
    model, innocent = Classifier(), Classifier()
    innocent.learn([*stories(60), Rebuild()])
    model.learn([*stories(60), secret])
    model.retrain()
    model.learn([Forget(id="secret")])
    assert not any(b"quokka" in value for table in model.tables.values() for _, value in table.items())
    assert model.pool.digest() != innocent.pool.digest()
    model.learn([Rebuild()])
    model.retrain()
    innocent.retrain()
    assert model.pool.digest() == innocent.pool.digest()
    assert model.scores([secret]) == pytest.approx(innocent.scores([secret]))


def test_duplicates_are_recognised_through_the_window_and_the_remembered_ids():
    model = Classifier(ModelSettings(window_documents=100, remembered_ids=200))
    model.learn(stories(1000))
    assert len(model.tables["window"]) <= 100
    assert len(model.tables["ledger"]) == 200
    assert set(outcomes(model, *stories(290, 710))) == {"duplicate"}
    assert not any(b"wheat" in value for _, value in model.tables["ledger"].items())
    assert outcomes(model, Document(id="story-800", labels=["oil"]), *stories(1)) == ["unknown_id", "learned"]


@pytest.mark.parametrize("limit", [{"window_documents": 200}, {"window_megabytes": 1}])
def test_the_window_keeps_rare_labels_when_common_ones_crowd_them(limit):
    model = Classifier(ModelSettings(**limit))
    rare = [story(["rare"], id="r1"), story(["rare"], id="r2"), story([], id="none")]
    model.learn(rare + [story(["common"], id=str(n), text=f"{n:5000}") for n in range(1500)])
    assert len(model.tables["window"]) <= 205
    assert all(model.tables["window"].get(document.identity()) for document in rare)


def test_a_renamed_label_keeps_what_it_learned_and_its_old_name_follows():
    model = Classifier()
    model.learn(stories(60))
    model.retrain()
    renames = [RenameLabel("grain", "crops"), RenameLabel("grain", "x"), RenameLabel("oil", "sport")]
    assert outcomes(model, *renames) == ["applied", "unknown_label", "label_exists"]
    assert model.classify(stories(1, 300))[0].labels == ["crops"]
    assert model.rules()["crops"]
    assert outcomes(model, *stories(2, 59)) == ["duplicate", "learned"]
    assert model.label_counts == {"crops": 21, "oil": 20, "sport": 20}


def test_a_retired_label_is_ignored_until_it_is_declared_again():
    model = Classifier()
    model.learn(stories(60))
    model.retrain()
    assert outcomes(model, RetireLabel("grain"), *stories(1), *stories(1, 60)) == [
        "applied",
        "duplicate",
        "learned",
    ]
    for _ in range(2):
        assert set(model.classify(stories(1, 300), all_scores=True)[0].scores) == {"oil", "sport"}
        model.retrain()
    assert outcomes(model, DeclareLabel("grain"), DeclareLabel("oil")) == ["applied", "label_exists"]
    model.learn(stories(30, 90))
    model.retrain()  # The twenty old grain stories are not its negatives.
    assert model.classify(stories(1))[0].labels == ["grain"]


def test_a_no_for_a_label_that_nobody_has_used_yet_is_kept():
    model = Classifier()
    assert outcomes(model, Document(id="1", text="wheat harvest", remove_labels=["oil"])) == ["learned"]
    [example] = model.tables["window"].entries.values()
    assert (model.label_counts, example.yes, example.no) == ({"oil": 0}, (), (0,))
    edits = [Document(id="1", remove_labels=["oil"]), Document(id="1", add_labels=["oil"])]
    assert outcomes(model, *edits) == ["duplicate", "corrected"]


def test_a_document_that_speaks_only_of_retired_labels_is_not_learned():
    model = Classifier()
    model.learn([story(["a"]), RetireLabel("a")])
    assert outcomes(model, Document(text="corn", remove_labels=["a"])) == ["unknown_label"]
    assert model.documents_learned == 1


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (story(), "needs labels"),
        (story("grain"), "list of strings"),
        (story(np.array(["a", "b"])), "list of strings"),
        (story([], labeled_at=datetime(2026, 1, 1)), "Unix time"),
        (story([], labeled_at=float("nan")), "Unix time"),
        (story([], fields=["a"]), "must be a dict"),
        (story([" "]), "not blank"),
        (story(["a" * 201]), "limit is 200"),
        (story([], id="x" * 5000), "4096 characters"),
        (story([], text=b"bytes"), "must be strings"),
        (story([], fields={"size": 3}), "must be strings"),
        (Document(labels=["a"]), "needs a title"),
        ("wheat", "expected a Document"),
    ],
)
def test_a_bad_record_is_named_and_nothing_is_learned(bad, cause):
    model = Classifier()
    with pytest.raises(InvalidRecordError, match=f"record 2: .*{cause}"):
        model.learn([story(["a"]), bad])
    assert model.documents_learned == 0


def test_half_a_surrogate_pair_can_be_stored():
    model = Classifier()
    model.track_changes()
    model.learn([story(["a"], id="\ud800", text="a\udfffb", fields={"\ud800": "\ud800"}, version=2**70)])
    assert len(model.tables["window"].take_changes()) == 1


def test_values_from_numpy_and_numbers_as_ids_are_stored_and_found(tmp_path):
    model, (a, b) = Classifier(), np.array(["a", "b"])
    model.learn([story([a], id=7, text=a, fields={a: b}, labeled_at=np.float64(5)), RenameLabel(a, b)])
    model.save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    assert (loaded.labels, outcomes(loaded, Forget(id=7))) == (["b"], ["forgotten"])
