import os
import threading
from contextlib import closing
from pathlib import Path

import pytest

from expert_pool.errors import ExpertPoolError, UnavailableError
from producers.following import sent as sent_module
from producers.following.polling import Follower, follow
from producers.following.sent import Sent
from producers.inputs import ReadOptions
from tests.producers.reading import KeptReport, texts
from tests.producers.web import atom, rss, rss_item


@pytest.fixture
def poll_once(tmp_path):
    """Each call is a new start, which has only the file to remember by."""

    def poll(location, deliver=None, scope="model"):
        delivered = []
        with closing(Sent(tmp_path / "sent.sqlite", scope)) as sent:
            Follower(ReadOptions(), KeptReport(), deliver or delivered.extend, sent, 60).poll(location)
        return delivered

    return poll


def ids(records):
    return [record.id for record in records]


def test_no_item_is_sent_twice_across_restarts_and_requests_are_conditional(web, poll_once):
    web.pages["/"] = (200, {"ETag": '"1"', "Last-Modified": "then"}, rss(rss_item("a"), rss_item("a")))
    assert ids(poll_once(web.url)) == ["urn:a"]
    assert poll_once(web.url) == []
    assert (web.requests[1][1]["If-None-Match"], web.requests[1][1]["If-Modified-Since"]) == ('"1"', "then")
    web.pages["/"] = rss(rss_item("b"), rss_item("a", "<description>3 comments</description>"))
    assert ids(poll_once(web.url)) == ["urn:b"]
    assert ids(poll_once(web.url, scope="another model")) == ["urn:b", "urn:a"]


def test_a_revision_is_sent_but_a_new_date_alone_is_not(web, poll_once):
    delivered = []
    for day, text in enumerate(["first", "first", "second"], 1):
        web.pages["/"] = atom(text, f"2024-01-0{day}T00:00:00Z")
        delivered += poll_once(web.url)
    assert texts(delivered) == ["first", "second"]


def test_what_the_broker_did_not_acknowledge_is_sent_again(web, poll_once):
    def refuse(records):
        raise UnavailableError("the broker is down")

    web.pages["/"] = (200, {"ETag": '"1"'}, rss(rss_item("a")))
    poll_once(web.url, refuse)
    assert ids(poll_once(web.url)) == ["urn:a"]


def test_only_items_that_left_the_feed_long_ago_are_forgotten(web, poll_once, monkeypatch):
    web.pages["/"] = both = rss(rss_item("stays"), rss_item("leaves"))
    with monkeypatch.context() as long_ago:
        long_ago.setattr(sent_module.time, "time", lambda: 1e9)
        poll_once(web.url)
    web.pages["/"] = rss(rss_item("stays"))
    assert poll_once(web.url) == []
    web.pages["/"] = both
    assert ids(poll_once(web.url)) == ["urn:leaves"]


def test_a_failing_feed_is_asked_less_and_less_often_until_it_recovers(web):
    with closing(Sent(None, "")) as sent:
        follower = Follower(ReadOptions(), KeptReport(), list, sent, 60)
        waits = []
        for page in [(500, {}, ""), "<html>", (429, {"Retry-After": "5000"}, ""), rss(), (500, {}, "")]:
            web.pages["/"] = page
            waits.append(follower.poll(web.url))
    assert waits == [120, 240, 5000, 60, 120]


def test_a_broken_feed_does_not_stop_the_others(web):
    web.pages |= {"/broken": rss(rss_item("a"))[:-9], "/good": rss(rss_item("b"))}
    stop, delivered, report = threading.Event(), [], KeptReport()

    def deliver(records):
        delivered.extend(records)
        if len(delivered) == 2:
            web.pages["/good"] = rss(rss_item("c"), rss_item("b"))
        elif len(delivered) == 3:
            stop.set()

    follow([f"{web.url}/broken", f"{web.url}/good"], ReadOptions(), report, deliver, None, "", 0.01, stop)
    assert ids(delivered) == ["urn:a", "urn:b", "urn:c"]
    assert "cut short" in report.told[0]


def test_a_drop_folder_gives_each_version_and_cancellation_once(save, poll_once):
    def drop(name, values):
        os.utime(save(f"drop/{name}", f'{{"uri": "urn:1", {values}}}'), (1, 1))
        return [type(record).__name__ for record in poll_once("drop")]

    assert drop("1.json", '"version": "1", "headline": "a"') == ["Document"]
    assert drop("2.json", '"version": "2", "headline": "b"') == ["Document"]
    assert drop("copy.json", '"version": "2", "headline": "b"') == []
    assert drop("3.json", '"pubstatus": "canceled"') == ["Forget"]


def test_only_its_owner_may_read_what_was_sent(tmp_path):
    path = tmp_path / "state" / "feeds.sqlite"

    def modes():
        return [file.stat().st_mode & 0o777 for file in (path.parent, *path.parent.iterdir())]

    with closing(Sent(path, "")) as sent:
        sent.add("feed", [b"item"])
        assert modes() == [0o700, 0o600, 0o600, 0o600]
        for file in path.parent.iterdir():
            file.chmod(0o644)  # As the first release left them.
        with closing(Sent(path, "")) as reopened:
            assert reopened.has(b"item")
            assert modes() == [0o700, 0o600, 0o600, 0o600]


def test_a_state_folder_that_cannot_be_made_is_explained(save):
    with pytest.raises(ExpertPoolError, match=r"cannot keep track of what was sent in file/feeds\.sqlite"):
        Sent(Path(save("file", ""), "feeds.sqlite"), "")
