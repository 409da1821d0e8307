import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from expert_pool import Document
from tests.producers.reading import read, read_clean, texts

CLEAN = 'id,text,labels\n1,"Café, ""open""\nlate",7\n2,Rain,8|9\n'
DOCUMENTS = [
    Document(id="1", text='Café, "open"\nlate', labels=["7"]),
    Document(id="2", text="Rain", labels=["8", "9"]),
]
SEMICOLONS = (
    CLEAN.replace("id,text,labels", "id;text;labels")
    .replace('1,"', '1;"')
    .replace('",7', '";7')
    .replace(",Rain,", ";Rain;")
)
AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "utf-16 and tabs": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "semicolons": SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "title": "Stories, March\nText,,\n,,\n" + CLEAN,
    "upper case": CLEAN.replace("id,text,labels", " Doc ID ,BODY,Labels"),
    "empty rows": CLEAN.replace("2,", ",,\n\n2,") + ",,\n \n",
    "empty columns": CLEAN.replace("labels\n", "labels,,\n").replace("7\n", "7,,\n"),
    "floats": CLEAN.replace("\n1,", "\n1.0,").replace("7\n", "7.0\n"),
    "python list": CLEAN.replace("8|9", "\"['8', '9']\""),
    "numpy list": CLEAN.replace("8|9", "['8' '9']"),
    "json list": CLEAN.replace("8|9", '"[8, 9]"'),
    "joined files": CLEAN.replace("2,", "\ufeffid,text,labels\n2,"),
    "totals": CLEAN + "Total,,24\n",
}


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
@pytest.mark.parametrize("form", AS_SAVED)
def test_a_table_as_people_save_it_gives_the_same_documents(save, form, name):
    assert read_clean(save(name, AS_SAVED[form])) == DOCUMENTS


def test_a_very_long_cell_is_kept(save):
    assert texts(read_clean(save("a.csv", f"text\n{'x' * 600_000}\n"))) == ["x" * 600_000]


def test_another_encoding_is_named_and_then_read(save):
    name = save("a.csv", CLEAN.encode("cp1252"))
    records, report = read(name)
    assert records == DOCUMENTS[1:]
    assert report.told == ["a.csv:2: the text is not UTF-8; name its encoding, as in --encoding windows-1252"]
    assert read_clean(name, encoding="windows-1252") == DOCUMENTS


@pytest.mark.parametrize(("meaning", "labels"), [("unlabeled", None), ("negative", [])])
def test_an_empty_label_cell_has_one_meaning_and_is_counted(save, meaning, labels):
    records, report = read(save("a.csv", "text,label\na,\nb,NULL\nc,[]\n"), empty_labels=meaning)
    assert [record.labels for record in records] == [labels, labels, []]
    assert report.count("empty label cell") == 2


@pytest.mark.parametrize(
    ("column", "separator", "labels", "notes"),
    [
        ("tags", None, ["arts", "media"], 1),
        ("label", None, ["arts, media"], 1),
        ("label", ",", ["arts", "media"], 0),
        ("tags", "|", ["arts, media"], 0),
    ],
)
def test_a_comma_in_a_label_cell_is_never_decided_in_silence(save, column, separator, labels, notes):
    (record,), report = read(save("a.csv", f'text,{column}\na,"arts, media"\n'), label_separator=separator)
    assert (record.labels, report.count("comma")) == (labels, notes)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,one, two,x", "4 cells"),
        ("2,short", "2 cells"),
        ('2,"never closed,x', "quote"),
        ('2,"a "b" c",x', "quote"),
        ("2,,x", "no text"),
        ("1.23E+15,a,x", "spreadsheet"),
        ("2,a,#N/A", "spreadsheet"),
    ],
)
def test_a_bad_row_is_reported_by_line_and_the_others_go_through(save, row, cause):
    records, report = read(save("a.csv", f'id,text,label\n1,"first\nrow",x\n{row}\n3,next,x\n4,"last",x\n'))
    assert texts(records) == ["first\nrow", "next", "last"]
    (problem,) = report.told
    assert problem.startswith("a.csv:4: ")
    assert cause in problem


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("spam,Win now\nreview,Nice\n", {}, "--columns"),
        ("text,category,tags\na,b,c\n", {}, "--labels-field"),
        ("text,Text\na,b\n", {}, "rename one"),
        ("text,label\na,b\n", {"labels_field": "kind"}, "no column 'kind'"),
    ],
)
def test_a_table_that_is_unclear_is_refused(save, content, options, cause):
    records, report = read(save("a.csv", content), **options)
    assert records == []
    assert cause in report.told[0]


def test_options_name_columns_or_supply_the_header(save):
    expected = [Document(text="Win now", labels=["spam"])]
    assert read_clean(save("a.csv", "v1,V2\nspam,Win now\n"), labels_field="V1", text_field="v2") == expected
    assert read_clean(save("sms", "spam\tWin now\n"), columns=("label", "text")) == expected


def test_tsv_without_quoting_keeps_its_quotes(save):
    name = save("a.tsv", 'text\tlabel\n"Yes" she said\ta\n"open\tb\nplain\tc\n')
    assert texts(read_clean(name)) == ['"Yes" she said', '"open', "plain"]


def test_ids_and_labels_alone_are_feedback(save):
    assert read_clean(save("a.csv", "id,label\n007,x\n")) == [Document(id="007", labels=["x"])]


def test_whatever_the_csv_module_writes_is_read_back(save):
    @given(st.lists(st.text('ab ,;"\t\n', max_size=8).map(lambda text: f"x{text}x")), st.sampled_from(",;\t"))
    def check(cells, delimiter):
        content = io.StringIO()
        csv.writer(content, delimiter=delimiter).writerows([["text", "label"], *([c, "y"] for c in cells)])
        assert texts(read_clean(save("a.csv", content.getvalue()))) == cells

    check()
