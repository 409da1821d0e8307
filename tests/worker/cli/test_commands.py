import json
import subprocess
import sys
from datetime import datetime

import pytest
from msgspec.structs import replace

from expert_pool import Document
from producers.wire import encode
from tests.processes import started
from tests.stories import stories
from worker.cli import COMMANDS
from worker.cli.output import print_table

UNSEEN = stories(3, 900, labeled=False)


def status(cli, *words):
    return cli("status", "--json", *words).json()[0]


def labels_given(cli, *words):
    return [prediction["labels"] for prediction in cli("classify", *words, records=UNSEEN).json()]


@pytest.fixture
def taught(cli):
    cli("learn", records=stories(150))
    return cli


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from worker.cli import COMMANDS, main\n"
        "for words in [[], *([name] for name in COMMANDS)]: main([*words, '--help'], standalone_mode=False)\n"
        "print(sorted({'numba', 'numpy', 'kafka', 'redis', 'fastapi'} & set(sys.modules)))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed.count("Usage:") == len(COMMANDS) + 1
    assert printed.endswith("[]\n")


def test_the_demo_learns_its_sample_and_leaves_nothing_behind(cli, state):
    printed = cli("demo").stdout
    found, true = (int(word) for word in printed.split("it found ")[2].split()[:3:2])
    assert "model-written and model-labelled" in printed
    assert found > 0.6 * true
    assert "With no examples, it found" in printed
    assert not state.exists()


def test_the_demo_takes_a_file(cli):
    assert "found 20 of 20 labels" in cli("demo", "-", records=stories(100)).stdout


@pytest.mark.parametrize("learner", ["combined", "sleeping-experts", "ripper", "rocchio"])
def test_learn_leaves_every_learner_ready(taught, learner):
    assert labels_given(taught, "--learner", learner) == [["grain"], ["oil"], ["sport"]]


def test_learning_the_same_file_again_changes_nothing(taught):
    before = status(taught)
    assert "150 duplicate" in taught("learn", records=stories(150)).stderr
    after = status(taught)
    assert [after[key] for key in ("pool_digest", "documents_learned", "model_version")] == [
        before["pool_digest"],
        150,
        1,
    ]


def test_new_settings_bring_a_retrain_with_no_new_documents(taught):
    assert "version 2" in taught("learn", "--negative-tests", records=stories(150)).stderr


def test_learn_ends_the_same_for_grouped_input_and_beside_a_live_worker(taught, live_worker):
    grouped = sorted(stories(150), key=lambda story: story.labels)
    with live_worker(model="beside"):
        assert "150 learned" in taught("learn", "--model=beside", records=grouped).stderr
        assert (
            "stop it first" in taught("learn", "--model=beside", "--seed=4", records=grouped, status=1).stderr
        )
    taught("learn", "--model=alone", records=grouped[::-1])
    beside, alone = status(taught, "--model=beside"), status(taught, "--model=alone")
    assert (beside["pool_digest"], beside["model_version"]) == (alone["pool_digest"], 1)


def test_a_command_takes_over_from_a_learner_that_has_died(connections, cli):
    connections.store.acquire("learner", "dead", 0.5)
    assert "3 learned" in cli("learn", records=stories(3)).stderr


def test_learn_says_when_documents_have_no_labels(cli):
    assert "--labels-field" in cli("learn", records=UNSEEN, status=1).stderr
    assert "3 documents without labels" in cli("learn", records=stories(6) + UNSEEN).stderr


def test_settings_stay_with_the_model_and_contradictions_are_refused(cli):
    cli("learn", "--preset=paper", "--window-documents=40", records=stories(30))
    cli("learn", records=stories(30, 30))
    assert "preset" in cli("learn", "--preset=default", records=stories(3, 60), status=1).stderr
    assert "phrase" in cli("run", "--until-idle", "--phrase-words=3", status=1).stderr
    found = status(cli)
    assert (found["settings"]["preset"], found["window_documents"], found["documents_learned"]) == (
        "paper",
        40,
        60,
    )


def test_reading_a_model_that_is_not_there_creates_nothing(cli, state):
    assert cli("classify", records=UNSEEN).json()[0]["warming_up"]
    assert status(cli)["documents_learned"] == 0
    for command in ("phrases", "rules", "labels", "versions", "retrain", "rollback", "rebuild"):
        assert "there is no model default" in cli(command, status=1).stderr
    for words in (["forget", "x"], ["labels", "rename", "a", "b"], ["labels", "retire", "a"]):
        assert "there is no model default" in cli(*words, status=1).stderr
    assert not state.exists()


def test_the_decision_is_the_classifying_command_s_own(taught):
    assert labels_given(taught, "--loss-ratio=oil=1e12")[0] == ["grain", "oil"]
    assert "no label 'Oil'" in taught("classify", "--loss-ratio=Oil=2", records=UNSEEN).stderr
    nothing_known = [Document(text="zzz")]
    assert len(taught("classify", "--exclusive", records=nothing_known).json()[0]["labels"]) == 1


def test_forget_and_rebuild_remove_every_trace_from_the_model(cli, tmp_path):
    secret = Document(id="secret", source="alice", text="confidential merger plans", labels=["oil"])
    cli("learn", "--keep-order", "--model=clean", records=stories(60))
    cli("send", records=[*stories(60), secret])  # Still on the topic when `forget` runs.
    assert "had 61 documents, and now has 60" in cli("forget", "--source=alice").stderr
    assert status(cli)["window_documents"] == 60
    assert "no stored document" in cli("forget", "secret", status=1).stderr
    cli("rebuild")
    cli("rebuild", "--model=clean")
    assert status(cli)["pool_digest"] == status(cli, "--model=clean")["pool_digest"]
    cli("export", tmp_path / "model")
    assert b"merger" not in (tmp_path / "model").read_bytes()


def test_forget_by_time_and_never_by_a_variable_alone(cli):
    noon = datetime(2026, 3, 1, 12).timestamp()
    cli(
        "learn",
        records=[replace(story, labeled_at=noon + 3600 * hour) for hour, story in enumerate(stories(6))],
    )
    cli("forget", EXPERT_POOL_SINCE="2020-01-01", status=2)
    cli("forget", "--since=2026-03-01T12:30", "--until=2026-03-01T14:30")
    assert status(cli)["window_documents"] == 4


def test_labels_are_listed_renamed_retired_and_declared(taught):
    taught("labels", "rename", "oil", "energy")
    taught("labels", "retire", "sport")
    taught("labels", "declare", "space")
    assert taught("labels", "--json").json() == [{"energy": 50, "grain": 50, "space": 0}]
    assert labels_given(taught) == [["grain"], ["energy"], []]
    assert "no label 'oil'" in taught("labels", "retire", "oil", status=1).stderr
    assert "'grain' already" in taught("labels", "rename", "energy", "grain", status=1).stderr


def test_a_mistyped_model_is_not_made_by_changing_it(taught):
    assert "there is no model typo" in taught("forget", "x", "--model=typo", status=1).stderr
    taught("labels", "--model=typo", status=1)


def test_the_advice_at_the_limit_on_labels_works(cli):
    cli("labels", "declare", "a")
    cli("learn", "--max-labels=1", records=[Document(text="one", labels=["a"])])
    assert "retire some, or raise --max-labels" in cli("labels", "declare", "b", status=1).stderr
    cli("labels", "retire", "a")
    cli("labels", "declare", "b")


def test_many_labels_are_retired_at_once(taught):
    taught("learn", records=[Document(text="junk", labels=[f"junk {number}" for number in range(50)])])
    partly = taught("labels", "retire", "junk 1", "junk 2", "none", status=1).stderr
    assert "retired 2 labels" in partly and "1 name matched no label" in partly
    assert "retired 48 labels" in taught("labels", "retire", "--rarer-than=2").stderr
    assert json.loads(taught("labels", "--json").stdout).keys() == {"grain", "oil", "sport"}


@pytest.mark.parametrize("command", ["learn", "send"])
@pytest.mark.parametrize(
    ("classified", "feedback", "kept"), [(3, None, "refinery"), (3, 2, "wheat"), (1, None, "wheat")]
)
def test_feedback_by_id_labels_the_newest_revision(cli, command, classified, feedback, kept):
    cli("learn", records=[Document(id="a", version=2, text="wheat", labels=["grain"])])
    cli("send", records=[Document(id="a", version=classified, text="refinery")])
    cli("run", "--until-idle", "--role=classifier")
    cli(command, records=[Document(id="a", version=feedback, labels=["oil"])])
    cli("run", "--until-idle", "--role=learner")
    assert [found["text"] for found in cli("phrases", "oil", "--json").json()[0]["oil"]] == [kept]


def test_phrases_are_the_label_s_own_words(taught):
    [found] = taught("phrases", "grain", "--limit=3", "--json").json()
    assert len(found["grain"]) == 3
    assert all(
        {"wheat", "barley", "harvest", "tonnes", "silo", "acreage"} & set(item["text"].split())
        for item in found["grain"]
    )


def test_a_rollback_holds_until_it_is_released(taught):
    def standings():
        return [version["status"] for version in taught("versions", "--json").json()[0]]

    assert "no earlier version" in taught("rollback", status=1).stderr
    taught("retrain")
    taught("rollback")
    taught("retrain")
    assert standings() == ["pinned", "kept", "kept"]
    taught("rollback", "--release")
    assert standings() == ["kept", "kept", "live"]


def test_redis_alone_is_enough(taught, redis_url, model_name, tmp_path):
    redis = ["--redis", redis_url, "--model", model_name]
    taught("export", tmp_path / "model")
    taught("import", tmp_path / "model", *redis)
    taught(*redis, "send", records=stories(3, 150) + UNSEEN)
    taught(*redis, "run", "--until-idle")
    assert [line["labels"] for line in taught("tail", "--until-idle", *redis).json()] == [
        ["grain"],
        ["oil"],
        ["sport"],
    ]
    assert status(taught, *redis)["documents_learned"] == 153


def test_a_dry_run_prints_and_sends_nothing(cli, state):
    assert cli("send", "--dry-run", "--label=x", records=UNSEEN).json()[0] == json.loads(
        encode(replace(UNSEEN[0], labels=["x"]))
    )
    assert not state.exists()


def test_a_slow_pipe_is_answered_line_by_line(taught, state):
    with started("classify", "--state", state, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for document in UNSEEN:
            process.stdin.write(encode(document) + b"\n")
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["id"] == document.id


def test_a_table_shows_users_text_as_text(capsys):
    print_table(["title"], [["\x1b[2J[bold]news[/bold]\nmore \u202e"]])
    assert capsys.readouterr().out.splitlines()[1].strip() == r"\x1b[2J[bold]news[/bold] more \u202e"
