"""A Redis that loses its last writes or everything, and a restore from an export."""

import msgspec
import pytest
from msgspec.structs import replace

from expert_pool import Classifier, Decision, Document
from expert_pool.errors import UnavailableError
from expert_pool.storage.follower import Follower
from expert_pool.storage.layout import read_root
from expert_pool.storage.lease import LEARNER, Lease
from tests.expert_pool.storage.writing import copy_of, put_back, writing
from tests.stories import stories
from tests.waiting import eventually
from worker.roles import learning
from worker.roles.service import Service

LEARN = ("run", "--until-idle", "--role=learner")


def essentials(status):
    return [status[key] for key in ("pool_digest", "documents_learned", "window_documents", "settings")]


@pytest.fixture
def saved(tmp_path):
    model = Classifier()
    model.learn(stories(20, 500))
    model.save(tmp_path / "saved")
    return tmp_path / "saved"


def test_what_commands_acknowledged_survives_a_failover(command, model_status, connections):
    command("learn", records=stories(30))
    replica = copy_of(connections.store)
    command("learn", "--window-documents=45", records=stories(30, 30))
    command("forget", "story-40")
    command("labels", "rename", "oil", "energy")
    before = model_status()
    put_back(connections.store, replica)
    command(*LEARN)
    assert essentials(model_status()) == essentials(before)
    assert "energy" in command("labels").stdout


@pytest.mark.parametrize("where", [{}, {"kafka": "", "redis": ""}], ids=["servers", "embedded"])
def test_a_forgotten_document_does_not_come_back_with_a_restore(command, model_status, tmp_path, where):
    command("learn", records=stories(9), **where)
    command("export", tmp_path / "backup", **where)
    command("send", records=stories(2, 9), **where)
    command(*LEARN, **where)
    command("forget", "story-9", "story-0", **where)
    command("import", "--replace", tmp_path / "backup", **where)
    command(*LEARN, **where)
    assert model_status(**where)["documents_learned"] == 9
    assert "no stored document" in command("forget", "story-9", status=1, **where).stderr


def test_a_whole_history_is_rebuilt_with_each_setting_in_its_place(command, model_status, flush):
    command("learn", "--phrase-words=3", "--max-labels=3", records=stories(30))
    command("learn", records=[Document(text="refused for now", labels=["a fourth"])], status=1)
    command("learn", "--max-labels=9", "--window-documents=40", records=stories(30, 30))
    before = model_status()
    flush()
    assert "not in this store" in command("status").stdout
    command("run", "--until-idle")
    assert essentials(model_status()) == essentials(before)


@pytest.mark.parametrize("why", ["purged", "imported", "learned from more"])
def test_part_of_a_history_is_not_rebuilt_unasked(command, model_status, connections, flush, saved, why):
    if why == "imported":
        command("import", saved)
    if why == "learned from more":  # As `learn` did in format 1.
        with writing(connections.store) as writer:
            writer.learn(stories(20, 500))
    command("learn", records=stories(9))
    if why == "purged":
        assert "deleted 9 records" in command("purge").stderr
    command("export", saved)
    before = model_status()
    flush()
    for words in (LEARN, ("run", "--until-idle", "--role=classifier"), ("learn",)):
        refusal = command(*words, records=stories(1), status=1).stderr
        assert why in refusal and "import --replace" in refusal
    assert not read_root(connections.store)[0].token

    command("import", "--replace", saved)
    command(*LEARN)
    assert essentials(model_status()) == essentials(before)


def test_an_import_is_not_silently_undone_by_losing_the_store(command, connections, flush, saved):
    command("learn", records=stories(9))
    replica = copy_of(connections.store)
    command("import", "--replace", saved)
    put_back(connections.store, replica)
    assert "was replaced" in command(*LEARN, status=1).stderr
    flush()
    assert "imported" in command(*LEARN, status=1).stderr


@pytest.mark.parametrize(("words", "documents"), [(("reset",), 0), ((*LEARN, "--accept-gap"), 4)])
def test_starting_afresh_on_purpose(command, model_status, connections, flush, words, documents):
    command("learn", records=stories(9))
    command("purge")
    command("learn", records=stories(4, 9))
    follower = Follower(connections.store, Decision())
    assert "--replace" in command("reset", status=1).stderr
    flush()
    command(*words)
    command("learn", records=stories(2, 100))
    follower.catch_up()
    assert follower.model.documents_learned == documents + 2
    flush()
    command(*LEARN)  # The new model's own history is whole.
    assert model_status()["documents_learned"] == documents + 2


def test_classifiers_keep_their_copy_until_a_rebuild_has_caught_up(command, connections, flush, monkeypatch):
    command("learn", records=stories(30))
    follower = Follower(connections.store, Decision())
    digest = follower.model.pool.digest()

    def keeps_its_copy(why):
        with pytest.raises(UnavailableError, match=why):
            follower.catch_up()
        assert (follower.model.pool.digest(), follower.catalog.live) == (digest, 1)

    flush()
    keeps_its_copy("vanished")
    monkeypatch.setattr(learning, "_BATCH", 10)
    with Lease(connections.store, LEARNER, 60) as lease:
        assert lease.try_to_take()
        learner = learning.Learner(connections, lease)
        eventually(learner.step)
        learner.finish()
        learner.close()
    keeps_its_copy("being rebuilt")
    assert "being rebuilt" in command("status").stdout
    with pytest.raises(UnavailableError, match="yet to rebuild"):
        Service(connections)
    command(*LEARN)
    connections.store.acquire("trainer", "a trainer", 60)
    keeps_its_copy("being retrained")
    command("retrain")
    follower.catch_up()
    assert (follower.model.pool.digest(), follower.reloads) == (digest, 1)


def test_classifiers_keep_their_copy_when_a_stranger_fills_the_emptied_store(command, connections, flush):
    command("learn", records=stories(30))
    follower = Follower(connections.store, Decision())
    flush()
    command("learn", records=stories(3), kafka="")
    with pytest.raises(UnavailableError, match="unrelated"):
        follower.catch_up()
    assert follower.model.documents_learned == 30


def test_a_live_worker_answers_until_it_is_restored(
    command, servers, live_worker, flush, saved, monkeypatch, caplog
):
    monkeypatch.setattr(learning, "_UPKEEP_SECONDS", 0.1)
    command("import", saved)
    with live_worker(**servers) as worker:
        assert worker.service.submit(stories(5), 60).visible
        flush()
        eventually(lambda: "cannot be rebuilt" in caplog.text)
        [prediction] = worker.service.classify(stories(1, 900))
        assert (prediction.labels, worker.stopping.is_set()) == (["grain"], False)
        command("import", "--replace", saved)
        assert worker.service.submit(stories(1, 5), 60).visible
        assert worker.service.documents_learned == 26


def test_records_too_large_for_a_topic_teach_what_they_would_whole(command, model_status, tmp_path):
    [story, other] = stories(2)
    text = " ".join(each.text for each in stories(300))
    documents = [
        replace(story, text=text * 100),
        replace(other, text=text, fields={f"part {number}": text for number in range(150)}),
    ]
    whole = Classifier()
    whole.learn(documents)
    file = "\n".join(msgspec.json.encode(document).decode() for document in documents)
    (tmp_path / "large.jsonl").write_text(file)
    command("learn", "--keep-order", tmp_path / "large.jsonl")
    assert model_status()["pool_digest"] == whole.pool.digest()
