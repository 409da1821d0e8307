"""The quick start and both guides, run as written but for ports, and held to what they promise."""

import json
import re
import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.docs.reader import ROOT, Reader
from tests.stories import stories
from tests.waiting import eventually
from worker.local.server import free_port

FEED = """<rss version="2.0"><channel><title>Wire</title>
<item><guid isPermaLink="false">f1</guid><title>Keeper saves a penalty in the league match</title></item>
</channel></rss>"""


@contextmanager
def feed_in(folder):
    (folder / "feed.xml").write_text(FEED)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/feed.xml"
        finally:
            server.shutdown()


def labels_in(output):
    predictions = (json.loads(line) for line in output.splitlines() if '"scores"' in line)
    return {prediction.get("id"): prediction["labels"] for prediction in predictions}


def test_the_quick_start_prints_what_the_readme_shows(tmp_path):
    reader = Reader(tmp_path, "README.md", {"make test": "make --dry-run test"})  # Or it would never end.
    printed = [line.split() for line in reader.follow("").splitlines()]
    shown = (ROOT / "README.md").read_text().partition("```text\n")[2].partition("```")[0]
    assert shown
    assert [line for line in shown.splitlines() if line.split() not in printed] == []
    assert not reader.unread


def test_the_news_guide(tmp_path, kafka_hosts, redis_url, model_name):
    servers = {"make servers": "true", "127.0.0.1:9092": kafka_hosts, "redis://127.0.0.1:6380": redis_url}
    with feed_in(tmp_path) as feed:
        reader = Reader(tmp_path, "docs/news.md", servers, FEED=feed, EXPERT_POOL_MODEL=model_name)
        assert '"codes"' in reader.follow("Begin with a taxonomy")
        assert "Micro-F1" in reader.follow("Teach it")
        assert labels_in(reader.follow("Tag stories")) == {"a1": ["sport"], "a2": ["health"], "a3": []}
        corrected = reader.follow("Correct it")
        assert list(labels_in(corrected).values()) == [["space"]]
        assert "Attention" not in corrected
        with reader.following("Follow a feed") as printed:
            eventually(lambda: len(labels_in(printed())) == 4, "the feed's item")
            assert list(labels_in(printed()).values())[-1] == ["sport"]
    assert labels_in(reader.follow("Move to Kafka and Redis")) == {"b1": ["weather"]}
    assert not reader.unread


def test_the_taxonomy_page(tmp_path, monkeypatch, capsys):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/taxonomies.md").read_text(), re.DOTALL))
    (tmp_path / "topics.csv").write_text(blocks["csv"])
    reader = Reader(tmp_path, "docs/taxonomies.md")
    reader.type("source .venv/bin/activate")
    assert json.loads(reader.follow("")).items() >= json.loads(blocks["json"]).items()
    reader.follow("Merging labels")
    assert not reader.unread
    monkeypatch.chdir(tmp_path)
    exec(blocks["python"], {})
    assert "('futsal', '111', ['football'])" in capsys.readouterr().out


def test_the_mail_guide(tmp_path, missing):
    if not shutil.which("spamc"):
        missing("spamc is not installed")
    for number, story in enumerate(stories(150)):
        folder = tmp_path / "Maildir" / (".Junk" if story.labels == ["oil"] else "")
        for name in ("cur", "new", "tmp"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "cur" / f"{number}.host:2,S").write_text(
            f"From: a@example.org\nSubject: Hello\n\n{story.text}\n"
        )
    (tmp_path / "message.eml").write_text(
        "From: a@example.org\nSubject: Hello\n\ncrude barrel tanker pipeline\n"
    )

    reader = Reader(tmp_path, "docs/mail.md", {"1783": free_port(), "WHEN": "2020-01-01"})
    reader.type("source .venv/bin/activate")
    score, _, threshold = reader.follow("First training").partition("\n")[0].partition("/")
    assert float(score) >= float(threshold) == 5  # spamc says 0/0 when nothing answers.

    # The rest sets up the machine's mail servers as root, but for these.
    ours = [
        command for some in reader.unread.values() for command in some if command.startswith("expert-pool ")
    ]
    assert ours
    for command in ours:
        reader.type(command)
