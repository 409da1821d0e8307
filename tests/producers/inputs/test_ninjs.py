import json

import pytest

from expert_pool import Document, Forget
from expert_pool.records import is_older
from tests.producers.reading import read, read_clean

SUBJECTS = [{"name": "grain"}, {"literal": "04000000"}, {"name": "ours", "creator": "expert-pool"}]
EMBARGO = "2030-01-01T00:00:00Z"
ITEMS = {
    "1.x": {
        "headline": "Harvest",
        "body_html": "<p>Wheat &amp; rye</p>",
        "subject": SUBJECTS,
        "embargoed": EMBARGO,
        "pubstatus": "withheld",
    },
    "2.x": {
        "headlines": [{"role": "short", "value": "H"}, {"role": "main", "value": "Harvest"}],
        "bodies": [{"contenttype": "text/html", "value": "<p>Wheat &amp; rye</p>"}],
        "subjects": SUBJECTS,
        "embargoed": EMBARGO,
        "pubstatus": "withheld",
    },
    "3.x": {
        "headlines": [{"value": "Harvest"}],
        "bodies": [
            {"contentType": "text/html", "value": "x"},
            {"contentType": "text/plain", "value": "Wheat & rye"},
        ],
        "subjects": SUBJECTS,
        "embargoedUntil": EMBARGO,
        "pubStatus": "withheld",
    },
}


def item(**values):
    return json.dumps({"uri": "urn:1"} | values)


@pytest.mark.parametrize("version", ITEMS)
def test_each_version_gives_the_same_document(save, version):
    name = save("a.json", item(version="3", **ITEMS[version]))
    meta = {"status": "withheld", "embargoed": EMBARGO}
    assert read_clean(name) == [
        Document(id="urn:1", version=3, title="Harvest", text="Wheat & rye", meta=meta)
    ]
    assert read_clean(name, category_labels=True)[0].labels == ["grain", "04000000"]


def test_an_item_with_only_our_own_subjects_is_unlabelled(save):
    assert (
        read_clean(save("a.json", item(headline="a", subject=SUBJECTS[2:])), category_labels=True)[0].labels
        is None
    )


@pytest.mark.parametrize(
    ("key", "old", "new"),
    [("version", "9", "10"), ("versioncreated", "2024-01-01T12:00:00+05:00", "2024-01-01T08:00:00Z")],
)
def test_a_later_version_has_the_same_identity_and_sorts_later(save, key, old, new):
    first, second = read_clean(save("a.jsonl", "\n".join(item(headline=v, **{key: v}) for v in (old, new))))
    assert first.identity() == second.identity()
    assert is_older(first.version, second.version)


def test_a_cancelled_item_is_forgotten_within_its_source(save):
    assert read_clean(save("a.json", item(pubStatus="canceled"))) == [Forget(id="urn:1", source="")]
    assert read_clean("a.json", source="agency") == [Forget(id="urn:1", source="agency")]


def test_a_row_that_merely_has_a_uri_is_not_ninjs(save):
    assert read_clean(save("a.json", item(headline="a", body="b", labels=["x"]))) == [
        Document(title="a", text="b", labels=["x"])
    ]


def test_a_malformed_item_is_reported(save):
    assert read(save("a.json", item(bodies="text")))[1].told == ["a.json:1: bodies must be a list of objects"]
