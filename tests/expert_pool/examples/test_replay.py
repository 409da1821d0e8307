import random

from expert_pool import Document, ModelSettings
from expert_pool.examples.store import Examples


def replayed(labels):
    """For each document of a stream with these labels, the labels of those learned again after it."""
    examples, found = Examples(ModelSettings()), []
    for number, label in enumerate(labels):
        _, lesson = examples.admit(Document(text=str(number), labels=[label] if label else []), 0)
        known = examples.state.taxonomy.labels
        again = examples.state.replay.after(lesson.example, examples.window)
        found.append(["".join(known[label].name for label in example.yes) for example in again])
    return found


def test_a_mixed_stream_of_many_labels_is_not_replayed():
    assert not any(replayed(random.Random(0).choices("abcdefgh", k=600)))


def test_a_grouped_stream_is_mixed_with_the_earlier_groups():
    again = [label for labels in replayed(sorted("abcd" * 160))[-100:] for label in labels]
    assert (len(again), set(again)) == (200, set("abc"))


def test_with_one_label_documents_are_followed_by_their_opposites():
    assert replayed(["s", "s", "s", "", "", ""] * 10)[-6:] == [[""]] * 3 + [["s"]] * 3
