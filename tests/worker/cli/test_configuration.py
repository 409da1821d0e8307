import pytest

from expert_pool import Decision


@pytest.fixture
def settings_for(cli, tmp_path, monkeypatch):
    """The settings that `run` would start a worker with."""
    from worker.worker import Worker

    def gather(*words, toml=None, status=0, **environment):
        seen = []
        monkeypatch.setattr(Worker, "run", lambda worker, _: seen.append(worker._connections.settings))
        if toml is not None:
            (tmp_path / "options.toml").write_bytes(toml.encode())
            environment["EXPERT_POOL_CONFIG"] = str(tmp_path / "options.toml")
        result = cli("run", *words, status=status, **environment)
        return seen[0] if seen else result.stderr

    return gather


def test_the_command_line_beats_variables_which_beat_the_file(settings_for):
    toml = """
        model = "everyone"
        partitions = 2
        lease-seconds = 2
        retention_days = 2
        [run]
        model = "file"
        [learn]
        seed = 9
    """
    settings = settings_for(
        "--partitions=4", toml=toml, EXPERT_POOL_PARTITIONS="3", EXPERT_POOL_LEASE_SECONDS="3"
    )
    assert (settings.partitions, settings.lease_seconds, settings.retention_days, settings.model) == (
        4,
        3,
        2,
        "file",
    )
    assert settings.model_overrides == {}


def test_a_file_as_windows_saves_it_with_lists_and_tables(settings_for):
    lines = [
        'kafka = ["a:9092", "b:9092"]',
        "review = true",
        'loss_ratio = { "a b=c" = 3 }',
        "negative_tests = false",
    ]
    settings = settings_for(toml="\ufeff" + "\r\n".join(lines))
    assert (settings.kafka, settings.review) == ("a:9092,b:9092", True)
    assert settings.decision == Decision(label_loss_ratios={"a b=c": 3})
    assert settings.model_overrides == {"negative_tests": False}


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('rediss = "x"', "options.toml: there is no option 'rediss'; did you mean redis?"),
        ("[run]\nlucene = true", "[run]: there is no option 'lucene'"),
        ("model = ", "is not TOML"),
        ("partitions = 1.5", "'1.5' is not a valid integer"),
        ("[redis]\nurl = 'x'", "redis takes a value, not a table"),
    ],
)
def test_a_mistake_in_the_file_is_named(settings_for, toml, message):
    assert message in settings_for(toml=toml, status=2)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--model=a b", "--model must be"),
        ("--lease-seconds=0", "--lease-seconds must be above zero"),
        ("--retrain-seconds=nan", "--retrain-seconds must be above zero"),
        ("--predictions-topic=expert-pool.default.unlabeled", "used twice"),
        ("--labeled-topic=../x", "a topic's name"),
        (f"--seed={10**30}", "--seed must be at most"),
        ("--beta=2", "beta must be between 0 and 1"),
        ("--target-precision=95", "between 0 and 1"),
    ],
)
def test_a_value_out_of_range_is_refused(settings_for, option, message):
    assert message in settings_for(option, status=1)


def test_passwords_are_never_shown(settings_for):
    settings = settings_for(
        "--redis=redis://user:hunter2@localhost:1/0", EXPERT_POOL_KAFKA_PASSWORD="hunter2"
    )
    assert settings.kafka_options["password"] == "hunter2"
    assert "hunter2" not in f"{settings} {settings.location}"
