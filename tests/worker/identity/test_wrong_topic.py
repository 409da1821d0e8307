"""Labels are refused where nobody would learn them, or where Kafka would drop them."""

import pytest
from msgspec.structs import replace

from expert_pool.errors import UnavailableError
from tests.stories import stories
from tests.waiting import eventually
from worker.connections import Connections
from worker.roles.service import Service

WRITERS = [("send",), ("learn",), ("run", "--until-idle")]


@pytest.mark.parametrize("words", [*WRITERS, ("run", "--until-idle", "--role=classifier")])
@pytest.mark.parametrize("other", [{"kafka": ""}, {"labeled_topic": "elsewhere"}])
def test_a_second_deployment_on_the_same_store_is_refused(command, connections, words, other):
    command("learn", records=stories(3))
    assert "the same --kafka" in command(*words, records=stories(3), status=1, **other).stderr
    assert not connections.topics.identity("elsewhere")


def test_it_is_refused_beside_a_learner_that_has_learned_nothing_yet(
    command, servers, connections, live_worker
):
    with Connections(replace(connections.settings, kafka=None)) as second:
        listener = Service(second)
        with live_worker(["learner"], **servers):
            eventually(lambda: listener.catch_up() or listener.follower.head.token)
            with pytest.raises(UnavailableError, match="the live learner"):
                listener.submit(stories(1), 0)
            for words in WRITERS:
                assert "the live learner" in command(*words, records=stories(3), status=1, kafka="").stderr


def test_send_with_no_store_learns_the_topic_s_name_from_kafka(command, connections, model_name):
    command("run", "--until-idle", "--role=learner", labeled_topic=model_name)
    assert f"--labeled-topic {model_name}" in command("send", records=stories(3), status=1, redis="").stderr
    assert not connections.topics.identity(connections.names.labeled)
    command("send", records=stories(3), redis="", labeled_topic=model_name)


@pytest.mark.parametrize("policy", ["compact", "compact,delete"])
def test_a_compacted_labelled_topic_is_refused(command, connections, admin, policy):
    topic = connections.names.labeled
    admin.create_topics({topic: {"configs": {"cleanup.policy": policy}}}, wait_for_metadata=True)
    for words in WRITERS:
        assert "cleanup.policy" in command(*words, records=stories(3), status=1).stderr
    with pytest.raises(UnavailableError, match="compacted"):
        Service(connections).submit(stories(1), 0)
    assert connections.topics.ends(topic) == {0: 0}


def test_commands_alone_may_teach_a_model_in_redis_from_any_folder(command, model_status, tmp_path, flush):
    first, second = ({"kafka": "", "state": tmp_path / name} for name in ("first", "second"))
    command("learn", records=stories(6), **first)
    command("forget", "story-0", **second)
    command("learn", records=stories(3, 6), **first)
    assert model_status()["outcomes"] == {"learned": 9, "forgotten": 1}
    command("export", tmp_path / "backup")
    flush()
    assert "other state folders" in command("learn", records=stories(1), status=1, **first).stderr

    command("import", tmp_path / "backup", **first)
    command("learn", records=stories(3, 9), **second)
    command("send", records=stories(3, 12))
    command("run", "--until-idle")
    assert model_status()["documents_learned"] == 14
    assert "the same --kafka" in command("learn", records=stories(1), status=1, **first).stderr
