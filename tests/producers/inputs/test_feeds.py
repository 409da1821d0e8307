from pathlib import Path

import pytest

from expert_pool import Document
from producers import limits
from tests.producers.reading import read, read_clean
from tests.producers.web import atom, rss, rss_item


def titles(records):
    return [record.title for record in records]


def test_rss(save):
    more = "<description><![CDATA[<p>Open <b>late</b></p>]]></description><category>food</category>"
    name = save(
        "feed", rss(rss_item("a", more + '<category domain="expert-pool">ours</category>'), rss_item("b"))
    )
    assert [(r.id, r.text, r.labels) for r in read_clean(name)] == [
        ("urn:a", "Open late", None),
        ("urn:b", "", None),
    ]
    assert [record.labels for record in read_clean(name, category_labels=True)] == [["food"], None]


def test_atom(save):
    (record,) = read_clean(save("a.atom", atom("Text", "2024-01-01T12:00:00+02:00")))
    assert (record.title, record.text, record.version) == ("a < b", "Text", "2024-01-01T10:00:00+00:00")


def test_rdf(save):
    spaces = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="http://purl.org/rss/1.0/"'
    name = save("a.rdf", f'<rdf:RDF {spaces}><item rdf:about="urn:1"><title>a</title></item></rdf:RDF>')
    assert read_clean(name) == [Document(id="urn:1", title="a")]


def test_items_without_a_global_id_cannot_displace_each_other(save):
    shared_link = "<item><link>http://news.example/</link><title>%s</title></item>"
    name = save(
        "a.xml",
        rss(
            '<item><guid isPermaLink="false">1</guid><title>a</title></item>',
            shared_link % "b",
            shared_link % "c",
        ),
    )
    assert [record.id for record in read_clean(name)] == ["http://news.example/#1", None, None]


@pytest.mark.parametrize(
    ("declared", "codec"), [("euc-kr", "cp949"), ("utf-8", "utf-16"), ("utf-16", "utf-8")]
)
def test_declared_charsets_are_read_as_browsers_read_them(save, declared, codec):
    feed = f'<?xml version="1.0" encoding="{declared}"?>' + rss(rss_item("똠"))
    assert titles(read_clean(save("a.xml", feed.encode(codec)))) == ["똠"]


def test_a_stray_ampersand_costs_nothing_and_a_wrong_byte_only_its_item(save):
    records, report = read(save("a.xml", rss(rss_item("R & D"), rss_item("café")).encode("latin-1")))
    assert titles(records) == ["R & D"]
    assert report.told[0].startswith("a.xml:3: the text is not utf-8")


def test_a_feed_that_was_cut_short_gives_its_whole_items_and_is_reported(save):
    records, report = read(save("a.xml", rss(rss_item("a"), "<item><title>b</title><description>cut")[:-20]))
    assert titles(records) == ["a"]
    assert "cut short" in report.told[0]


@pytest.mark.parametrize(
    ("feed", "cause"),
    [
        (lambda: rss(" " * limits.MAX_FEED_BYTES), "8 MiB"),
        (lambda: rss("<a/>" * limits.MAX_FEED_TAGS), "200,000 tags"),
        (lambda: rss(rss_item("a", "<category>x</category>" * 501)), "500 categories"),
        (lambda: rss("<item" + ' a=""' * 501 + "/>"), "500 attributes"),
        (lambda: "<html></html>", "not an RSS"),
    ],
)
def test_a_feed_beyond_a_limit_is_refused(save, feed, cause):
    records, report = read(save("a.xml", feed()))
    assert records == []
    assert cause in report.told[0]


def test_a_feed_cannot_open_a_file_or_an_address_or_swell(save, web):
    private = Path(save("private.xml", rss(rss_item("private")))).resolve()
    entities = f'<!ENTITY a SYSTEM "{private.as_uri()}"><!ENTITY b SYSTEM "{web.url}/b"><!ENTITY c "swollen">'
    save("a.xml", f'<!DOCTYPE rss SYSTEM "{web.url}/dtd" [\n{entities}]>' + rss(rss_item("&a;&b;&c;")))
    records, _ = read("a.xml", save("path.xml", str(private)), save("url.xml", f"{web.url}/c"))
    assert len(records) == 1
    assert "private" not in records[0].title
    assert "swollen" not in records[0].title
    assert web.requests == []


@pytest.mark.parametrize("empty", ["<description/>", "<summary/>", "<content/>", "<description><summary/>"])
def test_an_empty_element_is_no_text(save, empty):
    (record,) = read_clean(save("a.xml", rss(rss_item("a", empty))))
    assert (record.title, record.text) == ("a", "")
