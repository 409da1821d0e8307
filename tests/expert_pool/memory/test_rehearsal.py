import random

from expert_pool import Document, ModelSettings
from expert_pool.memory.memory import Memory


def rehearsed(labels):
    """For each document of a stream with these labels, the labels of those learned again after it."""
    memory, found = Memory(ModelSettings()), []
    for number, label in enumerate(labels):
        one = memory.admit(Document(text=str(number), labels=[label] if label else []), 0)
        names = memory.state.taxonomy.names
        again = memory.state.rehearsal.after(one.identity, one.example, memory.window, len(names))
        found.append(["".join(names[label] for label in example.labels) for example in again])
    return found


def test_a_mixed_stream_of_many_labels_is_not_rehearsed():
    assert not any(rehearsed([*"abc", *random.Random(0).choices("abcd", k=600)])[2:])


def test_a_grouped_stream_is_mixed_with_the_earlier_groups():
    again = [label for labels in rehearsed(sorted("abcd" * 160))[-160:] for label in labels]
    assert (len(again), set(again)) == (320, set("abcd"))


def test_with_one_label_each_document_is_followed_by_its_opposite():
    assert rehearsed(["s", "s", "", "s", ""]) == [[], [], ["s"], [""], ["s"]]
