from itertools import pairwise

from msgspec.structs import replace

from expert_pool import Document, Forget, RenameLabel
from tests.stories import stories
from worker.cli.shuffling import Shuffled


def shuffled(records, seed=0):
    return list(Shuffled(records, seed))


def story(text, **parts):
    return Document(**{"id": "a", "text": text, "labels": ["x"], **parts})


def test_the_order_follows_the_seed_and_not_the_input():
    documents = stories(300)
    grouped = sorted(documents, key=lambda document: document.labels)
    order = shuffled(grouped)
    assert order == shuffled(documents) != shuffled(documents, seed=1)
    assert sorted(order, key=documents.index) == documents
    assert sum(a.labels != b.labels for a, b in pairwise(order)) > 170


def test_only_the_newest_revision_is_left():
    assert shuffled([story("first"), story("second")]) == [story("second")]
    late = [story("new", version=10), story("old", version=9)]
    assert shuffled(late) == late[:1]
    assert shuffled([late[0], story("newer"), late[1]]) == [story("newer", version=10)]
    anonymous = story("same text", id=None)
    assert shuffled([anonymous, replace(anonymous, labels=[])]) == [replace(anonymous, labels=[])]


def test_sources_keep_ids_apart():
    both = [story("one", source="wire"), story("other", source="desk")]
    assert shuffled(both) == both
    assert shuffled([*both, Forget(id="a", source="wire")]) == [both[1], Forget(id="a", source="wire")]


def test_edits_stay_behind_their_document():
    about_a = [story("text"), Document(id="a", add_labels=["y"]), Document(id="a", remove_labels=["x"])]
    mixed = [about_a[0], *stories(50), about_a[1], *stories(50, 50), about_a[2]]
    assert [record for record in shuffled(mixed) if record.id == "a"] == about_a


def test_a_cancelled_document_is_never_learned_unless_it_comes_again():
    assert shuffled([story("text"), Forget(id="a")]) == [Forget(id="a")]
    assert shuffled([story("text"), Forget(id="a"), story("again")]) == [Forget(id="a"), story("again")]


def test_nothing_crosses_an_instruction():
    before, rename, after = stories(20), RenameLabel("oil", "energy"), stories(20, 20)
    assert shuffled([*before, rename, *after]) == [*shuffled(before), rename, *shuffled(after)]
