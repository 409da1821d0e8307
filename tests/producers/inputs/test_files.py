import bz2
import gzip
import lzma
import tracemalloc
from pathlib import Path

import pytest

from expert_pool import Document
from expert_pool.errors import ExpertPoolError
from producers.inputs import ReadOptions, read_inputs
from tests.producers.reading import read, read_clean, texts


@pytest.mark.parametrize(
    ("name", "module"), [("a.csv.gz", gzip), ("a.CSV.bz2", bz2), ("a.csv.xz", lzma), ("a", gzip)]
)
def test_compressed_files_are_read_and_a_cut_one_is_reported(save, name, module):
    content = module.compress(b"text,label\na,x\n")
    assert read_clean(save(name, content)) == [Document(text="a", labels=["x"])]
    assert "cut short" in read(save(name, content[:-6]))[1].told[0]


def test_fasttext_labels_may_stand_anywhere_in_a_line(save):
    records, report = read(save("train.txt", "__label__a __label__b One two\r\n\nThree __label__c\nFour\n"))
    assert [(r.text, r.labels) for r in records] == [
        ("One two", ["a", "b"]),
        ("Three", ["c"]),
        ("Four", None),
    ]
    assert report.count("empty label") == 1


def test_a_text_file_is_one_document_unless_lines_are_asked_for(save):
    name = save("a.txt", "\ufeffTitle\r\nDate: today\r\n\r\nText, more\r\n")
    assert read_clean(name) == [
        Document(id=str(Path(name).resolve()), text="Title\nDate: today\n\nText, more")
    ]
    assert texts(read_clean(name, format="lines")) == ["Title", "Date: today", "Text, more"]


def test_folders_name_the_labels_of_documents_but_not_of_exported_rows(save):
    save("news/sport/2024/1.txt", "a")
    save("news/sport/.DS_Store", b"\0\0\0")
    save("news/tech/1.html", "<p>b</p>")
    save("news/tech/2.json", '{"text": "c"}')
    save("news/week=1/part.jsonl", '{"text": "d"}')
    Path("news/tech/up").symlink_to("..")
    labeled = [(record.text, record.labels) for record in read_clean("news")]
    assert labeled == [("a", ["sport"]), ("b", ["tech"]), ("c", ["tech"]), ("d", None)]
    assert {tuple(record.labels) for record in read_clean("news", labels=("x",))} == {("x",)}
    assert {record.labels for record in read_clean("news", ignore_labels=True)} == {None}


def test_a_given_label_joins_a_documents_own_and_ham_is_special_only_for_mail(save):
    name = save("a.jsonl", '{"text": "a", "labels": ["x"]}')
    assert read_clean(name, labels=("ham",), source="s") == [
        Document(source="s", text="a", labels=["x", "ham"])
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"PK\x03\x04rest", "save it as CSV"),
        ("a.txt", b"%PDF-1.7", "PDF"),
        ("a.csv", "text\nsome words\n".encode("utf-16-le"), "--encoding utf-16-le"),
        ("a.txt", "caf\xe9".encode("latin-1"), "--encoding"),
        ("a.eml", b"no headers here", "mail headers"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_the_next_one_is_read(save, name, content, cause):
    records, report = read(save(name, content), save("good.txt", "good"))
    assert texts(records) == ["good"]
    assert report.told[0].startswith(f"{name}: ")
    assert cause in report.told[0]


def test_mistakes_in_the_command_fail_before_anything_is_read(save):
    with pytest.raises(ExpertPoolError, match="typo: No such file"):
        read_inputs([save("a.txt", "a"), "typo"])
    with pytest.raises(ExpertPoolError, match="not a text encoding"):
        ReadOptions(encoding="base64")


def test_the_library_raises_on_a_bad_row_unless_given_a_report(save):
    with pytest.raises(ExpertPoolError, match=r"a\.jsonl:2: "):
        list(read_inputs([save("a.jsonl", '{"text": "a"}\n7')]))


@pytest.mark.parametrize(
    ("name", "start", "row", "end"),
    [
        ("a.jsonl", "", '{"text": "%s"}\n', ""),
        ("a.json", "[", '{"text": "%s"},', "]"),
        ("a.csv", "text\n", "%s\n", ""),
        ("a.mbox", "", "From a Mon Jan 1 10:00:00 2024\nSubject: s\n\n%s\n\n", ""),
    ],
)
def test_memory_does_not_follow_the_size_of_the_file(save, name, start, row, end):
    save(name, start + row % ("x" * 20_000) * 1_000 + end)
    next(read_inputs([name]))  # Loads the parser.
    tracemalloc.start()
    try:
        count = sum(1 for _ in read_inputs([name]))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 1_000
    assert peak < 4_000_000
