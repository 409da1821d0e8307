from collections import Counter

from producers.sample import demo_documents


def test_the_sample_has_enough_of_each_topic_and_no_repeats():
    documents = demo_documents()
    counts = Counter(label for document in documents for label in document.labels)
    assert len(counts) == 6
    assert min(counts.values()) >= 50
    assert {len(document.labels) for document in documents} == {0, 1, 2}
    assert len({d.id for d in documents}) == len({d.title for d in documents}) == len(documents) >= 300
