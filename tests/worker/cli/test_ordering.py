import json
from datetime import UTC, datetime, timedelta
from statistics import correlation

import pytest
from msgspec import to_builtins
from msgspec.structs import replace

from expert_pool import Document, Forget, RenameLabel
from producers.inputs import ReadOptions, read_inputs
from tests.stories import stories
from worker.cli.ordering import Ordered


def ordered(records, seed=0):
    return list(Ordered(records, seed))


def story(text, **parts):
    return Document(**{"id": "a", "text": text, "labels": ["x"], **parts})


def drift(order, documents):
    """How closely an order follows that of the documents, from -1 to 1."""
    places = {document.id: place for place, document in enumerate(documents)}
    return correlation([places[document.id] for document in order], range(len(order)))


def test_mixed_input_keeps_roughly_its_order():
    documents = stories(300)
    order = ordered(documents)
    assert order == ordered(documents) != ordered(documents, seed=1)
    assert sorted(order, key=documents.index) == documents
    assert drift(order, documents) > 0.95


@pytest.mark.parametrize("kind", ["sorted", "few of one", "one appended", "dated"])
def test_input_that_is_grouped_by_label_is_shuffled(kind):
    documents = sorted(stories(600), key=lambda document: document.labels)
    if kind == "few of one":
        documents = [replace(one, labels=["spam"] * (place > 580)) for place, one in enumerate(documents)]
    if kind == "one appended":
        documents = stories(600, 600) + documents[:100]
    if kind == "dated":
        documents = [replace(one, meta={"published": 1e9 + place}) for place, one in enumerate(documents)]
    assert abs(drift(ordered(documents), documents)) < 0.15


def from_table(path, dates):
    rows = [
        f'{one.id},{one.text},{one.labels[0]},"{date}"' for one, date in zip(stories(300), dates, strict=True)
    ]
    path.write_text("\n".join(["id,text,label,Pub Date", *rows]))
    return Ordered(read_inputs([path], ReadOptions(with_dates=True)), 0)


NEWEST_FIRST = [datetime(2024, 1, 31, 9, tzinfo=UTC) - timedelta(days) for days in range(300)]


@pytest.mark.parametrize(
    "form",
    [
        "%F",
        "%FT%T%z",
        "%Y%m%d",
        "%Y/%m/%d",
        "%s",
        "%s000",
        "%a, %d %b %Y %T GMT",
        "%B %d, %Y",
        "%d.%m.%y",
        "%m/%d/%Y %H:%M",
    ],
)
def test_dates_come_before_the_order_given(tmp_path, form):
    order = from_table(tmp_path / "a.csv", [day.strftime(form) for day in NEWEST_FIRST])
    assert order.notes == ["learned by date"]
    assert drift(list(order), stories(300)) < -0.95


@pytest.mark.parametrize(
    ("dates", "note"),
    [
        (["01/02/2024", "02/01/2024"], "either way round"),
        (["soon", ""], "most documents have none"),
        (["2024"] * 2, "given"),
    ],
)
def test_dates_that_say_nothing_sure_are_not_used(tmp_path, dates, note):
    order = from_table(tmp_path / "a.csv", dates * 150)
    assert note in order.notes[0]
    assert drift(list(order), stories(300)) > 0.95


def test_learn_keeps_the_newest_of_a_dated_archive_for_retraining(cli, connections, tmp_path):
    rows = [
        to_builtins(one) | {"date": str(day)} for one, day in zip(stories(300), NEWEST_FIRST, strict=True)
    ]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    assert "learned by date" in cli("learn", tmp_path / "a.json", "--window-documents", 50).stderr
    kept = {identity for identity, _ in connections.store.scan("window")}
    assert kept
    assert kept < {one.identity() for one in stories(130)}


def test_only_the_newest_revision_is_left():
    assert ordered([story("first"), story("second")]) == [story("second")]
    late = [story("new", version=10), story("old", version=9)]
    assert ordered(late) == late[:1]
    assert ordered([late[0], story("newer"), late[1]]) == [story("newer", version=10)]
    anonymous = story("same text", id=None)
    assert ordered([anonymous, replace(anonymous, labels=[])]) == [replace(anonymous, labels=[])]


def test_sources_keep_ids_apart():
    both = [story("one", source="wire"), story("other", source="desk")]
    assert ordered(both) == both
    assert ordered([*both, Forget(id="a", source="wire")]) == [both[1], Forget(id="a", source="wire")]


def test_edits_stay_behind_their_document():
    about_a = [story("text"), Document(id="a", add_labels=["y"]), Document(id="a", remove_labels=["x"])]
    mixed = [about_a[0], *stories(50), about_a[1], *stories(50, 50), about_a[2]]
    assert [record for record in ordered(mixed) if record.id == "a"] == about_a


def test_a_cancelled_document_is_never_learned_unless_it_comes_again():
    assert ordered([story("text"), Forget(id="a")]) == [Forget(id="a")]
    assert ordered([story("text"), Forget(id="a"), story("again")]) == [Forget(id="a"), story("again")]


def test_nothing_crosses_an_instruction():
    before, rename, after = stories(20), RenameLabel("oil", "energy"), stories(20, 20)
    order = ordered([*before, rename, *after])
    assert order[20] == rename
    assert sorted(order[:20], key=before.index) == before
