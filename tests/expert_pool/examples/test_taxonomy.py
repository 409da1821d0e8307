import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from expert_pool import (
    Classifier,
    Decision,
    DeclareLabel,
    DefineLabel,
    Document,
    Forget,
    MergeLabel,
    ModelSettings,
    Outcome,
    RenameLabel,
    RetireLabel,
)
from expert_pool.examples.truth import YES, SparseTruth
from expert_pool.settings import LEARNERS
from tests.stories import stories

TAXONOMY = [
    DefineLabel("economy", "e"),
    DefineLabel("commodities", "c", ["e"]),
    DefineLabel("grain", "g", ["c"], "Cereal crops", ["corn", "wheat"], uri="urn:g"),
    DefineLabel("oil", "o", ["c"]),
    DefineLabel("sport", "s"),
]
WHEAT, CRUDE = Document(text="wheat barley harvest silo"), Document(text="crude barrel refinery tanker")


def taught(*records, **options):
    model = Classifier(ModelSettings(**options))
    model.learn(records)
    return model


def labels_for(model, document):
    return model.classify([document])[0].labels


def parents(model):
    return {concept.label: concept.parents for concept in model.taxonomy}


def truth_of(model):
    labels = model.examples.labels()
    truth = SparseTruth(list(model.examples.window.entries.values()), labels).dense()
    return [set(labels.names[row == YES]) for row in truth]


def test_documents_may_use_a_name_a_code_or_a_uri():
    model = taught(*TAXONOMY, *(Document(text=name, labels=[name]) for name in ("grain", "g", "urn:g")))
    assert model.label_counts == {"economy": 0, "commodities": 0, "grain": 3, "oil": 0, "sport": 0}
    assert truth_of(model) == [{"grain", "commodities", "economy"}] * 3


def test_removing_a_parent_removes_the_children_that_imply_it():
    model = taught(
        *TAXONOMY, Document(id="1", text="x", labels=["g", "s"]), Document(id="1", remove_labels=["e"])
    )
    assert truth_of(model) == [{"sport"}]


def test_descriptions_are_texts_of_labels_and_stay_out_of_the_state():
    model = taught(*TAXONOMY, DeclareLabel("other"))
    assert model.ensemble.labels.texts[2:] == ["grain. corn. wheat. Cereal crops", "oil", "sport", "other"]
    assert b"Cereal" not in model.state()


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_a_prediction_has_parents_codes_and_scores_that_agree(is_imported_first):
    model = taught(*TAXONOMY, *stories(150)) if is_imported_first else taught(*stories(150), *TAXONOMY)
    model.retrain()
    [prediction] = model.classify([WHEAT], explain=True)
    assert prediction.labels == ["economy", "commodities", "grain"]
    assert prediction.codes == {"economy": "e", "commodities": "c", "grain": "g"}
    for label, why in prediction.explanation.items():
        assert 1 / (1 + np.exp(-sum(why.log_odds.values()))) == pytest.approx(prediction.scores[label], 1e-4)
    assert labels_for(model, Document(text="goal striker league")) == ["sport"]
    assert bool(model.top_phrases("economy")) == is_imported_first
    for learner in LEARNERS:
        scores = dict(zip(model.labels, model.scores(stories(30, 500), learner).T, strict=True))
        assert (scores["economy"] >= scores["commodities"]).all()
        assert (scores["commodities"] >= np.maximum(scores["grain"], scores["oil"])).all()


def test_a_parent_that_has_learned_nothing_is_explained_by_its_child():
    [prediction] = taught(*stories(150), *TAXONOMY).classify([WHEAT], explain=True)
    why = prediction.explanation
    assert why["economy"] == replace(why["grain"], implied_by="grain")
    assert why["grain"].implied_by is None


def test_a_parent_is_given_with_its_child_whatever_its_own_threshold():
    model = taught(*stories(150), *TAXONOMY)
    model.decision = Decision(label_loss_ratios={"economy": 1e-30})
    assert model.thresholds()[model.labels.index("economy")] > model.scores([WHEAT]).max()
    assert labels_for(model, WHEAT) == ["economy", "commodities", "grain"]


def test_exclusive_gives_one_label_and_its_parents():
    model = taught(*TAXONOMY, *stories(150))
    both = Document(text=f"{WHEAT.text} crude barrel refinery goal")
    model.decision = Decision(loss_ratio=1000)
    assert {"grain", "oil"} <= set(labels_for(model, both))
    model.decision = Decision(loss_ratio=1000, exclusive=True)
    assert labels_for(model, both) in (["economy", "commodities", one] for one in ("grain", "oil"))


def test_a_newer_edition_renames_and_moves_by_code():
    model = taught(*TAXONOMY, *stories(150))
    revision = model.revision
    assert set(model.learn(TAXONOMY)) == {Outcome.APPLIED}
    assert model.revision == revision
    model.learn([DefineLabel("oil", "g", ["c"]), DefineLabel("grain", "o", ["s"])])  # The names are swapped.
    assert model.revision > revision
    assert model.classify([WHEAT])[0].codes["oil"] == "g"
    assert model.classify([CRUDE])[0].codes["grain"] == "o"
    assert truth_of(model)[1] == {"grain", "sport"}


def test_labels_that_documents_made_from_a_name_and_a_code_become_one():
    by_code = [replace(story, labels=["g"]) for story in stories(60, 150) if story.labels == ["grain"]]
    model = taught(*stories(150), *by_code, *TAXONOMY)
    assert model.label_counts["grain"] == 70
    assert "g" not in model.labels


def test_a_retired_concept_teaches_its_parent():
    retired = [DefineLabel("grain", "g", ["c"], retired=True), DefineLabel("salt", "x", ["c"], retired=True)]
    model = taught(*TAXONOMY, *stories(150), *retired)
    model.learn([Document(text=name, labels=[name]) for name in ("g", "grain", "x", "salt")])
    assert model.label_counts == {"economy": 0, "commodities": 54, "oil": 50, "sport": 50}
    assert labels_for(model, WHEAT) == ["economy", "commodities"]


def test_a_merge_keeps_what_both_learned_and_leaves_the_rest_alone():
    model = taught(*stories(300), window_documents=100)
    sport = model.scores(stories(9, 500), "sleeping-experts")[:, 2]
    assert model.learn([MergeLabel("grain", "oil"), MergeLabel("x", "oil")]) == ["applied", "unknown_label"]
    assert labels_for(model, WHEAT) == labels_for(model, CRUDE) == ["oil"]
    assert (model.scores(stories(9, 500), "sleeping-experts")[:, 1] == sport).all()
    assert model.learn(stories(3)) == [Outcome.DUPLICATE] * 3
    assert model.label_counts == {"oil": 200, "sport": 100}


def test_a_version_from_before_a_merge_does_not_vote_against_it():
    model = taught(*stories(300))
    model.retrain()
    model.learn([MergeLabel("grain", "oil")])
    assert model.ensemble.shrinkage.tolist() == [0, 1, 0]
    assert labels_for(model, WHEAT) == ["oil"]


def test_parents_leave_their_childrens_scores_alone():
    nested = taught(*TAXONOMY, *stories(90))
    flat = taught(*(DeclareLabel(one.label) for one in TAXONOMY[2:]), *stories(90))
    assert nested.scores(stories(9, 500))[:, 2:] == pytest.approx(flat.scores(stories(9, 500)), abs=0.02)


def test_a_model_is_freed_without_the_garbage_collector():
    """`learn` drops its model to make room for the retrain."""
    model = weakref.ref(taught(*TAXONOMY))
    assert model() is None


def test_a_correction_between_two_labels_does_not_outlive_their_merge():
    text = "crude barrel refinery pipeline drilling tanker and then some more words of its own"
    model = taught(*stories(150), Document(text=text, labels=["grain"]))
    assert labels_for(model, Document(text=text)) == ["grain"]
    model.learn([MergeLabel("grain", "oil")])
    assert labels_for(model, Document(text=text)) == ["oil"]


def test_children_outlive_a_parent_and_an_import_does_not_bring_it_back():
    for change in (RetireLabel("c"), MergeLabel("c", "e")):
        model = taught(*TAXONOMY, change)
        assert model.learn(TAXONOMY).count(Outcome.UNKNOWN_LABEL) == 1
        assert parents(model) == {"economy": [], "sport": [], "grain": ["economy"], "oil": ["economy"]}
    model.learn([DeclareLabel("commodities"), *TAXONOMY])
    assert parents(model)["grain"] == ["commodities"]


def test_circles_and_labels_past_the_limit_are_refused():
    model = taught(*TAXONOMY, max_labels=6)
    before = model.taxonomy
    refused = [
        DefineLabel("economy", "e", ["g"]),
        DefineLabel("x", None, ["x"]),
        DefineLabel("x", None, ["y"]),
    ]
    assert model.learn(refused) == ["circular", "circular", "too_many_labels"]
    assert model.taxonomy == before


NAMES = st.sampled_from("abcde12")
CHANGES = st.one_of(
    st.builds(
        DefineLabel,
        NAMES,
        st.sampled_from([None, "1", "2", "3"]),
        st.lists(NAMES, max_size=2),
        retired=st.sampled_from([False, False, True]),
    ),
    st.builds(MergeLabel, NAMES, NAMES),
    st.builds(RenameLabel, NAMES, NAMES),
    st.builds(RetireLabel, NAMES),
    st.builds(Forget, NAMES),
    st.builds(Document, id=NAMES, text=NAMES, labels=st.lists(NAMES, max_size=2), labeled_at=st.just(1.0)),
)


@settings(max_examples=100)
@given(st.lists(CHANGES, min_size=10, max_size=30))
def test_any_changes_leave_a_sound_taxonomy_that_a_copy_can_follow(changes):
    model, copy = Classifier(), Classifier()
    model.track_changes()
    for change in changes:
        model.learn([change])
        copy.restore_state(model.state())
        copy.tables["concepts"].apply(model.tables["concepts"].take_changes())
        assert copy.taxonomy == model.taxonomy
        assert copy.examples.concepts.numbers == model.examples.concepts.numbers
    labels, concepts, window = (
        model.examples.state.taxonomy.labels,
        model.examples.concepts,
        model.examples.window,
    )
    for concept in concepts.entries.values():
        assert {concept.sequence, *concept.parents} <= labels.keys()
        assert concept.sequence not in concepts.ancestors(concept.sequence)
    for number, label in labels.items():
        assert (
            label.count
            == window.label_counts[number]
            == sum(number in one.yes for one in window.entries.values())
        )
    assert taught(*changes).state() == model.state()
