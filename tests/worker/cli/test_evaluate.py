import pytest

from producers.sample import demo_documents
from producers.wire import encode


@pytest.fixture
def files(tmp_path):
    lines = [encode(document) + b"\n" for document in demo_documents()]
    train, test = tmp_path / "train.jsonl", tmp_path / "test.jsonl"
    train.write_bytes(b"".join(lines[:200]))
    test.write_bytes(b"".join(lines[200:]))
    return train, test


def test_measures_the_model_that_learn_would_store(cli, files, state):
    train, test = files
    [evaluation] = cli("evaluate", "--train", train, "--test", test, "--json").json()
    assert not state.exists()
    cli("learn", train)
    predictions = zip(cli("classify", test).json(), demo_documents()[200:], strict=True)
    errors = sum(len(set(given["labels"]) ^ set(true.labels)) for given, true in predictions)
    assert evaluation["learners"]["combined"]["errors"] == errors
    assert len(evaluation["comparisons"]) == 6


def test_prints_tables_and_writes_the_report(cli, files, tmp_path):
    report = tmp_path / "report.html"
    printed = cli("evaluate", "--online", files[1], "--learner", "ripper", "--report", report).stdout
    assert printed.startswith("Each label, for ripper:")
    summary = [line.split() for line in printed.splitlines()[-4:]]
    assert [row[0] for row in summary] == ["combined", "sleeping-experts", "ripper", "rocchio"]
    assert all(
        "".join(f"<td>{cell}</td>" for cell in row[1:]) in report.read_text("utf-8") for row in summary
    )


def test_a_bad_row_fails_the_command_after_the_results(cli, files):
    train, test = files
    test.write_bytes(test.read_bytes() + b"{broken\n")
    result = cli("evaluate", "--train", train, "--test", test, "--json", status=1)
    assert result.json()[0]["test_documents"] == len(demo_documents()) - 200
    assert "test.jsonl" in result.stderr


@pytest.mark.parametrize(
    "options", [[], ["--train"], ["--test", "--online"], ["--train", "--test", "--online"]]
)
def test_needs_exactly_one_kind_of_experiment(cli, options):
    words = [word for option in options for word in (option, "file")]
    assert "give --train and --test, or else --online" in cli("evaluate", *words, status=2).stderr


def test_a_report_that_cannot_be_written_safely_is_refused_at_once(cli, files, tmp_path):
    train, _ = files
    assert "overwrite" in cli("evaluate", "--online", train, "--report", train, status=2).stderr
    assert (
        "no folder" in cli("evaluate", "--online", train, "--report", tmp_path / "a" / "b", status=2).stderr
    )
