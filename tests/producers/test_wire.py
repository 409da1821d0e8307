import base64
import json

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from expert_pool import Document, Forget, Rebuild, RenameLabel, Undo
from expert_pool.errors import InvalidRecordError
from producers import limits
from producers.fitting import fit
from producers.topics.seam import Message
from producers.wire import Decoder, FieldNames, dead_letter, encode, record_key

decode = Decoder().decode
FULL = Document(
    id="7",
    source="wire",
    teacher="alice",
    version=2,
    title="Café",
    text="字",
    fields={"from": "a"},
    labels=["x"],
    meta={"k": [1, None]},
    labeled_at=5.0,
)


@pytest.mark.parametrize(
    "record",
    [
        FULL,
        Document(text="a", labels=[]),
        Document(id="1", add_labels=["a"]),
        Forget(id="1", source=""),
        Undo("alice", 5.0, None),
        Undo("", None, None),
        Rebuild(),
        RenameLabel("a", "b"),
    ],
)
def test_a_record_comes_back_from_json_and_from_msgpack(record):
    assert decode(encode(record)) == record
    assert decode(msgpack.packb(json.loads(encode(record)))) == record


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (b'{"id": 7, "text": "a", "labels": [1, 2.0]}', Document(id="7", text="a", labels=["1", "2"])),
        (b'{"text": "a", "labels": "x", "unknown": {}}', Document(text="a", labels=["x"])),
        (b'{"id": "", "title": null, "text": ["a", "b"]}', Document(text="a\nb")),
        (b'\xef\xbb\xbf {"text": "a", "labels": NaN}', Document(text="a")),
        (b'{"text": "cut \\ud83d"}', Document(text="cut \ufffd")),
        (b'{"type": "forget", "text": "a", "source": {"name": "b"}}', Document(text="a")),
        (b'{"id": 7, "text": "a", "correction": true}', Document(id="7", text="a", correction=True)),
        (b'{"text": "a", "correction": "Fixes a date"}', Document(text="a")),
        (b'{"text": "a", "teacher": 7}', Document(text="a", teacher="7")),
        (b'{"id": 7, "labels": [], "teacher": "al"}', Document(id="7", labels=[], teacher="al")),
        (b'{"text": "a", "teacher": {"name": "b"}}', Document(text="a")),
        (b'{"text": "a", "teacher": true}', Document(text="a")),
        (b'{"text": "a", "teacher": ""}', Document(text="a")),
        (b'{"text": "a", "teacher": "%s"}' % (b"A biography. " * 200), Document(text="a")),
        (b'{"type": "undo", "teacher": 7, "until": 9}', Undo("7", None, 9)),
        (msgpack.packb({"text": b"a"}), Document(text="a")),
    ],
)
def test_what_real_producers_write_is_understood(value, expected):
    assert decode(value) == expected


def test_a_pipeline_names_its_own_fields_and_ours_still_work():
    theirs = Decoder(FieldNames(id="key", text="story.body", labels="tags")).decode
    assert theirs(b'{"key": 1, "story": {"body": "a"}, "tags": ["x"]}') == Document(
        id="1", text="a", labels=["x"]
    )
    assert theirs(encode(FULL)) == FULL


def test_a_raw_message_is_read_as_mail():
    document = decode(b"From: a@example.org\r\nSubject: Hello\r\n\r\nBody\r\n")
    assert (document.title, document.text, document.labels) == ("Hello", "Body", None)


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "tombstone"),
        (b"", "empty"),
        (b"just words", "not a JSON object"),
        (b"[1]", "not a list"),
        (b'{"text": "a"', "not valid JSON"),
        (b'{"text": "\xff"}', "not UTF-8"),
        (b"\x81\xa4text", "not valid msgpack"),
        (b'{"id": "1"}', "needs a title"),
        (b'{"text": "a", "labels": [{}]}', "a label must be"),
        (b'{"text": "a", "labeled_at": 1700000000000}', "in seconds"),
        (b'{"type": "forget"}', "forget needs"),
        (b'{"text": "a", "meta": ' + b"[" * 70 + b"]" * 70 + b"}", "64 levels"),
        (b'{"text": "a", "x": ' + b"[" * 99_999 + b"]" * 99_999 + b"}", "64 levels"),
        (b'{"text": "a", "meta": "' + b"x" * 70_000 + b'"}', "meta is larger"),
        (b'{"text": "a", "x": [' + b"1," * 600_000 + b"1]}", "500,000 items"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_record_is_refused_with_its_reason(value, reason):
    with pytest.raises(InvalidRecordError, match=reason):
        decode(value)


_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)
_objects = st.dictionaries(st.sampled_from([*Document.__struct_fields__, "type"]), _values, max_size=3)


@given(_objects.map(lambda values: json.dumps({"text": "a"} | values).encode()) | st.binary(max_size=20))
def test_whatever_is_accepted_can_be_sent_on_unchanged(value):
    try:
        record = decode(value)
    except InvalidRecordError:
        return
    assert decode(encode(record)) == record


@pytest.mark.parametrize("character", ["a", "字", "\x01"])
def test_long_text_is_cut_to_fit_a_kafka_record(character):
    document = Document(id="1", title="Kept", text=character * 2_000_000, labels=["x"])
    value = encode(document)
    assert limits.MAX_RECORD_BYTES / 2 < len(value) <= limits.MAX_RECORD_BYTES
    assert decode(value) == fit(document)
    assert (decode(value).title, decode(value).labels) == ("Kept", ["x"])


def test_a_document_and_its_forget_share_a_key():
    assert record_key(FULL) == record_key(Forget(id="7")) == b"7"
    assert record_key(Rebuild()) is None


def test_a_dead_letter_holds_the_place_and_as_much_as_fits():
    letter = json.loads(dead_letter("why", "topic", Message(2, 9, 1.0, b"k", b"\xff\x00")))
    assert (letter["reason"], letter["partition"], letter["offset"], letter["key"]) == ("why", 2, 9, "k")
    assert base64.b64decode(letter["value_base64"]) == b"\xff\x00"
    long = dead_letter("why", "topic", Message(0, 0, 1.0, None, b"\x01" * 5_000_000))
    assert len(long) < limits.MAX_RECORD_BYTES
    assert (json.loads(long)["truncated"], json.loads(long)["size"]) == (True, 5_000_000)
