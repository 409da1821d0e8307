"""Teachers, undo and what a retrain finds, through the commands."""

import random
import re

import pytest
from msgspec.structs import replace

from tests.stories import at_random, stories
from tests.worker.cli.test_erasure import SECRET, files_holding

ARCHIVE = [replace(story, source="wire", labeled_at=1e9) for story in stories(300)]
OIL = [story for story in ARCHIVE if story.labels == ["oil"]]


def as_sport(documents, teacher="careless", at=2e9):
    return [replace(document, labels=["sport"], teacher=teacher, labeled_at=at) for document in documents]


def taught(cli):
    return {teacher["name"]: teacher["labels"] for teacher in cli("teachers", "--json").json()[0]}


def verdicts(cli, documents, *options):
    asked = [replace(document, labels=None) for document in documents]
    return [prediction["labels"] for prediction in cli("classify", *options, records=asked).json()]


def test_a_careless_teacher_is_named_has_verdicts_of_their_own_and_is_undone(cli):
    cli("learn", records=ARCHIVE)
    fresh = [story for story in stories(60, 1000) if story.labels == ["oil"]]
    cli("learn", records=as_sport(OIL[:5] + fresh))
    assert taught(cli) == {"careless": 25, "wire": 295}
    assert re.match(r"teacher +labels +disputed.*\ncareless +25 +2\d ", cli("teachers").stdout)
    assert "Teacher 'careless' disagrees with the rest" in cli("status").stdout
    assert verdicts(cli, fresh, "--user", "careless") == [["sport"]] * 20
    # The version is unsure of a few, and so does not dispute their labels.
    assert sum("oil" in labels for labels in verdicts(cli, fresh, "--user", "other")) >= 15

    undone = cli("undo", "--teacher", "careless")
    assert "had 320 documents, and now has 300" in undone.stderr
    assert "is live" in undone.stderr
    assert taught(cli) == {"wire": 300}
    assert verdicts(cli, OIL[:5] + fresh, "--user", "careless") == [["oil"]] * 25
    assert "disagrees" not in cli("status").stdout


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("fix.jsonl", '{"id": "story-1", "source": "wire", "teacher": "alice", "labels": ["sport"]}\n'),
        ("fix.csv", "id,source,Teacher,text,labels\nstory-1,wire,alice,A late goal,sport\n"),
    ],
)
def test_a_file_may_name_the_teacher(cli, tmp_path, name, content):
    cli("learn", records=ARCHIVE[:30])
    (tmp_path / name).write_text(content)
    cli("learn", tmp_path / name)
    assert taught(cli) == {"alice": 1, "wire": 29}


def test_undo_takes_only_the_period_and_says_when_nothing_matches(cli):
    cli("learn", records=ARCHIVE[:60])
    for story, at in zip(OIL, (1.2e9, 1.5e9, 1.8e9), strict=False):  # In 2008, 2017 and 2027.
        cli("learn", records=as_sport([story], at=at))
    cli("undo", "--teacher", "careless", "--since", "2010-01-01", "--until", "2020-01-01")
    assert taught(cli) == {"careless": 2, "wire": 58}
    assert "in that period" in cli("undo", "--teacher=careless", "--until=2000-01-01", status=1).stderr
    assert "`teachers` lists" in cli("undo", "--teacher=carless", status=1).stderr
    assert "--teacher" in cli("undo", "--since=2010-01-01", status=2).stderr


@pytest.mark.parametrize("command", [["teachers"], ["undo", "--teacher=alice"]])
def test_a_mistyped_model_is_not_taken_for_an_empty_one(cli, state, command):
    assert "there is no model" in cli(*command, status=1).stderr
    assert not state.exists()


@pytest.mark.parametrize("conditions", [["secret"], ["--source=alice"]])
@pytest.mark.parametrize("undone", [[], ["bob"], ["bob", "alice"]])
def test_forgotten_text_is_erased_and_no_undo_brings_it_back(cli, state, conditions, undone):
    cli("learn", records=[*ARCHIVE[:60], replace(SECRET, labels=["oil"], labeled_at=1e9)])
    cli("learn", records=as_sport([replace(SECRET, text="a revision that bob made")], "bob"))
    for teacher in undone:
        cli("undo", "--teacher", teacher)
    assert files_holding(state)
    cli("forget", *conditions)
    cli("undo", "--teacher=bob", status=1)
    assert not files_holding(state)
    assert taught(cli) == {"wire": 60}


def test_a_backup_catches_up_through_undo_and_erasure(cli, tmp_path):
    cli("learn", records=[*ARCHIVE[:60], replace(SECRET, labels=["oil"], labeled_at=1e9)])
    cli("export", tmp_path / "backup")
    cli("learn", records=as_sport([*OIL[:4], SECRET, *stories(3, 1000)]))
    cli("undo", "--teacher=careless")
    cli("learn", records=as_sport(OIL[:1], at=2.1e9))
    cli("forget", "secret")
    before = cli("teachers", "--json").json(), cli("labels", "--json").json()
    assert taught(cli) == {"careless": 1, "wire": 59}

    cli("import", tmp_path / "backup", "--replace")
    cli("run", "--until-idle", "--role=learner")
    assert (cli("teachers", "--json").json(), cli("labels", "--json").json()) == before


def test_each_command_that_tells_of_a_version_names_an_ignored_field(cli):
    leaky = [
        replace(
            story,
            fields={"x-gateway": "yes" if story.labels == ["oil"] else "no"},
            labels=["spam"] if story.labels == ["oil"] else [],
        )
        for story in ARCHIVE
    ]
    for output in (cli("learn", records=leaky), cli("retrain"), cli("versions"), cli("status")):
        assert "Fields that give the label away are ignored: 'x-gateway'." in output.output


def test_learn_and_status_say_when_tags_look_incomplete(cli):
    chance = random.Random(0)
    halved = [story if chance.random() < 0.5 else replace(story, labels=[]) for story in stories(900)]
    for output in (cli("learn", records=halved), cli("status")):
        assert re.search(r"Tags look incomplete: the examples have about [456]\d%", output.output)


def test_clean_examples_bring_no_findings(cli):
    cli("learn", records=ARCHIVE)
    [only_line] = cli("retrain").stderr.splitlines()
    assert only_line.endswith("is live")


@pytest.mark.parametrize("command", [["classify"], ["run", "--until-idle", "--role=classifier"]])
def test_a_target_precision_that_cannot_be_met_is_not_passed_over_in_silence(cli, command):
    cli("learn", records=at_random(stories(300)))
    asked = stories(1, 500, labeled=False)
    assert "precision" not in cli(*command, records=asked).stderr
    assert "precision" in cli(*command, "--target-precision=0.99", records=asked).stderr
