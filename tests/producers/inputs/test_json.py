import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from expert_pool import Document, Forget
from producers import limits
from producers.inputs import source
from tests.producers.reading import read, read_clean, texts

ROWS = [{"id": 1, "text": "Café", "labels": ["a"]}, {"id": "2", "text": "b", "labels": []}]
DOCUMENTS = [Document(id="1", text="Café", labels=["a"]), Document(id="2", text="b", labels=[])]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
FORMS = {
    "lines": LINES,
    "windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "powershell": LINES.encode("utf-16"),
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "other names": LINES.replace('"text"', '"Content"')
    .replace('"labels"', '"TAGS"')
    .replace('"id"', '"_id"'),
}


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_documents(save, form, name):
    assert read_clean(save(name, FORMS[form])) == DOCUMENTS


@pytest.mark.parametrize(
    "bad", ['{"text": "x",}', '{"text": "x', "7", '{"id": 1, "prose": "x", "labels": []}']
)
@pytest.mark.parametrize("line", [1, 2])
def test_a_bad_line_is_reported_and_the_others_go_through(save, bad, line):
    lines = ['{"text": "a"}', '{"text": "b"}']
    lines.insert(line - 1, bad)
    records, report = read(save("a.jsonl", "\n".join(lines)))
    assert texts(records) == ["a", "b"]
    assert [problem.split()[0] for problem in report.told] == [f"a.jsonl:{line}:"]


def test_a_bad_item_in_an_array_spoils_only_itself(save):
    records, report = read(save("a.json", '[\n{"text": "a"},\n{\n"text": "x"y"\n},\n7,\n{"text": "b"}\n]'))
    assert texts(records) == ["a", "b"]
    assert [problem.split()[0] for problem in report.told] == ["a.json:3:", "a.json:6:"]


@pytest.mark.parametrize("end", ["", ",", ', {"text": "b'])
def test_an_array_that_was_cut_short_is_reported(save, end):
    records, report = read(save("a.json", '[{"text": "a"}' + end))
    assert (texts(records), len(report.told)) == (["a"], 1)


def test_named_keys_may_be_nested_and_replace_the_usual_ones(save):
    name = save(
        "a.jsonl", '{"text": "no", "a": {"b": "yes"}, "kind": "x; y"}\n{"a": {"b": "too"}, "labels": ["z"]}'
    )
    records, report = read(name, text_field="a.b", labels_field="Kind", label_separator=";")
    assert records == [Document(text="yes", labels=["x", "y"]), Document(text="too")]
    assert report.count("no 'Kind'") == 1


def test_feedback_and_instructions_pass_through(save):
    name = save("a.jsonl", '{"id": "1", "add_labels": ["x"]}\n{"type": "forget", "id": "2"}')
    assert read_clean(name) == [Document(id="1", add_labels=["x"]), Forget(id="2")]


def test_an_array_of_strings_is_not_called_invalid_json(save):
    records, report = read(save("a.json", '[\n"one", "two",\n{"text": "a"},\n3]'))
    assert texts(records) == ["a"]
    assert report.told == [
        f'a.json:{line}: each item of the array must be an object such as {{"text": "..."}}'
        for line in (2, 4)
    ]


def test_half_an_emoji_does_not_cost_the_row(save):
    assert texts(read_clean(save("a.jsonl", '{"text": "cut \\ud83d"}'))) == ["cut \ufffd"]


def test_a_line_over_the_limit_is_skipped_and_later_lines_keep_their_numbers(save):
    long = json.dumps({"text": "x" * limits.MAX_ROW_BYTES})
    records, report = read(save("a.jsonl", f'{{"text": "a"}}\n{long}\n{{"text": "b"}}\n7'))
    assert texts(records) == ["a", "b"]
    assert report.told[0] == "a.jsonl:2: the line is larger than the limit of 16 MiB"
    assert report.told[1].startswith("a.jsonl:4: ")


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[" * 100_000, "64 levels"), ('[{"text": "' + "x" * 17_000_000, "16 MiB")],
    ids=["deep", "long"],
)
def test_an_array_beyond_a_limit_is_refused(save, content, cause):
    assert cause in read(save("a.json", content))[1].told[0]


def test_the_result_does_not_depend_on_where_chunks_end(save, monkeypatch):
    monkeypatch.setattr(source, "_HEAD_BYTES", 40)

    @given(
        st.lists(st.text('é"\\[]{},\n', min_size=1, max_size=8)),
        st.integers(1, 9),
        st.sampled_from([None, 1]),
    )
    def check(written, chunk_bytes, indent):
        monkeypatch.setattr(source, "_CHUNK_BYTES", chunk_bytes)
        rows = [{"text": text, "meta": [{}]} for text in written]
        array = json.dumps(rows, indent=indent, ensure_ascii=False)
        lines = "\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
        assert (
            texts(read_clean(save("a.json", array))) == texts(read_clean(save("b.jsonl", lines))) == written
        )

    check()
