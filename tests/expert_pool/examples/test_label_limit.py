import pytest

from expert_pool import Classifier, Decision, DeclareLabel, Document, Forget, ModelSettings, RetireLabel
from expert_pool.storage.follower import Follower
from expert_pool.storage.sqlite_store import SqliteStore
from expert_pool.storage.versions import publish
from expert_pool.training import train
from tests.expert_pool.storage.writing import writing
from tests.stories import TOPICS, stories


def junk(round):
    return [
        Document(
            id=f"bad-{n}", source="bad", text=f"the junk {n}", labels=[f"{round}-{n}-{k}" for k in range(25)]
        )
        for n in range(4)
    ]


def test_a_document_with_a_label_too_many_keeps_the_others():
    model = Classifier(ModelSettings(max_labels=2))
    crowded = Document(id="2", text="corn", labels=["a", "b", "c"])
    outcomes = model.learn([Document(text="wheat", labels=["a"]), crowded, DeclareLabel("d")])
    assert outcomes == ["learned", "too_many_labels", "too_many_labels"]
    assert model.label_counts == {"a": 2, "b": 1}
    model.configure(ModelSettings(max_labels=3))
    assert (model.learn([crowded]), model.label_counts["c"]) == (["corrected"], 1)


@pytest.mark.parametrize("way", ["forget", "retire"])
def test_junk_labels_can_be_freed_again_and_again(way, tmp_path):
    store, fresh = SqliteStore(tmp_path / "state.sqlite", "test"), stories(30, 900)
    with writing(store, max_labels=103) as writer:
        model = writer.model
        writer.learn(stories(1))
        follower = Follower(store, Decision())
        for round in range(3):
            writer.learn([*junk(round), *stories(60, 100 * round + 1)])
            assert len(model.labels) == 103
            publish(store, train(model), model.revision)
            unwanted = [RetireLabel(label) for label in model.labels if label not in TOPICS]
            writer.learn([Forget(source="bad")] if way == "forget" else unwanted)
            for _ in range(2):  # Before the pool has dropped their cells, and after.
                follower.catch_up()
                assert sorted(follower.model.labels) == list(TOPICS)
                assert [p.labels for p in follower.model.classify(fresh)] == [d.labels for d in fresh]
                writer.learn(stories(2, 100 * round + 70))
            assert (
                model.pool.table.cells["label"][
                    model.pool.table.slots["row"][model.pool.table.slots["length"] > 0]
                ].max()
                < 4
            )
            assert follower.model.pool.digest() == model.pool.digest()
    assert "too_many_labels" not in model.outcomes


def test_forgetting_keeps_a_label_that_was_declared():
    model = Classifier()
    model.learn(
        [DeclareLabel("kept"), Document(id="1", text="wheat", labels=["kept", "gone"]), Forget(id="1")]
    )
    assert model.label_counts == {"kept": 0}
