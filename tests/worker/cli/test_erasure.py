"""After `forget`, no file of the state folder holds the document's text."""

import json
import sqlite3
import subprocess
from contextlib import closing

import msgspec
import pytest
from msgspec.structs import replace

from expert_pool import Document
from expert_pool.errors import UnavailableError
from expert_pool.storage.versions import publish
from expert_pool.training import train
from tests.expert_pool.storage.writing import load
from tests.stories import at_random, stories

WORD = "zygomorphic"
SECRET = Document(id="secret", source="alice", text=f"{WORD} wheat crude goal", labeled_at=2e9)


def files_holding(state):
    """Asks another process, since closing a SQLite file here would drop this one's locks on it."""
    found = subprocess.run(["grep", "-rl", WORD, state], capture_output=True, text=True)
    assert not found.stderr
    return found.stdout.split()


def learned(cli):
    return cli("status", "--json").json()[0]["documents_learned"]


@pytest.mark.parametrize("conditions", [["secret"], ["--source=alice"], ["--since=2030-01-01"]])
def test_the_text_is_gone_from_every_topic_and_the_rest_stays(cli, connections, state, conditions):
    names = connections.names
    cli("learn", records=[*at_random(stories(200)), replace(SECRET, labels=["oil"], labeled_at=1e9)])
    cli("send", records=[replace(SECRET, labels=["grain", "oil"]), SECRET, replace(SECRET, id=None)])
    cli("send", records=[replace(story, source="alice") for story in stories(3, 900, labeled=False)])
    unusable = [
        msgspec.json.encode(SECRET)[:-1],
        msgspec.json.encode(SECRET),  # On the labelled topic, where it lacks labels.
        msgspec.msgpack.encode(SECRET),
        b"{another",
    ]
    connections.topics.append(names.labeled, [(None, value) for value in unusable])
    connections.topics.append(names.review, [(b"secret", msgspec.json.encode(SECRET))])
    cli("run", "--until-idle", "--explain")
    assert WORD in cli("tail", "--until-idle").stdout

    cli("forget", *conditions)
    assert files_holding(state) == []
    assert [line["value"] for line in cli("tail", "--dead-letters", "--until-idle").json()] == ["{another"]
    assert [line["id"] for line in cli("tail", "--until-idle").json() if line["id"]] == [
        f"story-{number}" for number in (900, 901, 902)
    ]
    assert learned(cli) == 200


@pytest.mark.parametrize("is_pinned", [False, True])
def test_no_kept_version_spells_its_words(cli, state, is_pinned):
    secrets = [replace(story, id=None, source="alice", text=f"{WORD} {story.id}") for story in stories(30)]
    cli("learn", records=[*stories(60), *(replace(each, labels=["private"]) for each in secrets)])
    assert WORD in cli("rules").stdout
    cli("retrain")
    if is_pinned:
        cli("rollback")
    cli("forget", "--source=alice")
    assert files_holding(state) == []
    [[only]] = cli("versions", "--json").json()
    assert (only["number"], only["status"]) == (3, "pinned" if is_pinned else "live")


def test_it_is_gone_beside_a_live_worker_which_goes_on(cli, state, live_worker):
    with live_worker() as worker:
        assert worker.service.submit([*stories(9), replace(SECRET, labels=["oil"])], 60).visible
        cli("forget", "secret")
        assert files_holding(state) == []
        assert worker.service.submit(stories(1, 9), 60).visible


def test_a_document_that_was_only_classified_is_erased_by_its_id(cli, state):
    cli("learn", records=stories(9))
    cli("retrain")
    cli("send", records=[*stories(1, 900, labeled=False), SECRET])
    assert "erased 1 record" in cli("forget", "secret").stderr
    assert files_holding(state) == []
    cli("run", "--until-idle")
    assert [line["id"] for line in cli("tail", "--until-idle").json()] == ["story-900"]
    assert len(cli("versions", "--json").json()[0]) == 2


def test_a_restore_does_not_bring_back_one_whose_later_labelling_was_erased(cli, tmp_path):
    cli("learn", records=[*stories(9), replace(SECRET, labels=["oil"], labeled_at=1e9)])
    cli("export", tmp_path / "backup")
    cli("learn", records=[replace(SECRET, labels=["grain"])])
    cli("forget", "--since=2030-01-01")
    cli("import", "--replace", tmp_path / "backup")
    cli("run", "--until-idle")
    assert learned(cli) == 9


def test_a_document_that_was_labelled_again_outside_the_period_keeps_its_history(cli, state):
    first = [replace(story, labeled_at=1e9) for story in stories(2)]
    cli("learn", "--keep-order", records=[*first, Document(id="story-0", labels=["oil"], labeled_at=2e9)])
    cli("forget", "--until=2030-01-01")
    with closing(sqlite3.connect(state / "state.sqlite")) as file:
        values = file.execute("SELECT value FROM messages WHERE topic LIKE '%.labeled'").fetchall()
    assert [json.loads(value).get("text") for (value,) in values[:2]] == [first[0].text, None]


def test_with_kafka_it_says_what_remains(cli, kafka_hosts, model_name, state):
    kafka = [f"--kafka={kafka_hosts}", f"--model={model_name}"]
    cli("learn", *kafka, records=[*stories(9), replace(SECRET, labels=["oil"])])
    assert "`purge`" in cli("forget", "secret", *kafka).stderr
    assert files_holding(state) == []
    cli("send", *kafka, records=stories(2, 9))
    assert "deleted 11 records" in cli("purge", *kafka).stderr
    cli("run", "--until-idle", "--role=learner", *kafka)
    assert cli("status", "--json", *kafka).json()[0]["documents_learned"] == 11


def test_a_retrain_that_began_before_the_forget_is_not_kept(cli, connections):
    cli("learn", records=stories(30))
    earlier = load(connections.store)
    cli("forget", "story-0")
    with pytest.raises(UnavailableError, match="forgotten"):
        publish(connections.store, train(earlier), earlier.revision)
