import json
import os
import pty
import subprocess
from contextlib import suppress

import pytest

from tests.processes import started
from tests.producers.web import rss, rss_item, web_server
from tests.waiting import eventually

TABLE = "Text;Label\nfirst;a\none;too;many\nsecond;\n"


def test_a_bad_row_is_named_the_good_ones_are_sent_and_the_status_shows_it(cli, connections, tmp_path):
    (tmp_path / "\x1b[2J.csv").write_text(TABLE)
    result = cli("send", tmp_path / "\x1b[2J.csv", status=1)
    assert "\\x1b[2J.csv:3: the row has 3 cells" in result.stderr
    assert "empty label cell, left unlabelled (see --empty-labels): 1" in result.stderr
    for topic in (connections.names.labeled, connections.names.unlabeled):
        assert sum(connections.topics.ends(topic).values()) == 1


@pytest.mark.parametrize(
    ("options", "labels"),
    [([], None), (["--label", "spam"], ["spam"]), (["--label", "ham"], []), (["--negative"], [])],
)
def test_label_options(cli, tmp_path, options, labels):
    (tmp_path / "a.eml").write_text("Subject: Hello\n\nText\n")
    (record,) = cli("send", "--dry-run", tmp_path / "a.eml", *options).json()
    assert record.get("labels") == labels


def test_a_row_from_a_pipe_does_not_wait_for_the_next(state):
    with started(
        "send", "--dry-run", "--state", state, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as send:
        for text in ("a", "b"):
            send.stdin.write(json.dumps({"text": text}).encode() + b"\n")
            send.stdin.flush()
            assert json.loads(send.stdout.readline()) == {"text": text}


def test_a_terminal_gets_a_progress_bar_once_reading_takes_a_while(tmp_path, monkeypatch):
    from worker.cli import inputs

    (tmp_path / "a.csv").write_text("text\na\nb\n")
    screen, terminal = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(inputs, "_SECONDS_BEFORE_BAR", 0)
    with os.fdopen(terminal, "w") as stderr, monkeypatch.context() as on_terminal:
        on_terminal.setattr("sys.stderr", stderr)
        assert len(list(inputs.Inputs().records([str(tmp_path / "a.csv")]))) == 2
    shown = b""
    with os.fdopen(screen, "rb", buffering=0) as reader, suppress(OSError):  # How a terminal says "end".
        while piece := reader.read(4096):
            shown += piece
    assert b"100%" in shown


def test_follow_sends_each_item_once_across_a_restart(connections, state, monkeypatch):
    def follow_for_three_polls():
        web.requests.clear()
        with started("send", "--follow", "--poll-seconds", 0.02, "--state", state, web.url) as send:
            eventually(lambda: len(web.requests) >= 3, "three polls")
            send.terminate()
            assert send.wait() == 0
        return sum(connections.topics.ends(connections.names.unlabeled).values())

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with web_server() as web:
        web.pages["/"] = rss(rss_item("a"), rss_item("b"))
        assert follow_for_three_polls() == 2
        web.pages["/"] = rss(rss_item("c"), rss_item("a"), rss_item("b"))
        assert follow_for_three_polls() == 3
